# SPDX-License-Identifier: Apache-2.0
"""Changes to a training jet that keep its class."""

import numpy as np

from k4dnnreco.edm.ragged import Array
from k4dnnreco.jets.features import DNDX, NAMES, SPECIES, TIME

# The detector's two mirror planes. The one that holds the beam reverses the field, so the charges,
# and turns a quark into an antiquark.
# What the network makes of the columns GEOMETRY is the same in either mirror, so they stay.
ALONG, CONJUGATE = ("direction_theta",), ("direction_phi", "charge")
#: The shares of jets that lose a kind of PID, so that files without it can be tagged.
WITHOUT = ((DNDX, 0.04), (TIME, 0.04), (SPECIES, 0.2), (DNDX + TIME + SPECIES, 0.04))


def augment(block: Array, random: np.random.Generator) -> tuple[Array, Array]:
    """Mirror each jet of [jets, particles, features] at random, and hide the PID of a few.

    With them, the factor of each jet's charge.
    """
    factors = np.ones((len(block), 1, len(NAMES)), np.float32)
    changes = [(ALONG, 0.5, -1), (CONJUGATE, 0.5, -1), *((n, share, 0) for n, share in WITHOUT)]
    for names, share, factor in changes:
        chosen = np.flatnonzero(random.random(len(block)) < share)
        factors[chosen[:, None], 0, [NAMES.index(name) for name in names]] = factor
    return block * factors, factors[:, 0, NAMES.index("charge")]
