# SPDX-License-Identifier: Apache-2.0
"""All that the jet report measures, as data."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from k4dnnreco.edm.ragged import Array
from k4dnnreco.figure import FEWEST, Figure, share
from k4dnnreco.jets.labels import CLASSES
from k4dnnreco.jets.metrics import WORKING_POINTS, acceptances, cut_for, of_flavours
from k4dnnreco.reports.jet_inputs import Tagged

EFFICIENCIES = np.linspace(0.2, 0.99, 80)
ODDS_EDGES = np.linspace(-6, 6, 49)  #: log10 of p / (1 - p)
CALIBRATION_EDGES, COSINE_EDGES = np.linspace(0, 1, 11), np.linspace(0, 1, 11)


def jet_figures(taggers: Mapping[str, Tagged], warnings: list[str]) -> dict[str, Any]:
    momenta = np.concatenate([each.momentum for each in taggers.values()])
    edges = np.linspace(np.quantile(momenta, 0.005), np.quantile(momenta, 0.995), 9)
    return {
        "warnings": warnings,
        "edges": {"log10_odds": ODDS_EDGES, "momentum": edges, "abs_cos_theta": COSINE_EDGES},
        "efficiencies": EFFICIENCIES,
        "taggers": {name: _tagger(each, edges) for name, each in taggers.items()},
    }


def _tagger(jets: Tagged, momentum_edges: Array) -> dict[str, Any]:
    masks = {flavour: of_flavours(jets.classes, [flavour]) for flavour in CLASSES}
    masks = {flavour: mask for flavour, mask in masks.items() if mask.any()}
    best = jets.scores.argmax(axis=1)
    right_sign = (jets.antiquark > 0.5) == (jets.sign < 0)
    signed = (jets.sign != 0) & np.isfinite(jets.antiquark)
    return {
        "jets": {flavour: int(mask.sum()) for flavour, mask in masks.items()},
        "working_points": [
            each._asdict() | {"acceptance": Figure(each.value, each.error)}
            for each in acceptances(jets.scores, jets.classes)
        ],
        "signals": {
            signal: _signal(jets, signal, efficiency, backgrounds, masks, momentum_edges)
            for signal, efficiency, backgrounds in WORKING_POINTS
            if signal in masks
        },
        "confusion": {
            true: {found: share(best[mask] == i) for i, found in enumerate(CLASSES)}
            for true, mask in masks.items()
        },
        "right_sign": {
            flavour: share(right_sign[mask & signed])
            for flavour, mask in masks.items()
            if (mask & signed).any()
        },
    }


def _signal(
    jets: Tagged,
    signal: str,
    efficiency: float,
    backgrounds: tuple[tuple[str, ...], ...],
    masks: dict[str, Array],
    momentum_edges: Array,
) -> dict[str, Any]:
    score, is_signal = jets.scores[:, list(CLASSES).index(signal)].astype(float), masks[signal]
    cuts, cut = cut_for(score[is_signal], EFFICIENCIES), cut_for(score[is_signal], efficiency)
    groups = {"".join(each): of_flavours(jets.classes, each) for each in backgrounds}
    groups = {name: mask for name, mask in groups.items() if mask.any()}
    odds = np.log10((score + 1e-7) / (1 - np.minimum(score, 1) + 1e-7)).clip(*ODDS_EDGES[[0, -1]])
    axes = {"momentum": (jets.momentum, momentum_edges)}
    axes["abs_cos_theta"] = (np.abs(jets.cos_theta), COSINE_EDGES)
    return {
        "efficiency": efficiency,
        "cut": cut,
        "roc": {name: [share(score[mask] >= c) for c in cuts] for name, mask in groups.items()},
        "scores": {name: np.histogram(odds[mask], ODDS_EDGES)[0] for name, mask in masks.items()},
        "calibration": _calibration(jets, signal, masks),
        "against": {
            axis: {
                name: _binned(score[mask] >= cut, values[mask], edges)
                for name, mask in ({signal: is_signal} | groups).items()
            }
            for axis, (values, edges) in axes.items()
        },
    }


def _binned(passed: Array, values: Array, edges: Array) -> list[Figure]:
    place = np.digitize(values, edges) - 1
    bins = (passed[place == i] for i in range(len(edges) - 1))
    return [share(each) if len(each) >= FEWEST else Figure() for each in bins]


def _calibration(jets: Tagged, signal: str, masks: dict[str, Array]) -> list[dict[str, Any]]:
    """The true share of the signal against its probability, among the classes that are there.

    They are weighted to be equally common, as a probability assumes.
    """
    present = [list(CLASSES).index(flavour) for flavour in masks]
    score = jets.scores[:, list(CLASSES).index(signal)] / (
        jets.scores[:, present].sum(axis=1) + 1e-30
    )
    weight, points = 1 / np.bincount(jets.classes)[jets.classes], []
    place = np.digitize(score, CALIBRATION_EDGES[1:-1])
    for inside in (place == i for i in range(len(CALIBRATION_EDGES) - 1)):
        if inside.sum() >= FEWEST:
            own = weight[inside]
            true, effective = (
                np.average(masks[signal][inside], weights=own),
                own.sum() ** 2 / (own @ own),
            )
            smoothed = (true * effective + 1) / (effective + 2)
            error = np.sqrt(smoothed * (1 - smoothed) / effective)
            points.append(
                {"said": np.average(score[inside], weights=own), "true": Figure(true, error)}
            )
    return points
