# SPDX-License-Identifier: Apache-2.0
"""Making new collections."""

from collections.abc import Mapping

import numpy as np

from k4dnnreco.edm.batch import Objects
from k4dnnreco.edm.collection import REFERENCES, VALUE, Collection
from k4dnnreco.edm.ragged import Array, owners
from k4dnnreco.errors import RecoError


def create(
    type_: str,
    offsets: Array,
    columns: Mapping[str, Array],
    *,
    one: Mapping[str, Objects] | None = None,
    many: Mapping[str, Objects] | None = None,
    vectors: Mapping[str, Array] | None = None,
) -> Collection:
    """A collection whose objects `offsets[i]:offsets[i + 1]` belong to event i.

    A relation in `one` has one target for each new object, and one in `many` has a list for each.
    A vector member has the shape [objects, length]. What is left out is written as zero or empty.
    """
    children = {
        name: Collection(REFERENCES, offsets, targets.references(), targets=targets.types)
        for name, targets in (one or {}).items()
    }
    collection = Collection(type_, offsets, dict(columns), children)
    for name, targets in (many or {}).items():
        references = targets.references()
        collection = with_lists(collection, name, REFERENCES, targets.offsets, references)
        collection.children[name].targets = targets.types
    for name, values in (vectors or {}).items():
        lists = np.arange(len(values) + 1) * values.shape[1]
        collection = with_lists(collection, name, "", lists, {VALUE: values.ravel()})
    return collection


def subset(type_: str, objects: Objects) -> Collection:
    """A subset collection of `objects`, which are listed by event."""
    return Collection(
        type_, objects.offsets, objects.references(), is_subset=True, targets=objects.types
    )


def with_lists(
    owner: Collection, name: str, type_: str, lists: Array, items: Mapping[str, Array]
) -> Collection:
    """`owner` with a one-to-many relation or vector member. `lists` cuts `items` by object."""
    if len(lists) != len(owner) + 1:
        raise RecoError(
            f"{name} needs a list for each of {len(owner)} objects, not {len(lists) - 1}"
        )
    by_event = lists[owner.offsets]
    start = by_event[owners(owner.offsets)]
    cuts = {f"{name}_begin": lists[:-1] - start, f"{name}_end": lists[1:] - start}
    child = Collection(type_, by_event, items)
    return Collection(
        owner.type, owner.offsets, {**owner.columns, **cuts}, {**owner.children, name: child}
    )
