# SPDX-License-Identifier: Apache-2.0
"""Joining neighbouring hits into groups that almost surely belong to one particle."""

import math

import numpy as np

from k4dnnreco.edm.compiled import compiled
from k4dnnreco.edm.ragged import Array
from k4dnnreco.pflow.event import (
    DEPTH,
    DETECTOR,
    ENERGY,
    HCAL,
    YOKE,
    apart,
    delay,
    dot,
    foreshortened,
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

LINKS = 5  #: of each hit, to its nearest ones
_OWN = 10
LINK_FEATURES = 2 * _OWN + 8


def links_of(hits: Array, tracks: Array) -> tuple[Array, Array]:
    """Pairs of near hits [links, 2], with the inner one first, and their features."""
    positions = np.ascontiguousarray(hits[:, :3])
    near = nearest(positions, positions, LINKS + 1)
    near_tracks = nearest(foreshortened(tracks), foreshortened(hits), 2)
    own, drift, track = _surroundings(hits, tracks, near, near_tracks)
    links = _links(hits, near)
    return links, _features(hits, links, own, drift, track)


@compiled
def groups_of(hits: Array, links: Array, chances: Array, order: Array, risk: float) -> Array:
    """Each hit's group, numbered from 0. `order` starts with the surest link.

    A link joins two groups if the energy that it is expected to misplace is below `risk`.
    """
    root, energy = np.arange(len(hits)), hits[:, ENERGY].copy()
    for link in order:
        a, b = _root(root, links[link, 0]), _root(root, links[link, 1])
        if a != b and (1 - chances[link]) * min(energy[a], energy[b]) < risk * chances[link]:
            a, b = min(a, b), max(a, b)
            root[b], energy[a] = a, energy[a] + energy[b]
    group, count = np.empty(len(hits), np.int64), 0
    for hit in range(len(hits)):
        group[hit] = count if root[hit] == hit else group[root[hit]]
        count += root[hit] == hit
    return group


@compiled
def _root(root: Array, hit: int) -> int:
    while root[hit] != hit:
        root[hit] = root[root[hit]]
        hit = root[hit]
    return hit


@compiled
def _links(hits: Array, near: Array) -> Array:
    links, count = np.empty((near.size, 2), np.int64), 0
    for i in range(len(hits)):
        for slot in range(near.shape[1]):
            j = near[i, slot]
            is_new = j >= 0 and j != i
            if 0 <= j < i:
                for other in range(near.shape[1]):
                    is_new &= near[j, other] != i
            if is_new:
                inner = hits[i, DEPTH] <= hits[j, DEPTH]
                links[count, 0], links[count, 1] = (i, j) if inner else (j, i)
                count += 1
    return links[:count]


@compiled
def _surroundings(
    hits: Array, tracks: Array, near: Array, near_tracks: Array
) -> tuple[Array, Array, Array]:
    """Each hit's own features, the way in which the energy rises, and its nearest track."""
    own, drift = np.empty((len(hits), _OWN), np.float32), np.empty((len(hits), 3))
    track = np.full(len(hits), -1)
    for i in range(len(hits)):
        point, energy, reach, pull = vector(hits, i, 0), 1e-6, 0.0, (0.0, 0.0, 0.0)
        for slot in range(near.shape[1]):
            j = near[i, slot]
            if j >= 0:
                energy, reach = energy + hits[j, ENERGY], apart(point, vector(hits, j, 0))
                pull = minus(pull, times(minus(point, vector(hits, j, 0)), hits[j, ENERGY]))
        put(drift, i, 0, times(pull, 1 / (energy * math.sqrt(reach + 1))))
        closest = second = 1e6
        for slot in range(2):
            if near_tracks[i, slot] >= 0:
                miss = off_track(tracks, near_tracks[i, slot], point)[0]
                if miss < closest:
                    track[i] = near_tracks[i, slot]
                closest, second = min(closest, miss), min(second, max(closest, miss))
        detector = hits[i, DETECTOR]
        put(own, i, 0, (ln(hits[i, ENERGY] + 1e-3), ln(energy + 1e-3), size(reach), delay(hits, i)))
        put(own, i, 4, (size(closest), size(second), size(hits[i, DEPTH] ** 2)))
        put(
            own,
            i,
            7,
            (np.float64(detector == HCAL), np.float64(detector >= YOKE), abs(unit(point)[2])),
        )
    return own, drift, track


@compiled
def _features(hits: Array, links: Array, own: Array, drift: Array, track: Array) -> Array:
    features = np.empty((len(links), LINK_FEATURES), np.float32)
    for link in range(len(links)):
        a, b = links[link, 0], links[link, 1]
        for column in range(_OWN):
            features[link, column], features[link, _OWN + column] = own[a, column], own[b, column]
        step = minus(vector(hits, b, 0), vector(hits, a, 0))
        length = math.sqrt(dot(step, step) + 1e-6)
        way, inner, outer = times(step, 1 / length), vector(drift, a, 0), vector(drift, b, 0)
        outwards = dot(way, unit(vector(hits, a, 0)))
        deeper = (hits[b, DEPTH] - hits[a, DEPTH]) / length
        put(features, link, 2 * _OWN, (size(length**2), outwards, deeper, dot(inner, outer)))
        same_track, width = np.float64(track[a] == track[b]), size(length**2 * (1 - outwards**2))
        put(features, link, 2 * _OWN + 4, (dot(way, inner), dot(way, outer), same_track, width))
    return features
