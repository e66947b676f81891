# SPDX-License-Identifier: Apache-2.0
"""An algorithm's results as podio buffers, the same way under both hosts."""

from collections.abc import Callable, Mapping
from typing import Any

from k4dnnreco.algorithm import Algorithm
from k4dnnreco.edm import Batch, Collection
from k4dnnreco.edm.buffers import DATA, SUBSET, Buffer, Layout, pack
from k4dnnreco.edm.collection import INDEX
from k4dnnreco.errors import RecoError, suggest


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
            _check(name, collection, self._layouts[name], batch.n_events)
            buffers[name] = pack(collection, self._layouts[name])
            if algorithm_type := self._algorithm_types[name]:
                buffers[name][DATA].records["algorithmType"] = algorithm_type[0]
        return buffers


def _check(name: str, collection: Collection, layout: Layout, n_events: int) -> None:
    """podio checks none of this: it would drop a misspelt member, or crash on a wrong relation."""
    if len(collection.offsets) != n_events + 1:
        raise RecoError(f"the offsets of {name} do not list its objects by event")
    size = len(collection)
    for member, child in collection.children.items():
        if member not in layout.dtypes:
            known = filter(None, layout.dtypes)
            raise RecoError(
                f"{name} has no relation or vector {member!r}. {suggest(member, known)}"
            )
        is_list = f"{member}_begin" in layout.members
        if is_list != (f"{member}_begin" in collection.columns):
            raise RecoError(f"{name}.{member} is a one-to-{'many' if is_list else 'one'} relation")
        if not is_list and len(child.columns[INDEX]) != size:
            raise RecoError(f"{name}.{member} needs one target for each of {size} objects")
        _check_targets(f"{name}.{member}", child.targets, layout.relations.get(member, ()))
    for member, values in collection.columns.items():
        if member not in layout.members:
            raise RecoError(f"{name} has no member {member!r}. {suggest(member, layout.members)}")
        if len(values) != size:
            raise RecoError(f"{name} has {size} objects, but {len(values)} values of {member}")
    _check_targets(name, collection.targets, (collection.type,))


def _check_targets(name: str, targets: tuple[str, ...], allowed: tuple[str, ...]) -> None:
    for target in targets:
        if target not in allowed:
            raise RecoError(f"{name} cannot point into a {target}")
