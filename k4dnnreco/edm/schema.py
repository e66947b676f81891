# SPDX-License-Identifier: Apache-2.0
"""What podio stores for each type: its C++ structs, relations and vector members."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from k4dnnreco.edm.buffers import Layout, flat_dtype, number_dtype
from k4dnnreco.edm.collection import REFERENCES, VALUE
from k4dnnreco.errors import RecoError, suggest

_DECLARATION = re.compile(
    r"(?:std::array<\s*(?P<item>[^,]+?)\s*,\s*(?P<length>\d+)\s*>|(?P<type>[\w: ]+?))"
    r"\s+(?P<name>\w+)\s*(?:\{.*\})?\s*(?:\[.*\])?"
)
_USER_DATA = re.compile(r"podio::UserDataCollection<(.+)>")
_LINK = re.compile(r"podio::LinkCollection<(?P<from>.+?), ?(?P<to>.+)>")
LINK_DATA = "podio::LinkData"


class Member(NamedTuple):
    name: str
    type: str
    length: int = 0  #: of an array, or 0
    comment: str = ""  #: part of ROOT's class checksum if it starts with a bracket


class Struct(NamedTuple):
    members: tuple[Member, ...]
    version: int = 1

    def matches(self, other: "Struct") -> bool:
        return [member[:3] for member in self.members] == [member[:3] for member in other.members]


class Datatype(NamedTuple):
    """How a collection is stored."""

    data: str  #: the C++ type of one object
    #: One-to-many, then one-to-one, each with the type of object that it points at.
    relations: Mapping[str, str] = {}
    vectors: Mapping[str, str] = {}  #: the item type of each vector member
    version: int = 1


def _podio_structs() -> dict[str, Struct]:
    return {
        REFERENCES: Struct((Member("index", "int"), Member("collectionID", "unsigned int"))),
        LINK_DATA: Struct((Member("weight", "float"),)),
    }


@dataclass
class Schema:
    """The types of one or more datamodels."""

    structs: dict[str, Struct] = field(default_factory=_podio_structs)
    datatypes: dict[str, Datatype] = field(default_factory=dict)
    interfaces: dict[str, list[str]] = field(default_factory=dict)  #: the types that each admits

    @classmethod
    def of(cls, definitions: Iterable[Mapping[str, Any]]) -> "Schema":
        """From podio's datamodel definitions. A later one replaces the types of an earlier one."""
        schema = cls()
        for definition in definitions:
            version = int(definition.get("schema_version", 1))
            for name, interface in definition.get("interfaces", {}).items():
                schema.interfaces[name] = interface["Types"]
            for name, component in definition["components"].items():
                schema.structs[name] = Struct(_members(component, "Members"), version)
            for name, datatype in definition["datatypes"].items():
                vectors = _members(datatype, "VectorMembers")
                many = _members(datatype, "OneToManyRelations")
                one = _members(datatype, "OneToOneRelations")
                cuts = tuple(
                    Member(f"{member.name}_{side}", "unsigned int")
                    for member in vectors + many
                    for side in ("begin", "end")
                )
                schema.structs[f"{name}Data"] = Struct(
                    _members(datatype, "Members") + cuts, version
                )
                schema.datatypes[f"{name}Collection"] = Datatype(
                    f"{name}Data",
                    {member.name: member.type for member in many + one},
                    {member.name: member.type for member in vectors},
                    version,
                )
        return schema

    def datatype(self, type_: str) -> Datatype:
        if user_data := _USER_DATA.fullmatch(type_):
            return Datatype(user_data[1])
        if link := _LINK.fullmatch(type_):
            return Datatype(LINK_DATA, link.groupdict())
        if type_ not in self.datatypes:
            raise RecoError(
                f"{type_} is not a type that the input defines. {suggest(type_, self.datatypes)}"
            )
        return self.datatypes[type_]

    def layout(self, type_: str) -> Layout:
        datatype = self.datatype(type_)
        vectors = {name: self.dtype(item) for name, item in datatype.vectors.items()}
        relations = {
            name: tuple(
                f"{each}Collection" for each in self.interfaces.get(target, [target]) if each
            )
            for name, target in datatype.relations.items()
        }
        return Layout(self.dtype(datatype.data), relations, vectors)

    def dtype(self, cpp_type: str) -> np.dtype[Any]:
        """The memory layout of a C++ type, with one field for each column."""
        nested = self._nested_dtype(cpp_type)
        return flat_dtype(_leaves(nested, "", 0), nested.itemsize)

    def _nested_dtype(self, cpp_type: str) -> np.dtype[Any]:
        if cpp_type not in self.structs:
            return number_dtype(cpp_type)
        fields = [
            (
                member.name,
                self._nested_dtype(member.type),
                (member.length,) if member.length else (),
            )
            for member in self.structs[cpp_type].members
        ]
        return np.dtype(fields, align=True)


def _leaves(dtype: np.dtype[Any], path: str, at: int) -> Iterator[tuple[str, np.dtype[Any], int]]:
    if dtype.fields is None:
        yield path.lstrip(".") or VALUE, dtype, at
        return
    for name, (member, offset, *_) in dtype.fields.items():
        yield from _leaves(member, f"{path}.{name}", at + offset)


def _members(definition: Mapping[str, Any], section: str) -> tuple[Member, ...]:
    members = []
    for line in definition.get(section, ()):
        parts = _DECLARATION.fullmatch(line.partition("//")[0].strip())
        if parts is None:
            raise RecoError(f"cannot read the member {line!r} of the input's datamodel")
        members.append(
            Member(parts["name"], parts["item"] or parts["type"], int(parts["length"] or 0))
        )
    return tuple(members)
