# SPDX-License-Identifier: Apache-2.0
"""The page of the jet report."""

from collections.abc import Iterator
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from k4dnnreco.jets.labels import CLASSES
from k4dnnreco.reports.page import folded, heading, page, plot, table, text

COLOURS = {name: f"C{i}" for i, name in enumerate((*CLASSES, "uds"))}
STYLES = ("-", "--", ":", "-.")
#: The columns of the two tables in arXiv:2410.08772, and some of their rows, in %.
PAPER = (
    (
        (("b", "c"), ("b", "uds"), ("c", "b"), ("c", "uds")),
        {
            "paper: ILD, LCFIPlus": (6.3, 0.79, 7.4, 1.2),
            "paper: ILD, ParT, 1 M jets": (0.48, 0.14, 0.86, 0.34),
            "paper: IDEA, reduced inputs, 1 M": (0.47, 0.12, 0.64, 0.10),
            "paper: IDEA, 1 M": (0.21, 0.054, 0.36, 0.059),
            "paper: IDEA, 8 M": (0.007, 0.006, 0.076, 0.021),
        },
    ),
    (
        (("s", "g"), ("s", "d")),
        {
            "paper: ILD, CPID": (25.7, 42.7),
            "paper: ILD, true species": (23.2, 38.0),
            "paper: IDEA, 1 M": (20.3, 29.6),
        },
    ),
)


def jet_page(figures: dict[str, Any], source: str) -> str:
    taggers = figures["taggers"]
    counts = (
        f"{name}: {', '.join(f'{n} {flavour}' for flavour, n in each['jets'].items())} jets"
        for name, each in taggers.items()
    )
    parts = [
        text(f"{source}. {'; '.join(counts)}. Errors are statistical."),
        *(text(f"Warning: {warning}.") for warning in figures["warnings"]),
        *_working_points(taggers),
    ]
    if signals := list(dict.fromkeys(s for each in taggers.values() for s in each["signals"])):
        parts += _curves(figures, signals)
    parts.append(heading("Confusion"))
    for name, each in taggers.items():
        rows = (
            (f"true {t}", *(f.percent(1) for f in r.values())) for t, r in each["confusion"].items()
        )
        parts.append(table((f"{name}, % likeliest", *CLASSES), rows))
        if signs := each["right_sign"]:
            row = ("quark or antiquark is right, %", *(f.percent(1) for f in signs.values()))
            parts.append(table((name, *signs), [row]))
    return page("Jet tagging", parts)


def _working_points(taggers: dict[str, Any]) -> Iterator[str]:
    yield heading("Background acceptance, %")
    yield text(
        "One cut on the signal's probability serves all its backgrounds. It keeps 80 % of b jets, "
        "50 % of c jets, or 80 % of s jets. The paper is arXiv:2410.08772, on its own samples."
    )
    for columns, published in PAPER:
        rows = []
        for name, each in taggers.items():
            found = {
                (p["signal"], p["background"]): p["acceptance"] for p in each["working_points"]
            }
            rows.append((name, *(found[c].percent(3) if c in found else "-" for c in columns)))
        rows += [(name, *map(str, values)) for name, values in published.items()]
        yield table(("", *(f"{background} as {signal}" for signal, background in columns)), rows)


def _curves(figures: dict[str, Any], signals: list[str]) -> Iterator[str]:
    edges = {name: np.asarray(values) for name, values in figures["edges"].items()}

    def panels(draw: Any, description: str, taggers: dict[str, Any] = figures["taggers"]) -> str:
        figure = Figure(figsize=(max(2.9 * len(signals), 5), 3.3), layout="constrained")
        for axis, signal in zip(
            figure.subplots(1, len(signals), squeeze=False)[0], signals, strict=True
        ):
            for each, style in zip(taggers.values(), cycle(STYLES)):
                if signal in each["signals"]:
                    draw(axis, signal, each["signals"][signal], style)
            entries = dict(zip(*axis.get_legend_handles_labels()[::-1], strict=True))
            if entries:
                axis.legend(
                    entries.values(),
                    entries,
                    frameon=False,
                    fontsize="small",
                    ncols=1 + len(entries) // 4,
                )
        if len(taggers) > 1:
            lines = [axis.plot([], [], "k" + style)[0] for _, style in zip(taggers, cycle(STYLES))]
            names = [name.replace("$", r"\$") for name in taggers]
            figure.legend(lines, names, loc="outside upper center", ncols=4, frameon=False)
        return plot(figure, description)

    def roc(axis: Axes, signal: str, own: dict[str, Any], style: str) -> None:
        for name, points in own["roc"].items():
            _band(axis, figures["efficiencies"], points, name, style)
        axis.set(xlim=(0.2, 1), ylim=(1e-5, 1), yscale="log")
        axis.set(xlabel=f"{signal} efficiency", ylabel="background acceptance")

    def scores(axis: Axes, signal: str, own: dict[str, Any], style: str) -> None:
        for name, counts in own["scores"].items():
            axis.stairs(counts / counts.sum(), edges["log10_odds"], color=COLOURS[name], label=name)
        axis.set(xlabel=f"log10 of the odds for {signal}", ylabel="share of the jets", yscale="log")
        axis.set_ylim(top=10)

    def calibration(axis: Axes, signal: str, own: dict[str, Any], style: str) -> None:
        axis.plot((0, 1), (0, 1), color="0.8", zorder=0)
        said, true = ([point[key] for point in own["calibration"]] for key in ("said", "true"))
        axis.errorbar(
            said, *np.reshape(true, (-1, 2)).T, color=COLOURS[signal], ls=style, marker="."
        )
        axis.set(xlabel=f"probability of {signal}", ylabel="true share")

    yield heading("Acceptance against efficiency")
    yield panels(roc, "background acceptance against signal efficiency")
    yield heading("At the working points")
    for name, label in (("momentum", "momentum, GeV"), ("abs_cos_theta", "|cos θ|")):

        def against(
            axis: Axes,
            signal: str,
            own: dict[str, Any],
            style: str,
            name: str = name,
            label: str = label,
        ) -> None:
            for flavour, points in own["against"][name].items():
                _band(axis, (edges[name][1:] + edges[name][:-1]) / 2, points, flavour, style)
            title = f"{signal} at {100 * own['efficiency']:.0f} %"
            axis.set(
                title=title,
                xlabel=label,
                ylabel="share that passes",
                ylim=(1e-5, 1.5),
                yscale="log",
            )

        yield panels(against, f"efficiency against {label}")
    yield heading("Calibration")
    yield text("Among the classes that the sample has, weighted to be equally common.")
    yield panels(calibration, "true share against probability")
    yield heading("Scores")
    for name, each in figures["taggers"].items():
        yield folded(name, panels(scores, f"scores of {name}", {name: each}))


def _band(axis: Axes, x: Any, points: list[Any], name: str, style: str) -> None:
    """For a logarithmic axis, on which a share of 0 has no place."""
    value, error = np.reshape(points, (-1, 2)).T
    value = np.where(value > 0, value, np.nan)
    axis.plot(x, value, style, marker="." * (len(x) < 20), color=COLOURS[name], label=name)
    low = value**2 / (value + error)
    axis.fill_between(x, low, value + error, color=COLOURS[name], alpha=0.2, lw=0)
