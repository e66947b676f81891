# SPDX-License-Identifier: Apache-2.0
"""Several lists of objects as one."""

from collections.abc import Sequence

import numpy as np

from k4dnnreco.edm.batch import EVERY, Batch, Objects, Part
from k4dnnreco.edm.ragged import Array, offsets_of


def joined(batch: Batch, pieces: Sequence[Objects]) -> tuple[Objects, Array]:
    """Objects listed by event, each event's in the order of the pieces.

    With them, where each one is among the pieces laid end to end.
    """
    event = np.concatenate([np.zeros(0, np.int64), *(piece.event for piece in pieces)])
    order = np.argsort(event, kind="stable")
    place = np.empty_like(order)
    place[order] = np.arange(len(order))
    found: dict[str, list[Part]] = {}
    starts = offsets_of(np.array([len(piece) for piece in pieces], np.int64))
    for piece, start in zip(pieces, starts, strict=False):
        for part in piece.parts:
            where = place[start : start + len(piece)][part.where]
            found.setdefault(part.name, []).append(part._replace(where=where))
    parts = []
    for same in found.values():
        where, rows = (np.concatenate([part[i] for part in same]) for i in (2, 3))
        rising = np.argsort(where, kind="stable")
        chosen = EVERY if len(where) == len(order) else where[rising]
        parts.append(same[0]._replace(where=chosen, rows=rows[rising]))
    offsets = offsets_of(np.bincount(event, minlength=batch.n_events))
    return Objects(batch, parts, event[order], offsets), order
