# SPDX-License-Identifier: Apache-2.0
"""Which branches make up each collection.

This goes by the branches themselves, since nightly builds carry layouts ahead of their version
number and trimmed files have no version at all.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from k4dnnreco.edm.collection import REFERENCES
from k4dnnreco.edm.schema import LINK_DATA
from k4dnnreco.io.legacy import numbered_relations
from k4dnnreco.io.metadata import Record
from k4dnnreco.io.rootfile import Table

UNKNOWN_TYPE = "unknown"
_PARAMETERS = re.compile(r"GP(Int|Float|Double|String)(Keys|Values)")
_NUMBERED = re.compile(r"(.+)([#_])(\d+)")


@dataclass
class Stored:
    """A collection as the file has it."""

    type: str
    branch: str
    is_subset: bool = False
    children: dict[str, str] = field(default_factory=dict)  #: relation or vector member -> branch


def is_numbered(events: Table) -> bool:
    """Whether relations are numbered (`Coll#0`), as before podio 0.17, or named."""
    return any(
        "#" in branch or (branch.endswith("_0") and _has_lists(events, branch.removesuffix("_0")))
        for branch in events.types
    )


def _has_lists(events: Table, branch: str) -> bool:
    """Whether it is a collection with relations or vector members, but none of them named."""
    if branch not in events.types or any(b.startswith(f"_{branch}_") for b in events.types):
        return False
    return any(member.endswith("_begin") for member in events.members(branch))


def branch_name(collection: str, child: str, number: int, numbered: bool, relation: bool) -> str:
    """The branch of the `number`th relation or vector member of a collection."""
    return (
        f"{collection}{'#' if relation else '_'}{number}" if numbered else f"_{collection}_{child}"
    )


def subset_branch(collection: str, numbered: bool) -> str:
    return f"{collection}#0" if numbered else f"{collection}_objIdx"


def find_collections(events: Table, records: Mapping[str, Record]) -> dict[str, Stored]:
    items = {
        branch: item
        for branch in events.types
        if (item := events.item_type(branch)) and not _PARAMETERS.fullmatch(branch)
    }
    numbered = is_numbered(events)
    owners = {branch for branch, item in items.items() if item.endswith("Data")}
    collections = {
        name: Stored(_collection_type(items[name]), name) for name in items if name in owners
    }
    for branch, item in items.items():
        if branch in owners:
            continue
        if child := (_numbered_child if numbered else _named_child)(branch, collections, events):
            collections[child[0]].children[child[1]] = branch
        elif item == REFERENCES and branch.endswith(suffix := subset_branch("", numbered)):
            collections[branch.removesuffix(suffix)] = Stored(UNKNOWN_TYPE, branch, is_subset=True)
        elif "::" not in item and "<" not in item and not branch.startswith("_"):
            collections[branch] = Stored(f"podio::UserDataCollection<{item}>", branch)
    for name, stored in collections.items():
        if name in records:
            stored.type = records[name].dataType
    return collections


def _collection_type(item: str) -> str:
    if item == LINK_DATA:
        return f"podio::LinkCollection<{UNKNOWN_TYPE},{UNKNOWN_TYPE}>"
    return item.removesuffix("Data") + "Collection"


def _named_child(branch: str, known: Mapping[str, Stored], _: Table) -> tuple[str, str] | None:
    """`_Coll_member`. Both names may hold underscores, so the longest known collection wins."""
    owner = branch[1:] if branch.startswith("_") else ""
    while owner := owner.rpartition("_")[0]:
        if owner in known:
            return owner, branch[len(owner) + 2 :]
    return None


def _numbered_child(
    branch: str, known: Mapping[str, Stored], events: Table
) -> tuple[str, str] | None:
    parts = _NUMBERED.fullmatch(branch)
    if parts is None or parts[1] not in known or known[parts[1]].is_subset:
        return None
    owner, number = parts[1], int(parts[3])
    names = relations = list(numbered_relations(known[owner].type))
    if parts[2] == "_":
        cut = [m.removesuffix("_begin") for m in events.members(owner) if m.endswith("_begin")]
        names = [name for name in cut if name not in relations]
    return owner, names[number] if number < len(names) else branch[len(owner) :]
