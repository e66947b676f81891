# SPDX-License-Identifier: Apache-2.0
"""Which showers a shower looks at, and the features of each such pair."""

import math

import numpy as np

from k4dnnreco.edm.compiled import compiled
from k4dnnreco.edm.ragged import Array
from k4dnnreco.pflow.event import (
    ENTRY,
    HEADING,
    OMEGA,
    P,
    apart,
    dot,
    foreshortened,
    minus,
    off_track,
    put,
    size,
    times,
    unit,
    vector,
)
from k4dnnreco.pflow.neighbours import nearest
from k4dnnreco.pflow.showers import (
    AXIS,
    CENTRE,
    DEPOSIT,
    END,
    OUTWARDS,
    RADIUS,
    START,
    WIDTH,
    Showers,
    surplus,
)

HEAVY = 0.3  #: GeV
LEAST_COSINE = 0.5  #: of the angle between two showers that look at each other
PAIR_FEATURES = 27
Contacts = tuple[Array, Array, Array]  #: offsets by hit, the hits that it links to, the chances


def candidates(
    tracks: Array, askers: Showers, among: Showers, quotas: tuple[int, int, int]
) -> Array:
    """For each asker, the nearest showers with a track, heavy ones and light ones; or -1."""
    points, queries = _places(tracks, among.shapes), _places(tracks, askers.shapes)
    chosen: Array = _candidates(points, queries, among.shapes, len(tracks), *quotas)
    return chosen


def pair_features(
    tracks: Array, contacts: Contacts, askers: Showers, among: Showers, chosen: Array, own: Array
) -> Array:
    """Shape [askers, candidates, features]. `own` is the shower that each asker is part of."""
    features: Array = _features(tracks, askers.shapes, among.shapes, chosen, own)
    _touch(features, *contacts, askers.offsets, askers.members, askers.of_hit, among.of_hit, chosen)
    return features


@compiled
def contacts_of(n_hits: int, links: Array, chances: Array) -> Contacts:
    ends = np.zeros(n_hits + 2, np.int64)
    for hit in links.ravel():
        ends[hit + 2] += 1
    ends = np.cumsum(ends)
    others, their_chances = np.empty(links.size, np.int64), np.empty(links.size, np.float32)
    for link in range(len(links)):
        for side in range(2):
            place = ends[links[link, side] + 1]
            others[place], their_chances[place] = links[link, 1 - side], chances[link]
            ends[links[link, side] + 1] += 1
    return ends[:-1], others, their_chances


@compiled
def _places(tracks: Array, shapes: Array) -> Array:
    """A shower with little of its track's energy is looked for near the track."""
    places = shapes[:, CENTRE : CENTRE + 3].copy()
    for i in range(len(tracks)):
        share = 0.3 * tracks[i, P] / (shapes[i, DEPOSIT] + 0.3 * tracks[i, P])
        centre = vector(shapes, i, CENTRE)
        put(places, i, 0, minus(centre, times(minus(centre, vector(tracks, i, ENTRY)), share)))
    result: Array = foreshortened(places)
    return result


@compiled
def _candidates(
    points: Array,
    queries: Array,
    shapes: Array,
    n_tracks: int,
    tracked: int,
    heavy: int,
    light: int,
) -> Array:
    chosen, column = np.empty((len(queries), tracked + heavy + light), np.int64), 0
    sort = np.zeros(len(points), np.int64)
    for i in range(n_tracks, len(points)):
        sort[i] = 1 if shapes[i, DEPOSIT] > HEAVY else 2
    for wanted, quota in enumerate((tracked, heavy, light)):
        places = np.flatnonzero(sort == wanted)
        found = nearest(points[places], queries, quota)
        for i in range(len(queries)):
            for slot in range(quota):
                j = places[found[i, slot]] if found[i, slot] >= 0 else -1
                is_near = j >= 0 and (
                    dot(unit(vector(queries, i, 0)), unit(vector(points, j, 0))) > LEAST_COSINE
                )
                chosen[i, column + slot] = j if is_near else -1
        column += quota
    return chosen


