# SPDX-License-Identifier: Apache-2.0
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from k4dnnreco.edm import PARTICLE, Batch, Collection, create, subset
from k4dnnreco.edm.collection import REFERENCES, collection_id
from k4dnnreco.edm.create import with_lists
from k4dnnreco.edm.ragged import offsets_of
from k4dnnreco.errors import RecoError


@st.composite
def events(draw):
    """Plain lists: values in A and B, and owners that each hold a list of (collection, index)."""
    result = []
    for _ in range(draw(st.integers(1, 4))):
        event = {name: draw(st.lists(st.integers(1, 99), max_size=4)) for name in "AB"}
        targets = [(name, i) for name in "AB" for i in range(len(event[name]))]
        targets += [("A", -2), ("Missing", 0), ("B", 7)]
        event["owners"] = draw(st.lists(st.lists(st.sampled_from(targets), max_size=4), max_size=3))
        result.append(event)
    return result


def build(plain):
    def offsets(lists):
        return offsets_of(np.array([len(entry) for entry in lists], int))

    collections = {}
    for name in "AB":
        lists = [event[name] for event in plain]
        values = np.array([value for entry in lists for value in entry], int)
        collections[name] = create(PARTICLE, offsets(lists), {"energy": values})
    owners = [owner for event in plain for owner in event["owners"]]
    references = {
        "index": np.array([index for owner in owners for _, index in owner], np.int32),
        "collectionID": np.array([collection_id(n) for owner in owners for n, _ in owner], "u4"),
    }
    empty = create(PARTICLE, offsets([event["owners"] for event in plain]), {})
    collections["Owners"] = with_lists(empty, "particles", REFERENCES, offsets(owners), references)
    return Batch(len(plain), collections)


def expected_lists(plain):
    return [
        [event[name][i] if 0 <= i < len(event.get(name, ())) else 0 for name, i in owner]
        for event in plain
        for owner in event["owners"]
    ]


def as_lists(objects):
    values, cuts = objects["energy"].tolist(), objects.offsets
    return [values[begin:end] for begin, end in pairwise(cuts)]


@given(events())
def test_relations_agree_with_plain_lists(plain):
    owners, expected = build(plain)["Owners"], expected_lists(plain)
    related = owners.related("particles")
    assert as_lists(related) == expected
    assert related.present.tolist() == [value > 0 for entry in expected for value in entry]
    assert owners.first("particles")["energy"].tolist() == [e[0] if e else 0 for e in expected]
    assert owners.last("particles")["energy"].tolist() == [e[-1] if e else 0 for e in expected]
    odd = related.where(related["energy"] % 2 == 1)
    assert as_lists(odd) == [[value for value in entry if value % 2] for entry in expected]
    lost = {("Missing", 0), ("B", 7)}
    assert related.dangling == any(lost & set(o) for event in plain for o in event["owners"])


@given(events())
def test_new_relations_and_subsets_point_where_they_were_meant_to(plain):
    batch = build(plain)
    owners = batch["Owners"]
    copy = create(PARTICLE, owners.offsets, {}, many={"particles": owners.related("particles")})
    large = subset(PARTICLE, batch["A"].where(batch["A"]["energy"] > 50))
    extended = Batch(batch.n_events, {**batch.collections, "Copy": copy, "Large": large})
    assert as_lists(extended["Copy"].related("particles")) == expected_lists(plain)
    assert as_lists(extended["Large"]) == [[v for v in event["A"] if v > 50] for event in plain]
    places = extended["Large"].find(extended["A"])
    assert places.tolist() == np.flatnonzero(batch["A"]["energy"] > 50).tolist()


def test_cuts_beyond_the_relation_are_reported_as_damage():
    child = Collection(REFERENCES, np.array([0, 1]), {})
    cuts = {"particles_begin": np.array([0]), "particles_end": np.array([5])}
    batch = Batch(1, {"Jets": Collection(PARTICLE, np.array([0, 1]), cuts, {"particles": child})})
    with pytest.raises(RecoError, match="damaged: Jets"):
        batch["Jets"].related("particles")


def test_ids_are_those_that_podio_stores():
    assert collection_id("ReconstructedParticleCollection") == 3078232928
