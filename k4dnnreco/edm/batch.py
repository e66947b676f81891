# SPDX-License-Identifier: Apache-2.0
"""Batches of events, and walking the relations between their objects."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from k4dnnreco.edm.collection import (
    COLLECTION_ID,
    INDEX,
    REFERENCES,
    UNSET,
    Collection,
    collection_id,
)
from k4dnnreco.edm.ragged import Array, offsets_of, owners, ranges
from k4dnnreco.errors import RecoError, suggest

EVERY = slice(None)


class Batch:
    """Any number of events. `batch[name]` gives the objects of a collection."""

    def __init__(
        self,
        n_events: int,
        collections: Mapping[str, Collection],
        names: Mapping[int, str] | None = None,
    ) -> None:
        self.n_events = n_events
        self.collections = collections
        self._names = {collection_id(n): n for n in collections} if names is None else names

    def __contains__(self, name: str) -> bool:
        return name in self.collections

    def __getitem__(self, name: str) -> "Objects":
        """The objects of a collection, listed by event. A subset gives those that it points at."""
        if name not in self.collections:
            raise RecoError(f"there is no collection {name!r}. {suggest(name, self.collections)}")
        collection = self.collections[name]
        objects = self.listed(name, collection)
        return self.resolve(objects) if collection.is_subset else objects

    def listed(self, name: str, collection: Collection) -> "Objects":
        """The rows of a collection as they are, listed by event."""
        part = Part(name, collection, EVERY, np.arange(len(collection)))
        return Objects(self, [part], owners(collection.offsets), collection.offsets)

    def resolve(self, references: "Objects") -> "Objects":
        """The objects that references point at. Those that the input lacks are not `present`."""
        stored, places = references.compact()
        ids, index = stored[COLLECTION_ID], stored[INDEX]
        targets: list[tuple[int, Array | slice]]
        if len(ids) and index.min() >= 0 and not np.count_nonzero(ids != ids[0]):
            targets = [(int(ids[0]), EVERY)]
        else:
            is_set = index >= 0
            targets = [
                (target, (is_set & (ids == target)).nonzero()[0])
                for target in np.unique(ids[is_set]).tolist()
            ]
        parts, dangling = [], False
        for target, chosen in targets:
            if (name := self._names.get(target)) is None:
                dangling = True
                continue
            collection, event = self.collections[name], stored.event[chosen]
            rows = collection.offsets[event] + index[chosen]
            where = chosen if isinstance(places, slice) else places[chosen]
            beyond = rows >= collection.offsets[1:][event]
            if np.count_nonzero(beyond):  # as in files from early LCIO converters
                dangling = True
                rows, where = rows[~beyond], np.arange(len(references))[where][~beyond]
            parts.append(Part(name, collection, where, rows))
        return Objects(self, parts, references.event, references.offsets, dangling)


class Part(NamedTuple):
    """Those of some objects that lie in one collection."""

    name: str
    collection: Collection
    where: Array | slice  #: their places among the objects, in rising order
    rows: Array  #: their rows in the collection


@dataclass
class Objects:
    """Objects from any collections of a batch, in lists: by event, or by the owner of a relation.

    `objects["energy"]` is one flat array, and list i is its slice `offsets[i]:offsets[i + 1]`.
    """

    batch: Batch
    parts: list[Part]
    event: Array  #: the event of each object, counted within the batch
    offsets: Array
    dangling: bool = False  #: whether a relation pointed at objects that the input lacks

    def __len__(self) -> int:
        return len(self.event)

    def __getitem__(self, member: str) -> Array:
        """A member of each object, or 0 where it is not `present`."""
        return self.get(member, 0)

    def get(self, member: str, fill: Any) -> Array:
        """A member of each object. `fill` has the member's shape, and stands for absent objects."""
        if self.parts and self.parts[0].where is EVERY:
            return _column(self.parts[0], member)
        pieces = [_column(part, member) for part in self.parts]
        like = pieces[0] if pieces else np.asarray(fill)[None]
        values = np.empty((len(self.event), *like.shape[1:]), like.dtype)
        values[:] = fill
        for part, piece in zip(self.parts, pieces, strict=True):
            values[part.where] = piece
        return values

    def xyz(self, member: str) -> Array:
        """A three-vector member in double precision, shape [objects, 3]."""
        vectors = np.empty((len(self), 3))
        for axis, letter in enumerate("xyz"):
            vectors[:, axis] = self[f"{member}.{letter}"]
        return vectors

    @property
    def present(self) -> Array:
        """False where a relation is unset, or points at an object that the input lacks."""
        present = np.zeros(len(self), bool)
        for part in self.parts:
            present[part.where] = True
        return present

    def compact(self) -> tuple["Objects", Array | slice]:
        """The `present` ones, which are quicker to read, and their places among these."""
        if len(self.parts) != 1:
            present = self.present
            return (self, EVERY) if present.all() else (self.where(present), present.nonzero()[0])
        name, collection, places, rows = self.parts[0]
        if isinstance(places, slice):
            return self, EVERY
        parts, offsets = [Part(name, collection, EVERY, rows)], places.searchsorted(self.offsets)
        return Objects(self.batch, parts, self.event[places], offsets, self.dangling), places

    def related(self, name: str) -> "Objects":
        """A relation or vector member, with one list for each of these objects."""
        spans = [self._span(part, name) for part in self.parts]
        counts = np.zeros(len(self), np.int64)
        for part, (_, _, count) in zip(self.parts, spans, strict=True):
            counts[part.where] = count
        offsets = offsets_of(counts)
        parts = [
            Part(
                f"{part.name}.{name}",
                child,
                EVERY if len(spans) == 1 else ranges(offsets[:-1][part.where], count),
                ranges(begin, count),
            )
            for part, (child, begin, count) in zip(self.parts, spans, strict=True)
        ]
        return self._followed(Objects(self.batch, parts, self.event.repeat(counts), offsets))

    def first(self, name: str) -> "Objects":
        """The first item of each object's relation or vector member, or its one-to-one relation."""
        return self._end(name, last=False)

    def last(self, name: str) -> "Objects":
        """The last item of each object's relation or vector member."""
        return self._end(name, last=True)

    def where(self, mask: Array) -> "Objects":
        """The same lists without the objects where `mask` is false."""
        mask = np.asarray(mask, bool)
        before, parts = offsets_of(mask), []
        for part in self.parts:
            kept = mask[part.where]
            if len(rows := part.rows[kept]):
                where = EVERY if len(rows) == before[-1] else before[:-1][part.where][kept]
                parts.append(Part(part.name, part.collection, where, rows))
        return Objects(self.batch, parts, self.event[mask], before[self.offsets], self.dangling)

    def take(self, places: Array, offsets: Array) -> "Objects":
        """The objects at `places`, in the new lists of `offsets`. -1 gives an absent one."""
        parts = []
        for part in self.parts:
            rows = np.full(len(self) + 1, -1)
            rows[:-1][part.where] = part.rows
            rows = rows[places]
            where = EVERY if (rows >= 0).all() else np.flatnonzero(rows >= 0)
            if len(rows[where]):
                parts.append(part._replace(where=where, rows=rows[where]))
        event = np.append(self.event, 0)[places]
        return replace(self, parts=parts, event=event, offsets=offsets)

    def find(self, others: "Objects") -> Array:
        """The first place of each of these objects among `others`, or -1."""
        places = np.full(len(self), -1)
        for part in self.parts:
            for other in others.parts:
                if other.name == part.name:
                    place_of_row = np.full(len(part.collection), -1)
                    place_of_row[other.rows[::-1]] = np.arange(len(others))[other.where][::-1]
                    places[part.where] = place_of_row[part.rows]
        return places

    def distinct(self) -> "Objects":
        """Each present one, once."""
        is_first = self.find(self) == np.arange(len(self))
        return self if is_first.all() else self.where(is_first)

    @property
    def types(self) -> tuple[str, ...]:
        """Those of the collections that these objects lie in."""
        return tuple(part.collection.type for part in self.parts)

    def references(self) -> dict[str, Array]:
        """The columns of a relation that points at these objects."""
        index, ids = np.full(len(self), UNSET, np.int32), np.zeros(len(self), np.uint32)
        for part in self.parts:
            index[part.where] = part.rows - part.collection.offsets[self.event[part.where]]
            ids[part.where] = collection_id(part.name)
        return {INDEX: index, COLLECTION_ID: ids}

    def _end(self, name: str, last: bool) -> "Objects":
        parts = []
        for part in self.parts:
            child, begin, count = self._span(part, name)
            rows, where = begin + count - 1 if last else begin, part.where
            if np.count_nonzero(count) < len(count):
                filled = count.nonzero()[0]
                rows, where = rows[filled], filled if isinstance(where, slice) else where[filled]
            parts.append(Part(f"{part.name}.{name}", child, where, rows))
        return self._followed(Objects(self.batch, parts, self.event, self.offsets))

    def _followed(self, items: "Objects") -> "Objects":
        is_relation = bool(items.parts) and items.parts[0].collection.type == REFERENCES
        return self.batch.resolve(items) if is_relation else items

    def _span(self, part: Part, name: str) -> tuple[Collection, Array, Array]:
        """A child of the part's collection, with each object's first row in it and row count."""
        children = part.collection.children
        if name not in children:
            raise RecoError(f"{part.name} has no relation {name!r}. {suggest(name, children)}")
        child = children[name]
        if f"{name}_begin" in part.collection.columns:
            event = self.event[part.where]
            first, stop = _column(part, f"{name}_begin"), _column(part, f"{name}_end")
            begin = child.offsets[event] + first
            count = np.subtract(stop, first, dtype=np.int64)
            damaged = np.count_nonzero((count < 0) | (begin + count > child.offsets[1:][event]))
        else:
            begin, count = part.rows, np.ones(len(part.rows), np.int64)
            damaged = np.count_nonzero(child.offsets != part.collection.offsets)
        if damaged:
            raise RecoError(f"the input is damaged: {part.name} does not match its {name}")
        return child, begin, count


def _column(part: Part, member: str) -> Array:
    columns = part.collection.columns
    if member not in columns:
        raise RecoError(f"{part.name} has no member {member!r}. {suggest(member, columns)}")
    values: Array = columns[member][part.rows]
    return values
