# SPDX-License-Identifier: Apache-2.0
"""Matching any particle-flow output to the truth."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from k4dnnreco import properties
from k4dnnreco.algorithm import Algorithm, Context
from k4dnnreco.edm import MC_PARTICLE, PARTICLE, Batch, Collection, Objects, create
from k4dnnreco.edm.edm4hep import HIT_LINK, PARTICLE_LINK, TRACK, TRACK_LINK
from k4dnnreco.edm.joining import joined
from k4dnnreco.edm.ragged import Array, offsets_of, owners
from k4dnnreco.errors import RecoError
from k4dnnreco.pflow.simulated import simulation_of
from k4dnnreco.pflow.truth import Shares, energy_shares, entering_particles, labels


class Labelled(NamedTuple):
    """Each hit and track that has links, once, with its true particle's place."""

    truth: Objects
    hits: Objects
    hit_labels: Array
    tracks: Objects
    track_labels: Array


class Matched(NamedTuple):
    by_cluster: Shares  #: GeV of hits, for the particles' clusters in turn
    particle: Array  #: the true one of each reconstructed particle, or -1
    weight: Array


def match(particles: Objects, labelled: Labelled) -> Matched:
    """A particle with a track is its first track's. Any other is that of most of its energy."""
    clusters, tracks = particles.related("clusters"), particles.first("tracks")
    hits = clusters.related("hits")
    if clusters.dangling or tracks.dangling or hits.dangling:
        raise RecoError("the input lacks the clusters, tracks or hits of these particles")
    by_cluster = energy_shares(hits, labelled.hits, labelled.hit_labels)
    by_particle = Shares.of(owners(clusters.offsets)[by_cluster.owner], *by_cluster[1:])
    main, energy = by_particle.largest(len(particles))
    total = np.bincount(by_particle.owner, by_particle.value, len(particles))
    by_track = np.append(labelled.track_labels, -1)[tracks.find(labelled.tracks)]
    weight = np.where(by_track >= 0, 1, energy / np.where(total > 0, total, 1))
    return Matched(by_cluster, np.where(by_track >= 0, by_track, main), weight)


class LabellingAlgorithm(Algorithm):
    Truth = properties.Input(MC_PARTICLE, "the simulated particles", role="truth")
    HitLinks = properties.Input(HIT_LINK, "from calorimeter hits to them", role="hit_links")
    TrackLinks = properties.Input(
        TRACK_LINK, "from tracks to them", role="track_links", optional=True
    )

    def initialize(self, context: Context) -> None:
        self.simulation = simulation_of(context, self.notes)
        self.require_track_links(context)

    def require_track_links(self, context: Context) -> None:
        if self.TrackLinks in self.absent and context.complete and TRACK in context.types.values():
            raise RecoError(
                f"the input has tracks, and lacks {self.TrackLinks or 'their links'} to the truth"
            )

    def track_links(self, batch: Batch) -> Objects:
        return batch[self.TrackLinks] if self.TrackLinks in batch else joined(batch, [])[0]

    def label(self, batch: Batch) -> Labelled:
        truth = batch[self.Truth]
        identity = entering_particles(truth, self.simulation.tracker)
        hit_links, track_links = batch[self.HitLinks], self.track_links(batch)
        hits, tracks = hit_links.first("from").distinct(), track_links.first("from").distinct()
        hit_labels = labels(hits, hit_links, truth, identity)
        return Labelled(
            truth, hits, hit_labels, tracks, labels(tracks, track_links, truth, identity)
        )


class ParticleTruthLinker(LabellingAlgorithm):
    """Links the particles of any particle flow to the true ones."""

    Input = properties.Input(PARTICLE, "with their tracks and clusters", role="particles")
    Output = properties.Output(PARTICLE_LINK, "one link a particle", default="ParticleTruthLinks")

    def execute(self, batch: Batch) -> Mapping[str, Collection]:
        particles, labelled = batch[self.Input], self.label(batch)
        _, particle, weight = match(particles, labelled)
        known = particle >= 0
        self.counts["particles without truth"] += int(np.count_nonzero(~known))
        offsets = offsets_of(known)[particles.offsets]
        one = {"from": particles.where(known), "to": labelled.truth.take(particle[known], offsets)}
        return {self.Output: create(PARTICLE_LINK, offsets, {"weight": weight[known]}, one=one)}
