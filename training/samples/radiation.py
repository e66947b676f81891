# SPDX-License-Identifier: Apache-2.0
"""Leading-log photon radiation from the lepton, added to Born DIS events.

Pythia cannot radiate from the lepton in DIS. Here each event keeps its x, Q2 and hadronic state,
which is only turned to follow the exchanged boson. Four-momentum is conserved exactly.
Four-vectors have the shape [n, 4], as px, py, pz, E. The hadron beam goes along +z.
"""

from typing import NamedTuple

import numpy as np

from k4dnnreco.edm.particles import ELECTRON_MASS, minkowski
from k4dnnreco.edm.ragged import Array

ALPHA = 1 / 137.036
SOFTEST = 1e-4  #: a photon with less of the lepton's energy than this is not emitted
Z_AXIS = np.array([0.0, 0.0, 1.0])


class Radiated(NamedTuple):
    accepted: Array  #: the other events are to be dropped, and their momenta mean nothing
    lepton: Array
    initial_photon: Array  #: all zero where there is none
    final_photon: Array
    hadrons: Array


def radiate(
    beam: Array,
    target: Array,
    lepton: Array,
    hadrons: Array,
    event: Array,
    rng: np.random.Generator,
) -> Radiated:
    """`beam` and `target` are single four-vectors. `event` tells the event of each hadron."""
    q = beam - lepton
    q2, y = -minkowski(q, q), minkowski(q, target) / minkowski(beam, target)
    beams = np.broadcast_to(beam, lepton.shape)
    opening = q2 / (2 * beam[3] * lepton[:, 3])  # 1 - cos of the scattering angle

    fraction = photon_fraction(q2, rng)
    direction = _tilted(_unit(beams[:, :3]), _spread(beam[3], opening, rng), rng)
    initial = _massless(direction * (fraction * beam[3])[:, None])
    incoming = beams - initial
    y_radiated = minkowski(q, target) / minkowski(incoming, target)
    weight = (1 + (1 - y_radiated) ** 2) / (1 + (1 - y) ** 2)
    accepted = (y_radiated < 1) & (rng.random(len(y)) < weight)

    fraction = photon_fraction(q2, rng)
    energy = lepton[:, 3]
    mass2 = 2 * fraction * (1 - fraction) * energy**2 * _spread(energy, opening, rng)

    rapidity = np.arctanh(target[2] / target[3])
    q_at_rest, k_at_rest = _boost(q, -rapidity), _boost(incoming, -rapidity)
    old = _unit(q_at_rest[:, :3])
    new, possible = _new_direction(q_at_rest, k_at_rest, minkowski(incoming, incoming) - q2 - mass2)
    outgoing = incoming - _boost(_turned(q_at_rest, old, new), rapidity)
    hadrons = _boost(_turned(_boost(hadrons, -rapidity), old[event], new[event]), rapidity)
    final, splits = _split(outgoing, mass2, fraction, rng)
    return Radiated(accepted & possible & splits, outgoing - final, initial, final, hadrons)


def photon_fraction(q2: Array, rng: np.random.Generator) -> Array:
    """1 - z, from the electron's structure function b (1-z)^(b-1) (1 + 3b/4) - b (1+z) / 2."""
    b = ALPHA / np.pi * (np.log(q2 / ELECTRON_MASS**2) - 1)
    fraction, open_ = np.zeros(len(b)), np.arange(len(b))
    while len(open_):
        exponent = b[open_]
        fraction[open_] = f = rng.random(len(open_)) ** (1 / exponent)
        surplus = (2 - f) * f ** (1 - exponent) / (2 + 1.5 * exponent)
        open_ = open_[rng.random(len(open_)) < surplus]
    return np.where(fraction > SOFTEST, fraction, 0.0)


def _spread(energy: Array, opening: Array, rng: np.random.Generator) -> Array:
    """1 - cos of a photon's angle, from d(theta^2) / (theta^2 + m^2 / E^2).

    The two legs interfere so that, averaged over azimuth, neither radiates beyond the other.
    """
    dead_cone = ELECTRON_MASS**2 / (2 * energy**2)
    spread: Array = dead_cone * ((1 + opening / dead_cone) ** rng.random(len(opening)) - 1)
    return spread


def _new_direction(q: Array, k: Array, twice_kq: Array) -> tuple[Array, Array]:
    """Where q must point, at its old azimuth about k, for the product k.q to have this value."""
    axis, old = _unit(k[:, :3]), _unit(q[:, :3])
    cosine = (k[:, 3] * q[:, 3] - twice_kq / 2) / (_length(k[:, :3]) * _length(q[:, :3]))
    # The Born azimuth is taken about the beam, so that a photon's recoil does not bias it.
    across = _rotated(_unit(old * [1, 1, 0]), np.broadcast_to(-Z_AXIS, axis.shape), axis)
    possible = np.abs(cosine) < 1
    cosine = np.where(possible, cosine, 1.0)[:, None]
    return cosine * axis + np.sqrt(1 - cosine**2) * across, possible


def _split(
    total: Array, mass2: Array, fraction: Array, rng: np.random.Generator
) -> tuple[Array, Array]:
    """The photon of a lepton-photon pair, with this fraction of its energy."""
    energy, momentum = fraction * total[:, 3], _length(total[:, :3])
    with np.errstate(divide="ignore", invalid="ignore"):
        spread = (mass2 / (2 * energy) - mass2 / (total[:, 3] + momentum)) / momentum
    spread = np.where(fraction > 0, spread, 0.0)
    possible = (total[:, 3] > 0) & (spread >= 0) & (spread <= 2)
    direction = _tilted(_unit(total[:, :3]), np.where(possible, spread, 0.0), rng)
    return _massless(direction * energy[:, None]), possible


def _tilted(axis: Array, spread: Array, rng: np.random.Generator) -> Array:
    """Unit vectors at 1 - cos = `spread` from `axis`, at a random azimuth."""
    across = _unit(np.cross(axis, rng.normal(size=axis.shape)))
    tilted: Array = (1 - spread)[:, None] * axis + np.sqrt(spread * (2 - spread))[:, None] * across
    return tilted


def _rotated(vectors: Array, old: Array, new: Array) -> Array:
    """By the smallest rotation that takes the unit vector `old` to `new`: two reflections."""
    for normal in (_unit(old + new), new):
        vectors = vectors - 2 * (vectors * normal).sum(axis=1, keepdims=True) * normal
    return vectors


def _turned(p4: Array, old: Array, new: Array) -> Array:
    return np.column_stack([_rotated(p4[:, :3], old, new), p4[:, 3]])


def _boost(p4: Array, rapidity: float) -> Array:
    plus, minus = p4[:, 3] + p4[:, 2], p4[:, 3] - p4[:, 2]
    plus, minus = plus * np.exp(rapidity), minus * np.exp(-rapidity)
    return np.column_stack([p4[:, :2], (plus - minus) / 2, (plus + minus) / 2])


def _massless(momentum: Array) -> Array:
    return np.column_stack([momentum, _length(momentum)])


def _length(vectors: Array) -> Array:
    length: Array = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
    return length


def _unit(vectors: Array) -> Array:
    return vectors / _length(vectors)[:, None]
