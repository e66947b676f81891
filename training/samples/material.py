# SPDX-License-Identifier: Apache-2.0
"""What Delphes leaves out, and what fakes b jets: conversions, nuclear interactions, bad fits.

These act on the generator's stable particles, so Delphes tracks the results like any others.
Paths are straight, and only the barrels within REACH count.
"""

import re
from typing import NamedTuple

import numpy as np

from k4dnnreco.edm.particles import ELECTRON_MASS, PION_MASS, PROTON_MASS
from k4dnnreco.edm.ragged import Array
from k4dnnreco.errors import RecoError

REACH = 700  #: mm; what starts further out hardly gives a track near the jet
X0_OVER_LAMBDA = 0.5  #: between silicon's 0.2 and the 0.8 of beryllium
SERVICES = (1, 2.5)  #: an event's material over the card's, which has no cables and supports
HADRONS, CHARGED = (211, 321, 2212, 2112, 130), (11, 13, 211, 321, 2212)
BAD_FITS, BAD_ELECTRON_FITS = 0.025, 0.2  #: shares of the tracks
PULLS = (2, 30)  #: their distance from the truth, in usual errors, with a uniform logarithm


class Particles(NamedTuple):
    event: Array
    pdg: Array
    p4: Array
    mass: Array
    vertex: Array  #: x, y, z and the time, in mm
    source: Array  #: the place in the generator's record of the particle that it is, or comes from

    def take(self, places: Array) -> "Particles":
        return Particles(*(column[places] for column in self))

    @classmethod
    def joined(cls, *pieces: "Particles") -> "Particles":
        return cls(*map(np.concatenate, zip(*pieces, strict=True)))


def barrels_of(card: str) -> Array:
    """Rows of radius, half length and share of X0, from the table of a card like ild.tcl."""
    table = re.search(r"^set barrels \{(.*?)^\}", card, re.DOTALL | re.MULTILINE)
    try:
        rows = [row.split()[:3] for row in re.findall(r"\{(.*?)\}", table[1] if table else "")]
        barrels = np.array(rows, float).reshape(-1, 3)
    except ValueError as error:
        raise RecoError(f"the card's barrels are not rows of numbers: {error}") from error
    near: Array = barrels[barrels[:, 0] < REACH]
    return near[near[:, 0].argsort()]


def through_material(particles: Particles, barrels: Array, rng: np.random.Generator) -> Particles:
    """In no order."""
    factors = rng.uniform(*SERVICES, particles.event.max(initial=0) + 1)
    for radius, half_length, share in barrels:
        crossing, paths = _crossings(particles, radius, half_length)
        is_photon, momentum = particles.pdg == 22, np.linalg.norm(particles.p4[:, :3], axis=1)
        is_hadron = np.isin(np.abs(particles.pdg), HADRONS) & (momentum > 0.5)
        rate = 7 / 9 * (is_photon & (momentum > 0.02)) + X0_OVER_LAMBDA * is_hadron
        struck = rng.random(len(rate)) < -np.expm1(-rate * share * paths * factors[particles.event])
        there = particles._replace(vertex=crossing)
        particles = Particles.joined(
            particles.take(~struck),
            _converted(there.take(struck & is_photon), rng),
            _shattered(there.take(struck & is_hadron), rng),
        )
    return _misfitted(particles, rng)


def _crossings(particles: Particles, radius: float, half_length: float) -> tuple[Array, Array]:
    """Where each leaves a cylinder, and its path through the wall in thicknesses, or 0."""
    start, velocity = particles.vertex, particles.p4 / particles.p4[:, 3:]
    a, b = (velocity[:, :2] ** 2).sum(1) + 1e-12, (velocity * start)[:, :2].sum(1)
    inside = radius**2 - (start[:, :2] ** 2).sum(1)
    root = np.sqrt(b**2 + a * np.maximum(inside, 1e-6))
    crossing = start + velocity * ((root - b) / a)[:, None]
    paths = np.linalg.norm(velocity[:, :3], axis=1) * radius / root
    return crossing, paths * ((inside > 1e-3) & (np.abs(crossing[:, 2]) < half_length))


def _products(mothers: Particles, pdg: Array, momentum: Array, mass: Array) -> Particles:
    p4 = np.column_stack([momentum, np.hypot(np.linalg.norm(momentum, axis=1), mass)])
    return mothers._replace(pdg=pdg, p4=p4, mass=mass)


def _converted(photons: Particles, rng: np.random.Generator) -> Particles:
    share, count = rng.uniform(0.01, 0.99, len(photons.pdg)), len(photons.pdg)
    both = Particles.joined(photons, photons)
    momentum = both.p4[:, :3] * np.append(share, 1 - share)[:, None]
    return _products(both, np.repeat([11, -11], count), momentum, np.full(2 * count, ELECTRON_MASS))


def _shattered(hadrons: Particles, rng: np.random.Generator) -> Particles:
    """Pions and photons that share the momentum, with 0.35 GeV across it, and slow protons."""
    size = np.linalg.norm(hadrons.p4[:, :3], axis=1)
    owner = np.arange(len(size)).repeat(1 + rng.poisson(1.5 * np.log1p(size) + 0.5))
    share = rng.exponential(size=len(owner))
    share *= (size / (size + 0.6) / np.bincount(owner, share, len(size)))[owner]
    kick = rng.normal(0, 0.25, (len(owner), 3)) * np.minimum(share * size[owner], 1)[:, None]
    pdg = rng.choice([211, -211, 22], len(owner))
    momentum = hadrons.p4[owner, :3] * share[:, None] + kick
    fast = _products(hadrons.take(owner), pdg, momentum, PION_MASS * (pdg != 22))
    owner = np.arange(len(size)).repeat(rng.poisson(1.2, len(size)))
    momentum = (
        rng.normal(0, 0.25, (len(owner), 3)) + 0.25 * (hadrons.p4[:, :3] / size[:, None])[owner]
    )
    slow = _products(hadrons.take(owner), 2212 + 0 * owner, momentum, PROTON_MASS + 0.0 * owner)
    return Particles.joined(fast, slow)


def _misfitted(particles: Particles, rng: np.random.Generator) -> Particles:
    """A wrong hit or a hard scatter moves a track, and leaves its errors as they were."""
    code, count = np.abs(particles.pdg), len(particles.pdg)
    chance = np.where(code == 11, BAD_ELECTRON_FITS, BAD_FITS) * np.isin(code, CHARGED)
    usual = np.hypot(0.003, 0.012 / np.maximum(np.hypot(*particles.p4[:, :2].T), 0.1))
    distance = (
        usual * PULLS[0] * (PULLS[1] / PULLS[0]) ** rng.random(count) * (rng.random(count) < chance)
    )
    shift = np.column_stack([rng.normal(0, 0.7, (count, 3)) * distance[:, None], np.zeros(count)])
    return particles._replace(vertex=particles.vertex + shift)
