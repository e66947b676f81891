# SPDX-License-Identifier: Apache-2.0
"""Running algorithms one after another, outside Gaudi."""

from collections import ChainMap
from collections.abc import Iterable, Mapping
from typing import Any

from k4dnnreco.algorithm import Algorithm, Context
from k4dnnreco.edm import Batch, Collection
from k4dnnreco.edm.buffers import unpack
from k4dnnreco.edm.schema import Schema
from k4dnnreco.errors import NoModelError
from k4dnnreco.products import Products


class Chain:
    """Prepared algorithms. With `skip`, one that has no model is left out, and is no error."""

    def __init__(
        self, algorithms: Iterable[Algorithm], context: Context, schema: Schema, skip: bool
    ) -> None:
        self.algorithms: list[Algorithm] = []
        self.left_out: dict[str, str] = {}
        self.metadata: dict[str, list[Any]] = {}
        self._products = []
        for algorithm in algorithms:
            try:
                metadata = algorithm.prepare(context)
            except NoModelError as error:
                if not skip:
                    raise
                self.left_out[algorithm.name] = str(error)
            else:
                self.algorithms.append(algorithm)
                self.metadata |= metadata
                self._products.append(Products(algorithm, metadata, schema.layout))

    @property
    def outputs(self) -> Mapping[str, Any]:
        return {name: p for algorithm in self.algorithms for name, p in algorithm.outputs.items()}

    def run(self, batch: Batch) -> Batch:
        """`batch` with the new collections, each rounded and completed as a file would hold it."""
        for products in self._products:
            made: dict[str, Collection] = {
                name: unpack(products.outputs[name].type, buffers, products.outputs[name].subset)
                for name, buffers in products.make(batch).items()
            }
            batch = Batch(batch.n_events, ChainMap(made, batch.collections))  # type: ignore[arg-type]
        return batch
