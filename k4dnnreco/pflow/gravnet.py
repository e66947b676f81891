# SPDX-License-Identifier: Apache-2.0
"""The GravNetPF algorithm."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from k4dnnreco import properties
from k4dnnreco.algorithm import Context
from k4dnnreco.edm import PARTICLE, PARTICLE_ID, Batch, Collection, Objects, create
from k4dnnreco.edm.edm4hep import CLUSTER
from k4dnnreco.edm.particles import KIND_NAMES
from k4dnnreco.edm.ragged import Array, offsets_of
from k4dnnreco.pflow.assembly import MASSES, Particles
from k4dnnreco.pflow.event import BCAL, DETECTOR, ECAL, ENERGY, Event
from k4dnnreco.pflow.flow import METHODS, Flow
from k4dnnreco.pflow.inputs import FlowAlgorithm, Inputs
from k4dnnreco.pflow.model import TASK, FlowModel
from k4dnnreco.pflow.showers import AXIS, CENTRE, DEPOSIT, SHAPE_COLUMNS
from k4dnnreco.properties import Property

PARAMETERS = tuple(name.replace(" ", "_") for name in KIND_NAMES)
CODES = np.array([211, -11, -13, 2112, 22])  #: of each kind, if it is not negative


class _Found(NamedTuple):
    """Of one event, or of a batch. Only clusters with hits count."""

    p4: Array
    charge: Array
    chances: Array
    shapes: Array
    hit_clusters: Array
    cluster_particles: Array  #: or -1
    track_particles: Array
    main_clusters: Array  #: whether each comes first in its particle
    main_tracks: Array


class GravNetPF(FlowAlgorithm):
    """Particle flow with GravNet: clusters, particles and their kinds from hits and tracks."""

    Output = properties.Output(PARTICLE, "the particles", default="GravNetPFOs", role="particles")
    Clusters = properties.Output(CLUSTER, "of hits", default="GravNetClusters")
    PID = properties.Output(
        PARTICLE_ID, "each kind's probability", default="GravNetPID", parameters=PARAMETERS
    )
    Model = Property("", "a shipped model or an ONNX file; by default the detector's")
    Method = Property("", "of the last refinement; by default the model's", choices=("", *METHODS))
    t_beta = Property(
        0.0, "a node above this beta is a seed; 0 for the model's", minimum=0, maximum=1
    )
    t_d = Property(0.0, "a node within this distance joins a seed; 0 for the model's", minimum=0)
    Refinements = Property(
        -1,
        "how often the nodes choose their cluster again; -1 for the model's",
        minimum=-1,
        maximum=10,
    )

    def initialize(self, context: Context) -> None:
        name = self.Model or context.default_model(TASK, self.name, "docs/training-pflow.md")
        super().initialize(context)
        self._model = model = FlowModel(name)
        self.notes += model.misfit(context.geometry or self.simulation.models[0])
        settings = model.settings.changed(self.t_beta, self.t_d, self.Refinements, self.Method)
        self._flow = Flow(model, settings)
        self.provenance = model.provenance
        self.metadata[self.Clusters]["SubdetectorNames"] = [
            "ecal",
            "hcal",
            "yoke",
            "lcal",
            "lhcal",
            "bcal",
        ]

    def execute(self, batch: Batch) -> Mapping[str, Collection]:
        inputs = self._within_cuts(batch)
        events = list(map(self._reconstruct, inputs.events()))
        by_cluster = offsets_of(np.array([len(each.shapes) for each in events], np.int64))
        by_particle = offsets_of(np.array([len(each.p4) for each in events], np.int64))
        shifted = [
            each._replace(
                hit_clusters=each.hit_clusters + cluster,
                cluster_particles=each.cluster_particles + particle * (each.cluster_particles >= 0),
                track_particles=each.track_particles + particle,
            )
            for each, cluster, particle in zip(events, by_cluster, by_particle, strict=False)
        ]
        found = _Found(*map(np.concatenate, zip(_nothing(), *shifted, strict=True)))

        clusters = _clusters(found, inputs, by_cluster)
        many = {
            "clusters": _listed(
                batch.listed(self.Clusters, clusters),
                found.cluster_particles,
                len(found.p4),
                found.main_clusters,
            ),
            "tracks": _listed(
                inputs.tracks, found.track_particles, len(found.p4), found.main_tracks
            ),
        }
        kind, best = found.chances.argmax(axis=1), found.chances.max(axis=1)
        code = CODES[kind] * np.where(found.charge < 0, -1, 1)
        members = dict(
            zip(("momentum.x", "momentum.y", "momentum.z", "energy"), found.p4.T, strict=True)
        )
        members |= {
            "PDG": code,
            "charge": found.charge,
            "mass": MASSES[kind],
            "goodnessOfPID": best,
        }
        particles = create(PARTICLE, by_particle, members, many=many)
        kinds = create(
            PARTICLE_ID,
            by_particle,
            {"PDG": code, "likelihood": best},
            one={"particle": batch.listed(self.Output, particles)},
            vectors={"parameters": found.chances},
        )
        return {self.Output: particles, self.Clusters: clusters, self.PID: kinds}

    def learned_space(self, batch: Batch) -> tuple[Objects, Array]:
        """The hits, with the cluster coordinates of each one's node."""
        inputs, points = self._within_cuts(batch), [np.zeros((0, 3))]
        for event in inputs.events():
            if len(event.hits):
                nodes = self._flow.nodes(event)
                points.append(self._flow.embed(nodes).coordinates[nodes.showers.of_hit, :3])
        return inputs.hits, np.concatenate(points)

    def _within_cuts(self, batch: Batch) -> Inputs:
        inputs = self.read(batch)
        cuts = self._flow.settings.cuts(inputs.rows)
        for what, kept in zip(("hits", "tracks"), cuts, strict=True):
            self.counts[f"{what} outside the model's cuts"] += len(kept) - int(
                np.count_nonzero(kept)
            )
        return inputs.where(*cuts)

    def _reconstruct(self, event: Event) -> _Found:
        if not len(event.hits) + len(event.tracks):
            return _nothing()
        if not self._is_named:
            self._model.check_positions(event.hits)
        if event.hits[:, ENERGY].sum() > (most := self._model.event_energy):
            self.counts[f"events above the model's {most:g} GeV"] += 1
        nodes, clusters = self._flow.clusters(event)
        showers = clusters.showers
        particles = Particles.of(event.tracks, nodes.parents, showers.shapes, clusters.verdicts)
        filled = showers.offsets[1:] > showers.offsets[:-1]
        return _Found(
            *particles[:3],
            showers.shapes[filled],
            offsets_of(filled)[showers.of_hit],
            particles.of_cluster[filled],
            particles.of_cluster[: len(event.tracks)],
            particles.is_main[filled],
            particles.is_main[: len(event.tracks)],
        )


