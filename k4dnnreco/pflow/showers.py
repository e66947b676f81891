# SPDX-License-Identifier: Apache-2.0
"""The shape and the features of showers, which are any sets of hits.

Shower i has track i, for as many tracks as there are, and may have no hits. No feature changes
under a rotation about the beam, or a reflection.
"""

import math
from typing import NamedTuple

import numpy as np

from k4dnnreco.edm.compiled import compiled
from k4dnnreco.edm.ragged import Array
from k4dnnreco.pflow.event import (
    D0,
    DEPTH,
    DETECTOR,
    ENERGY,
    ENTRY,
    ERROR,
    FIRST,
    HCAL,
    HEADING,
    LAST,
    MOMENTUM,
    YOKE,
    Z0,
    Event,
    P,
    Vector,
    apart,
    delay,
    dot,
    ln,
    minus,
    off_track,
    put,
    size,
    times,
    unit,
    vector,
)
from k4dnnreco.pflow.neighbours import nearest

# The columns of a shape. Its start and end are its shallowest and its deepest hit.
CENTRE, AXIS, START, END, OUTWARDS = range(0, 15, 3)
DEPOSIT, WIDTH, RADIUS, SHAPE_COLUMNS = range(15, 19)

_LAYERS = (20.0, 50.0, 100.0, 150.0)  #: mm of depth, for the profile
_RINGS = (8.0, 20.0, 50.0, 150.0)  #: mm from the axis or the track
_OF_HITS, _OF_FIT, _OF_TRACK = 37, 7, 15
SHOWER_FEATURES = _OF_HITS + _OF_FIT + _OF_TRACK


class Showers(NamedTuple):
    of_hit: Array
    offsets: Array  #: into `members`
    members: Array  #: the hits, by shower
    shapes: Array
    features: Array

    @classmethod
    def of(cls, event: Event, of_hit: Array, count: int, track_features: Array) -> "Showers":
        offsets, members = _sorted(of_hit, count)
        shapes, features = _describe(event.hits, event.tracks, offsets, members)
        features[: len(event.tracks), -_OF_TRACK:] = track_features
        return cls(of_hit, offsets, members, shapes, features)

    @property
    def deposits(self) -> Array:
        return self.shapes[:, DEPOSIT]


def describe_tracks(tracks: Array) -> tuple[Array, Array]:
    """Their features, and for each the track that it may continue after a kink, or -1."""
    first, last = (np.ascontiguousarray(tracks[:, end : end + 3]) for end in (FIRST, LAST))
    near = (nearest(last, first, 2), nearest(first, last, 2), nearest(first, first, 2))
    result: tuple[Array, Array] = _describe_tracks(tracks, *near)
    return result


@compiled
def surplus(deposit: float, momentum: float) -> float:
    """How far a deposit exceeds a track's momentum, in hadronic resolutions, squeezed to +-1."""
    excess = (deposit - momentum) / math.sqrt(0.36 * momentum + 0.1)
    return excess / (abs(excess) + 2)


@compiled
def _sorted(of_hit: Array, count: int) -> tuple[Array, Array]:
    ends, members = np.zeros(count + 2, np.int64), np.empty(len(of_hit), np.int64)
    for shower in of_hit:
        ends[shower + 2] += 1
    ends = np.cumsum(ends)
    for hit, shower in enumerate(of_hit):
        members[ends[shower + 1]] = hit
        ends[shower + 1] += 1
    return ends[:-1], members


