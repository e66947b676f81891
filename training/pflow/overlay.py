# SPDX-License-Identifier: Apache-2.0
"""New events from simulated showers, which do not act on one another.

An event loses some of its particles. In their place come those of sprays from other events, which
one of the detector's symmetries turns onto its own jets.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from k4dnnreco.edm.ragged import Array, offsets_of
from k4dnnreco.pflow.event import (
    CHARGE,
    D0,
    DETECTOR,
    ENERGY,
    MOMENTUM,
    OMEGA,
    TIME,
    Event,
)
from k4dnnreco.pflow.neighbours import nearest
from k4dnnreco.pflow.truth import Shares
from k4dnnreco.training.pflow.data import Simulated

UNCHANGED, WITH_BACKGROUND = 0.2, 0.25  #: shares of the events
CONE, LEAST_SPRAY = 0.45, 2.0  #: radians and GeV
SOFT_ENERGY, SOFT_PARTICLES = 1.5, 8  #: GeV, and the mean number in an event with background
LOST_TRACKS = 0.005
NEAREST_SPRAYS, SEARCHED = 60, 200_000  #: a partner is among the nearest of so many turned sprays


class Spray(NamedTuple):
    """Some families of an event."""

    event: int
    families: Array
    axis: Array
    energy: float


class Overlay:
    def __init__(self, events: Sequence[Simulated], sides: int) -> None:
        self.events = events
        self.turns = _symmetries(sides)
        self.own = [_sprays(event, i) for i, event in enumerate(events)]
        self.sprays = [spray for own in self.own for spray in own]
        axes = np.reshape([spray.axis for spray in self.sprays], (-1, 3))
        self.axes = np.einsum("tij,sj->sti", self.turns, axes).reshape(-1, 3).astype(np.float32)
        self.cells = _cell_sizes(events[:: 1 + len(events) // 50])

    def draw(self, random: np.random.Generator) -> Simulated:
        chosen = int(random.integers(len(self.events)))
        base, own = self.events[chosen], self.own[chosen]
        if random.random() < UNCHANGED:
            return base
        pieces = [
            _only(base, _some(np.unique(base.particles["family"]), random), with_unlabelled=True)
        ]
        for spray in own[:2] + [own[i] for i in random.permutation(len(own))[:2]]:
            if random.random() < 0.6:
                step = 1 + (len(self.axes) - 1) // SEARCHED
                first = int(random.integers(step))
                closeness = self.axes[first::step] @ spray.axis.astype(np.float32)
                count = min(NEAREST_SPRAYS, len(closeness))
                near = np.argpartition(-closeness, count - 1)[:count] * step + first
                pieces += self._partner(spray, near, random)
        if random.random() < WITH_BACKGROUND:
            pieces += [self._soft(random), self._soft(random)]
        mixed = self._merged(pieces)
        tracks = random.random(len(mixed.track_labels)) > LOST_TRACKS
        mixed = mixed.where(np.ones(len(mixed.event.hits), bool), tracks)
        return mixed if len(mixed.shares.owner) else base

    def _partner(self, spray: Spray, near: Array, random: np.random.Generator) -> list[Simulated]:
        """One of the near sprays, more likely if its energy is alike."""
        others = [self.sprays[i] for i in near // len(self.turns)]
        ratio = np.array([other.energy for other in others]) / spray.energy
        chance = np.minimum(ratio, 1 / ratio) * [other.event != spray.event for other in others]
        if not chance.any():
            return []
        i = random.choice(len(near), p=chance / chance.sum())
        piece = _only(self.events[others[i].event], _some(others[i].families, random))
        return [_turned(piece, self.turns[near[i] % len(self.turns)])]

    def _soft(self, random: np.random.Generator) -> Simulated:
        """Slow particles of any event, mostly forward ones, as from photon collisions."""
        source = self.events[int(random.integers(len(self.events)))]
        visible, momentum = source.particles["visible"], source.particles["momentum"]
        soft = np.flatnonzero((visible > 0) & (visible < SOFT_ENERGY))
        forward = np.abs(momentum[soft, 2]) / (np.linalg.norm(momentum[soft], axis=1) + 1e-9)
        order = np.argsort(random.random(len(soft)) - forward)
        piece = _only(source, soft[order[: random.poisson(SOFT_PARTICLES / 2)]])
        return _turned(piece, self.turns[random.integers(len(self.turns))])

    def _merged(self, pieces: list[Simulated]) -> Simulated:
        """Hits that share a cell become one."""
        hits, shares, labels, particles = pieces[0].event.hits, [], [], []
        first_particles = offsets_of(np.array([len(piece.particles) for piece in pieces]))
        for i, (piece, first) in enumerate(zip(pieces, first_particles, strict=False)):
            new = piece.event.hits
            place = np.arange(len(new))
            if i:
                place = self._same_cells(hits, new)
                again = place >= 0
                hits = np.concatenate([hits, new[~again]])
                np.add.at(hits[:, ENERGY], place[again], new[again, ENERGY])
                np.minimum.at(hits[:, TIME], place[again], new[again, TIME])
                place[~again] = np.arange(len(hits) - np.count_nonzero(~again), len(hits))
            hit, particle, energy = piece.shares
            shares.append((place[hit], particle + first, energy))
            labels.append(np.where(piece.track_labels >= 0, piece.track_labels + first, -1))
            particles.append(piece.particles.copy())
            particles[-1]["family"] += first
        event = Event(hits, np.concatenate([piece.event.tracks for piece in pieces]))
        joined = Shares(*map(np.concatenate, zip(*shares, strict=True)))
        return Simulated(event, joined, np.concatenate(labels), np.concatenate(particles))

    def _same_cells(self, old: Array, new: Array) -> Array:
        if not len(old):
            return np.full(len(new), -1)
        place = nearest(old[:, :3].copy(), new[:, :3].copy(), 1)[:, 0]
        gap = np.linalg.norm(old[place, :3] - new[:, :3], axis=1)
        same = gap < 0.55 * self.cells[new[:, DETECTOR].astype(int)]
        return np.where(same & (old[place, DETECTOR] == new[:, DETECTOR]), place, -1)


def _symmetries(sides: int) -> Array:
    """Matrices for a prism's rotations and reflections."""
    angles = 2 * np.pi * np.arange(sides) / sides
    return np.array(
        [
            np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]]) @ np.diag([1, y, z])
            for cos, sin in zip(np.cos(angles), np.sin(angles), strict=True)
            for y in (1, -1)
            for z in (1, -1)
        ]
    )


