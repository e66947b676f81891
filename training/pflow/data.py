# SPDX-License-Identifier: Apache-2.0
"""Dumped events in memory."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from k4dnnreco.edm.particles import ELECTRON, PION_MASS
from k4dnnreco.edm.ragged import Array, offsets_of
from k4dnnreco.errors import RecoError
from k4dnnreco.ntuples.opening import open_ntuple
from k4dnnreco.pflow import ntuple
from k4dnnreco.pflow.event import ENERGY, HIT_COLUMNS, TRACK_COLUMNS, Event, P
from k4dnnreco.pflow.flow import Settings
from k4dnnreco.pflow.metrics import true_kinds, visible_energies
from k4dnnreco.pflow.truth import Shares
from k4dnnreco.training.pflow.targets import counted_energies

HELD_OUT = 12  #: one event in this many is kept for validation
#: `counts` is the share of `energy` that belongs in the event's sum. A `family` is a generated
#: particle, whose `visible` energy and momentum stand in its own row.
PARTICLE = np.dtype(
    [
        *((name, np.int64) for name in ("code", "kind", "family")),
        *((name, np.float64) for name in ("energy", "counts", "visible")),
        ("momentum", np.float64, 3),
    ]
)


class Simulated(NamedTuple):
    """An event with its truth. Hits that have no shares, and tracks with -1, have none."""

    event: Event
    shares: Shares  #: GeV of each hit
    track_labels: Array
    particles: Array

    @property
    def hit_labels(self) -> Array:
        return self.shares.largest(len(self.event.hits))[0]

    def where(self, hits: Array, tracks: Array) -> "Simulated":
        hit, particle, energy = (column[hits[self.shares.owner]] for column in self.shares)
        shares = Shares(offsets_of(hits)[hit], particle, energy)
        event = Event(self.event.hits[hits], self.event.tracks[tracks])
        return Simulated(event, shares, self.track_labels[tracks], self.particles)


@dataclass
class Sample:
    events: list[Simulated]
    sources: list[dict[str, Any]]  #: the name, size and detector of each ntuple
    geometry: dict[str, Any]

    @property
    def training(self) -> list[Simulated]:
        return [event for i, event in enumerate(self.events) if i % HELD_OUT != HELD_OUT - 1]

    @property
    def held_out(self) -> list[Simulated]:
        return self.events[HELD_OUT - 1 :: HELD_OUT]

    @classmethod
    def load(cls, locations: Sequence[str], settings: Settings) -> "Sample":
        """The events that have a hit within the model's cuts."""
        events, sources, geometries = [], [], []
        for location in locations:
            with open_ntuple(location, ntuple.TREE, ntuple.FORMAT_VERSION, "dump_pflow.py") as (
                table,
                header,
                source,
            ):
                sources.append(source)
                geometries.append(header["geometry"])
                if geometries[-1] != geometries[0]:
                    raise RecoError(f"{location} is from another geometry than {locations[0]}")
                read = (_simulated(lists, settings) for lists in _entries(table))
                events += [each for each in read if len(each.shares.owner)]
        if not events:
            raise RecoError("the ntuples hold no event with hits")
        return cls(events, sources, geometries[0])


def _entries(table: Any) -> Iterator[dict[str, dict[str, Array]]]:
    offsets = {name: offsets_of(table.numbers(f"n{name}")) for name in ntuple.LISTS}
    flat = {
        name: {key: table.read(f"{name}_{key}", 0, table.n_entries)[1]["value"] for key in columns}
        for name, columns in ntuple.LISTS.items()
    }
    for i in range(table.n_entries):
        yield {
            name: {key: values[slice(*offsets[name][i : i + 2])] for key, values in columns.items()}
            for name, columns in flat.items()
        }


def _simulated(lists: dict[str, dict[str, Array]], settings: Settings) -> Simulated:
    hits, tracks = (
        np.column_stack([lists[name][key] for key in keys]).astype(np.float32)
        for name, keys in (("hit", HIT_COLUMNS), ("track", TRACK_COLUMNS))
    )
    known = lists["share"]["weight"] > 0
    hit, particle, weight = (column[known] for column in lists["share"].values())
    energy = weight / np.bincount(hit, weight)[hit] * hits[hit, ENERGY]
    shares = Shares(hit.astype(np.int64), particle.astype(np.int64), energy)
    truth = lists["particle"]
    particles = np.zeros(len(truth["PDG"]), PARTICLE)
    labels = lists["track"]["particle"].astype(np.int64)
    simulated = Simulated(Event(hits, tracks), shares, labels, particles)
    simulated = simulated.where(*settings.cuts(simulated.event))

    particles["code"], particles["kind"] = np.abs(truth["PDG"]), true_kinds(truth)
    particles["momentum"] = np.column_stack([truth[axis] for axis in ("px", "py", "pz")])
    particles["visible"] = visible_energies(truth, particles["momentum"])
    by_track = np.zeros(len(particles) + 1)
    np.maximum.at(by_track, simulated.track_labels, simulated.event.tracks[:, P])
    by_track = by_track[:-1]
    by_track = np.hypot(by_track, PION_MASS * ((by_track > 0) & (particles["kind"] != ELECTRON)))
    counted = counted_energies(truth, by_track)
    particles["energy"], particles["counts"], particles["family"] = counted
    return simulated
