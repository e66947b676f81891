# SPDX-License-Identifier: Apache-2.0
"""Tracks that the track finding has left in two pieces, as at the edge of a vertex detector."""

import math

import numpy as np

from k4dnnreco.edm.compiled import compiled
from k4dnnreco.edm.helix import perigee
from k4dnnreco.edm.ragged import Array
from k4dnnreco.pflow.event import CHARGE, ERROR, FIRST, LAST, MOMENTUM, P, dot, unit, vector
from k4dnnreco.pflow.neighbours import nearest

LEAST_GAP, LARGEST_MISS = (
    50.0,
    5.0,
)  #: mm between the pieces, and of the inner from the outer's helix
SAME_MOMENTUM, UNMEASURED = 0.1, 0.05  #: shares of the momentum: a difference, and an error
CANDIDATES = 4


@compiled
def inner_pieces(rows: Array, helices: Array, event: Array) -> Array:
    """Which tracks lie on the way to one that starts further out. `helices` are at first hits.

    One with a clearly other momentum is no piece, but the mother at a kink.
    """
    ends, headings = np.zeros((len(rows), 4), np.float32), np.zeros((len(rows), 4), np.float32)
    for i in range(len(rows)):
        ends[i, :3] = unit(vector(rows, i, LAST))
        headings[i, :3] = unit(vector(rows, i, MOMENTUM))
        ends[i, 3] = headings[i, 3] = 4 * event[i]
    near, is_piece = nearest(ends, headings, CANDIDATES), np.zeros(len(rows), np.bool_)
    for outer in range(len(rows)):
        start = vector(rows, outer, FIRST)
        for inner in near[outer]:
            if inner < 0 or event[inner] != event[outer]:
                continue
            first, last = vector(rows, inner, FIRST), vector(rows, inner, LAST)
            fits = math.sqrt(dot(start, start)) > math.sqrt(dot(last, last)) + LEAST_GAP
            for x, y, z in (first, last):
                across, _, along = perigee(helices[outer], x, y, z)
                fits &= math.hypot(across, along) < LARGEST_MISS
            ratio = rows[inner, P] * rows[inner, CHARGE] / (rows[outer, P] * rows[outer, CHARGE])
            agrees = abs(ratio - 1) < SAME_MOMENTUM or rows[inner, ERROR] > UNMEASURED
            is_piece[inner] |= fits and agrees
    return is_piece
