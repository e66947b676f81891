# SPDX-License-Identifier: Apache-2.0
"""Measured values with their statistical errors."""

import math
from typing import NamedTuple

from k4dnnreco.edm.ragged import Array

FEWEST = 10  #: entries for a figure


class Figure(NamedTuple):
    """A measured value with its statistical error. Both are NaN with too few events."""

    value: float = math.nan
    error: float = math.nan

    def text(self, digits: int = 2, scale: float = 1) -> str:
        if math.isnan(self.value):
            return "-"
        return f"{scale * self.value:.{digits}f} ± {scale * self.error:.{digits}f}"

    def percent(self, digits: int = 2) -> str:
        return self.text(digits, 100)


def share(passed: Array) -> Figure:
    """The binomial error is that with one more event of each kind, so it is never 0."""
    if not len(passed):
        return Figure()
    smoothed = (passed.sum() + 1) / (len(passed) + 2)
    return Figure(float(passed.mean()), math.sqrt(smoothed * (1 - smoothed) / len(passed)))


def mean_of(values: Array) -> Figure:
    if len(values) < FEWEST:
        return Figure()
    return Figure(float(values.mean()), float(values.std()) / math.sqrt(len(values)))
