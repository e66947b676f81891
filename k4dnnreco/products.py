# SPDX-License-Identifier: Apache-2.0
"""An algorithm's results as podio buffers, the same way under both hosts."""

from collections.abc import Callable, Mapping
from typing import Any

from k4dnnreco.algorithm import Algorithm
from k4dnnreco.edm import Batch
from k4dnnreco.edm.buffers import DATA, SUBSET, Buffer, Layout, check, pack
from k4dnnreco.errors import RecoError


class Products:
    """Runs a prepared algorithm, and holds it to the outputs that it declared."""

    def __init__(
        self,
        algorithm: Algorithm,
        metadata: Mapping[str, list[Any]],
        layout_of: Callable[[str], Layout],
    ) -> None:
        self.algorithm, self.outputs = algorithm, algorithm.outputs
        self._layouts = {
            name: SUBSET if output.subset else layout_of(output.type)
            for name, output in self.outputs.items()
        }
        self._algorithm_types = {name: metadata.get(f"{name}__AlgoType") for name in self.outputs}

    def make(self, batch: Batch) -> dict[str, dict[str, Buffer]]:
        made = self.algorithm.execute(batch)
        if made.keys() != self.outputs.keys():
            raise RecoError(
                f"{self.algorithm.name} must return {list(self.outputs)}, not {list(made)}"
            )
        buffers = {}
        for name, output in self.outputs.items():
            collection = made[name]
            if (collection.type, collection.is_subset) != (output.type, output.subset):
                kind = "a subset of" if output.subset else "a full"
                raise RecoError(f"{self.algorithm.name} declared {name} as {kind} {output.type}")
            check(name, collection, self._layouts[name], batch.n_events)
            buffers[name] = pack(collection, self._layouts[name])
            if algorithm_type := self._algorithm_types[name]:
                buffers[name][DATA].records["algorithmType"] = algorithm_type[0]
        return buffers