def _turned(piece: Simulated, turn: Array) -> Simulated:
    """A mirror that holds the beam reverses the bending, and so the charges."""
    hits, tracks, particles = (
        piece.event.hits.copy(),
        piece.event.tracks.copy(),
        piece.particles.copy(),
    )
    hits[:, :3] = hits[:, :3] @ turn.T
    for column in range(0, MOMENTUM + 1, 3):
        tracks[:, column : column + 3] = tracks[:, column : column + 3] @ turn.T
    tracks[:, [OMEGA, CHARGE, D0]] *= np.sign(np.linalg.det(turn[:2, :2]))
    particles["momentum"] = particles["momentum"] @ turn.T
    return Simulated(Event(hits, tracks), piece.shares, piece.track_labels, particles)


def _some(families: Array, random: np.random.Generator) -> Array:
    """Runs of them, since a decay's products follow one another in the generator's record."""
    run = np.cumsum(random.random(len(families)) < 0.35)
    chosen: Array = families[(random.random(len(families) + 1) < random.uniform(0.3, 0.9))[run]]
    return chosen


def _only(source: Simulated, families: Array, with_unlabelled: bool = False) -> Simulated:
    """A hit that loses most of its energy would hardly have passed the threshold."""
    kept = np.append(np.isin(source.particles["family"], families), False)
    shares = Shares(*(column[kept[source.shares.particle]] for column in source.shares))
    energy = np.bincount(shares.owner, shares.value, len(source.event.hits))
    if with_unlabelled:
        energy = energy + source.event.hits[:, ENERGY] * (source.hit_labels < 0)
    hits = energy > np.minimum(0.3 * source.event.hits[:, ENERGY], 0.01)
    particles = source.particles.copy()
    particles["visible"] *= kept[:-1]
    piece = source._replace(shares=shares, particles=particles).where(
        hits, kept[source.track_labels]
    )
    piece.event.hits[:, ENERGY] = energy[hits]
    return piece


def _sprays(event: Simulated, number: int) -> list[Spray]:
    """Cones around the most energetic particles, the largest first."""
    visible, momentum = event.particles["visible"], event.particles["momentum"]
    heading = momentum / (np.linalg.norm(momentum, axis=1, keepdims=True) + 1e-12)
    free, sprays = (visible > 0) & momentum.any(axis=1), []
    while free.any():
        inside = free & (heading @ heading[np.argmax(visible * free)] > np.cos(CONE))
        axis, free = momentum[inside].sum(axis=0), free & ~inside
        if (energy := visible[inside].sum()) > LEAST_SPRAY:
            sprays.append(
                Spray(number, np.flatnonzero(inside), axis / np.linalg.norm(axis), energy)
            )
    return sorted(sprays, key=lambda spray: -spray.energy)


def _cell_sizes(events: Sequence[Simulated]) -> Array:
    """For each detector's digit, the usual least distance between hits."""
    gaps, detectors = [], []
    for hits in (each.event.hits for each in events):
        positions = hits[:, :3].copy()
        other = positions[nearest(positions, positions, 2)[:, 1]]
        gaps.append(np.linalg.norm(positions - other, axis=1))
        detectors.append(hits[:, DETECTOR])
    gap, detector = np.concatenate(gaps), np.concatenate(detectors)
    return np.array(
        [np.quantile(gap[detector == d], 0.1) if d in detector else 0 for d in range(10)]
    )
