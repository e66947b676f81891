# SPDX-License-Identifier: Apache-2.0
"""All that the particle-flow report measures, as data."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from k4dnnreco.edm.particles import KIND_NAMES
from k4dnnreco.edm.ragged import Array
from k4dnnreco.figure import mean_of, share
from k4dnnreco.pflow.metrics import (
    CENTRAL_COSINE,
    SPECIES,
    by_species,
    jet_energy_resolution,
    resolution_ratio,
)
from k4dnnreco.reports.flow_inputs import Table

PERFECT = "perfect clustering"
RATIO_EDGES = np.linspace(0.7, 1.3, 61)


def flow_figures(truth: Table, flows: Mapping[str, Table], warnings: list[str]) -> dict[str, Any]:
    cosine = truth["cosine"]
    regions = {"central": cosine < CENTRAL_COSINE, "forward": cosine >= CENTRAL_COSINE}
    totals = {name: flow["energy"] for name, flow in flows.items()}
    totals[PERFECT] = truth["perfect_energy"]
    first = next(iter(totals.values()))
    return {
        "events": len(cosine),
        "warnings": warnings,
        "energy_sums": {
            name: {
                region: _energy_sums(energy[mask], truth["visible_energy"][mask], first[mask])
                for region, mask in regions.items()
            }
            for name, energy in totals.items()
        },
        "flows": {name: _flow(flow, truth["code"]) for name, flow in flows.items()},
    }


def _energy_sums(energy: Array, visible: Array, first: Array) -> dict[str, Any]:
    resolution, mean = jet_energy_resolution(energy)
    ratios = energy[visible > 0] / visible[visible > 0]
    relative, response = jet_energy_resolution(ratios)
    return {
        "events": len(energy),
        "resolution": resolution,
        "mean90": mean,
        "first_over_this": resolution_ratio(first, energy),
        "resolution_of_ratio": relative,
        "mean90_of_ratio": response,
        "ratios": {"edges": RATIO_EDGES, "counts": np.histogram(ratios, RATIO_EDGES)[0]},
    }


def _flow(flow: Table, code: Array) -> dict[str, Any]:
    found = dict(enumerate(KIND_NAMES)) | {-1: "none"}
    means = by_species(code, flow["efficiency"], flow["purity"])
    clustering = {
        name: {
            "particles": int(np.isin(code, SPECIES[name]).sum()),
            "efficiency": efficiency,
            "purity": purity,
        }
        for name, (efficiency, purity) in means.items()
    }
    return {
        "clustering": clustering,
        "identification": {
            name: {
                label: share(flow["found_kind"][flow["true_kind"] == kind] == other)
                for other, label in found.items()
            }
            for kind, name in enumerate(KIND_NAMES)
        },
        "fakes": mean_of(flow["fakes"]),
        "fake_energy": mean_of(flow["fake_energy"]),
    }
