# SPDX-License-Identifier: Apache-2.0
"""podio's bookkeeping: which collections a file has, and the parameters of its frames."""

import json
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from k4dnnreco.errors import RecoError
from k4dnnreco.io.rootfile import RootFile, Table, Tree
from k4dnnreco.io.source import Parameters

#: The C++ type of each kind of frame parameter, which is stored as GP<kind>Keys and GP<kind>Values.
PARAMETER_KINDS = {"Int": "int", "Float": "float", "Double": "double", "String": "string"}
#: Holds our parameters in layouts that have no place for them.
OWN_METADATA = "k4dnnreco_metadata"


class Record(NamedTuple):
    """podio's record of one collection, with the member names that it has from podio 1.3 on."""

    collectionID: int
    dataType: str
    isSubset: bool
    schemaVersion: int
    name: str
    storageType: str


@dataclass
class Bookkeeping:
    """The records of a category, and where they are stored. A trimmed file has none."""

    table: str = ""
    types_branch: str = ""
    ids_branch: str = ""
    records: dict[str, Record] = field(default_factory=dict)
    ids: dict[str, int] = field(default_factory=dict)  #: also of collections that were not written


def parameter_kind(values: list[Any]) -> str:
    """How an algorithm's metadata is stored."""
    if all(isinstance(value, str) for value in values):
        return "String"
    return "Int" if all(isinstance(value, int) for value in values) else "Double"


def read_bookkeeping(file: RootFile, category: str = "events") -> Bookkeeping:
    if "podio_metadata" in file.table_names:
        names = ("podio_metadata", f"{category}___CollectionTypeInfo", f"{category}___idTable")
    elif "metadata" in file.table_names and "CollectionIDs" in file.table("metadata").types:
        names = ("metadata", "CollectionTypeInfo", "CollectionIDs")
    else:
        return Bookkeeping()
    table = file.table(names[0])
    types_branch, ids_branch = (name if name in table.types else "" for name in names[1:])
    book = Bookkeeping(names[0], types_branch, ids_branch)
    if not table.n_entries:
        raise RecoError(f"{file.location} is damaged: its {book.table} is empty")

    def first(branch: str, member: str = "") -> Any:
        return table.values(branch, member)[0]

    if "CollectionWriteInfo" in table.types.get(book.types_branch, ""):
        rows = zip(*(first(book.types_branch, member) for member in Record._fields), strict=True)
        book.records = {record.name: record for record in map(Record._make, rows)}
        book.ids = {name: record.collectionID for name, record in book.records.items()}
    elif book.ids_branch and isinstance(table, Tree):
        stored = (first(book.ids_branch, member) for member in ("m_names", "m_collectionIDs"))
        book.ids = dict(zip(*stored, strict=True))
        if book.types_branch:
            name_of = {number: name for name, number in book.ids.items()}
            items = [first(book.types_branch, m) for m in sorted(table.members(book.types_branch))]
            for number, type_, is_subset, *version in zip(*items, strict=True):
                if name := name_of.get(number):
                    schema = version[0] if version else 1
                    book.records[name] = Record(number, type_, is_subset, schema, name, "")
    elif book.ids_branch:  # RNTuple up to podio 1.2 has parallel lists
        lists = ("___idTable", "___CollectionTypeInfo", "_isSubsetCollections", "_collectionNames")
        for number, type_, is_subset, name in zip(
            *(first(category + n) for n in lists), strict=True
        ):
            book.records[name] = Record(number, type_, bool(is_subset), 1, name, "")
            book.ids[name] = number
    return book


def read_definitions(file: RootFile) -> dict[str, Any]:
    """The datamodel definitions that the file carries, by name."""
    if "podio_metadata" not in file.table_names:
        return {}
    table = file.table("podio_metadata")
    if "EDMDefinitions" not in table.types:
        return {}
    names, texts = (table.values("EDMDefinitions", member)[0] for member in ("_0", "_1"))
    with file.guard():
        return {name: json.loads(text) for name, text in zip(names, texts, strict=True)}


def read_parameters(table: Table) -> list[dict[str, Parameters]]:
    """The parameters of each entry of a category, by kind."""
    entries: list[dict[str, Parameters]] = [{} for _ in range(table.n_entries)]
    for kind in PARAMETER_KINDS if entries else ():
        if f"GP{kind}Keys" in table.types:
            keys, values = (table.values(f"GP{kind}{side}") for side in ("Keys", "Values"))
        elif isinstance(table, Tree) and "PARAMETERS" in table.types:
            keys, values = table.map_member("PARAMETERS", f"_{kind.lower()}Map")
        else:
            continue
        for entry, its_keys, its_values in zip(entries, keys, values, strict=False):
            entry[kind] = dict(zip(its_keys, its_values, strict=True))
    return entries
