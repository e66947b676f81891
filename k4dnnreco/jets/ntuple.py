# SPDX-License-Identifier: Apache-2.0
"""The ntuples that the tagger is trained on."""

import json
from collections.abc import Mapping

import awkward as ak
import numpy as np
import uproot

from k4dnnreco import properties
from k4dnnreco.algorithm import Context
from k4dnnreco.edm import MC_PARTICLE, Batch, Collection
from k4dnnreco.edm.ragged import lengths, offsets_of
from k4dnnreco.errors import RecoError
from k4dnnreco.jets.constituents import JetFeatureAlgorithm, JetFeatures
from k4dnnreco.jets.features import NAMES
from k4dnnreco.jets.labels import CLASSES, higgs_decays
from k4dnnreco.properties import Property

FORMAT_VERSION = 1
TREE, HEADER = "jets", "k4dnnreco"
BASKET_PARTICLES = 100_000


class JetDump(JetFeatureAlgorithm):
    """Writes the tagger's features and a truth label to the job's output file, a jet an entry."""

    Label = Property(
        "higgs", "the class of every jet, or that of the Higgs decay", choices=("higgs", *CLASSES)
    )
    Truth = properties.Input(MC_PARTICLE, "for the Higgs decay", role="truth", optional=True)

    def initialize(self, context: Context) -> None:
        super().initialize(context)
        path = context.own_output(self.name)
        if self.Label == "higgs" and self.Truth not in context.types:
            raise RecoError(
                f"the input has no truth: name the jets' class with --{self.name}.Label"
            )
        self._file = uproot.recreate(path, compression=uproot.ZSTD(1))
        self._header = {"format_version": FORMAT_VERSION} | json.loads(self.record(context))
        particle = ak.types.from_datashape(
            "var * {" + ", ".join(f"{name}: float32" for name in NAMES) + "}", highlevel=False
        )
        jet = {"event": np.int64, "label": np.int32, "energy": np.float32, "particle": particle}
        self._tree = self._file.mktree(TREE, jet)
        self._pending: list[ak.Array] = []
        self._pending_particles = self._events = 0

    def execute(self, batch: Batch) -> Mapping[str, Collection]:
        features = self.features(batch)
        if self.Label == "higgs":
            labels = higgs_decays(batch[self.Truth])[features.jets.event]
        else:
            labels = np.full(len(features.jets), CLASSES[self.Label])
        self.counts["jets without a label left out"] += int((labels == 0).sum())
        self._add(features, labels)
        self._events += batch.n_events
        if self._pending_particles >= BASKET_PARTICLES:
            self._flush()
        return {}

    def finalize(self) -> None:
        self._flush()
        if not self._tree.num_entries and self.counts["jets without a label left out"]:
            raise RecoError(
                f"no event has a Higgs decay to one of {', '.join(CLASSES)}: "
                f"name the jets' class with --{self.name}.Label"
            )
        self._file[HEADER] = json.dumps(self._header)
        self._file.close()

    def _add(self, features: JetFeatures, labels: np.ndarray) -> None:
        counts = lengths(features.offsets)
        kept = (labels != 0) & (counts > 0)
        columns = np.ascontiguousarray(features.values[kept.repeat(counts)].T)
        rows = ak.contents.RecordArray(list(map(ak.contents.NumpyArray, columns)), list(NAMES))
        jets = {
            "event": self._events + features.jets.event[kept],
            "label": labels[kept].astype(np.int32),
            "energy": features.energy[kept].astype(np.float32),
            "particle": ak.contents.ListOffsetArray(
                ak.index.Index64(offsets_of(counts[kept])), rows
            ),
        }
        self._pending.append(ak.zip(jets, depth_limit=1))
        self._pending_particles += columns.shape[1]

    def _flush(self) -> None:
        if self._pending_particles:
            jets = ak.concatenate(self._pending)
            self._tree.extend({name: jets[name] for name in jets.fields})
        self._pending, self._pending_particles = [], 0
