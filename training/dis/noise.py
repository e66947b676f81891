# SPDX-License-Identifier: Apache-2.0
"""The paper's stand-in for calorimeter noise and losses, which fast simulation lacks."""

import numpy as np

from k4dnnreco.dis.ntuple import Labelled
from k4dnnreco.edm.ragged import Array

SCALE = 0.05  #: GeV


def landau(size: tuple[int, ...], rng: np.random.Generator) -> Array:
    """As ROOT's TRandom::Landau(0, 1), by the Chambers-Mallows-Stuck method."""
    angle, weight = rng.uniform(0, np.pi, size), rng.exponential(size=size)
    values: Array = -angle / np.tan(angle) - np.log(weight * np.sin(angle) / angle)
    return values


def with_noise(labelled: Labelled, seed: int) -> Labelled:
    """Landau numbers of random sign are added to the hadrons' px, py and pz.

    The tracks' sums get them too. Or else our network would find the noise as the difference
    between the whole and its parts.
    """
    rng, events = np.random.default_rng(seed), labelled.events.copy()
    shape = (3, len(events))
    x, y, z = SCALE * landau(shape, rng) * rng.choice((-1, 1), shape)
    turned = (x + 1j * y) * np.exp(2j * np.pi * rng.random(len(x)))  # into the electron's frame
    events["h_pz"] += z
    events["track_Sigma"] -= z
    for sums in ("h", "track"):
        events[f"{sums}_px"] += turned.real
        events[f"{sums}_py"] += turned.imag
    return labelled._replace(events=events)
