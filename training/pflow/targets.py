# SPDX-License-Identifier: Apache-2.0
"""What each true particle should add to an event's energy, so that nothing counts twice."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from k4dnnreco.edm.ragged import Array

HEAVY = 0.9  #: GeV; the mass of such a particle, if knocked out of matter, was there before


def counted_energies(particles: Mapping[str, Array], by_track: Array) -> tuple[Array, Array, Array]:
    """The energy of each particle, the share of it that counts, and its generated ancestor.

    A track measures its particle before any kink or interaction. So the daughters count only as
    far as the track has missed energy, the earliest first, as with an electron's early photons.
    A particle without a track hands its energy on to its daughters, and keeps the rest.
    """
    mass, parent = particles["mass"].astype(np.float64), particles["parent"]
    total = np.sqrt(
        sum(particles[axis].astype(np.float64) ** 2 for axis in ("px", "py", "pz")) + mass**2
    )
    is_root = (particles["generatorStatus"] != 0) | (parent < 0)
    daughters = defaultdict(list)
    for i in np.argsort(particles["time"], kind="stable"):
        if not is_root[i] and particles["shower"][i] == i:
            daughters[parent[i]].append(i)

    energy, share, family = total.copy(), np.ones(len(total)), np.arange(len(total))
    pending = np.flatnonzero(is_root).tolist()
    while pending:
        mother = pending.pop()
        if own := daughters.get(mother):
            is_lighter = mass[mother] < mass[own].max()
            if is_lighter or total[own].sum() > 1.001 * total[mother]:  # no decay
                energy[own] -= np.where(mass[own] > HEAVY, mass[own], 0)
            left, given = energy[mother] - by_track[mother], np.maximum(energy[own], 1e-9)
            if by_track[mother]:
                share[own] = share[mother] * np.clip((left - given.cumsum()) / given + 1, 0, 1)
            else:
                share[own] = share[mother] * np.clip(left / given.sum(), 0, 1)
                energy[mother] = max(left - given.sum(), 0)
            family[own] = family[mother]
            pending += own
    return np.where(by_track > 0, by_track, energy), share, family