@compiled
def _features(tracks: Array, askers: Array, among: Array, chosen: Array, own: Array) -> Array:
    features = np.zeros((chosen.size, PAIR_FEATURES), np.float32)
    for i in range(len(chosen)):
        centre, axis = vector(askers, i, CENTRE), vector(askers, i, AXIS)
        start, end = vector(askers, i, START), vector(askers, i, END)
        outwards, deposit = vector(askers, i, OUTWARDS), np.float64(askers[i, DEPOSIT])
        for slot in range(chosen.shape[1]):
            j, row = chosen[i, slot], i * chosen.shape[1] + slot
            if j < 0:
                continue
            their_centre, their_start = vector(among, j, CENTRE), vector(among, j, START)
            step, their_axis = minus(their_centre, centre), vector(among, j, AXIS)
            squared, ours, theirs = dot(step, step), dot(step, axis), dot(step, their_axis)
            scale = 1 / math.sqrt(squared + 25)
            sideways = apart(outwards, vector(among, j, OUTWARDS)) * askers[i, RADIUS] ** 2
            spread = sideways / (sideways + 4 * (among[j, WIDTH] + 5.0) ** 2)
            put(features, row, 0, (size(squared), dot(step, outwards) * scale, size(sideways)))
            put(features, row, 3, (size(squared - ours**2), ours * scale, spread))
            put(
                features, row, 6, (size(squared - theirs**2), theirs * scale, dot(axis, their_axis))
            )
            behind, ahead = apart(start, vector(among, j, END)), apart(end, their_start)
            put(features, row, 9, (size(behind), size(ahead), size(apart(start, their_start))))
            features[row, 12] = own[i] == j
            turn = (step[1] * outwards[0] - step[0] * outwards[1]) * scale
            if j < len(tracks):
                miss, path = off_track(tracks, j, start)
                central, momentum = off_track(tracks, j, centre)[0], np.float64(tracks[j, P])
                aligned = dot(axis, vector(tracks, j, HEADING))
                put(features, row, 13, (1.0, size(miss), size(central), path / (abs(path) + 100)))
                others = among[j, DEPOSIT] - deposit * (own[i] == j)
                balance = (surplus(others, momentum), surplus(others + deposit, momentum))
                put(features, row, 17, (aligned, turn * np.sign(tracks[j, OMEGA]), *balance))
            if i < len(tracks):
                miss, central = (
                    off_track(tracks, i, their_start)[0],
                    off_track(tracks, i, their_centre)[0],
                )
                joined = surplus(
                    deposit + among[j, DEPOSIT] * (own[i] != j), np.float64(tracks[i, P])
                )
                put(features, row, 21, (size(miss), size(central), joined))
    return features.reshape(len(chosen), chosen.shape[1], PAIR_FEATURES)


@compiled
def _touch(
    features: Array,
    link_offsets: Array,
    others: Array,
    chances: Array,
    offsets: Array,
    members: Array,
    asker_of_hit: Array,
    shower_of_hit: Array,
    chosen: Array,
) -> None:
    """The last three features: the surest link between the two, and the sum and share of links."""
    for i in range(len(chosen)):
        total = 1.0
        for hit in members[offsets[i] : offsets[i + 1]]:
            for link in range(link_offsets[hit], link_offsets[hit + 1]):
                other, chance = others[link], chances[link]
                if asker_of_hit[other] != i:
                    total += chance
                    for slot in range(chosen.shape[1]):
                        if chosen[i, slot] == shower_of_hit[other]:
                            features[i, slot, -3] = max(features[i, slot, -3], chance)
                            features[i, slot, -2] += chance
        for slot in range(chosen.shape[1]):
            features[i, slot, -1] = features[i, slot, -2] / total
            features[i, slot, -2] /= features[i, slot, -2] + 4
