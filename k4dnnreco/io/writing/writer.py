# SPDX-License-Identifier: Apache-2.0
"""What the two kinds of output share: spooling collections as podio's branches."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

import numpy as np

from k4dnnreco.chain import Chain
from k4dnnreco.edm import Batch, Collection
from k4dnnreco.edm.buffers import DATA, SUBSET, Buffer, Layout, pack
from k4dnnreco.edm.collection import REFERENCES
from k4dnnreco.edm.ragged import lengths
from k4dnnreco.edm.schema import Schema
from k4dnnreco.io.branches import branch_name, subset_branch
from k4dnnreco.io.metadata import Record
from k4dnnreco.io.staging import Staging
from k4dnnreco.io.writing.orders import Branch, Orders, carry_out, require_root


class Writer(ABC):
    def __init__(self, chain: Chain, staging: Staging, schema: Schema, numbered: bool) -> None:
        require_root()
        self.notes: list[str] = []  #: what the job tells the user about its output
        self.chain, self.staging, self.schema, self.numbered = chain, staging, schema, numbered
        self.n_events = 0
        self.records: dict[str, Record] = {}  #: of the collections that are spooled
        self._layouts: dict[str, Layout] = {}
        self._branches: dict[str, dict[str, Branch]] = {}

    def add(self, name: str, type_: str, is_subset: bool, number: int) -> None:
        """Make room for a collection with the ID `number`."""
        items = {DATA: (subset_branch(name, self.numbered), REFERENCES)}
        datatype = self.schema.datatype(type_)
        if not is_subset:
            items = {DATA: (name, datatype.data)}
            for place, child in enumerate(datatype.relations):
                items[child] = branch_name(name, child, place, self.numbered, True), REFERENCES
            for place, (child, item) in enumerate(datatype.vectors.items()):
                items[child] = branch_name(name, child, place, self.numbered, False), item
        self._layouts[name] = SUBSET if is_subset else self.schema.layout(type_)
        self._branches[name] = {}
        for child, (branch, item) in items.items():
            spool = self.staging.folder / f"{len(self._branches)}-{len(self._branches[name])}"
            spool.touch()
            self._branches[name][child] = Branch(branch, f"vector<{item}>", str(spool))
        storage = f"std::vector<{items[DATA][1]}>"
        self.records[name] = Record(number, type_, is_subset, datatype.version, name, storage)

    def write(self, batch: Batch) -> None:
        for name, layout in self._layouts.items():
            for child, buffer in pack(self.stored_form(name, batch), layout).items():
                _append(self._branches[name][child].spool, buffer)
        self.n_events += batch.n_events

    def close(self) -> None:
        carry_out(self.orders(), self.staging)

    @property
    def branches(self) -> list[Branch]:
        return [branch for branches in self._branches.values() for branch in branches.values()]

    @property
    def metadata(self) -> Mapping[str, list[Any]]:
        """That of the new collections which are kept."""
        items = self.chain.metadata.items()
        return {key: values for key, values in items if key.rpartition("__")[0] in self.records}

    @abstractmethod
    def stored_form(self, name: str, batch: Batch) -> Collection:
        """A collection with the names and IDs of the output's layout."""

    @abstractmethod
    def orders(self) -> Orders: ...


def _append(spool: str, buffer: Buffer) -> None:
    """A spool is a run of blocks: the number of events, the size of each, and their bytes."""
    sizes = lengths(buffer.offsets) * buffer.records.itemsize
    with open(spool, "ab") as file:
        file.write(np.append(len(sizes), sizes).astype(np.int64).tobytes())
        file.write(buffer.records.tobytes())
