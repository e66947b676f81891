# SPDX-License-Identifier: Apache-2.0
"""The plots of the DIS report, drawn from `dis_figures`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from k4dnnreco.dis.methods import METHODS
from k4dnnreco.dis.truth import CLASSES
from k4dnnreco.figure import FEWEST
from k4dnnreco.reports.dis_figures import (
    ETA_BINS,
    FINE_Y_BINS,
    LOW_Y,
    Q2_EDGES,
    UNIT_EDGES,
    X_EDGES,
)

LABELS = {"Q2": "$Q^2$", "y": "$y$", "x": "$x$"}
Methods = Mapping[str, dict[str, Any]]


def ratio_plot(methods: Methods) -> Figure:
    figure, axes = _grid(2, 3)
    for row, (key, sign) in zip(axes, (("high", ">"), ("low", "<")), strict=True):
        for axis, (variable, label) in zip(row, LABELS.items(), strict=True):
            for name, method in methods.items():
                _stairs(axis, method[variable][f"ratios_at_{key}_y"], **_style(name, methods))
            axis.set(xlabel=f"{label} measured / generated", title=f"$y$ {sign} {LOW_Y}")
        row[0].set_ylabel("share of events")
    return _with_legend(figure, axes[0, 0])


def trend_plot(methods: Methods, group: str) -> Figure:
    figure, axes = _grid(2, 3)
    centres = np.sqrt(np.prod(FINE_Y_BINS, axis=1))
    for row, (field, title) in zip(axes, (("rms", "RMS"), ("mean", "mean")), strict=True):
        for axis, (variable, label) in zip(row, LABELS.items(), strict=True):
            for name, method in methods.items():
                points = [getattr(each, field) for each in method[variable]["by_fine_y"][group]]
                axis.errorbar(centres, *np.transpose(points), marker=".", **_style(name, methods))
            axis.set(xlabel="generated $y$", ylabel=f"{title} of the {label} ratio")
            axis.set(xlim=(0.01, 1), xscale="log")
            if field == "rms":
                axis.set_ylim(bottom=0)
    return _with_legend(figure, axes[0, 0])


def classifier_plot(method: dict[str, Any]) -> Figure:
    figure, (row,) = _grid(1, 3)
    for axis, output in zip(row, CLASSES, strict=True):
        for name, histogram in method["classifier"][output].items():
            _stairs(axis, histogram, label=f"true {name}")
        axis.set(xlabel=f"p_{output}", ylim=(1e-4, 1.5), yscale="log")
    row[0].set_ylabel("share of events")
    return _with_legend(figure, row[0])


def balance_plot(method: dict[str, Any]) -> Figure:
    figure, (row,) = _grid(1, 2, colour_bars=True)
    for axis, (name, counts) in zip(row, method["balances"].items(), strict=True):
        scale = LogNorm(1, max(counts.max(), 2))
        figure.colorbar(
            axis.pcolormesh(UNIT_EDGES, UNIT_EDGES, counts.T, norm=scale), label="events"
        )
        axis.set(xlabel=f"generated {name}", ylabel=f"estimated {name}")
    return figure


def pull_plot(method: dict[str, Any]) -> Figure:
    figure, (row,) = _grid(1, 3)
    for axis, (variable, label) in zip(row, LABELS.items(), strict=True):
        edges = method[variable]["pulls"]["edges"]
        _stairs(axis, method[variable]["pulls"], label="measured", color="black")
        normal = np.exp(-(edges**2) / 2) / np.sqrt(2 * np.pi) * (edges[1] - edges[0])
        axis.plot(edges, normal, "--", label="unit Gaussian")
        axis.set_xlabel(f"(measured - generated {label}) / sigma")
    row[0].set_ylabel("share of events")
    return _with_legend(figure, row[0])


def electron_plot(electron: dict[str, Any]) -> Figure:
    figure, (row,) = _grid(1, 2)
    for axis, (name, whose) in zip(row, (("efficiency", "true"), ("purity", "found")), strict=True):
        points = np.transpose(electron[f"{name}_by_eta"])
        axis.errorbar(np.mean(ETA_BINS, axis=1), *points, xerr=0.25, fmt="k.")
        axis.set(
            xlabel=rf"$\eta$ of the {whose} electron", ylabel=name, xlim=(-4, 4), ylim=(0, 1.05)
        )
    return figure


def purity_plot(methods: Methods) -> Figure:
    figure, axes = _grid(-(-len(methods) // 3), 3, colour_bars=True)
    filled = np.max([method["bin_purity"]["measured"] for method in methods.values()], 0) >= FEWEST
    x_bins, q2_bins = np.nonzero(filled) if np.any(filled) else np.indices(np.shape(filled))
    for axis, (name, method) in zip(axes.flat, methods.items(), strict=False):
        measured, right = method["bin_purity"]["measured"], method["bin_purity"]["also_generated"]
        purity = right / np.where(measured >= FEWEST, measured, np.nan)
        mesh = axis.pcolormesh(X_EDGES, Q2_EDGES, purity.T, vmin=0, vmax=1)
        axis.set(xscale="log", yscale="log", xlabel="$x$", ylabel="$Q^2$ in GeV$^2$")
        axis.set(xlim=_span(X_EDGES, x_bins), ylim=_span(Q2_EDGES, q2_bins), title=_plain(name))
    for axis in axes.flat[len(methods) :]:
        axis.set_axis_off()
    figure.colorbar(mesh, ax=axes, label="purity", shrink=0.8)
    return figure


def _grid(rows: int, columns: int, colour_bars: bool = False) -> tuple[Figure, Any]:
    """Margins are fixed where they can be, since finding them takes as long as drawing."""
    width, height = 3.8 * columns, 3.0 * rows + 0.7
    figure = Figure(figsize=(width, height), layout="constrained" if colour_bars else None)
    margins = {"left": 0.85 / width, "right": 0.99, "bottom": 0.55 / height, "wspace": 0.3}
    margins |= {"top": 1 - 0.82 / height, "hspace": 0.38}
    spec = {} if colour_bars else margins
    return figure, figure.subplots(rows, columns, squeeze=False, gridspec_kw=spec)


def _with_legend(figure: Figure, axis: Any) -> Figure:
    handles, labels = axis.get_legend_handles_labels()
    figure.legend(handles, labels, loc="upper center", ncols=7, frameon=False)
    return figure


def _stairs(axis: Any, histogram: dict[str, Any], **style: Any) -> None:
    axis.stairs(histogram["counts"] / max(histogram["entries"], 1), histogram["edges"], **style)


def _style(name: str, methods: Methods) -> dict[str, Any]:
    place = list(methods).index(name)
    if name in METHODS:
        return {"label": name, "color": f"C{place % 10}", "linewidth": 1.1}
    line = ("-", "--", ":", "-.")[place % 4]
    return {"label": _plain(name), "color": "black", "linestyle": line, "linewidth": 1.8}


def _plain(name: str) -> str:
    """matplotlib reads text between dollars as a formula, and hides a label that starts with _."""
    return name.replace("$", r"\$").lstrip("_")


def _span(edges: Sequence[float] | Any, bins: Any) -> tuple[float, float]:
    return edges[bins.min()], edges[bins.max() + 1]
