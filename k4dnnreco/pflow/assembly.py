# SPDX-License-Identifier: Apache-2.0
"""From the judged clusters to particles."""

from typing import NamedTuple

import numpy as np

from k4dnnreco.edm.particles import (
    ELECTRON_MASS,
    KIND_NAMES,
    MUON_MASS,
    NEUTRAL_HADRON,
    PION_MASS,
)
from k4dnnreco.edm.ragged import Array
from k4dnnreco.pflow.event import CHARGE, MOMENTUM, P, foreshortened
from k4dnnreco.pflow.flow import CHARGED_KINDS, NEUTRAL_ENERGY, NEUTRAL_KINDS, REPEATS
from k4dnnreco.pflow.neighbours import nearest
from k4dnnreco.pflow.showers import OUTWARDS

LEAST_ENERGY = 0.05  #: GeV, for a cluster without a track to give a particle
LEAST_SURPLUS = 0.3  #: GeV, for a cluster with a track to give a neutral particle as well
MASSES = np.array([PION_MASS, ELECTRON_MASS, MUON_MASS, 0, 0])


class Particles(NamedTuple):
    """The charged ones come first."""

    p4: Array
    charge: Array
    chances: Array  #: of each kind
    of_cluster: Array  #: the particle that holds each cluster with its track, or -1
    is_main: Array  #: whether that is the one that measures the particle

    @classmethod
    def of(cls, tracks: Array, parents: Array, shapes: Array, verdicts: Array) -> "Particles":
        """A track that goes on after a kink joins the one before it, which has the energy.

        A cluster with no energy of its own joins the nearest track's particle.
        """
        n_tracks, verdicts = len(tracks), verdicts.astype(np.float64)
        leader = np.where(
            (verdicts[:n_tracks, REPEATS] > 0) & (parents >= 0), parents, range(n_tracks)
        )
        leader = leader.astype(np.int64)
        while np.count_nonzero(leader[leader] != leader):
            leader = leader[leader]
        charged = np.flatnonzero(leader == np.arange(n_tracks))
        energy = verdicts[:, NEUTRAL_ENERGY]
        neutral = np.flatnonzero(energy > least_energies(len(energy), n_tracks))

        n = len(charged)
        of_cluster = np.full(len(verdicts), -1)
        of_cluster[neutral] = n + np.arange(len(neutral))
        of_cluster[:n_tracks] = charged.searchsorted(leader)
        fragments, places = np.flatnonzero(of_cluster < 0), foreshortened(shapes)
        hosts = np.arange(n_tracks) if n_tracks else neutral
        host = np.append(hosts, -1)[nearest(places[hosts], places[fragments], 1)[:, 0]]
        of_cluster[fragments] = np.append(of_cluster, -1)[host]
        chances = np.zeros((n + len(neutral), len(KIND_NAMES)))
        chances[:n, :NEUTRAL_HADRON] = _softmax(verdicts[charged, CHARGED_KINDS])
        chances[n:, NEUTRAL_HADRON:] = _softmax(verdicts[neutral, NEUTRAL_KINDS])
        p4, charge = np.empty((len(chances), 4)), np.zeros(len(chances))
        p4[:n, :3], charge[:n] = tracks[charged, MOMENTUM : MOMENTUM + 3], tracks[charged, CHARGE]
        p4[:n, 3] = np.hypot(tracks[charged, P], MASSES[chances[:n].argmax(axis=1)])
        p4[n:, :3] = shapes[neutral, OUTWARDS : OUTWARDS + 3] * energy[neutral, None]
        p4[n:, 3] = energy[neutral]
        is_main = np.zeros(len(verdicts), bool)
        is_main[charged] = is_main[neutral[neutral >= n_tracks]] = True
        return cls(p4, charge, chances, of_cluster, is_main)


def least_energies(n_clusters: int, n_tracks: int) -> Array:
    """For each cluster to give a neutral particle."""
    return np.where(np.arange(n_clusters) < n_tracks, LEAST_SURPLUS, LEAST_ENERGY)


def _softmax(logits: Array) -> Array:
    weights = np.exp(logits - logits.max(axis=1, keepdims=True))
    chances: Array = weights / weights.sum(axis=1, keepdims=True)
    return chances
