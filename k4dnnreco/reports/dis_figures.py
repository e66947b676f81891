# SPDX-License-Identifier: Apache-2.0
"""All that the DIS report measures, as data."""

from itertools import pairwise
from typing import Any

import numpy as np

from k4dnnreco.dis.features import PAPER, paper_inputs
from k4dnnreco.dis.metrics import WINDOWS, Y_BINS, paper_selection
from k4dnnreco.dis.network import KINEMATICS
from k4dnnreco.dis.ntuple import Labelled
from k4dnnreco.dis.truth import CLASSES
from k4dnnreco.edm.ragged import Array
from k4dnnreco.errors import RecoError
from k4dnnreco.figure import Figure, share
from k4dnnreco.reports.dis_inputs import Evaluated, Results
from k4dnnreco.reports.dis_tables import coverages, in_bins, pulls, resolutions

SELECTIONS = {
    "complete": "have an electron and hadrons",
    "paper": "have an electron above 5 GeV in pT, hadrons, and E - pz within 4 GeV of the beam's",
}
FINE_Y_BINS = list(pairwise((0.01, 0.02, 0.035, 0.05, 0.075, 0.1, 0.15, 0.2, 0.3, 0.5, 0.8, 0.95)))
ETA_BINS = list(pairwise(np.arange(-4, 4.1, 0.5).tolist()))
X_EDGES, Q2_EDGES = np.logspace(-5, 0, 26), np.logspace(-1, 5, 25)
PULL_EDGES, UNIT_EDGES = np.linspace(-5, 5, 51), np.linspace(0, 1, 26)
LOW_Y = 0.15  #: the paper shows ratios below and above this


def dis_figures(evaluated: Evaluated, selection: str, q2_min: float) -> dict[str, Any]:
    """Every method is given the same events: those selected above the generated `q2_min`."""
    labelled = evaluated.labelled
    generated = (labelled.truth["Q2"] > q2_min) & (labelled.truth["y"] > 0)
    chosen = generated & labelled.measurement.is_complete
    if selection == "paper":
        chosen &= paper_selection(labelled, q2_min)
    if not chosen.any():
        raise RecoError(
            f"of {len(chosen)} events, {generated.sum()} have a generated Q2 above {q2_min:g}, and "
            f"none of those {SELECTIONS[selection]}"
        )
    selected = labelled.where(chosen)
    inputs = paper_inputs(selected.measurement)["paper"].T.astype(np.float64)
    columns = dict(zip(PAPER, inputs, strict=True))
    columns |= {f"ln {name}": np.log(selected.truth[name]) for name in KINEMATICS}
    return {
        "events": {"read": len(chosen), "generated": generated.sum(), "selected": chosen.sum()},
        "selection": selection,
        "Q2_min": q2_min,
        "origin": evaluated.origin,
        "warnings": evaluated.warnings,
        "bins": {"y": Y_BINS, "fine_y": FINE_Y_BINS, "eta": ETA_BINS, "x": X_EDGES, "Q2": Q2_EDGES},
        "classes": {name: share(selected.truth["class"] == i) for i, name in enumerate(CLASSES)},
        "electron": _electron(labelled.where(generated)),
        "inputs": {name: _moments(values) for name, values in columns.items()},
        "methods": {
            name: _method({key: values[chosen] for key, values in results.items()}, selected.truth)
            for name, results in evaluated.results.items()
        },
    }


def _electron(labelled: Labelled) -> dict[str, Any]:
    """Efficiency is against the true lepton's eta, and purity against the found one's."""
    right, found = labelled.truth["e_matched"] > 0, labelled.events["e_E"] > 0
    by_true, by_found = (
        in_bins(part["e_eta"], ETA_BINS) for part in (labelled.truth, labelled.events)
    )
    return {
        "efficiency": share(right),
        "purity": share(right[found]),
        "efficiency_by_eta": [share(right[mask]) for mask in by_true],
        "purity_by_eta": [share(right[mask & found]) for mask in by_found],
    }


def _moments(values: Array) -> dict[str, Figure]:
    spread, root = float(values.std()), np.sqrt(len(values))
    error = float(((values - values.mean()) ** 2).std() / (2 * root * spread or 1))
    return {"mean": Figure(float(values.mean()), spread / root), "sigma": Figure(spread, error)}


def _method(results: Results, truth: Array) -> dict[str, Any]:
    groups = {"all": slice(None)} | {n: truth["class"] == i for i, n in enumerate(CLASSES)}
    parts = {n: ({k: results[k][m] for k in KINEMATICS}, truth[m]) for n, m in groups.items()}
    figures: dict[str, Any] = {
        "answered": share(~np.isnan(results["x"])),
        "answered_by_y": [share(~np.isnan(results["x"][m])) for m in in_bins(truth["y"], Y_BINS)],
        "bin_purity": _bin_purity(results, truth),
    }
    for variable, window in WINDOWS.items():
        ratios, edges = results[variable] / truth[variable], np.linspace(1 - window, 1 + window, 61)
        figures[variable] = {
            "by_y": resolutions(results, truth, variable),
            "by_fine_y": {n: resolutions(*p, variable, FINE_Y_BINS) for n, p in parts.items()},
            "ratios_at_high_y": _histogram(ratios[truth["y"] > LOW_Y], edges),
            "ratios_at_low_y": _histogram(ratios[truth["y"] <= LOW_Y], edges),
        }
        if f"sigma_{variable}" in results:
            figures[variable]["coverage"] = coverages(results, truth, variable)
            figures[variable]["pulls"] = _histogram(pulls(results, truth, variable), PULL_EDGES)
    if "p_NoR" in results:
        figures["classifier"] = {
            output: {n: _histogram(results[f"p_{output}"][groups[n]], UNIT_EDGES) for n in CLASSES}
            for output in CLASSES
        }
        figures["balances"] = {
            name: np.histogram2d(truth[name], results[name], (UNIT_EDGES, UNIT_EDGES))[0].astype(
                int
            )
            for name in ("pT_bal", "pz_bal")
        }
    return figures


def _histogram(values: Array, edges: Array) -> dict[str, Any]:
    answered = values[~np.isnan(values)]
    return {"edges": edges, "counts": np.histogram(answered, edges)[0], "entries": len(answered)}


def _bin_purity(results: Results, truth: Array) -> dict[str, Array]:
    """For each bin [x, Q2]: the events measured in it, and those of them also generated in it."""
    same = np.ones(len(truth), bool)
    for name, edges in (("x", X_EDGES), ("Q2", Q2_EDGES)):
        same &= edges.searchsorted(results[name]) == edges.searchsorted(truth[name])
    return {
        name: np.histogram2d(results["x"][m], results["Q2"][m], (X_EDGES, Q2_EDGES))[0].astype(int)
        for name, m in (("measured", ~np.isnan(results["x"])), ("also_generated", same))
    }
