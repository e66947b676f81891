# SPDX-License-Identifier: Apache-2.0
"""Reading calorimeter hits and tracks for particle flow."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from k4dnnreco import properties
from k4dnnreco.algorithm import Algorithm, Context
from k4dnnreco.detectors.simulation import Simulation
from k4dnnreco.edm import Batch, Objects
from k4dnnreco.edm.edm4hep import CALORIMETER_HIT, TRACK
from k4dnnreco.edm.joining import joined
from k4dnnreco.edm.ragged import Array, lengths
from k4dnnreco.errors import NoModelError, RecoError, suggest
from k4dnnreco.pflow.event import (
    BCAL,
    DEPTH,
    DETECTOR,
    ECAL,
    ENERGY,
    HCAL,
    HIT_COLUMNS,
    TIME,
    Event,
    depths,
    light_times,
)
from k4dnnreco.pflow.simulated import simulation_of
from k4dnnreco.pflow.track_states import track_rows

MOST_HITS, MOST_TRACKS = 500_000, 50_000  #: in one event
#: Where a file names no geometry, so many ECAL hits show where it starts, within so many mm.
FEWEST_CHECKED, CHECKED_HITS, FACE_TOLERANCE = 1000, 20_000, 15
LARGEST = 1e6  #: mm or GeV; beyond this a hit counts as not finite


def detector_digit(type_: Any) -> Any:
    """Of a hit's type, which is kind + 10 detector + 1000 layout + 10000 layer."""
    return type_ // 10 % 100


class Inputs(NamedTuple):
    """The usable hits and tracks of a batch, with a row for each."""

    hits: Objects
    tracks: Objects
    rows: Event

    def where(self, hits: Array, tracks: Array) -> "Inputs":
        rows = Event(self.rows.hits[hits], self.rows.tracks[tracks])
        return Inputs(self.hits.where(hits), self.tracks.where(tracks), rows)

    def events(self) -> Iterator[Event]:
        hits, tracks = self.hits.offsets, self.tracks.offsets
        for i in range(len(hits) - 1):
            yield Event(
                self.rows.hits[hits[i] : hits[i + 1]], self.rows.tracks[tracks[i] : tracks[i + 1]]
            )