@compiled
def _describe(hits: Array, tracks: Array, offsets: Array, members: Array) -> tuple[Array, Array]:
    shapes = np.zeros((len(offsets) - 1, SHAPE_COLUMNS), np.float32)
    features = np.zeros((len(shapes), SHOWER_FEATURES), np.float32)
    for shower in range(len(shapes)):
        own = members[offsets[shower] : offsets[shower + 1]]
        if len(own):
            _outline(hits, own, shapes, shower)
            _profile(hits, own, shapes, features, shower)
        else:
            for column in (CENTRE, START, END):
                put(shapes, shower, column, vector(tracks, shower, ENTRY))
            put(shapes, shower, AXIS, vector(tracks, shower, HEADING))
        centre = vector(shapes, shower, CENTRE)
        put(shapes, shower, OUTWARDS, unit(centre))
        shapes[shower, RADIUS] = math.sqrt(dot(centre, centre))
        outwards = vector(shapes, shower, OUTWARDS)
        pointing = dot(vector(shapes, shower, AXIS), outwards)
        put(features, shower, 0, (abs(outwards[2]), shapes[shower, RADIUS] / 1000.0, pointing))
        if len(own) and shower < len(tracks):
            _fit(hits, tracks, own, shapes, features, shower)
    return shapes, features


@compiled
def _outline(hits: Array, own: Array, shapes: Array, shower: int) -> None:
    deposit, centre, start, end = 0.0, (0.0, 0.0, 0.0), own[0], own[0]
    for hit in own:
        deposit += hits[hit, ENERGY]
        centre = minus(centre, times(vector(hits, hit, 0), -hits[hit, ENERGY]))
        start = hit if hits[hit, DEPTH] < hits[start, DEPTH] else start
        end = hit if hits[hit, DEPTH] > hits[end, DEPTH] else end
    centre = times(centre, 1 / deposit)
    x = y = z = (0.0, 0.0, 0.0)
    for hit in own:
        offset, weight = minus(vector(hits, hit, 0), centre), hits[hit, ENERGY] / deposit
        x, y, z = _moments(x, y, z, offset, weight)
    spread = x[0] + y[1] + z[2]
    axis = unit(centre)
    x, y, z = _moments(x, y, z, axis, 9.0)  # so that a single hit points outwards
    for _ in range(5):
        axis = unit((dot(x, axis), dot(y, axis), dot(z, axis)))
    along = dot(axis, (dot(x, axis), dot(y, axis), dot(z, axis)))
    put(shapes, shower, CENTRE, (*centre, *axis, *vector(hits, start, 0), *vector(hits, end, 0)))
    put(shapes, shower, DEPOSIT, (deposit, math.sqrt(max(spread + 9 - along, 0.0))))


@compiled
def _moments(
    x: Vector, y: Vector, z: Vector, a: Vector, weight: float
) -> tuple[Vector, Vector, Vector]:
    """The rows of a matrix, with the weighted outer product of `a` added."""
    less = times(a, -weight)
    return minus(x, times(less, a[0])), minus(y, times(less, a[1])), minus(z, times(less, a[2]))


@compiled
def _profile(hits: Array, own: Array, shapes: Array, features: Array, shower: int) -> None:
    centre, deposit = vector(shapes, shower, CENTRE), np.float64(shapes[shower, DEPOSIT])
    outwards = unit(centre)
    first, last, earliest = np.inf, -np.inf, np.inf
    depth = depth2 = late = hottest = in_hcal = early = spread = rooted = 0.0
    for hit in own:
        energy, deep, detector = (
            np.float64(hits[hit, ENERGY]),
            hits[hit, DEPTH],
            hits[hit, DETECTOR],
        )
        share, lateness = energy / deposit, delay(hits, hit)
        offset = minus(vector(hits, hit, 0), centre)
        across = dot(offset, offset) - dot(offset, outwards) ** 2
        for i in range(4):
            features[shower, 3 + i] += share * (deep < _LAYERS[i])
            features[shower, 7 + i] += share * (across < _RINGS[i] ** 2)
        if detector >= HCAL:
            features[shower, 11 + min(int(detector) - HCAL, 2)] += share
        features[shower, 14 + (detector == HCAL)] += share * (energy > 0.1)
        features[shower, 16 + (detector == HCAL)] += share * (energy > 0.4)
        first, last, earliest = min(first, deep), max(last, deep), min(earliest, lateness)
        depth, depth2, late = (
            depth + share * deep,
            depth2 + share * deep**2,
            late + share * lateness,
        )
        hottest, rooted = max(hottest, share), rooted + math.sqrt(energy)
        in_hcal, early = in_hcal + (detector == HCAL), early + (deep < _LAYERS[0])
        features[shower, 18] += (detector == YOKE) * 0.2
        spread += share * dot(offset, offset)
    count, width = np.float64(len(own)), np.float64(shapes[shower, WIDTH])
    features[shower, 18] = min(features[shower, 18], 3)
    put(features, shower, 19, (1.0, ln(deposit + 1e-3), ln(1 + deposit), ln(count)))
    put(features, shower, 23, (ln(1 + in_hcal), ln(1 + early), hottest, late, earliest))
    put(features, shower, 28, (size(first**2), size(last**2), size(depth**2)))
    put(features, shower, 31, (size(depth2 - depth**2), size(spread), size(width**2)))
    start = minus(vector(shapes, shower, START), centre)
    astray = size(dot(start, start) - dot(start, outwards) ** 2)
    put(features, shower, 34, (ln(rooted / deposit), astray, ln(deposit / count)))


