# SPDX-License-Identifier: Apache-2.0
"""The page of the DIS report."""

from collections.abc import Iterator
from typing import Any

from k4dnnreco.dis.methods import METHODS
from k4dnnreco.dis.metrics import WINDOWS
from k4dnnreco.dis.truth import CLASSES, MATCH_ANGLE, RADIATIVE_ENERGY
from k4dnnreco.figure import FEWEST
from k4dnnreco.reports import dis_plots as plots
from k4dnnreco.reports.dis_figures import SELECTIONS
from k4dnnreco.reports.dis_tables import MEASURES, Y_LABELS
from k4dnnreco.reports.page import folded, heading, page, plot, table, text

USUAL = ("Electron", "DA", "JB", "ISigma", "ESigma")  #: the others are folded away


def dis_page(figures: dict[str, Any], source: str) -> str:
    methods = {name: m for name, m in figures["methods"].items() if m["answered"].value > 0}
    events = figures["events"]
    parts = [
        text(
            f"{source}: {events['read']} events. {events['generated']} have a generated Q² "
            f"above {figures['Q2_min']:g} GeV², and {events['selected']} of those "
            f"{SELECTIONS[figures['selection']]}. Each method is measured on those it answers. "
            f"{figures['origin']} Errors are statistical, and a figure needs {FEWEST} events."
        ),
        *(text(f"Warning: {warning}.") for warning in figures["warnings"]),
        *_resolution_tables(figures["methods"]),
        *(_method_plots(methods, figures["classes"]) if methods else ()),
        *(part for name, method in methods.items() for part in _network(name, method)),
        *_electron(figures["electron"]),
        heading("The paper's inputs and targets"),
        table(
            ("", "mean", "sigma"),
            (
                (name, *(each.text(4) for each in moments.values()))
                for name, moments in figures["inputs"].items()
            ),
        ),
    ]
    return page("DIS kinematics", parts)


def _resolution_tables(methods: plots.Methods) -> Iterator[str]:
    yield heading("Resolution")
    yield text(
        "Measured / generated in %, by bin of the generated y. The RMS is of the ratios between 0 "
        "and 2. The half-width is of their central 68 % within 1 ± 0.3 for x, 0.1 for Q² and 0.2 "
        "for y, so it flatters a method with long tails."
    )
    shares = ((n, *(each.percent() for each in m["answered_by_y"])) for n, m in methods.items())
    yield folded("events answered", table(("", *Y_LABELS), shares))
    for variable in WINDOWS:
        for title, field in MEASURES.items():
            rows = (
                (
                    name,
                    method["answered"].percent(),
                    *(getattr(each, field).percent() for each in method[variable]["by_y"]),
                )
                for name, method in methods.items()
            )
            shown = table((f"{variable}: {title}", "answered", *Y_LABELS), rows)
            yield (
                shown
                if (variable, field) == ("x", "rms")
                else folded(f"{variable}: {title}", shown)
            )


def _method_plots(methods: plots.Methods, classes: dict[str, Any]) -> Iterator[str]:
    usual = {n: m for n, m in methods.items() if n in USUAL or n not in METHODS} or methods
    others = {name: method for name, method in methods.items() if name not in usual}

    def both(draw: Any, description: str, *arguments: str) -> Iterator[str]:
        yield plot(draw(usual, *arguments), description)
        if others:
            yield folded("The other methods", plot(draw(others, *arguments), description))

    yield heading("Ratios")
    yield from both(plots.ratio_plot, "distributions of measured over generated")
    for group in ("all", *CLASSES):
        yield heading(f"RMS and mean against y: {group} events")
        if group in classes:
            yield text(
                f"{classes[group].percent(1)} % of the events. NoR has no photon from the lepton "
                f"above {1000 * RADIATIVE_ENERGY:g} MeV."
            )
        if group not in classes or classes[group].value > 0:
            yield from both(plots.trend_plot, f"RMS and mean against y for {group} events", group)
    yield heading("Bin purity")
    yield text("The share of the events measured in a bin that were also generated in it.")
    yield from both(plots.purity_plot, "bin purity in x and Q2")


def _network(name: str, method: dict[str, Any]) -> Iterator[str]:
    if "pulls" in method["x"]:
        yield heading(f"{name}: pulls and coverage")
        yield plot(plots.pull_plot(method), "pulls")
        rows = ((v, *(each.percent(1) for each in method[v]["coverage"])) for v in WINDOWS)
        yield table(("% within one sigma, at y of", *Y_LABELS), rows)
    if "classifier" in method:
        yield heading(f"{name}: QED radiation")
        yield plot(plots.classifier_plot(method), "the classifier's outputs by true class")
        yield plot(plots.balance_plot(method), "estimated against generated balances")


def _electron(electron: dict[str, Any]) -> Iterator[str]:
    yield heading("The electron finder")
    efficiency, purity = electron["efficiency"].percent(3), electron["purity"].percent(3)
    yield text(
        f"Efficiency {efficiency} % and purity {purity} %, before the selection. The right "
        f"electron is within {1000 * MATCH_ANGLE:g} mrad of the true one."
    )
    yield plot(plots.electron_plot(electron), "efficiency and purity against eta")
