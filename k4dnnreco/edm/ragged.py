# SPDX-License-Identifier: Apache-2.0
"""Lists of lists as flat arrays. List i is `flat[offsets[i]:offsets[i + 1]]`."""

import zlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def offsets_of(counts: Array) -> Array:
    """The offsets of lists with these lengths."""
    offsets = np.zeros(len(counts) + 1, np.int64)
    counts.cumsum(out=offsets[1:])
    return offsets


def lengths(offsets: Array) -> Array:
    """The length of each list."""
    counts: Array = offsets[1:] - offsets[:-1]
    return counts


def owners(offsets: Array) -> Array:
    """For each item, the number of its list."""
    return np.arange(len(offsets) - 1).repeat(lengths(offsets))


def ranges(begin: Array, counts: Array) -> Array:
    """`counts[i]` consecutive integers from `begin[i]` on, for each i in turn."""
    shifts = (begin - counts.cumsum() + counts).repeat(counts)
    numbers: Array = np.arange(len(shifts)) + shifts
    return numbers


def first_of_each(mask: Array, offsets: Array) -> Array:
    """The place of each list's first item where `mask` is true, or -1."""
    places = np.append(np.flatnonzero(mask), len(mask))
    first = places[places.searchsorted(offsets[:-1])]
    return np.where(first < offsets[1:], first, -1)


def sums(values: Array, offsets: Array) -> Array:
    """The sum of each list in double precision, which is 0 for an empty one."""
    return np.bincount(owners(offsets), values, len(offsets) - 1).astype(np.float64)


def event_seeds(values: Array, offsets: Array) -> Array:
    """Seeds from each event's own content, so that it is smeared alike in any batch or job."""
    values = np.ascontiguousarray(values)
    spans = zip(offsets[:-1].tolist(), offsets[1:].tolist(), strict=True)
    return np.array([zlib.crc32(values[start:stop].tobytes()) for start, stop in spans], np.int64)
