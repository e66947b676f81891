# SPDX-License-Identifier: Apache-2.0
"""ROOT files through uproot, with TTree and RNTuple behind one interface."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property, partial
from typing import Any

import awkward as ak
import numpy as np
import uproot
from uproot.containers import AsArray, AsString

from k4dnnreco.edm.collection import VALUE, Lazy
from k4dnnreco.edm.ragged import Array, offsets_of
from k4dnnreco.edm.schema import Member, Struct
from k4dnnreco.errors import RecoError
from k4dnnreco.io.locations import is_url

_ONE_THREAD = {"handler": uproot.MultithreadedFileSource, "use_threads": False}
_COUNT = uproot.AsDtype(">i4")
_VECTOR = re.compile(r"(?:std::)?vector<\s*(.+?)\s*>")


class RootFile:
    """An open file. Whatever goes wrong in reading it becomes a RecoError that names it."""

    def __init__(self, location: str) -> None:
        self.location = location
        with self.guard():
            options = {} if is_url(location) else _ONE_THREAD
            self.directory = uproot.open(
                {location: None}, object_cache=None, array_cache=None, **options
            )
            self.size, expected = self.directory.file.source.num_bytes, self.directory.file.fEND
            self.classes: dict[str, str] = self.directory.classnames(cycle=False, recursive=False)
        if self.size < expected:
            raise RecoError(f"{location} is truncated: it has {self.size} of {expected} bytes")
        if "ROOT::Experimental::RNTuple" in self.classes.values():
            raise RecoError(
                f"{location} uses the RNTuple format of before ROOT 6.34, which was not final and "
                "is no longer readable: write it again as TTree, or with a later ROOT"
            )
        self._tables: dict[str, Table] = {}

    @property
    def table_names(self) -> list[str]:
        return [name for name, kind in self.classes.items() if kind in ("TTree", "ROOT::RNTuple")]

    def table(self, name: str) -> "Table":
        if name not in self._tables:
            kind = Tree if self.classes[name] == "TTree" else NTuple
            with self.guard():
                self._tables[name] = kind(self, self.directory[name])
        return self._tables[name]

    def structs(self) -> dict[str, Struct]:
        """The classes that the file describes, exactly as they were written."""
        with self.guard():
            return {
                name: Struct(tuple(map(_member, info.elements)), version)
                for name, versions in self.directory.file.streamers.items()
                for version, info in versions.items()
            }

    def close(self) -> None:
        self.directory.close()

    @contextmanager
    def guard(self) -> Iterator[None]:
        try:
            yield
        except (RecoError, MemoryError):
            raise
        except Exception as error:  # damaged bytes can raise anything inside a parser
            raise RecoError(f"cannot read {self.location}: {_cause(error)}") from error


def _cause(error: Exception) -> str:
    text = " ".join(str(error).split())
    if isinstance(error, FileNotFoundError):
        return "it does not exist"
    if isinstance(error, ImportError):
        return text
    if "not a ROOT file" in text:
        return "it is not a ROOT file"
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    if type(error).__module__.startswith("aiohttp"):
        return text
    return f"it is empty, truncated or damaged ({type(error).__name__}: {text[:100]})"


def _member(element: Any) -> Member:
    return Member(
        element.name, element.typename, element.member("fArrayLength"), element.member("fTitle")
    )


class Table(ABC):
    """A TTree or an RNTuple."""

    def __init__(self, file: RootFile, table: Any) -> None:
        self._file, self._table = file, table
        self.n_entries = int(table.num_entries)

    @property
    @abstractmethod
    def types(self) -> dict[str, str]:
        """The C++ type of each top-level branch."""

    @abstractmethod
    def members(self, branch: str) -> list[str]:
        """The columns of a branch that holds a vector of structs or numbers."""

    @abstractmethod
    def read(self, branch: str, start: int, stop: int) -> tuple[Array, Mapping[str, Array]]:
        """The event offsets and the columns of such a branch."""

    @abstractmethod
    def values(self, branch: str, member: str = "") -> list[Any]:
        """Every entry of a small branch, or of one of its members, as Python values."""

    def numbers(self, branch: str) -> Array:
        """A branch with one number in each entry."""
        with self._file.guard():
            return np.asarray(self._table[branch].array())

    def item_type(self, branch: str) -> str:
        """T, for a branch of type vector<T>; else empty."""
        vector = _VECTOR.fullmatch(self.types[branch])
        return vector[1].removeprefix("std::") if vector else ""


class Tree(Table):
    @cached_property
    def _branches(self) -> dict[str, Any]:
        return {branch.name: branch for branch in self._table.branches}

    @cached_property
    def types(self) -> dict[str, str]:
        with self._file.guard():
            return {
                name: branch.member("fClonesName", none_if_missing=True)
                if branch.member("fClassName", none_if_missing=True) == "TClonesArray"
                else branch.member("fClassName", none_if_missing=True) or branch.typename
                for name, branch in self._branches.items()
            }

    def _leaves(self, branch: str) -> dict[str, Any]:
        top = self._branches[branch]
        return {
            leaf.name.removeprefix(f"{branch}.").partition("[")[0]: leaf for leaf in top.branches
        } or {VALUE: top}

    def members(self, branch: str) -> list[str]:
        return list(self._leaves(branch))

    def read(self, branch: str, start: int, stop: int) -> tuple[Array, Mapping[str, Array]]:
        leaves = self._leaves(branch)
        if not self._branches[branch].branches:
            offsets, values = self._read_leaf(leaves[VALUE], start, stop)
            return offsets, {VALUE: values}
        with self._file.guard():  # a split branch itself holds only the number of objects
            top = self._branches[branch]
            offsets = offsets_of(top.array(_COUNT, start, stop, library="np").astype(np.int64))

        def column(name: str) -> Array:
            own_offsets, own_values = self._read_leaf(leaves[name], start, stop)
            if not np.array_equal(offsets, own_offsets):
                raise RecoError(f"{self._file.location} is damaged in {branch}.{name}")
            return own_values

        return offsets, Lazy({name: partial(column, name) for name in leaves})

    def _read_leaf(self, leaf: Any, start: int, stop: int) -> tuple[Array, Array]:
        with self._file.guard():
            return _flatten(leaf.array(entry_start=start, entry_stop=stop))

    def objects(self, branch: str, member: str, start: int, stop: int) -> Any:
        """A member that is not a number, as an awkward array."""
        with self._file.guard():
            return self._leaves(branch)[member].array(entry_start=start, entry_stop=stop)

    def map_member(self, branch: str, member: str) -> tuple[list[Any], list[Any]]:
        """The keys and values in each entry of a member that is a map; empty if there is none."""
        if (leaf := self._leaves(branch).get(member)) is None:
            return [], []
        with self._file.guard():
            keys, values = (side.array().to_list() for side in leaf.branches)
            return keys, values

    def values(self, branch: str, member: str = "") -> list[Any]:
        with self._file.guard():
            leaf = self._leaves(branch)[member] if member else self._branches[branch]
            if isinstance(
                leaf.interpretation, uproot.interpretation.identify.UnknownInterpretation
            ):
                # uproot does not recognise the strings in podio's old tuples.
                strings = uproot.AsObjects(AsArray(True, False, AsString(False)), leaf)
                return [entry.tolist() for entry in leaf.array(strings, library="np")]
            return list(leaf.array().to_list())


class NTuple(Table):
    @cached_property
    def types(self) -> dict[str, str]:
        with self._file.guard():
            return {
                record.field_name: record.type_name
                for number, record in enumerate(self._table.field_records)
                if record.parent_field_id == number
            }

    def members(self, branch: str) -> list[str]:
        return list(self.read(branch, 0, min(1, self.n_entries))[1])

    def read(self, branch: str, start: int, stop: int) -> tuple[Array, Mapping[str, Array]]:
        with self._file.guard():
            array = self._table[branch].array(entry_start=start, entry_stop=stop)
            flat = {name: _flatten(leaf) for name, leaf in _record_leaves(array, "")}
        return next(iter(flat.values()))[0], {name: values for name, (_, values) in flat.items()}

    def values(self, branch: str, member: str = "") -> list[Any]:
        with self._file.guard():
            array = self._table[branch].array()
            return list((array[member.lstrip("_")] if member else array).to_list())


def _record_leaves(array: Any, path: str) -> Iterator[tuple[str, Any]]:
    if not array.fields:
        yield path.lstrip(".") or VALUE, array
    for name in array.fields:
        yield from _record_leaves(array[name], f"{path}.{name}")


def _flatten(lists: Any) -> tuple[Array, Array]:
    layout = lists.layout.to_ListOffsetArray64(True)
    offsets = np.asarray(layout.offsets.data)
    return offsets, ak.to_numpy(layout.content[: offsets[-1]])