@compiled
def _fit(
    hits: Array, tracks: Array, own: Array, shapes: Array, features: Array, shower: int
) -> None:
    """How well the hits agree with the track."""
    deposit, momentum, on_course = (
        np.float64(shapes[shower, DEPOSIT]),
        np.float64(tracks[shower, P]),
        0.0,
    )
    for hit in own:
        miss = off_track(tracks, shower, vector(hits, hit, 0))[0]
        on_course += miss < _RINGS[0] ** 2
        for i in range(3):
            features[shower, _OF_HITS + i] += (
                hits[hit, ENERGY] / deposit * (miss < _RINGS[i + 1] ** 2)
            )
    start = size(off_track(tracks, shower, vector(shapes, shower, START))[0])
    ratio = ln((deposit + 0.05) / (momentum + 0.05))
    put(
        features,
        shower,
        _OF_HITS + 3,
        (ln(1 + on_course), start, ratio, surplus(deposit, momentum)),
    )


@compiled
def _describe_tracks(
    tracks: Array, ends: Array, starts: Array, partners: Array
) -> tuple[Array, Array]:
    features, parent = np.empty((len(tracks), _OF_TRACK), np.float32), np.full(len(tracks), -1)
    for i in range(len(tracks)):
        first, last, p = vector(tracks, i, FIRST), vector(tracks, i, LAST), np.float64(tracks[i, P])
        entry, momentum = vector(tracks, i, ENTRY), vector(tracks, i, MOMENTUM)
        before, gap, ratio = _other(tracks, ends, i, first, LAST)
        if before >= 0:
            origin = vector(tracks, before, FIRST)
            parent[i] = before if dot(origin, origin) < dot(first, first) else -1
        pt, error = math.hypot(momentum[0], momentum[1]), max(np.float64(tracks[i, ERROR]), 0.01)
        put(features, i, 0, (1.0, ln(p), ln(pt), ln(error / 0.01), gap, ratio))
        put(features, i, 6, _other(tracks, starts, i, last, FIRST)[1:])
        put(features, i, 8, (size(tracks[i, D0] ** 2 * 4.0), size(tracks[i, Z0] ** 2)))
        put(features, i, 10, (size(dot(first, first)), size(apart(last, entry))))
        incidence, pair = (
            dot(vector(tracks, i, HEADING), unit(entry)),
            _other(tracks, partners, i, first, FIRST)[1],
        )
        put(features, i, 12, (incidence, pair, np.float64(parent[i] >= 0)))
    return features, parent


@compiled
def _other(tracks: Array, near: Array, i: int, point: Vector, end: int) -> tuple[int, float, float]:
    """The other track whose `end` is nearest, with the distance and their ratio of momenta."""
    j = near[i, 1] if near[i, 0] == i else near[i, 0]
    gap = apart(point, vector(tracks, j, end)) if j >= 0 else np.inf
    if gap > 600**2:
        return -1, size(600.0**2), 0.0
    return j, size(gap), ln(tracks[j, P] / tracks[i, P])
