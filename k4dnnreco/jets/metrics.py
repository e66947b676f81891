# SPDX-License-Identifier: Apache-2.0
"""How well a tagger separates flavours."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from k4dnnreco.edm.ragged import Array
from k4dnnreco.jets.labels import CLASSES

#: The signal, its efficiency, and the backgrounds.
WORKING_POINTS = (
    ("b", 0.8, (("c",), ("u", "d", "s"), ("g",))),
    ("c", 0.5, (("b",), ("u", "d", "s"), ("g",))),
    ("s", 0.8, (("g",), ("d",))),
    ("tau", 0.9, (("u", "d", "s"),)),
)


class Acceptance(NamedTuple):
    signal: str
    efficiency: float
    background: str
    passed: int
    total: int

    @property
    def value(self) -> float:
        return self.passed / self.total

    @property
    def error(self) -> float:
        """The binomial error, which for no passing jet is that of one."""
        return math.sqrt(max(self.passed, 1) * (1 - self.value)) / self.total

    def __str__(self) -> str:
        return (
            f"{self.signal} at {self.efficiency:.0%}: {self.background} acceptance "
            f"{100 * self.value:.4f} +- {100 * self.error:.4f} % ({self.passed} of {self.total})"
        )


def cut_for(signal: Array, efficiency: float | Array) -> Array:
    """The score from which that share of the signal passes."""
    cut: Array = np.quantile(signal, 1 - efficiency, method="lower")
    return cut


def of_flavours(classes: Array, flavours: Iterable[str]) -> Array:
    return np.isin(classes, [list(CLASSES).index(flavour) for flavour in flavours])


def acceptances(scores: Array, classes: Array) -> list[Acceptance]:
    """Background acceptances, with one cut on the signal's probability for all its backgrounds.

    `scores` is [jets, CLASSES], and `classes` each jet's true place in CLASSES.
    """
    names, results = list(CLASSES), []
    for signal, efficiency, backgrounds in WORKING_POINTS:
        score, is_signal = scores[:, names.index(signal)], classes == names.index(signal)
        if is_signal.any():
            passes = score >= cut_for(score[is_signal], efficiency)
            for flavours in backgrounds:
                chosen = of_flavours(classes, flavours)
                if total := int(chosen.sum()):
                    passed = int(passes[chosen].sum())
                    results.append(Acceptance(signal, efficiency, "".join(flavours), passed, total))
    return results