class FlowAlgorithm(Algorithm):
    Input = properties.Property("", "calorimeter hits, with commas; by default the detector's")
    Tracks = properties.Input(TRACK, "the tracks", role="tracks", optional=True)

    simulation: Simulation

    def initialize(self, context: Context) -> None:
        self.simulation = simulation_of(context, self.notes)
        self._is_named, self._depths = bool(context.geometry), np.empty(0, np.float32)
        self._hits = self._hit_collections(context)
        self._after_light = [
            detector_digit(type_)
            for calorimeter in self.simulation.calorimeters
            if calorimeter.after_light
            for type_ in calorimeter.sources.values()
        ]
        self.resolved = {name: name for name in self._hits} | self.resolved
        if self.Tracks in self.absent or not self.Tracks:
            self._without_tracks(context)

    def read(self, batch: Batch) -> Inputs:
        hits = self._objects(batch, self._hits)
        tracks = self._objects(batch, [self.Tracks])
        for what, objects, most in (("hits", hits, MOST_HITS), ("tracks", tracks, MOST_TRACKS)):
            if (count := lengths(objects.offsets).max(initial=0)) > most:
                raise RecoError(f"an event has {count} {what}, and {self.name} takes {most}")
        rows = np.empty((len(hits), len(HIT_COLUMNS)), np.float32)
        for column, member in enumerate(
            ("position.x", "position.y", "position.z", "energy", "time")
        ):
            rows[:, column] = hits[member]
        rows[:, DETECTOR] = detector_digit(hits["type"])
        rows[:, -1] = depths(rows, *self.simulation.tracker.face)
        finite = (np.abs(rows[:, : ENERGY + 1]) < LARGEST).all(axis=1) & np.isfinite(rows).all(
            axis=1
        )
        unknown = finite & ((rows[:, DETECTOR] < ECAL) | (rows[:, DETECTOR] > BCAL))
        if np.count_nonzero(unknown):
            raise RecoError(
                f"hits of {hits.where(unknown).parts[0].name} have a type whose tens name no "
                "calorimeter (see docs/particle-flow.md)"
            )
        corrected = finite & np.isin(rows[:, DETECTOR], self._after_light)
        rows[corrected, TIME] += light_times(rows[corrected, :3])
        if not self._is_named:
            self._check_face(rows[finite & (rows[:, DETECTOR] == ECAL), DEPTH])
        filled = rows[:, ENERGY] > 1e-9
        of_tracks, good = track_rows(tracks, self.simulation)
        self.counts["hits that are not finite dropped"] += int(np.count_nonzero(~finite))
        self.counts["hits without energy dropped"] += int(np.count_nonzero(finite & ~filled))
        self.counts["poor tracks left to the calorimeter"] += int(np.count_nonzero(~good))
        return Inputs(hits, tracks, Event(rows, of_tracks)).where(finite & filled, good)

    def finalize(self) -> None:
        if len(self._depths) >= FEWEST_CHECKED:
            self._check_face(self._depths[:0], now=True)

    def _objects(self, batch: Batch, names: list[str]) -> Objects:
        pieces = {name: batch[name] for name in names if name in batch}
        for name, piece in pieces.items():
            if piece.dangling:
                raise RecoError(f"{name} is a subset of a collection that the input lacks")
        objects = joined(batch, list(pieces.values()))[0]
        if any(batch.collections[name].is_subset for name in pieces):
            listed, objects = len(objects), objects.distinct()
            self.counts["hits or tracks listed twice"] += listed - len(objects)
        return objects

    def _check_face(self, depths: Array, now: bool = False) -> None:
        """The job's first ECAL hits must start at the face that the detector file gives."""
        if len(self._depths) >= CHECKED_HITS:
            return
        self._depths = np.append(self._depths, depths)[:CHECKED_HITS]
        if now or len(self._depths) == CHECKED_HITS:
            start = float(np.quantile(self._depths, 0.002))
            if not -FACE_TOLERANCE < start < 2 * FACE_TOLERANCE:
                side = "behind" if start > 0 else "before"
                raise RecoError(
                    f"the ECAL's hits start {abs(start):.0f} mm {side} "
                    f"its face in {self.simulation.models[0]}: this is another geometry, and needs "
                    "its own detector file and model (see docs/training-pflow.md)"
                )

    def _hit_collections(self, context: Context) -> list[str]:
        known = [name for name, type_ in context.types.items() if type_ in (CALORIMETER_HIT, "")]
        if given := list(dict.fromkeys(self.Input.replace(",", " ").split())):
            for name in given:
                if name not in known and context.complete:
                    raise RecoError(
                        f"{self.name}.Input: the input has no calorimeter hits {name!r}. "
                        + suggest(name, known)
                    )
            return given
        calorimeters = self.simulation.calorimeters
        usual = [calorimeter.name for calorimeter in calorimeters]
        lacking = [name for name in usual if name not in known]
        main = [
            calorimeter.name
            for calorimeter in calorimeters
            if any(detector_digit(type_) <= HCAL for type_ in calorimeter.sources.values())
        ]
        if set(main or usual) <= set(lacking):
            raise NoModelError(
                f"the input has none of the hits {', '.join(main or usual)}: "
                f"name others with --{self.name}.Input"
            )
        if lacking:
            self.notes.append(f"the input lacks {', '.join(lacking)}, so their energy is missed")
        return [name for name in usual if name in known]

    def _without_tracks(self, context: Context) -> None:
        if others := [name for name, type_ in context.types.items() if type_ == TRACK]:
            raise RecoError(
                f"the input lacks {self.Tracks or 'the usual tracks'}: name one of "
                f"{', '.join(others)} with --{self.name}.Tracks"
            )
        if context.complete:
            self.notes.append("the input has no tracks, so every particle comes out neutral")
