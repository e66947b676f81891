# SPDX-License-Identifier: Apache-2.0
"""The demo's page: a picture of what each algorithm made of its sample."""

from collections.abc import Iterator

import awkward as ak
import numpy as np
from matplotlib.figure import Figure

from k4dnnreco.events import Events, read
from k4dnnreco.io.inputs import open_first, plan_spans
from k4dnnreco.io.survey import Survey
from k4dnnreco.jets.labels import CLASSES, higgs_decays
from k4dnnreco.pflow.metrics import NEUTRINOS
from k4dnnreco.reports import dis_inputs
from k4dnnreco.reports.page import heading, page, plot, table, text
from k4dnnreco.reports.scene import scene

SIZE = (4.6, 4.2)  #: inches


def overview_page(particles: str, tagged: str, dis: str) -> str:
    """Of three outputs of reco.py, with their truth."""
    return page("k4dnnreco", [*_flow(particles), *_tags(read(tagged)), *_kinematics(dis)])


def _flow(location: str) -> Iterator[str]:
    events = read(location)
    found, truth = events.arrays("GravNetPFOs"), events.arrays(events.context.roles["truth"])
    truth = truth[
        (truth.generatorStatus == 1) & ~ak.any([abs(truth.PDG) == n for n in NEUTRINOS], 0)
    ]
    energy = np.sqrt(truth.mass**2 + sum(truth.momentum[axis] ** 2 for axis in "xyz"))
    across = ak.sum(np.hypot(found.momentum.x, found.momentum.y), axis=1)
    shown = int(ak.argmax(across))
    (batch,) = read(location, first=shown, n=1).batches
    drawn = scene(batch, events.context, None, None)
    owners = drawn["colourings"]["GravNetPFOs"]

    figure = Figure(figsize=SIZE, layout="constrained")
    axis = figure.subplots()
    for line, owner in zip(drawn["tracks"], owners["tracks"], strict=True):
        axis.plot(*line.T[:2] / 1000, color=f"C{owner}", lw=0.7)
    colours = [f"C{owner}" if owner >= 0 else "0.8" for owner in owners["hits"]]
    x, y, _ = drawn["hits"].T / 1000
    axis.scatter(x, y, s=3, c=colours, lw=0)
    axis.set(xlabel="x, m", ylabel="y, m", aspect="equal", xlim=(-3.5, 3.5), ylim=(-3.5, 3.5))
    axis.set_title("Particle flow in ILD: a colour for each particle", fontsize="medium")
    yield heading("Particle flow")
    yield text(
        f"Z → uds at 91.2 GeV in Geant4. The picture has the hits and tracks of event {shown}."
    )
    yield plot(figure, "an event's hits and tracks, coloured by their particle")
    rows = {"reconstructed energy, GeV": found.energy, "true energy, GeV": energy}
    yield table(
        ("event", *map(str, range(len(events)))),
        ((name, *(f"{e:.1f}" for e in ak.sum(each, axis=1))) for name, each in rows.items()),
    )


def _tags(events: Events) -> Iterator[str]:
    tags = events.arrays("JetTags")
    decays = np.concatenate([higgs_decays(batch["Particle"]) for batch in events.batches])
    means = np.array([[ak.mean(tags[decays == c][f]) for f in CLASSES] for c in CLASSES.values()])

    figure = Figure(figsize=SIZE, layout="constrained")
    axis, places = figure.subplots(), range(len(CLASSES))
    axis.imshow(means, cmap="Blues", vmin=0, vmax=1)
    for (row, column), mean in np.ndenumerate(means):
        colour = "white" if mean > 0.5 else "black"
        axis.text(column, row, f"{mean:.2f}", ha="center", va="center", color=colour)
    axis.set(xticks=places, xticklabels=CLASSES, yticks=places, yticklabels=CLASSES)
    axis.set(xlabel="tag", ylabel="the Higgs boson's decay")
    axis.set_title("Jet tagging in IDEA: mean probabilities", fontsize="medium")
    yield heading("Jet tagging")
    yield text(f"{ak.count(tags.b)} jets from ZH with Z → neutrinos, at 240 GeV in Delphes.")
    yield plot(figure, "the mean probability of each tag, for each true flavour")
    yield table(
        ("true flavour", *CLASSES),
        [("mean probability of its tag", *(f"{mean:.2f}" for mean in means.diagonal()))],
    )


def _kinematics(location: str) -> Iterator[str]:
    first = open_first([location])
    spans = plan_spans(first, [location], 0, first.n_events, False)
    evaluated = dis_inputs.of_events(first, Survey.of(first, ""), spans, [])
    true, widths = evaluated.labelled.truth["x"], {}

    figure = Figure(figsize=SIZE, layout="constrained")
    axis = figure.subplots()
    for method, style in (("Electron", "x"), ("DA", "+"), ("DNN", "o")):
        ratio = evaluated.results[method]["x"] / true
        widths[method] = np.nanmedian(np.abs(ratio - 1))
        axis.plot(true, ratio, style, ms=4, label=method)
    axis.set(xscale="log", xlabel="true x", ylabel="measured over true x", ylim=(0.5, 1.5))
    axis.minorticks_off()
    axis.set_xticks(ticks := (0.02, 0.05, 0.1, 0.2, 0.5), map(str, ticks))
    axis.legend(ncols=3, loc="upper center")
    axis.set_title("DIS kinematics in ATHENA: Bjorken x", fontsize="medium")
    yield heading("DIS kinematics")
    yield text(f"{len(true)} ep events with QED radiation in Delphes. The network is DNN.")
    yield plot(figure, "measured over true x for the network and two classical methods")
    yield table(
        ("method", *widths),
        [("median deviation of x, %", *(f"{100 * width:.1f}" for width in widths.values()))],
    )
