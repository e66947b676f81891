# SPDX-License-Identifier: Apache-2.0
"""A new file in current EDM4hep, for input whose own layout we do not write."""

from dataclasses import replace
from functools import partial

from k4dnnreco.chain import Chain
from k4dnnreco.edm import Batch, Collection, edm4hep
from k4dnnreco.edm.collection import REFERENCES, Lazy, collection_id
from k4dnnreco.io.selection import Selection
from k4dnnreco.io.source import Source
from k4dnnreco.io.staging import Staging
from k4dnnreco.io.writing import bookkeeping
from k4dnnreco.io.writing.orders import Branch, Orders, TableOrder, declarations
from k4dnnreco.io.writing.writer import Writer

PODIO_VERSION = {"major": 1, "minor": 7, "patch": 0}  #: whose layout this is


class ConvertingWriter(Writer):
    """Writes the new collections, and the reconstructed ones that they can point at."""

    def __init__(
        self, source: Source, chain: Chain, selection: Selection, staging: Staging
    ) -> None:
        super().__init__(chain, staging, source.schema, numbered=False)
        self._source = source
        used = {name for algorithm in chain.algorithms for name in algorithm.inputs}
        empty = source.read(0, 0)
        for name, type_ in source.types.items():
            reconstructed = type_ in self.schema.datatypes and type_ != edm4hep.MC_PARTICLE
            wanted = reconstructed and name not in source.on_request
            wanted |= name in used or type_.startswith("podio::UserData")
            if selection.asks_for(name, type_):
                wanted |= type_ in self.schema.datatypes or type_.startswith("podio::Link")
            if wanted and selection.keeps(name, type_):
                self.add(name, type_, empty.collections[name].is_subset, collection_id(name))
        for name, output in chain.outputs.items():
            if selection.keeps(name, output.type):
                self.add(name, output.type, output.subset, collection_id(name))
        self.notes.append(
            "Output    converted to current EDM4hep: the new collections and the reconstructed "
            "objects behind them. Truth stays in the input only, unless a step reads it or you "
            "keep it by name."
        )

    def stored_form(self, name: str, batch: Batch) -> Collection:
        collection = batch.collections[name]
        if collection.is_subset:
            return _resolved(collection, batch)
        children = {key: partial(_child, collection, key, batch) for key in collection.children}
        return replace(collection, children=Lazy(children))

    def orders(self) -> Orders:
        stored = self._source.parameters_by_kind("metadata")
        parameters = bookkeeping.with_parameters(stored, self.metadata)
        records = [self.records[name] for name in sorted(self.records, key=str.lower)]
        book = [
            bookkeeping.records_branch("events___CollectionTypeInfo", bookkeeping.RECORDS, records),
            bookkeeping.records_branch("metadata___CollectionTypeInfo", bookkeeping.RECORDS, []),
            Branch("PodioBuildVersion", bookkeeping.VERSION, values=[PODIO_VERSION]),
        ]
        # A branch with one value repeats it for every entry.
        events = self.branches + bookkeeping.parameter_branches([{}])
        tables = [
            TableOrder("events", self.n_events, added=events),
            TableOrder("metadata", 1, added=bookkeeping.parameter_branches([parameters])),
            TableOrder("podio_metadata", 1, added=book),
        ]
        types = [branch.type for branch in events + book]
        structs = self.schema.structs | bookkeeping.STRUCTS
        return Orders(False, declarations(types, structs), tables)


def _child(collection: Collection, name: str, batch: Batch) -> Collection:
    child = collection.children[name]
    return _resolved(child, batch) if child.type == REFERENCES else child


def _resolved(references: Collection, batch: Batch) -> Collection:
    """Old files have relations that point at nothing. podio would follow them, so unset them."""
    return replace(references, columns=batch.resolve(batch.listed("", references)).references())
