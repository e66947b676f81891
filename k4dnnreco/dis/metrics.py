# SPDX-License-Identifier: Apache-2.0
"""How well a method measures x, Q2 and y, by the paper's definitions."""

import math
from typing import NamedTuple

import numpy as np

from k4dnnreco.dis.ntuple import Labelled
from k4dnnreco.edm.ragged import Array
from k4dnnreco.figure import FEWEST, Figure, mean_of

Y_BINS = ((0.5, 0.8), (0.2, 0.5), (0.1, 0.2), (0.05, 0.1), (0.01, 0.05))
WINDOWS = {"x": 0.3, "Q2": 0.1, "y": 0.2}  #: the paper plots each ratio within 1 +- this
ONE_SIGMA = 0.6827
PAPER_PT, PAPER_BALANCE = 5.0, 4.0  #: GeV


class Resolution(NamedTuple):
    """Of measured / generated."""

    events: int
    mean: Figure  #: of the ratios between 0 and 2
    rms: Figure  #: their standard deviation
    bias: Figure  #: the median of all ratios, less 1
    half_width: Figure  #: of the central 68 % of the ratios within the window


def paper_selection(labelled: Labelled, q2_min: float = 200.0) -> Array:
    """An electron above 5 GeV in pT, hadrons, and an E - pz within 4 GeV of the beams'."""
    events = labelled.events
    balance = events["h_E"] - events["h_pz"] + events["e_E"] - events["e_pz"] - 2 * events["E0"]
    selected: Array = (events["e_pT"] > PAPER_PT) & (np.abs(balance) < PAPER_BALANCE)
    return selected & labelled.measurement.is_complete & (labelled.truth["Q2"] > q2_min)


def resolution(ratios: Array, window: float) -> Resolution:
    """NaN stands for an event without an answer."""
    ratios = np.sort(ratios[~np.isnan(ratios)].astype(np.float64))
    near, core = (ratios[np.abs(ratios - 1) < limit] for limit in (1.0, window))
    mean = rms = bias = half_width = Figure()
    if len(near) >= FEWEST:
        spread, root = float(near.std()), math.sqrt(len(near))
        mean = mean_of(near)
        rms = Figure(spread, float(((near - mean.value) ** 2).std()) / (2 * root * spread or 1))
        median = _quantile(ratios, 0.5)
        bias = Figure(median.value - 1, median.error)
    if len(core) >= FEWEST:
        tail = (1 - ONE_SIGMA) / 2
        low, high = _quantile(core, tail), _quantile(core, 1 - tail)
        # The two quantiles have a correlation of tail / (1 - tail).
        variance = low.error**2 + high.error**2 - 2 * low.error * high.error * tail / (1 - tail)
        half_width = Figure((high.value - low.value) / 2, math.sqrt(variance) / 2)
    return Resolution(len(ratios), mean, rms, bias, half_width)


def _quantile(ordered: Array, level: float) -> Figure:
    step = math.sqrt(level * (1 - level) / len(ordered))
    low, value, high = np.quantile(ordered, np.clip([level - step, level, level + step], 0, 1))
    return Figure(float(value), float(high - low) / 2)
