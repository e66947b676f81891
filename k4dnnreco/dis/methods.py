# SPDX-License-Identifier: Apache-2.0
"""The classical methods: plain functions of numbers or arrays, in the head-on frame.

    E0, Ep      the energies of the lepton beam (along -z) and of the hadron beam, for one nucleon
    E, theta    the scattered lepton's energy and polar angle
    Sigma, T    the hadronic final state's E - pz and transverse momentum
    Eh          the struck quark's energy

These are Table 1 of arXiv:2110.05505, with two corrections: the root of E-Sigma-T is of
E^2 - T^2, and e-Sigma takes Sigma's x, so that Q2 = s x y. Nothing here checks that a result is
physical.
"""

from collections.abc import Callable
from functools import wraps
from inspect import signature
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from k4dnnreco.edm.ragged import Array


class Result(NamedTuple):
    x: Array
    Q2: Array
    y: Array


def _on_arrays(method: Callable[..., Result]) -> Callable[..., Result]:
    @wraps(method)
    def converting(*values: ArrayLike, **named: ArrayLike) -> Result:
        named = {name: np.asarray(value, float) for name, value in named.items()}
        return method(*(np.asarray(value, float) for value in values), **named)

    return converting


@_on_arrays
def electron(E0: Array, Ep: Array, E: Array, theta: Array) -> Result:
    y = 1 - _sigma_e(E, theta) / (2 * E0)
    return _from_beams(E0, Ep, _q2_electron(E0, E, theta), y)


@_on_arrays
def double_angle(E0: Array, Ep: Array, theta: Array, Sigma: Array, T: Array) -> Result:
    y = _y_angles(theta, Sigma, T)
    return _from_beams(E0, Ep, _q2_angle(E0, theta, y), y)


@_on_arrays
def jacquet_blondel(E0: Array, Ep: Array, Sigma: Array, T: Array) -> Result:
    return _from_hadrons(Ep, Sigma, T, Sigma / (2 * E0))


@_on_arrays
def i_sigma(Ep: Array, E: Array, theta: Array, Sigma: Array) -> Result:
    return _from_electron(Ep, E, theta, Sigma / (Sigma + _sigma_e(E, theta)))


@_on_arrays
def i_double_angle(Ep: Array, E: Array, theta: Array, Sigma: Array, T: Array) -> Result:
    return _from_electron(Ep, E, theta, _y_angles(theta, Sigma, T))


@_on_arrays
def e0_e_sigma(E0: Array, Ep: Array, E: Array, Sigma: Array) -> Result:
    y = Sigma / (2 * E0)
    return _from_beams(E0, Ep, 4 * E0 * (E - E0 * (1 - y)), y)


@_on_arrays
def e0_theta_sigma(E0: Array, Ep: Array, theta: Array, Sigma: Array) -> Result:
    y = Sigma / (2 * E0)
    return _from_beams(E0, Ep, _q2_angle(E0, theta, y), y)


@_on_arrays
def theta_sigma_gamma(Ep: Array, theta: Array, Sigma: Array, T: Array) -> Result:
    return _from_hadrons(Ep, Sigma, T, _y_angles(theta, Sigma, T))


@_on_arrays
def double_energy(E0: Array, Ep: Array, E: Array, Eh: Array) -> Result:
    """Singular where the quark and the lepton beam have the same energy."""
    quark = E + Eh - E0
    y = (E - E0) / (quark - E0)
    return Result(quark / Ep, 4 * E0 * y * quark, y)


@_on_arrays
def e_sigma_t(Ep: Array, E: Array, theta: Array, Sigma: Array, T: Array) -> Result:
    """`theta` only chooses between the two solutions."""
    return _from_hadrons(Ep, Sigma, T, Sigma / (Sigma + _sigma_e_balanced(E, theta, T)))


@_on_arrays
def e0_e_t(E0: Array, Ep: Array, E: Array, theta: Array, T: Array) -> Result:
    """`theta` only chooses between the two solutions."""
    y = 1 - _sigma_e_balanced(E, theta, T) / (2 * E0)
    return _from_beams(E0, Ep, T**2 / (1 - y), y)


@_on_arrays
def sigma(E0: Array, Ep: Array, E: Array, theta: Array, Sigma: Array) -> Result:
    _, q2, y = i_sigma(Ep, E, theta, Sigma)
    return _from_beams(E0, Ep, q2, y)


@_on_arrays
def e_sigma(E0: Array, Ep: Array, E: Array, theta: Array, Sigma: Array) -> Result:
    y = 2 * E0 * Sigma / (Sigma + _sigma_e(E, theta)) ** 2
    return _from_beams(E0, Ep, _q2_electron(E0, E, theta), y)


@_on_arrays
def mixed(E0: Array, Ep: Array, E: Array, theta: Array, Sigma: Array) -> Result:
    return _from_beams(E0, Ep, _q2_electron(E0, E, theta), Sigma / (2 * E0))


#: By the name that ends each one's collection.
METHODS: dict[str, Callable[..., Result]] = {
    "Electron": electron,
    "DA": double_angle,
    "JB": jacquet_blondel,
    "Sigma": sigma,
    "ESigma": e_sigma,
    "ISigma": i_sigma,
    "IDA": i_double_angle,
    "E0ESigma": e0_e_sigma,
    "E0ThetaSigma": e0_theta_sigma,
    "ThetaSigmaGamma": theta_sigma_gamma,
    "DoubleEnergy": double_energy,
    "ESigmaT": e_sigma_t,
    "E0ET": e0_e_t,
    "Mixed": mixed,
}
_ARGUMENTS = {name: tuple(signature(method).parameters) for name, method in METHODS.items()}


def by_name(method: str, **observables: Array) -> Result:
    """One of `METHODS`, on those of the observables that it needs."""
    return METHODS[method](*(observables[name] for name in _ARGUMENTS[method]))


def _from_beams(E0: Array, Ep: Array, q2: Array, y: Array) -> Result:
    return Result(q2 / (4 * E0 * Ep * y), q2, y)


def _from_electron(Ep: Array, E: Array, theta: Array, y: Array) -> Result:
    return Result(E * np.cos(theta / 2) ** 2 / (y * Ep), (E * np.sin(theta)) ** 2 / (1 - y), y)


def _from_hadrons(Ep: Array, Sigma: Array, T: Array, y: Array) -> Result:
    q2 = T**2 / (1 - y)
    return Result(q2 / (2 * Sigma * Ep), q2, y)


def _sigma_e(E: Array, theta: Array) -> Array:
    sigma_e: Array = E * (1 - np.cos(theta))
    return sigma_e


def _sigma_e_balanced(E: Array, theta: Array, T: Array) -> Array:
    """For a lepton with the hadrons' pT. Where smearing makes T > E, it goes at 90 degrees."""
    sigma_e: Array = E - np.copysign(np.sqrt(np.maximum(E**2 - T**2, 0)), np.cos(theta))
    return sigma_e


def _y_angles(theta: Array, Sigma: Array, T: Array) -> Array:
    y: Array = Sigma / (Sigma + T * np.tan(theta / 2))
    return y


def _q2_electron(E0: Array, E: Array, theta: Array) -> Array:
    q2: Array = 2 * E0 * E * (1 + np.cos(theta))
    return q2


def _q2_angle(E0: Array, theta: Array, y: Array) -> Array:
    q2: Array = 4 * E0**2 * (1 - y) / np.tan(theta / 2) ** 2
    return q2
