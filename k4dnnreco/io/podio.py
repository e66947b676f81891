# SPDX-License-Identifier: Apache-2.0
"""Reading podio files of any age."""

from collections.abc import Mapping
from functools import cached_property, partial
from typing import Any

import numpy as np

from k4dnnreco.edm import edm4hep
from k4dnnreco.edm.batch import Batch
from k4dnnreco.edm.collection import (
    COLLECTION_ID,
    INDEX,
    REFERENCES,
    Collection,
    Lazy,
    collection_id,
)
from k4dnnreco.edm.ragged import Array
from k4dnnreco.edm.schema import Schema
from k4dnnreco.errors import RecoError
from k4dnnreco.io import metadata
from k4dnnreco.io.branches import find_collections, is_numbered
from k4dnnreco.io.legacy import current_type
from k4dnnreco.io.rootfile import RootFile, Tree
from k4dnnreco.io.source import Parameters, Source
from k4dnnreco.io.trimmed import infer_counted_ids, infer_subset_types
from k4dnnreco.io.upgrade import dqdx_of, upgrade


class PodioSource(Source):
    def __init__(self, file: RootFile) -> None:
        super().__init__(file, file.table("events"))
        self.book = metadata.read_bookkeeping(file)
        self.stored = find_collections(self.events, self.book.records)
        if not any(self.events.item_type(name).endswith("Data") for name in self.events.types):
            raise RecoError(f"{self.location} is not a podio file: 'events' holds no collections")
        self.numbered = is_numbered(self.events)
        #: The ID that the file uses for each collection, as far as it is known.
        self.ids = self.book.ids or (
            infer_counted_ids(self.events, self.stored)
            if self.numbered
            else {name: collection_id(name) for name in self.stored}
        )
        infer_subset_types(self.events, self.stored, self.ids)
        self._hashes = {n: collection_id(k) for k, n in self.ids.items() if n != collection_id(k)}
        self._dqdx = {
            f"{name}_dNdx": name
            for name, stored in self.stored.items()
            if "dxQuantities" in stored.children and f"{name}_dNdx" not in self.stored
        }

    @cached_property
    def definitions(self) -> dict[str, Any]:
        return metadata.read_definitions(self.file)

    @cached_property
    def is_old(self) -> bool:
        """Whether the file is from before EDM4hep 0.99."""
        if self.numbered or "PARAMETERS" in self.events.types:
            return True
        return any(
            stored.type == edm4hep.PARTICLE and "particleIDs" in stored.children
            for stored in self.stored.values()
        )

    @property
    def is_winter2023(self) -> bool:
        """Whether it is laid out as FCC's Delphes samples of that campaign."""
        return self.numbered and "EFlowTrack_dNdx" in self._dqdx

    @property
    def format(self) -> str:
        words = ["podio TTree" if isinstance(self.events, Tree) else "podio RNTuple"]
        if self.is_old:
            words.append("FCC winter2023 layout" if self.is_winter2023 else "before EDM4hep 0.99")
        else:
            words += [f"{n} schema {d['schema_version']}" for n, d in self.definitions.items()]
        if not self.book.table:
            words.append("trimmed to the events")
        return ", ".join(words)

    @cached_property
    def types(self) -> Mapping[str, str]:
        types = {name: current_type(stored.type) for name, stored in self.stored.items()}
        return types | dict.fromkeys(self._dqdx, edm4hep.REC_DQDX)

    @property
    def schema(self) -> Schema:
        own = [] if self.is_old else self.definitions.values()
        return Schema.of([*own, edm4hep.DEFINITION])

    def parameters_by_kind(self, category: str) -> dict[str, Parameters]:
        if category == "metadata" and metadata.OWN_METADATA in self.file.table_names:
            category = metadata.OWN_METADATA
        if category not in self.file.table_names:
            return {}
        return next(iter(metadata.read_parameters(self.file.table(category))), {})

    def difference(self, other: Source) -> str:
        if not isinstance(other, PodioSource) or other.format != self.format:
            return super().difference(other)
        if names := set(self.file.table_names) ^ set(other.file.table_names):
            return f"only one of them has the category {', '.join(sorted(names))}"
        for category in self.file.table_names:
            mine, its = (source.file.table(category).types.items() for source in (self, other))
            if names := {name for name, _ in mine ^ its}:
                return f"they differ in the {category} branches {', '.join(sorted(names)[:5])}"
        if any(other.ids.get(name, number) != number for name, number in self.ids.items()):
            return "they number their collections differently"
        theirs = other.file.structs()
        for name, struct in self.file.structs().items():
            if name.endswith("Data") and name in theirs and not struct.matches(theirs[name]):
                return f"they have different versions of {name}"
        return ""

    def collection(self, name: str, start: int, stop: int, batch: Batch) -> Collection:
        if name in self._dqdx:
            return dqdx_of(self._dqdx[name], batch)
        stored = self.stored[name]
        own = self._branch(stored.branch, start, stop)
        children = Lazy(
            {child: partial(self._branch, b, start, stop) for child, b in stored.children.items()}
        )
        raw = Collection(stored.type, own.offsets, own.columns, children, stored.is_subset)
        return upgrade(raw, name, batch, self.types)

    def _branch(self, branch: str, start: int, stop: int) -> Collection:
        offsets, columns = self.events.read(branch, start, stop)
        type_ = self.events.item_type(branch)
        if type_ == REFERENCES:
            columns = {INDEX: columns[INDEX], COLLECTION_ID: self._hashed(columns[COLLECTION_ID])}
        return Collection(type_, offsets, columns)

    def _hashed(self, stored_ids: Array) -> Array:
        ids = stored_ids.astype(np.uint32)
        if self._hashes:
            for number in np.unique(stored_ids).tolist():
                if number in self._hashes:
                    ids[stored_ids == number] = self._hashes[number]
        return ids
