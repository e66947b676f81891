# SPDX-License-Identifier: Apache-2.0
"""What every kind of input file offers."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import partial
from typing import Any

from k4dnnreco.edm import edm4hep
from k4dnnreco.edm.batch import Batch
from k4dnnreco.edm.collection import Collection, Lazy
from k4dnnreco.edm.schema import Schema
from k4dnnreco.io.rootfile import RootFile, Table

Parameters = dict[str, list[Any]]


class Source(ABC):
    """One open input file, seen as current EDM4hep."""

    def __init__(self, file: RootFile, events: Table) -> None:
        self.file, self.events = file, events
        self.location, self.n_events = file.location, events.n_entries

    @property
    @abstractmethod
    def format(self) -> str:
        """A few words on how the file is stored."""

    @property
    @abstractmethod
    def types(self) -> Mapping[str, str]:
        """The type of each collection."""

    @abstractmethod
    def collection(self, name: str, start: int, stop: int, batch: Batch) -> Collection:
        """A collection of the events `start:stop`. `batch` gives the others of those events."""

    @property
    def schema(self) -> Schema:
        """The types that an algorithm can make from this file."""
        return Schema.of([edm4hep.DEFINITION])

    @property
    def on_request(self) -> set[str]:
        """Collections that are slow to convert. They reach the output only if the job uses them."""
        return set()

    def parameters_by_kind(self, category: str) -> dict[str, Parameters]:
        """The parameters of the first entry of a category, such as "metadata" or "runs"."""
        return {}

    def parameters(self, category: str) -> Parameters:
        kinds = self.parameters_by_kind(category).values()
        return {key: values for kind in kinds for key, values in kind.items()}

    def difference(self, other: "Source") -> str:
        """What keeps the events of `other` from following these in one output, if anything."""
        if other.format != self.format:
            return f"it is {other.format}, not {self.format}"
        if names := {name for name, _ in self.types.items() ^ other.types.items()}:
            return f"they differ in the collections {', '.join(sorted(names)[:5])}"
        return ""

    def read(self, start: int, stop: int) -> Batch:
        """The events `start:stop`. Columns are read on first use, while the file is open."""
        makers: dict[str, Any] = dict.fromkeys(self.types)
        batch = Batch(stop - start, Lazy(makers))
        makers |= {name: partial(self.collection, name, start, stop, batch) for name in makers}
        return batch
