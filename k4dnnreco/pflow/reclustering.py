# SPDX-License-Identifier: Apache-2.0
"""The particle queries of the transformer, and the clusters that come of them.

Query i continues cluster i. After those, each track has a second query, for a neutral particle
that its cluster may have swallowed.
"""

from typing import NamedTuple

import numpy as np

from k4dnnreco.edm.ragged import Array
from k4dnnreco.pflow.event import P

IS_SPLIT, MOMENTUM, EARLIER_DEPOSIT, EARLIER_ENERGY, FACTS = range(5)


class Queries(NamedTuple):
    origin: Array  #: the cluster that each starts from
    partner: Array  #: the other query of that cluster, or itself
    facts: Array  #: whether it is a second one, its track's momentum, and its cluster's energies

    @classmethod
    def of(cls, tracks: Array, deposits: Array, energies: Array) -> "Queries":
        n_tracks, count = len(tracks), len(deposits)
        origin = np.arange(count + n_tracks) % count
        partner, facts = origin.copy(), np.zeros((len(origin), FACTS), np.float32)
        partner[:n_tracks] += count
        facts[count:, IS_SPLIT], facts[:n_tracks, MOMENTUM] = 1, tracks[:, P]
        facts[:count, EARLIER_DEPOSIT], facts[:, EARLIER_ENERGY] = deposits, energies[origin]
        return cls(origin, partner, facts)

    def offered(self, choices: Array, n_tracks: int) -> Array:
        """Each node's choices, of which its own cluster is the first, with that one's second query.

        A track stays where it is.
        """
        own = choices[:, 0]
        offered = np.column_stack([choices, np.where(own < n_tracks, self.partner[own], -1)])
        offered[:n_tracks, 1:] = -1
        return offered
