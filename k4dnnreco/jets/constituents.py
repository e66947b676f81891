# SPDX-License-Identifier: Apache-2.0
"""From a jet collection to the features of its particles, for tagging and training alike."""

from typing import NamedTuple

import numpy as np

from k4dnnreco import properties
from k4dnnreco.algorithm import Algorithm, Context
from k4dnnreco.detectors import Detector
from k4dnnreco.edm import PARTICLE, REC_DQDX, VERTEX, Batch, Objects
from k4dnnreco.edm.helix import Helices
from k4dnnreco.edm.particles import Kinematics
from k4dnnreco.edm.ragged import Array, lengths, offsets_of, sums
from k4dnnreco.errors import RecoError
from k4dnnreco.jets.features import NAMES, particle_features
from k4dnnreco.jets.vertex import fit_vertices, stored_vertices

MAX_CONSTITUENTS = 1_000  #: of a jet; time and memory grow with the square
_HAS_TRACK, _HAS_DNDX, _HAS_TIME = (NAMES.index(f"has_{n}") for n in ("track", "dndx", "time"))


class JetFeatures(NamedTuple):
    jets: Objects
    offsets: Array  #: of the particles, by jet
    values: Array  #: [particles, features], in the order of features.NAMES
    energy: Array  #: of each jet, as the sum over its particles


class JetFeatureAlgorithm(Algorithm):
    """The base of the algorithms that work on the tagger's features."""

    Input = properties.Input(PARTICLE, "jets; by default those of JetClustering", role="jets")
    Particles = properties.Input(
        PARTICLE, "the particles whose tracks the vertex fit uses; by default all", role="particles"
    )
    Vertex = properties.Input(
        VERTEX, "primary vertices; fitted where there is none", role="vertex", optional=True
    )
    DNdx = properties.Input(REC_DQDX, "the tracks' cluster counts", role="dndx", optional=True)

    detector: Detector

    def initialize(self, context: Context) -> None:
        if context.detector is None:
            raise RecoError(f"{self.name} needs to know the detector: give it with --detector")
        self.detector = context.detector

    def features(self, batch: Batch) -> JetFeatures:
        jets = batch[self.Input]
        particles = jets.related("particles")
        if jets.dangling or particles.dangling:
            raise RecoError(f"the input lacks the particles that {self.Input} points at")
        if (most := lengths(particles.offsets).max(initial=0)) > MAX_CONSTITUENTS:
            raise RecoError(f"a jet has {most} particles, and the limit is {MAX_CONSTITUENTS}")
        kinematics = Kinematics.of(particles)
        finite = kinematics.finite & particles.present
        if not finite.all():
            self.counts["non-finite particles left out"] += int((~finite).sum())
            particles = particles.where(finite)
            kinematics = Kinematics.of(particles)
        tracks = self._tracks(particles)
        helices = Helices.of(tracks)
        values = particle_features(
            particles.offsets,
            self._vertices(batch)[jets.event],
            kinematics.p4,
            kinematics.charge.astype(np.float32),
            kinematics.kind,
            helices.values,
            helices.usable,
            self._dndx(batch, tracks),
            self._arrivals(particles, tracks),
        )
        self._count(particles.offsets, kinematics.charge != 0, tracks.present, values)
        return JetFeatures(
            jets, particles.offsets, values, sums(kinematics.p4[:, 3], particles.offsets)
        )

    def _tracks(self, particles: Objects) -> Objects:
        tracks = particles.first("tracks")
        if tracks.dangling:
            raise RecoError(f"the input lacks the tracks of the particles in {self.Input}")
        return tracks

    def _vertices(self, batch: Batch) -> Array:
        stored = np.full((batch.n_events, 3), np.nan)
        if self.Vertex in batch:
            stored = stored_vertices(batch[self.Vertex])
        missing = ~np.isfinite(stored).all(axis=1)
        if not missing.any():
            return stored
        if (beam_spot := self.detector.beam_spot) is None:
            raise RecoError(
                f"an event has no primary vertex, and fitting one needs a beam_spot in the "
                f"detector file of {self.detector.name}"
            )
        particles = batch[self.Particles]
        tracks = particles.first("tracks")
        helices = Helices.of(tracks.where(present := tracks.present))
        fitted = fit_vertices(
            offsets_of(present)[particles.offsets],
            helices.values,
            helices.usable,
            np.array(beam_spot.position, float),
            np.array(beam_spot.size, float),
        )
        return np.where(missing[:, None], fitted, stored)

    def _dndx(self, batch: Batch, tracks: Objects) -> Array:
        if self.DNdx not in batch:
            return np.zeros(len(tracks))
        measurements = batch[self.DNdx]
        values = np.append(measurements["dQdx.value"], 0).astype(np.float64)
        return values[tracks.find(measurements.first("track"))] * self.detector.units.dndx

    def _arrivals(self, particles: Objects, tracks: Objects) -> Array:
        arrivals = np.zeros((len(particles), 4))
        if self.detector.time_of_flight:
            for hits in (particles.first("clusters").first("hits"), tracks.last("trackerHits")):
                present = hits.present
                arrivals[present, :3] = hits.xyz("position")[present]
                arrivals[present, 3] = hits["time"][present] * self.detector.units.time
        return arrivals

    def _count(self, offsets: Array, charged: Array, tracked: Array, values: Array) -> None:
        good = values[:, _HAS_TRACK] > 0
        self.counts["jets"] += len(offsets) - 1
        self.counts["empty jets"] += int((lengths(offsets) == 0).sum())
        self.counts["tracks with NaN or non-positive covariance"] += int((tracked & ~good).sum())
        self.counts["charged particles without a track"] += int((charged & ~tracked).sum())
        if self.DNdx:
            self.counts["tracks without dN/dx"] += int((good & (values[:, _HAS_DNDX] == 0)).sum())
        if self.detector.time_of_flight:
            self.counts["tracks without a time"] += int((good & (values[:, _HAS_TIME] == 0)).sum())
