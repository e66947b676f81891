# SPDX-License-Identifier: Apache-2.0
"""From a jet collection to the features of its particles, for tagging and training alike."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from k4dnnreco import properties
from k4dnnreco.algorithm import Algorithm, Context
from k4dnnreco.detectors import Detector
from k4dnnreco.edm import MC_PARTICLE, PARTICLE, REC_DQDX, VERTEX, Batch, Objects
from k4dnnreco.edm.helix import Helices
from k4dnnreco.edm.particles import Kinematics, constituents
from k4dnnreco.edm.ragged import Array, lengths, sums
from k4dnnreco.errors import RecoError
from k4dnnreco.jets.features import NAMES, SPECIES, particle_features, pooled
from k4dnnreco.jets.identification import Species
from k4dnnreco.jets.labels import collisions
from k4dnnreco.jets.vertex import fit_vertices, stored_vertices

MAX_CONSTITUENTS = 1_000  #: of a jet; time and memory grow with the square
_FLAGS = [NAMES.index(name) for name in ("is_charged", "has_track", "has_dndx", "has_time")]


class JetFeatures(NamedTuple):
    jets: Objects
    particles: Objects  #: by jet; of pooled ones, the hardest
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
    PID = properties.Property(
        "",
        "a ParticleID collection with the tracks' species; or none; or truth, for studies. "
        "By default the input's",
    )
    VertexFrom = properties.Property(
        "reconstruction", "truth is for studies", choices=("reconstruction", "truth")
    )
    Truth = properties.Input(MC_PARTICLE, "where asked for", role="truth", optional=True)

    detector: Detector

    def initialize(self, context: Context) -> None:
        self.initialize_features(context, NAMES)

    def initialize_features(self, context: Context, used: Sequence[str]) -> None:
        if context.detector is None:
            raise RecoError(f"{self.name} needs to know the detector: give it with --detector")
        self.detector = context.detector
        self._species = Species(context, self.PID if SPECIES[0] in used else "none", self.name)
        self.resolved |= {name: name for name in self._species.collections}
        if "truth" in (self.PID, self.VertexFrom):
            self.require_truth(context)
            self.notes.append(f"{self.name} reads the truth, which is only for studies")
        else:
            self.resolved["Truth"] = ""

    def require_truth(self, context: Context) -> None:
        self.resolved["Truth"] = self.settings.get("Truth") or context.roles.get("truth", "")
        if self.Truth not in context.types and context.complete:
            raise RecoError(f"{self.name} needs the generator's record, and the input has none")

    def members(self, batch: Batch) -> tuple[Objects, Objects, Kinematics]:
        """The jets, and their finite particles."""
        jets = batch[self.Input]
        particles = constituents(jets)
        if particles.dangling:
            raise RecoError(f"the input lacks the particles that {self.Input} points at")
        if (most := lengths(particles.offsets).max(initial=0)) > MAX_CONSTITUENTS:
            raise RecoError(f"a jet has {most} particles, and the limit is {MAX_CONSTITUENTS}")
        kinematics = Kinematics.of(particles)
        finite = kinematics.finite & particles.present
        if not finite.all():
            self.counts["non-finite particles left out"] += int((~finite).sum())
            particles = particles.where(finite)
            kinematics = Kinematics.of(particles)
        self.counts["jets"] += len(jets)
        self.counts["empty jets"] += len(jets) - int(np.count_nonzero(lengths(particles.offsets)))
        return jets, particles, kinematics

    def tracks_of(self, particles: Objects) -> Objects:
        tracks = particles.first("tracks")
        if tracks.dangling:
            raise RecoError(f"the input lacks the tracks of the particles in {self.Input}")
        return tracks

    def features(self, batch: Batch) -> JetFeatures:
        jets, particles, kinematics = self.members(batch)
        charge = kinematics.charge.astype(np.float32)
        offsets, places, p4, count = pooled(particles.offsets, kinematics.p4, charge)
        particles, charge = particles.take(places, offsets), charge[places]
        tracks = self.tracks_of(particles)
        if np.count_nonzero(is_v0 := tracks.present & (charge == 0)):
            tracks = tracks.take(np.where(is_v0, -1, np.arange(len(tracks))), tracks.offsets)
        tracks, tracked = tracks.compact()
        track_of = np.full(len(particles), -1)
        track_of[tracked] = np.arange(len(tracks))
        helices = Helices.of(tracks)
        values = particle_features(
            offsets,
            self._vertices(batch)[jets.event],
            p4,
            charge,
            kinematics.kind[places],
            count,
            self._arrivals(particles, tracks, track_of),
            track_of,
            helices.values,
            helices.usable,
            self._dndx(batch, tracks),
        )
        if self._species.collections:
            chances = self._species.of(particles)
            known = (track_of >= 0) & np.isfinite(chances).all(axis=1)
            values[known, -len(SPECIES)], values[known, 1 - len(SPECIES) :] = 1, chances[known]
            self.counts["tracks without a species"] += len(tracks) - int(np.count_nonzero(known))
        self._count(values, len(tracks))
        return JetFeatures(jets, particles, values, sums(p4[:, 3], offsets))

    def _vertices(self, batch: Batch) -> Array:
        if self.VertexFrom == "truth":
            return collisions(batch[self.Truth])[:, :3]
        stored = stored_vertices(batch[self.Vertex]) if self.Vertex in batch else None
        if stored is not None and np.isfinite(stored).all():
            return stored
        if (beam_spot := self.detector.beam_spot) is None:
            raise RecoError(
                f"an event has no primary vertex, and fitting one needs a beam_spot in the "
                f"detector file of {self.detector.name}"
            )
        tracks, _ = batch[self.Particles].first("tracks").compact()
        helices = Helices.of(tracks)
        fitted: Array = fit_vertices(
            tracks.offsets,
            helices.values,
            helices.usable,
            np.array(beam_spot.position, float),
            np.array(beam_spot.size, float),
        )
        if stored is None:
            return fitted
        return np.where(np.isfinite(stored).all(axis=1, keepdims=True), stored, fitted)

    def _dndx(self, batch: Batch, tracks: Objects) -> Array:
        if self.DNdx not in batch:
            return np.zeros(len(tracks))
        measurements = batch[self.DNdx]
        values = np.concatenate((measurements["dQdx.value"], np.zeros(1)))
        return values[tracks.find(measurements.first("track"))] * self.detector.units.dndx

    def _arrivals(self, particles: Objects, tracks: Objects, track_of: Array) -> Array:
        """Where and when each particle's track or, without one, its cluster met the calorimeter."""
        arrivals = np.zeros((len(particles), 4))
        if self.detector.time_of_flight:
            clusters, clustered = particles.first("clusters").compact()
            for hits, places in (
                (clusters.first("hits"), clustered),
                (tracks.last("trackerHits"), track_of >= 0),
            ):
                arrivals[places, :3], arrivals[places, 3] = hits.xyz("position"), hits["time"]
            arrivals[:, 3] *= self.detector.units.time
        return arrivals

    def _count(self, values: Array, n_tracks: int) -> None:
        charged, good, with_dndx, with_time = (values[:, column] for column in _FLAGS)
        count, n_good = self.counts, np.count_nonzero(good)
        count["tracks with NaN or non-positive covariance"] += n_tracks - int(n_good)
        count["charged particles without a usable track"] += int(np.count_nonzero(charged > good))
        if self.DNdx:
            count["tracks without dN/dx"] += int(n_good - np.count_nonzero(with_dndx))
        if self.detector.time_of_flight:
            count["tracks without a time"] += int(np.count_nonzero(good > with_time))
