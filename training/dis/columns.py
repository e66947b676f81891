# SPDX-License-Identifier: Apache-2.0
"""Tensors whose columns have names."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from keras import ops

Terms = str | Mapping[str, float]  #: a column, or a weighted sum of columns


class Columns:
    def __init__(self, tensor: Any, names: Sequence[str]) -> None:
        self.tensor, self.names = tensor, tuple(names)

    def __or__(self, other: "Columns") -> "Columns":
        return Columns(
            ops.concatenate([self.tensor, other.tensor], axis=1), self.names + other.names
        )

    def map(self, function: Callable[[Any], Any]) -> "Columns":
        return Columns(function(self.tensor), self.names)

    def combine(self, **results: Terms) -> "Columns":
        """New columns. As one product with a matrix, this is quicker in ONNX than slices are."""
        matrix = np.zeros((len(self.names), len(results)), np.float32)
        for column, terms in enumerate(results.values()):
            for name, weight in ({terms: 1} if isinstance(terms, str) else terms).items():
                matrix[self.names.index(name), column] = weight
        return Columns(ops.matmul(self.tensor, matrix), list(results))

    def pick(self, *results: Terms) -> Any:
        """The same as a bare tensor."""
        return self.combine(**{str(place): terms for place, terms in enumerate(results)}).tensor
