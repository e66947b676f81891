# SPDX-License-Identifier: Apache-2.0
"""Recovering what a file lost when it was trimmed to its `events` tree."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

import numpy as np

from k4dnnreco.edm.collection import COLLECTION_ID, INDEX, collection_id
from k4dnnreco.edm.ragged import Array, lengths, owners
from k4dnnreco.io.branches import UNKNOWN_TYPE, Stored
from k4dnnreco.io.legacy import numbered_relations
from k4dnnreco.io.rootfile import Table

SAMPLE_EVENTS = 500


def numbered_id(name: str) -> int:
    """The ID that we give a new collection among counted ones, whose free numbers are unknown."""
    return collection_id(name) >> 1


def infer_counted_ids(events: Table, collections: Mapping[str, Stored]) -> dict[str, int]:
    """The IDs of before podio 0.17, which count up from 1, as far as the relations give them away.

    A collection fits an ID if it has the relation's target type and is, in every sampled event,
    long enough for the indices that are used. The tightest fit wins. A tie gives no answer, so
    relations with that ID stay unresolved and a job that needs them stops.
    """
    stop = min(events.n_entries, SAMPLE_EVENTS)
    needed: dict[int, Array] = defaultdict(lambda: np.zeros(stop, np.int64))
    target_types = {}
    for stored in collections.values():
        for relation, target in numbered_relations(stored.type).items():
            if relation in stored.children:
                for number, event, index in _references(events, stored.children[relation], stop):
                    np.maximum.at(needed[number], event, index + 1)
                    target_types[number] = target

    ids = {name: numbered_id(name) for name in collections if numbered_id(name) in needed}
    fits = []
    for name, stored in collections.items():
        if stored.type in target_types.values() and not stored.is_subset:
            sizes = lengths(events.read(stored.branch, 0, stop)[0])
            fits += [
                (int((sizes - used).sum()), number, name)
                for number, used in needed.items()
                if target_types[number] == stored.type and (sizes >= used).all()
            ]
    settled = set(ids.values())
    for slack, number, name in sorted(fits):
        if number not in settled and name not in ids:
            settled.add(number)
            if sum(fit[:2] == (slack, number) and fit[2] not in ids for fit in fits) == 1:
                ids[name] = number
    return ids


def infer_subset_types(
    events: Table, collections: Mapping[str, Stored], ids: Mapping[str, int]
) -> None:
    """Give each subset of unknown type that of the objects that it points at."""
    name_of = {number: name for name, number in ids.items()}
    for stored in collections.values():
        if stored.is_subset and stored.type == UNKNOWN_TYPE:
            for number, _, _ in _references(events, stored.branch, SAMPLE_EVENTS):
                if name_of.get(number) in collections:
                    stored.type = collections[name_of[number]].type


def _references(events: Table, branch: str, stop: int) -> Iterator[tuple[int, Array, Array]]:
    """Each ID in a relation branch, with the event and index of its uses."""
    offsets, columns = events.read(branch, 0, min(stop, events.n_entries))
    if offsets[-1]:
        ids, index, event = columns[COLLECTION_ID], columns[INDEX], owners(offsets)
        for number in np.unique(ids[index >= 0]).tolist():
            used = (ids == number) & (index >= 0)
            yield number, event[used], index[used]
