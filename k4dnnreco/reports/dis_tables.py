# SPDX-License-Identifier: Apache-2.0
"""DIS figures by bin of the generated y."""

from collections.abc import Mapping, Sequence

import numpy as np

from k4dnnreco.dis.metrics import WINDOWS, Y_BINS, Resolution, resolution
from k4dnnreco.edm.ragged import Array
from k4dnnreco.figure import Figure, share
from k4dnnreco.reports.dis_inputs import Results
from k4dnnreco.reports.page import markdown_row

Bins = Sequence[tuple[float, float]]
Y_LABELS = [f"{low}-{high}" for low, high in Y_BINS]
MEASURES = {"half-width": "half_width", "RMS": "rms", "median bias": "bias"}


def in_bins(values: Array, bins: Bins) -> list[Array]:
    return [(values > low) & (values <= high) for low, high in bins]


def resolutions(
    results: Results, truth: Array, variable: str, bins: Bins = Y_BINS
) -> list[Resolution]:
    ratios = results[variable] / truth[variable]
    return [resolution(ratios[mask], WINDOWS[variable]) for mask in in_bins(truth["y"], bins)]


def pulls(results: Results, truth: Array, variable: str) -> Array:
    values: Array = (results[variable] - truth[variable]) / results[f"sigma_{variable}"]
    return values


def coverages(results: Results, truth: Array, variable: str) -> list[Figure]:
    """The share of answers whose one-sigma interval holds the truth."""
    sizes = np.abs(pulls(results, truth, variable))
    return [share(sizes[mask & ~np.isnan(sizes)] < 1) for mask in in_bins(truth["y"], Y_BINS)]


def comparison_table(cases: Mapping[str, tuple[Results, Array]], variable: str = "x") -> str:
    """Markdown, in percent, from each case's results and truth."""
    rows = [[f"{variable}, % at y of", "", *Y_LABELS], ["---"] * (2 + len(Y_BINS))]
    figures = {name: resolutions(*case, variable) for name, case in cases.items()}
    for title, field in MEASURES.items():
        for name, by_bin in figures.items():
            rows.append([title, name, *(getattr(each, field).percent() for each in by_bin)])
    for name, (results, truth) in cases.items():
        if f"sigma_{variable}" in results:
            covered = coverages(results, truth, variable)
            rows.append(["coverage", name, *(figure.percent(1) for figure in covered)])
    return "\n".join(map(markdown_row, rows))
