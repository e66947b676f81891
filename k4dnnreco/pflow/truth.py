# SPDX-License-Identifier: Apache-2.0
"""Which true particle a hit, a track or a reconstructed particle belongs to."""

from typing import NamedTuple

import numpy as np

from k4dnnreco.detectors.simulation import Tracker
from k4dnnreco.edm import Objects
from k4dnnreco.edm.ancestry import oldest_marked
from k4dnnreco.edm.edm4hep import BACKSCATTER
from k4dnnreco.edm.ragged import Array, owners


class Shares(NamedTuple):
    """Sums for each pair of an object and a true particle, by their places."""

    owner: Array
    particle: Array
    value: Array

    @classmethod
    def of(cls, owner: Array, particle: Array, value: Array) -> "Shares":
        """Entries where either is -1 are left out."""
        known = (owner >= 0) & (particle >= 0)
        keys, pair = np.unique(owner[known] << 32 | particle[known], return_inverse=True)
        return cls(keys >> 32, keys & 0xFFFFFFFF, np.bincount(pair, value[known], len(keys)))

    def swapped(self) -> "Shares":
        return Shares(self.particle, self.owner, self.value)

    def largest(self, n_owners: int) -> tuple[Array, Array]:
        """For each owner, the particle of its largest share and that share; or -1 and 0."""
        particle, value = np.full(n_owners, -1), np.zeros(n_owners)
        order = np.argsort(self.value, kind="stable")
        particle[self.owner[order]], value[self.owner[order]] = (
            self.particle[order],
            self.value[order],
        )
        return particle, value


def born_outside(truth: Objects, tracker: Tracker) -> Array:
    x, y, z = truth.xyz("vertex").T
    outside: Array = (np.hypot(x, y) > tracker.radius) | (np.abs(z) > tracker.half_length)
    return outside


def entering_particles(truth: Objects, tracker: Tracker) -> Array:
    """For each true particle, the one whose shower it is part of.

    That is itself, unless it or an ancestor is back-scatter or was born beyond the tracker. Then
    it is the parent of the oldest such one.
    """
    parent = truth.first("parents").find(truth)
    in_shower = born_outside(truth, tracker) | (truth["simulatorStatus"] & BACKSCATTER != 0)
    oldest = oldest_marked(parent, in_shower & (parent >= 0))
    return np.where(oldest >= 0, parent[oldest], np.arange(len(truth)))


def link_shares(objects: Objects, links: Objects, truth: Objects, identity: Array) -> Shares:
    """The link weight of each true particle in each hit or track.

    `identity` says what each true particle counts as.
    """
    particle = np.append(identity, -1)[links.first("to").find(truth)]
    return Shares.of(links.first("from").find(objects), particle, links["weight"])


def labels(objects: Objects, links: Objects, truth: Objects, identity: Array) -> Array:
    """The true particle with the most link weight for each hit or track, or -1."""
    return link_shares(objects, links, truth, identity).largest(len(objects))[0]


def finite_energy(objects: Objects) -> Array:
    """0 where it is not finite."""
    energy: Array = np.nan_to_num(objects["energy"].astype(np.float64), posinf=0, neginf=0)
    return energy


def energy_shares(hits: Objects, linked: Objects, label: Array) -> Shares:
    """The energy of each true particle in each list of `hits`. `label` is for the `linked` hits."""
    particle = np.append(label, -1)[hits.find(linked)]
    return Shares.of(owners(hits.offsets), particle, finite_energy(hits))
