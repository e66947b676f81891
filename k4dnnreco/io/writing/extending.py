# SPDX-License-Identifier: Apache-2.0
"""The input with new collections, in the input's own layout."""

from dataclasses import replace

import numpy as np

from k4dnnreco.chain import Chain
from k4dnnreco.edm import PARTICLE, PARTICLE_ID, Batch, Collection
from k4dnnreco.edm.collection import COLLECTION_ID, INDEX, REFERENCES, UNSET, collection_id
from k4dnnreco.errors import RecoError
from k4dnnreco.io import metadata
from k4dnnreco.io.inputs import Span
from k4dnnreco.io.legacy import current_name, current_type
from k4dnnreco.io.podio import PodioSource
from k4dnnreco.io.rootfile import NTuple, RootFile
from k4dnnreco.io.selection import Selection
from k4dnnreco.io.staging import Staging
from k4dnnreco.io.trimmed import numbered_id
from k4dnnreco.io.upgrade import with_particle_ids
from k4dnnreco.io.writing import bookkeeping
from k4dnnreco.io.writing.orders import Branch, Orders, TableOrder, declarations, local_copy
from k4dnnreco.io.writing.stored_schema import stored_schema
from k4dnnreco.io.writing.writer import Writer


class ExtendingWriter(Writer):
    def __init__(
        self,
        source: PodioSource,
        spans: list[Span],
        chain: Chain,
        selection: Selection,
        staging: Staging,
    ) -> None:
        super().__init__(chain, staging, stored_schema(source), source.numbered)
        self._source, self._spans = source, spans
        self._is_rntuple = isinstance(source.events, NTuple)
        self._dropped = {n for n in source.stored if not selection.keeps(n, source.types[n])}
        self._ids = dict(source.ids)
        stored_types = {current_type(type_): type_ for type_ in self.schema.datatypes}
        for name, output in chain.outputs.items():
            new_id = numbered_id(name) if self.numbered else collection_id(name)
            self._ids.setdefault(name, new_id)
            if selection.keeps(name, output.type):
                type_ = stored_types.get(output.type, output.type)
                self.add(name, type_, output.subset, self._ids[name])
        for branch in self.branches:
            if branch.name in source.events.types:
                raise RecoError(f"the input already has a branch {branch.name}")
        if self._is_rntuple and source.book.ids_branch:
            raise RecoError(
                f"{source.location} is an RNTuple of podio 1.2 or earlier, which today's podio "
                "does not read and we do not write: copy it to a TTree with the podio that made it"
            )

    def stored_form(self, name: str, batch: Batch) -> Collection:
        collection, type_ = batch.collections[name], self.records[name].dataType
        if collection.is_subset:
            return self._renumbered(collection)
        if self.numbered and type_ == PARTICLE:
            ids = [
                n for n, r in self.records.items() if r.dataType == PARTICLE_ID and not r.isSubset
            ]
            collection = with_particle_ids(name, ids, batch)
        layout = self.schema.layout(type_)
        columns = {
            stored: collection.columns[current_name(type_, stored)]
            for stored in layout.data.names or ()
            if current_name(type_, stored) in collection.columns
        }
        children = {}
        for stored in (*layout.relations, *layout.vectors):
            if (child := collection.children.get(current_name(type_, stored))) is not None:
                children[stored] = self._renumbered(child) if child.type == REFERENCES else child
            elif stored in layout.relations and f"{stored}_begin" not in (layout.data.names or ()):
                unset = {key: np.full(len(collection), UNSET) for key in (INDEX, COLLECTION_ID)}
                children[stored] = self._renumbered(
                    Collection(REFERENCES, collection.offsets, unset)
                )
        return Collection(type_, collection.offsets, columns, children)

    def _renumbered(self, references: Collection) -> Collection:
        """With the file's own IDs."""
        index, hashes = references.columns[INDEX], references.columns[COLLECTION_ID]
        ids = np.full(len(index), UNSET if self.numbered else 0, np.int64)
        stored = {collection_id(name): number for name, number in self._ids.items()}
        for target in np.unique(hashes[index >= 0]).tolist():
            if target not in stored:
                names = [name for name in self._source.types if collection_id(name) == target]
                raise RecoError(f"cannot point at {names[0]}: the trimmed input has lost its ID")
            ids[(hashes == target) & (index >= 0)] = stored[target]
        return replace(references, columns={INDEX: index, COLLECTION_ID: ids})

    def orders(self) -> Orders:
        source, book = self._source, self._source.book
        dropped = [
            branch
            for name in self._dropped
            for branch in (source.stored[name].branch, *source.stored[name].children.values())
        ]
        folder = self.staging.folder
        copied = [
            (local_copy(span.location, folder), span.start, span.stop) for span in self._spans
        ]
        tables = {"events": TableOrder("events", self.n_events, copied, dropped, self.branches)}
        own = metadata.OWN_METADATA if source.is_old else "metadata"
        parameters, types = [], [branch.type for branch in self.branches]
        others: dict[str, None] = {}
        for number, (path, start, stop) in enumerate(copied):
            file = RootFile(path)
            for name in file.table_names:
                if name == "events" or (name == book.table and number):
                    continue
                table = file.table(name)
                # The legacy `evt_metadata` has an entry for each event.
                entries = (start, stop) if name == "evt_metadata" else (0, table.n_entries)
                tables.setdefault(name, TableOrder(name, 0)).append(path, *entries)
                if name == own:
                    parameters += metadata.read_parameters(table)
            if self._is_rntuple:
                types += [t for name in file.table_names for t in file.table(name).types.values()]
            others |= dict.fromkeys(name for name in file.classes if name not in file.table_names)
            file.close()

        parameters = parameters or [{}]
        parameters[0] = bookkeeping.with_parameters(parameters[0], self.metadata)
        is_new_category = own not in tables and not source.is_old
        if own not in tables or not tables[own].entries:
            tables[own] = TableOrder(own, 1)
        tables[own].replace(bookkeeping.parameter_branches(parameters))
        if book.table:
            tables[book.table].replace(self._bookkeeping(is_new_category))
            types += [branch.type for branch in tables[book.table].added]
        code, paths = declarations(types, self.schema.structs), [path for path, _, _ in copied]
        return Orders(self._is_rntuple, code, list(tables.values()), list(others), paths)

    def _bookkeeping(self, with_metadata_category: bool) -> list[Branch]:
        book = self._source.book
        table = self._source.file.table(book.table)
        kept = [
            r for name, r in book.records.items() if name not in self._dropped | self.records.keys()
        ]
        records = sorted([*kept, *self.records.values()], key=lambda record: record.name.lower())
        ids = book.ids | {name: record.collectionID for name, record in self.records.items()}
        branches = []
        categories = [("events", records, ids)] + [("metadata", [], {})] * with_metadata_category
        for category, its_records, its_ids in categories:
            if book.types_branch:
                name, cpp_type = (
                    book.types_branch.replace("events", category),
                    table.types[book.types_branch],
                )
                branches.append(bookkeeping.records_branch(name, cpp_type, its_records))
            if book.ids_branch:
                branches.append(
                    bookkeeping.ids_branch(book.ids_branch.replace("events", category), its_ids)
                )
        if with_metadata_category and self._is_rntuple:
            branches.append(bookkeeping.categories_branch(table, ["metadata"]))
        return branches
