# SPDX-License-Identifier: Apache-2.0
"""Tracks that the track finding has left in two pieces, as at the edge of a vertex detector."""

import math

import numpy as np

from k4dnnreco.edm.compiled import compiled
from k4dnnreco.edm.helix import perigee
from k4dnnreco.edm.ragged import Array
from k4dnnreco.pflow.event import (
    CHARGE,
    D0,
    ENTRY,
    ERROR,
    FIRST,
    LAST,
    MOMENTUM,
    P,
    dot,
    unit,
    vector,
)
from k4dnnreco.pflow.neighbours import nearest

LEAST_GAP = 50.0  #: mm between the pieces
LARGEST_MISS = 5.0  #: mm from the inner piece's ends to the outer one's helix
SAME_MOMENTUM, UNMEASURED = 0.1, 0.05  #: shares of the momentum: a difference, and an error
CANDIDATES = 4
_OF_OUTER = np.r_[ENTRY:FIRST, LAST:D0]  #: all columns but the first hit and the impact parameters


def mended(rows: Array, helices: Array, event: Array) -> tuple[Array, Array]:
    """The rows, and which of them stay. `helices` are at the first hits.

    An inner piece with the outer one's momentum stands for both, since a tagger needs its impact
    parameters. It takes the outer one's course. One whose momentum is unmeasured is left out.
    """
    outer_of, agrees = _outer_pieces(rows, helices, event)
    stays, rows = outer_of < 0, rows.copy()
    for inner in np.flatnonzero(agrees):
        if stays[outer := outer_of[inner]]:
            rows[inner, _OF_OUTER], stays[inner], stays[outer] = rows[outer, _OF_OUTER], True, False
    return rows, stays


@compiled
def _outer_pieces(rows: Array, helices: Array, event: Array) -> tuple[Array, Array]:
    """For each track, one further out that leads back to it or -1, and whether they agree.

    One with a clearly other momentum is no piece, but the mother at a kink.
    """
    ends, headings = np.zeros((len(rows), 4), np.float32), np.zeros((len(rows), 4), np.float32)
    for i in range(len(rows)):
        ends[i, :3] = unit(vector(rows, i, LAST))
        headings[i, :3] = unit(vector(rows, i, MOMENTUM))
        ends[i, 3] = headings[i, 3] = 4 * event[i]
    near, outer_of = nearest(ends, headings, CANDIDATES), np.full(len(rows), -1)
    agrees = np.zeros(len(rows), np.bool_)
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
            is_same = abs(ratio - 1) < SAME_MOMENTUM
            if fits and not agrees[inner] and (is_same or rows[inner, ERROR] > UNMEASURED):
                outer_of[inner], agrees[inner] = outer, is_same
    return outer_of, agrees