def _nothing() -> _Found:
    particles = np.zeros((0, 4)), np.zeros(0), np.zeros((0, len(KIND_NAMES)))
    none = np.zeros(0, np.int64)
    return _Found(*particles, np.zeros((0, SHAPE_COLUMNS)), none, none, none, none, none)


def _listed(objects: Objects, owner: Array, n_owners: int, first: Array | int = 0) -> Objects:
    """In a list for each owner, with those that are `first` ahead. Those of -1 are in none."""
    counts = np.bincount(owner + 1, minlength=n_owners + 1)
    return objects.take(
        np.argsort(2 * owner - first, kind="stable")[counts[0] :], offsets_of(counts[1:])
    )


def _clusters(found: _Found, inputs: Inputs, offsets: Array) -> Collection:
    shapes, hits = found.shapes, inputs.rows.hits
    x, y, z = shapes[:, AXIS : AXIS + 3].T
    members = {f"position.{axis}": shapes[:, CENTRE + i] for i, axis in enumerate("xyz")}
    members |= {"energy": shapes[:, DEPOSIT], "iPhi": np.arctan2(y, x)}
    members["iTheta"] = np.arctan2(np.hypot(x, y), z)
    places = found.hit_clusters * BCAL + hits[:, DETECTOR].astype(np.int64) - ECAL
    parts = np.bincount(places, hits[:, ENERGY], BCAL * len(shapes)).reshape(-1, BCAL)
    many = {"hits": _listed(inputs.hits, found.hit_clusters, len(shapes))}
    return create(CLUSTER, offsets, members, many=many, vectors={"subdetectorEnergies": parts})
