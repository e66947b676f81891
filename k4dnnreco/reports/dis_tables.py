# SPDX-License-Identifier: Apache-2.0
"""DIS figures by bin of the generated y."""

from collections.abc import Mapping

import numpy as np

from k4dnnreco.dis.metrics import WINDOWS, Y_BINS, Figure, Resolution, resolution, share
from k4dnnreco.dis.network import KINEMATICS
from k4dnnreco.dis.results import PARAMETERS
from k4dnnreco.edm.ragged import Array

Y_LABELS = [f"{low}-{high}" for low, high in Y_BINS]


def in_y_bins(truth: Array) -> list[Array]:
    return [(truth["y"] > low) & (truth["y"] <= high) for low, high in Y_BINS]


def ratios(results: Array, truth: Array, variable: str) -> Array:
    """Measured / generated. `results` has a method's parameters for each event."""
    return np.divide(results[:, KINEMATICS.index(variable)], truth[variable])


def resolutions(results: Array, truth: Array, variable: str) -> list[Resolution]:
    values = ratios(results, truth, variable)
    return [resolution(values[mask], WINDOWS[variable]) for mask in in_y_bins(truth)]


def has_errors(results: Array) -> bool:
    """Whether these are our network's results; the paper's has no errors."""
    return bool(results.shape[1] > len(PARAMETERS) + 5)


def pulls(results: Array, truth: Array, variable: str) -> Array:
    """In the logarithm, which is what the errors are learned for."""
    place = KINEMATICS.index(variable)
    relative = results[:, len(PARAMETERS) + place] / results[:, place]
    return np.divide(np.log(ratios(results, truth, variable)), relative)


def coverages(results: Array, truth: Array, variable: str) -> list[Figure]:
    """The share of answers whose one-sigma interval holds the truth."""
    place = KINEMATICS.index(variable)
    miss, sigma = results[:, place] - truth[variable], results[:, len(PARAMETERS) + place]
    return [share((np.abs(miss) < sigma)[mask & ~np.isnan(miss)]) for mask in in_y_bins(truth)]


def comparison_table(named: Mapping[str, tuple[Array, Array]], variable: str = "x") -> str:
    """Markdown, in percent, from each one's results and truth."""
    rows = [[f"{variable}, % at y of", "", *Y_LABELS], ["---"] * (2 + len(Y_BINS))]
    for title, field in (("half-width", "half_width"), ("RMS", "rms"), ("median bias", "bias")):
        for name, (results, truth) in named.items():
            figures = [getattr(each, field) for each in resolutions(results, truth, variable)]
            rows.append([title, name, *(figure.percent() for figure in figures)])
    for name, (results, truth) in named.items():
        if has_errors(results):
            rows.append(["coverage", name, *(f.percent(1) for f in coverages(results, truth, variable))])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)
