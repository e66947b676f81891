# SPDX-License-Identifier: Apache-2.0
"""Collections to and from podio's buffers, which are arrays of C++ structs."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from k4dnnreco.edm.collection import COLLECTION_ID, INDEX, REFERENCES, UNSET, Collection, Lazy
from k4dnnreco.edm.ragged import Array
from k4dnnreco.errors import RecoError

REFERENCE_DTYPE = np.dtype([(INDEX, "i4"), (COLLECTION_ID, "u4")])
DATA = ""  #: the key of a collection's own buffer, beside those of its children

_NUMBERS = {"float": "f4", "double": "f8", "bool": "?"}
for _names, _size in (("char", 1), ("short", 2), ("int", 4), ("long,long long", 8)):
    for _name in _names.split(","):
        _NUMBERS |= {_name: f"i{_size}", f"unsigned {_name}": f"u{_size}"}
    _NUMBERS |= {f"int{8 * _size}_t": f"i{_size}", f"uint{8 * _size}_t": f"u{_size}"}


@dataclass(frozen=True)
class Layout:
    """The buffers of one type."""

    data: np.dtype[Any]
    #: Each relation with the collection types that it can point at; none if that is not known.
    relations: Mapping[str, tuple[str, ...]]
    vectors: Mapping[str, np.dtype[Any]]

    @cached_property
    def dtypes(self) -> dict[str, np.dtype[Any]]:
        """Of every buffer, in podio's order."""
        return {DATA: self.data, **dict.fromkeys(self.relations, REFERENCE_DTYPE), **self.vectors}

    @cached_property
    def members(self) -> frozenset[str]:
        return frozenset(self.data.names or ())


class Buffer(NamedTuple):
    offsets: Array
    records: Array


SUBSET = Layout(REFERENCE_DTYPE, {}, {})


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


def pack(collection: Collection, layout: Layout) -> dict[str, Buffer]:
    """The buffers that `layout` lists. Members that the collection lacks are zero or unset."""
    buffers = {}
    for name, dtype in layout.dtypes.items():
        if name == DATA or name in collection.children:
            buffers[name] = _records(collection.children[name] if name else collection, dtype)
        elif f"{name}_begin" in layout.members:
            buffers[name] = Buffer(collection.offsets * 0, np.empty(0, dtype))
            if f"{name}_end" in collection.columns:  # a user has dropped the branch
                buffers[DATA].records[[f"{name}_begin", f"{name}_end"]] = 0
        else:
            unset = np.zeros(len(collection), dtype)
            unset[INDEX] = UNSET
            buffers[name] = Buffer(collection.offsets, unset)
    return buffers


def unpack(type_: str, buffers: Mapping[str, Buffer], is_subset: bool) -> Collection:
    """A collection that views `buffers`."""

    def child(name: str) -> Collection:
        offsets, records = buffers[name]
        is_relation = records.dtype is REFERENCE_DTYPE
        return Collection(REFERENCES if is_relation else "", offsets, Columns(records))

    children = Lazy({name: partial(child, name) for name in buffers if name != DATA})
    offsets, records = buffers[DATA]
    return Collection(type_, offsets, Columns(records), children, is_subset)


def _records(collection: Collection, dtype: np.dtype[Any]) -> Buffer:
    records = np.zeros(len(collection), dtype)
    fields: Mapping[str, Any] = dtype.fields or {}
    for name in collection.columns:
        if name in fields:
            records[name] = collection.columns[name]
    return Buffer(collection.offsets, records)
