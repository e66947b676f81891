# SPDX-License-Identifier: Apache-2.0
"""Collections to and from podio's buffers, which are arrays of C++ structs."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from k4dnnreco.edm.collection import COLLECTION_ID, INDEX, REFERENCES, UNSET, Collection
from k4dnnreco.edm.ragged import Array
from k4dnnreco.errors import RecoError, suggest

REFERENCE_DTYPE = np.dtype([(INDEX, "i4"), (COLLECTION_ID, "u4")])
DATA = ""  #: the key of a collection's own buffer, beside those of its children

_NUMBERS = {"float": "f4", "double": "f8", "bool": "?"}
for _names, _size in (("char", 1), ("short", 2), ("int", 4), ("long,long long", 8)):
    for _name in _names.split(","):
        _NUMBERS |= {_name: f"i{_size}", f"unsigned {_name}": f"u{_size}"}
    _NUMBERS |= {f"int{8 * _size}_t": f"i{_size}", f"uint{8 * _size}_t": f"u{_size}"}


class Layout(NamedTuple):
    """The buffers of one type, in podio's order."""

    data: np.dtype[Any]
    relations: tuple[str, ...]
    vectors: Mapping[str, np.dtype[Any]]


class Buffer(NamedTuple):
    offsets: Array
    records: Array


SUBSET = Layout(REFERENCE_DTYPE, (), {})


def number_dtype(cpp_type: str) -> np.dtype[Any]:
    """The numpy type of a C++ number."""
    name = cpp_type.removeprefix("std::")
    if name not in _NUMBERS:
        raise RecoError(f"members of type {cpp_type} are not supported")
    return np.dtype(_NUMBERS[name])


def flat_dtype(fields: Iterable[tuple[str, Any, int]], size: int) -> np.dtype[Any]:
    """A struct of `size` bytes from the name, type and byte offset of each column."""
    names, formats, offsets = zip(*fields, strict=True)
    return np.dtype({"names": names, "formats": formats, "offsets": offsets, "itemsize": size})


class Columns(Mapping[str, Array]):
    """The fields of an array of structs, without a copy."""

    def __init__(self, records: Array) -> None:
        self._records = records
        self._fields: Mapping[str, Any] = records.dtype.fields or {}

    def __getitem__(self, name: str) -> Array:
        values: Array = self._records[name]
        return values

    def __contains__(self, name: Any) -> bool:
        return name in self._fields

    def __iter__(self) -> Iterator[str]:
        return iter(self._fields)

    def __len__(self) -> int:
        return len(self._fields)


def check(name: str, collection: Collection, layout: Layout, n_events: int) -> None:
    """Refuse a new collection that does not fit its type, rather than drop a misspelt member."""
    children = (*layout.relations, *layout.vectors)
    for given, known in ((collection.children, children), (collection.columns, layout.data.fields)):
        for member in given:
            if member not in (known or ()):
                raise RecoError(f"{name} has no member {member!r}. {suggest(member, known or ())}")
    if len(collection.offsets) != n_events + 1:
        raise RecoError(f"the offsets of {name} do not list its objects by event")
    for member, values in collection.columns.items():
        if len(values) != len(collection):
            raise RecoError(f"{name} has {len(collection)} objects, but {len(values)} of {member}")


def pack(collection: Collection, layout: Layout) -> dict[str, Buffer]:
    """The buffers that `layout` lists. Members that the collection lacks are zero or unset."""
    buffers = {DATA: _records(collection, layout.data)}
    for name, dtype in (dict.fromkeys(layout.relations, REFERENCE_DTYPE) | layout.vectors).items():
        if name in collection.children:
            buffers[name] = _records(collection.children[name], dtype)
        elif f"{name}_begin" in (layout.data.fields or ()):
            buffers[name] = Buffer(np.zeros_like(collection.offsets), np.empty(0, dtype))
            for side in ("begin", "end"):
                buffers[DATA].records[f"{name}_{side}"] = 0
        else:
            unset = np.zeros(len(collection), dtype)
            unset[INDEX] = UNSET
            buffers[name] = Buffer(collection.offsets, unset)
    return buffers


def unpack(type_: str, buffers: Mapping[str, Buffer], is_subset: bool) -> Collection:
    """A collection that views `buffers`."""
    children = {
        name: Collection(
            REFERENCES if records.dtype == REFERENCE_DTYPE else "", offsets, Columns(records)
        )
        for name, (offsets, records) in buffers.items()
        if name != DATA
    }
    offsets, records = buffers[DATA]
    return Collection(type_, offsets, Columns(records), children, is_subset)


def _records(collection: Collection, dtype: np.dtype[Any]) -> Buffer:
    records = np.zeros(len(collection), dtype)
    fields = dtype.fields or {}
    for name in collection.columns:
        if name in fields:
            records[name] = collection.columns[name]
    return Buffer(collection.offsets, records)
