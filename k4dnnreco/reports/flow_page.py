# SPDX-License-Identifier: Apache-2.0
"""The page of the particle-flow report."""

from collections.abc import Iterator
from typing import Any

from matplotlib.figure import Figure

from k4dnnreco.pflow.metrics import CENTRAL_COSINE, LEAST_DEPOSIT
from k4dnnreco.reports.page import heading, page, plot, table, text


def flow_page(figures: dict[str, Any], source: str) -> str:
    parts = [
        text(f"{source}: {figures['events']} events. Errors are statistical."),
        *(text(f"Warning: {warning}.") for warning in figures["warnings"]),
        *_clustering(figures["flows"]),
        *_energy_sums(figures["energy_sums"]),
        *_particles(figures["flows"]),
    ]
    return page("Particle flow", parts)


def _clustering(flows: dict[str, Any]) -> Iterator[str]:
    yield heading("Efficiency and purity")
    yield text(
        f"For each true particle with over {LEAST_DEPOSIT:g} GeV of hits, the cluster that shares "
        "the most energy with it: the shared energy over the particle's, and over the cluster's."
    )
    rows = (
        (
            f"{name}: {species}",
            str(each["particles"]),
            each["efficiency"].percent(1),
            each["purity"].percent(1),
        )
        for name, flow in flows.items()
        for species, each in flow["clustering"].items()
    )
    yield table(("", "particles", "efficiency, %", "purity, %"), rows)


def _energy_sums(energy_sums: dict[str, Any]) -> Iterator[str]:
    yield heading("Jet energy resolution")
    yield text(
        "√2 rms90 / mean90 of each event's summed energy, for two-jet events of one energy. For "
        "other samples, read that of its ratio to the true visible energy. Central events have a "
        f"thrust axis within |cos θ| < {CENTRAL_COSINE}. With perfect clustering, a track "
        "stands for all that descends from it, and other particles have their hits' plain sum. "
        f"The last column has the resolution of {next(iter(energy_sums))} over the row's, with the "
        "error of a paired bootstrap."
    )
    rows = (
        (
            f"{name}: {region}",
            str(each["events"]),
            each["resolution"].percent(),
            each["mean90"].text(),
            each["resolution_of_ratio"].percent(),
            each["mean90_of_ratio"].percent(),
            each["first_over_this"].text(),
        )
        for name, regions in energy_sums.items()
        for region, each in regions.items()
    )
    head = ("resolution, %", "mean90, GeV", "of the ratio, %", "its mean90, %", "first / this")
    yield table(("", "events", *head), rows)

    figure = Figure(figsize=(9, 3.4), layout="constrained")
    for axis, region in zip(figure.subplots(1, 2), ("central", "forward"), strict=True):
        for name, regions in energy_sums.items():
            axis.stairs(
                regions[region]["ratios"]["counts"], regions[region]["ratios"]["edges"], label=name
            )
        axis.set(title=region, xlabel="summed / true visible energy", ylabel="events")
    figure.legend(
        *axis.get_legend_handles_labels(), loc="outside upper center", ncols=4, frameon=False
    )
    yield plot(figure, "summed over true visible energy")


def _particles(flows: dict[str, Any]) -> Iterator[str]:
    yield heading("Identification and fakes")
    yield text(
        "A true particle's own reconstructed one has its track, or else the most energy among "
        "those that it dominates. All other reconstructed particles are fakes, such as fragments."
    )
    for name, flow in flows.items():
        kinds = flow["identification"]
        rows = (
            (f"true {kind}", *(f.percent(1) for f in row.values())) for kind, row in kinds.items()
        )
        yield table((f"{name}, % found as", *next(iter(kinds.values()))), rows)
    fakes = ((n, flow["fakes"].text(), flow["fake_energy"].text()) for n, flow in flows.items())
    yield table(("", "fakes an event", "their energy, GeV"), fakes)
