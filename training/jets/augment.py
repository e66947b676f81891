# SPDX-License-Identifier: Apache-2.0
"""Changes to a training jet that keep its flavour."""

import numpy as np

from k4dnnreco.edm.ragged import Array
from k4dnnreco.jets.features import DNDX, NAMES, TIME

# The detector's two mirror planes. The one that holds the beam reverses the field, so the charges.
MIRRORS = (("direction_theta", "point_theta"), ("direction_phi", "point_phi", "charge"))
#: The share of jets that lose dN/dx, and that lose times, so that files without them can be tagged.
WITHOUT_PID = 0.04


def augment(block: Array, random: np.random.Generator) -> Array:
    """Mirror each jet of [jets, particles, features] at random, and hide the PID of a few."""
    factors = np.ones((len(block), 1, len(NAMES)), np.float32)
    changes = [(names, 0.5, -1) for names in MIRRORS] + [(n, WITHOUT_PID, 0) for n in (DNDX, TIME)]
    for names, share, factor in changes:
        chosen = np.flatnonzero(random.random(len(block)) < share)
        factors[chosen[:, None], 0, [NAMES.index(name) for name in names]] = factor
    changed: Array = block * factors
    return changed
