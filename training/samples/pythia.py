# SPDX-License-Identifier: Apache-2.0
"""Pythia 8's event record as flat arrays."""

import os
from typing import Any, NamedTuple
from unittest.mock import patch

import awkward as ak
import numpy as np
import pythia8mc

from k4dnnreco.edm.ragged import Array
from k4dnnreco.errors import RecoError


class Record(NamedTuple):
    """One entry for each particle. Entry 0 of an event stands for all of it."""

    event: Array
    pdg: Array
    stable: Array
    p4: Array  #: px, py, pz, E
    mass: Array
    vertex: Array  #: x, y, z in mm and the time in mm / c
    status: Array
    mother: Array  #: its first, as a place in the event


def start(settings: str) -> Any:
    with patch.dict(os.environ, PYTHIA8DATA=""):  # a stack sets it for a Pythia of its own
        pythia = pythia8mc.Pythia("", False)
    lines = ["Print:quiet = on", "Random:setSeed = on", *settings.splitlines()]
    if not (all(map(pythia.readString, lines)) and pythia.init()):
        raise RecoError("Pythia cannot start with these beams and this range")
    return pythia


def generate(settings: str, events: int) -> Record:
    """About `events` events: the few that Pythia gives up on are left out."""
    record = start(settings).nextBatch(events, "skip").prt
    if not len(record):
        raise RecoError("Pythia makes no events with these beams and this range")

    def flat(values: ak.Array) -> Array:
        return np.asarray(ak.flatten(ak.fill_none(values, 0)))

    p4, vertex = (
        np.column_stack([flat(vectors[name]) for name in ("px", "py", "pz", "e")])
        for vectors in (record.p, record.vProd)
    )
    event = np.arange(len(record)).repeat(np.asarray(ak.num(record)))
    return Record(
        event,
        flat(record.id),
        flat(record.status) > 0,
        p4,
        flat(record.m),
        vertex,
        flat(record.status),
        flat(record.mother1),
    )
