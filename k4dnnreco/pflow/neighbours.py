# SPDX-License-Identifier: Apache-2.0
"""Neighbour searches with a k-d tree that compiled loops can call.

The tree is an order of the points. A range of more than LEAF of them is cut in the middle, at the
median along its widest axis.
"""

import numpy as np

from k4dnnreco.edm.compiled import compiled
from k4dnnreco.edm.ragged import Array

LEAF = 16
_DEPTH, _ONE = 64, np.uint64(1)


@compiled
def nearest(points: Array, queries: Array, k: int) -> Array:
    """The places [queries, k] of the nearest points, nearest first, filled up with -1."""
    order, axes, cuts = _tree(points)
    columns = np.zeros((points.shape[1], len(points) + LEAF), np.float32)
    for i, place in enumerate(order):
        for axis in range(points.shape[1]):
            columns[axis, i] = points[place, axis]
    found, best, leaf = (
        np.full((len(queries), k), -1),
        np.empty(k, np.float32),
        np.empty(LEAF, np.float32),
    )
    ranges, gaps = np.empty((_DEPTH, 2), np.int64), np.empty(_DEPTH, np.float32)
    for query in range(len(queries)):
        best[:] = np.inf
        ranges[0, 0], ranges[0, 1], gaps[0], pending, filled = 0, len(points), 0, 1, 0
        while pending:
            pending -= 1
            if gaps[pending] >= best[k - 1]:
                continue
            low, high = ranges[pending, 0], ranges[pending, 1]
            while high - low > LEAF:
                middle = (low + high) // 2
                gap = queries[query, axes[middle]] - cuts[middle]
                gaps[pending] = gap * gap
                ranges[pending, 0], ranges[pending, 1] = (
                    (middle, high) if gap < 0 else (low, middle)
                )
                low, high = (low, middle) if gap < 0 else (middle, high)
                pending += 1
            leaf[:] = 0
            for axis in range(points.shape[1]):  # whole leaves, in unsigned steps, are vectorised
                value = queries[query, axis]
                for i in range(LEAF):
                    leaf[i] += (value - columns[axis, np.uint64(low + i)]) ** 2
            for i in range(high - low):
                distance = leaf[i]
                if distance < best[k - 1]:
                    slot, filled = np.uint64(min(filled, k - 1)), filled + 1
                    while slot and best[slot - _ONE] > distance:
                        best[slot], found[query, slot] = (
                            best[slot - _ONE],
                            found[query, slot - _ONE],
                        )
                        slot -= _ONE
                    best[slot], found[query, slot] = distance, order[low + i]
    return found


@compiled
def gather(points: Array, turns: Array, radius: float) -> Array:
    """Each point of `turns` that is still free takes all free ones within `radius`.

    Returns who took each point, or -1.
    """
    order, axes, cuts = _tree(points)
    taker = np.full(len(points), -1)
    for centre in turns:
        if taker[centre] >= 0:
            continue
        taker[centre] = centre
        pending = [(0, len(points))]
        while pending:
            low, high = pending.pop()
            if high - low > LEAF:
                middle = (low + high) // 2
                gap = points[centre, axes[middle]] - cuts[middle]
                if gap < radius:
                    pending.append((low, middle))
                if gap > -radius:
                    pending.append((middle, high))
                continue
            for i in order[low:high]:
                if taker[i] < 0 and squared_distance(points, i, centre) < radius**2:
                    taker[i] = centre
    return taker


@compiled
def squared_distance(points: Array, i: int, j: int) -> float:
    total = 0.0
    for axis in range(points.shape[1]):
        total += (points[i, axis] - points[j, axis]) ** 2
    return total


@compiled
def _tree(points: Array) -> tuple[Array, Array, Array]:
    """The order, and at the middle of each range the axis and the value of its cut."""
    order, axes = np.arange(len(points)), np.zeros(len(points), np.int64)
    cuts, pending = np.zeros(len(points), np.float32), [(0, len(points))]
    while pending:
        low, high = pending.pop()
        if high - low > LEAF:
            middle, widest = (low + high) // 2, -1.0
            for axis in range(points.shape[1]):
                least = most = points[order[low], axis]
                for i in order[low:high]:
                    least, most = min(least, points[i, axis]), max(most, points[i, axis])
                if most - least > widest:
                    axes[middle], widest = axis, most - least
            _select(points[:, axes[middle]], order, low, high - 1, middle)
            cuts[middle] = points[order[middle], axes[middle]]
            pending.append((low, middle))
            pending.append((middle, high))
    return order, axes, cuts


@compiled
def _select(values: Array, order: Array, low: int, high: int, middle: int) -> None:
    """Hoare's selection, between `low` and `high` inclusive."""
    while low < high:
        pivot, i, j = values[order[middle]], low, high
        while i <= j:
            while values[order[i]] < pivot:
                i += 1
            while values[order[j]] > pivot:
                j -= 1
            if i <= j:
                order[i], order[j] = order[j], order[i]
                i, j = i + 1, j - 1
        if j < middle:
            low = i
        if middle < i:
            high = j
