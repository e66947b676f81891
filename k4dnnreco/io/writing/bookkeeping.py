# SPDX-License-Identifier: Apache-2.0
"""podio's bookkeeping branches for the output."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from k4dnnreco.edm.schema import Member, Struct
from k4dnnreco.io.metadata import PARAMETER_KINDS, Record, parameter_kind
from k4dnnreco.io.rootfile import Table
from k4dnnreco.io.source import Parameters
from k4dnnreco.io.writing.orders import Branch

RECORDS = "vector<podio::root_utils::CollectionWriteInfo>"
ID_TABLE, VERSION = "podio::CollectionIDTable", "podio::version::Version"

_BITS = {"Float": ("int", "f4", "i4"), "Double": ("Long64_t", "f8", "i8")}
_RECORD_TYPES = ("unsigned int", "string", "bool", "unsigned int", "string", "string")
STRUCTS = {
    "podio::root_utils::CollectionWriteInfo": Struct(
        tuple(map(Member, Record._fields, _RECORD_TYPES))
    ),
    VERSION: Struct(tuple(Member(name, "unsigned short") for name in ("major", "minor", "patch"))),
}


def records_branch(name: str, cpp_type: str, records: Iterable[Record]) -> Branch:
    """As structs, or as the tuples of before podio 1.3, which are the structs' first members."""
    keys = (
        Record._fields
        if "tuple" not in cpp_type
        else [f"_{n}" for n in range(cpp_type.count(",") + 1)]
    )
    return Branch(
        name, cpp_type, values=[[dict(zip(keys, record, strict=False)) for record in records]]
    )


def ids_branch(name: str, ids: Mapping[str, int]) -> Branch:
    return Branch(
        name, ID_TABLE, values=[{"m_collectionIDs": list(ids.values()), "m_names": list(ids)}]
    )


def parameter_branches(entries: list[dict[str, Parameters]]) -> list[Branch]:
    """Frame parameters. Each entry gives them by kind."""
    branches = []
    for kind, cpp_type in PARAMETER_KINDS.items():
        maps = [dict(sorted(entry.get(kind, {}).items())) for entry in entries]
        values = Branch(f"GP{kind}Values", f"vector<vector<{cpp_type}> >")
        values.values = [list(entry.values()) for entry in maps]
        if kind in _BITS:  # JSON has no NaN or infinity
            integer, real, bits = _BITS[kind]
            values.parse_as = f"vector<vector<{integer}> >"
            values.values = [
                [np.array(v, real).view(bits).tolist() for v in e] for e in values.values
            ]
        keys = Branch(f"GP{kind}Keys", "vector<string>", values=[list(entry) for entry in maps])
        branches += [keys, values]
    return branches


def with_parameters(
    entry: dict[str, Parameters], new: Mapping[str, list[Any]]
) -> dict[str, Parameters]:
    """`entry` and the algorithms' metadata."""
    merged = {kind: dict(entry.get(kind, {})) for kind in PARAMETER_KINDS}
    for key, values in new.items():
        merged[parameter_kind(values)][key] = values
    return merged


def categories_branch(book: Table, added: Iterable[str]) -> Branch:
    """An RNTuple file lists its categories."""
    names = [*book.values("availableCategories")[0], *added]
    return Branch("availableCategories", "vector<string>", values=[names])
