# SPDX-License-Identifier: Apache-2.0
"""Walking up the generator's record."""

import numpy as np

from k4dnnreco.edm.ragged import Array
from k4dnnreco.errors import RecoError

DEEPEST = 1000  #: generations of particles


def oldest_marked(parent: Array, marked: Array) -> Array:
    """For each particle, the oldest marked one among itself and its ancestors, or -1."""
    oldest, current = np.full(len(parent), -1), np.arange(len(parent))
    climbing = current.copy()
    for _ in range(DEEPEST):
        if not len(climbing):
            return oldest
        oldest[climbing[marked[current]]] = current[marked[current]]
        current = parent[current]
        climbing, current = climbing[current >= 0], current[current >= 0]
    raise RecoError("the input is damaged: true particles descend from one another")
