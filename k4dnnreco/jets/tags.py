# SPDX-License-Identifier: Apache-2.0
"""From a model's outputs to the parameters of a tag."""

import re
from collections.abc import Sequence

import numpy as np

from k4dnnreco.edm.ragged import Array
from k4dnnreco.errors import RecoError
from k4dnnreco.jets.labels import CLASSES

ANTIQUARK = "antiquark"
#: Each view is the probabilities if only these classes occur, equally often.
VIEWS = (
    {"b3": ("b",), "c3": ("c",), "uds3": ("u", "d", "s")},
    {f"{flavour}6": (flavour,) for flavour in "bcsudg"},
)
_CLASS = re.compile(r"(?:.*_)?(?:is)?(anti)?(tau|[bcsudg])(?:\2)?_?(bar)?", re.IGNORECASE)
_LIGHT = re.compile(r"(?:.*_)?(?:is)?(q|qq|ud|uds|l|light)", re.IGNORECASE)


class Tags:
    """`outputs` are classes, such as b, recojet_isB or mc_bbar, and last perhaps ANTIQUARK."""

    def __init__(self, outputs: Sequence[str]) -> None:
        classes = [name for name in outputs if name != ANTIQUARK]
        matches = list(map(_CLASS.fullmatch, classes))
        flavours = [match[2].lower() if match else "" for match in matches]
        self.flavours = [flavour for flavour in CLASSES if flavour in flavours]
        self.undecided = np.array(
            [0.5 if name == ANTIQUARK else 1 / len(classes) for name in outputs]
        )
        self._codes = np.array([CLASSES.get(flavour, 0) for flavour in flavours])
        self._summing = (self._codes[:, None] == list(CLASSES.values())).astype(np.float32)
        light = [flavour for flavour in "uds" if flavour not in flavours]
        for i, name in enumerate(classes):
            if light and _LIGHT.fullmatch(name):
                self._summing[i] = np.isin(list(CLASSES), light) / len(light)
                flavours += light
        self.unknown = [
            name for name, row in zip(classes, self._summing, strict=True) if not row.any()
        ]
        self._views = [
            (view, np.array([[(f in own) / len(own) for own in view.values()] for f in CLASSES]))
            for view in VIEWS
            if all(flavour in flavours for own in view.values() for flavour in own)
        ]
        self._anti = np.array([bool(match and (match[1] or match[3])) for match in matches])
        self._others = [i for i, name in enumerate(outputs) if name not in CLASSES]
        self.names = [*CLASSES, *(name for view, _ in self._views for name in view)]
        self.names += [ANTIQUARK] * bool(self._anti.any()) + [outputs[i] for i in self._others]

    def parameters(self, scores: Array, model: str) -> Array:
        """Shape [jets, names]. A flavour that the model lacks has 0."""
        if not np.isfinite(scores).all():
            raise RecoError(f"the model {model} gave a score that is not finite")
        classes = scores[:, : len(self._codes)]
        parts = [flavours := classes @ self._summing]
        for _, weights in self._views:
            view = flavours @ weights + 1e-30
            parts.append(view / view.sum(axis=1, keepdims=True))
        if self._anti.any():
            signed = np.isin(self._codes, self._codes[self._anti])
            parts.append((classes @ self._anti + 1e-30) / (classes @ signed + 2e-30))
        return np.column_stack([*parts, scores[:, self._others]])

    def best(self, scores: Array) -> tuple[Array, Array]:
        """The PDG code of the likeliest flavour, or 0 for another class, and its probability."""
        alike = (self._codes[:, None] == self._codes) & (self._codes != 0) | np.eye(
            len(self._codes), dtype=bool
        )
        chances = scores[:, : len(self._codes)] @ alike.astype(np.float32)
        return self._codes[chances.argmax(axis=1)], chances.max(axis=1)
