# SPDX-License-Identifier: Apache-2.0
"""A podio collection over any number of events."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import mmh3

from k4dnnreco.edm.ragged import Array

REFERENCES = "podio::ObjectID"  #: the type of a relation, with the columns below
INDEX, COLLECTION_ID = "index", "collectionID"
UNSET = -2  #: the index of a relation that points nowhere
VALUE = "value"  #: the only column of plain numbers


@cache
def collection_id(name: str) -> int:
    """podio's ID of a collection. In a Batch every relation uses these, whatever the file did."""
    return mmh3.hash(name, signed=False)


@dataclass
class Collection:
    """The objects of event i are the rows `offsets[i]:offsets[i + 1]` of every column.

    Columns have podio's member names, such as "momentum.x". `children` holds the relations and the
    vector members, each a Collection with offsets of its own. A one-to-one relation has a row for
    each object. The others are cut by the columns `<name>_begin` and `<name>_end`, which count from
    the start of the event. A subset collection has the columns of a relation and no others.
    """

    type: str
    offsets: Array
    columns: Mapping[str, Array]
    children: Mapping[str, "Collection"] = field(default_factory=dict)
    is_subset: bool = False
    targets: tuple[str, ...] = ()  #: for a new relation or subset, the types that it points into

    def __len__(self) -> int:
        return int(self.offsets[-1])


class Lazy[T](Mapping[str, T]):
    """A mapping that makes each value on first use, so that a job reads only what it needs."""

    def __init__(self, makers: Mapping[str, Callable[[], T]]) -> None:
        self._makers = makers
        self._made: dict[str, T] = {}

    def __getitem__(self, key: str) -> T:
        if key not in self._made:
            self._made[key] = self._makers[key]()
        return self._made[key]

    def __contains__(self, key: Any) -> bool:
        return key in self._makers

    def __iter__(self) -> Iterator[str]:
        return iter(self._makers)

    def __len__(self) -> int:
        return len(self._makers)
