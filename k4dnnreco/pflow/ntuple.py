# SPDX-License-Identifier: Apache-2.0
"""The ntuples that particle flow is trained on: each event's hits and tracks, with the truth."""

from collections.abc import Iterable, Mapping

import awkward as ak
import numpy as np

from k4dnnreco.algorithm import Context
from k4dnnreco.dumping import NtupleWriter
from k4dnnreco.edm import Batch, Collection
from k4dnnreco.edm.ragged import Array, lengths
from k4dnnreco.errors import RecoError
from k4dnnreco.pflow.event import HIT_COLUMNS, TRACK_COLUMNS
from k4dnnreco.pflow.inputs import FlowAlgorithm
from k4dnnreco.pflow.matching import LabellingAlgorithm
from k4dnnreco.pflow.truth import entering_particles, labels, link_shares

FORMAT_VERSION = 1
TREE = "pflow"
BASKET_HITS = 200_000
#: Each list of an event with its columns. `hit`, `particle`, `parent` and `shower` are places
#: within the event, or -1. A particle's `shower` is the particle whose shower it is part of.
LISTS = {
    "hit": dict.fromkeys(HIT_COLUMNS, "float32"),
    "track": dict.fromkeys(TRACK_COLUMNS, "float32") | {"particle": "int32"},
    "share": {"hit": "int32", "particle": "int32", "weight": "float32"},
    "particle": dict.fromkeys(("PDG", "generatorStatus", "parent", "shower"), "int32")
    | dict.fromkeys(("charge", "mass", "time", "px", "py", "pz"), "float32"),
}


class FlowDump(FlowAlgorithm, LabellingAlgorithm):
    """Writes the hits and tracks that GravNetPF reads, with their truth, to the job's output."""

    def initialize(self, context: Context) -> None:
        FlowAlgorithm.initialize(self, context)
        self.require_track_links(context)
        simulation = self.simulation
        geometry = {"models": simulation.models, "face": simulation.tracker.face}
        self._writer = NtupleWriter(self, context, TREE, FORMAT_VERSION, LISTS, BASKET_HITS)
        self._writer.header["geometry"] = geometry
        self._linked = False

    def execute(self, batch: Batch) -> Mapping[str, Collection]:
        (hits, tracks, rows), truth = self.read(batch), batch[self.Truth]
        identity = entering_particles(truth, self.simulation.tracker)
        shares = link_shares(hits, batch[self.HitLinks], truth, identity)
        self._linked |= len(shares.owner) > 0

        def within(places: Array, events: Array) -> Array:
            return np.where(places >= 0, places - truth.offsets[events], -1)

        of_tracks = within(labels(tracks, self.track_links(batch), truth, identity), tracks.event)
        event = hits.event[shares.owner]
        of_shares = (shares.owner - hits.offsets[event], within(shares.particle, event))
        family = (
            within(each, truth.event) for each in (truth.first("parents").find(truth), identity)
        )
        of_truth = (truth["PDG"], truth["generatorStatus"], *family, truth["charge"], truth["mass"])
        lists: dict[str, tuple[Array, Iterable[Array]]] = {
            "hit": (hits.offsets, rows.hits.T),
            "track": (tracks.offsets, [*rows.tracks.T, of_tracks]),
            "share": (shares.owner.searchsorted(hits.offsets), [*of_shares, shares.value]),
            "particle": (truth.offsets, [*of_truth, truth["time"], *truth.xyz("momentum").T]),
        }
        entries = {}
        for name, (offsets, values) in lists.items():
            columns = zip(LISTS[name].items(), values, strict=True)
            flat = ak.zip({key: column.astype(type_) for (key, type_), column in columns})
            entries[name] = ak.unflatten(flat, lengths(offsets))
        self._writer.add(entries, len(hits))
        return {}

    def finalize(self) -> None:
        super().finalize()
        if self._writer.entries and not self._linked:
            raise RecoError(f"{self.HitLinks} links no hit of these events to the truth")
        self._writer.close()
