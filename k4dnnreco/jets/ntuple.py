# SPDX-License-Identifier: Apache-2.0
"""The ntuples that the tagger is trained on."""

from collections.abc import Mapping

import awkward as ak
import numpy as np

from k4dnnreco import properties
from k4dnnreco.algorithm import Context
from k4dnnreco.dumping import NtupleWriter
from k4dnnreco.edm import MC_PARTICLE, Batch, Collection
from k4dnnreco.edm.ragged import lengths
from k4dnnreco.errors import RecoError
from k4dnnreco.jets.constituents import JetFeatureAlgorithm, JetFeatures
from k4dnnreco.jets.features import NAMES
from k4dnnreco.jets.labels import CLASSES, higgs_decays
from k4dnnreco.properties import Property

FORMAT_VERSION = 1
TREE = "jets"
BASKET_PARTICLES = 100_000


class JetDump(JetFeatureAlgorithm):
    """Writes the tagger's features and a truth label to the job's output file, a jet an entry."""

    Label = Property(
        "higgs", "the class of every jet, or that of the Higgs decay", choices=("higgs", *CLASSES)
    )
    Truth = properties.Input(MC_PARTICLE, "for the Higgs decay", role="truth", optional=True)

    def initialize(self, context: Context) -> None:
        super().initialize(context)
        if self.Label == "higgs" and self.Truth not in context.types:
            raise RecoError(
                f"the input has no truth: name the jets' class with --{self.name}.Label"
            )
        branches: dict[str, object] = {"event": np.int64, "label": np.int32, "energy": np.float32}
        branches |= {"particle": dict.fromkeys(NAMES, "float32")}
        self._writer = NtupleWriter(self, context, TREE, FORMAT_VERSION, branches, BASKET_PARTICLES)
        self._events = 0

    def execute(self, batch: Batch) -> Mapping[str, Collection]:
        features = self.features(batch)
        if self.Label == "higgs":
            labels = higgs_decays(batch[self.Truth])[features.jets.event]
        else:
            labels = np.full(len(features.jets), CLASSES[self.Label])
        self.counts["jets without a label left out"] += int((labels == 0).sum())
        self._add(features, labels)
        self._events += batch.n_events
        return {}

    def finalize(self) -> None:
        if not self._writer.entries and self.counts["jets without a label left out"]:
            raise RecoError(
                f"no event has a Higgs decay to one of {', '.join(CLASSES)}: "
                f"name the jets' class with --{self.name}.Label"
            )
        self._writer.close()

    def _add(self, features: JetFeatures, labels: np.ndarray) -> None:
        counts = lengths(features.offsets)
        kept = (labels != 0) & (counts > 0)
        columns = np.ascontiguousarray(features.values[kept.repeat(counts)].T)
        rows = ak.contents.RecordArray(list(map(ak.contents.NumpyArray, columns)), list(NAMES))
        jets = {
            "event": self._events + features.jets.event[kept],
            "label": labels[kept].astype(np.int32),
            "energy": features.energy[kept].astype(np.float32),
            "particle": ak.unflatten(rows, counts[kept]),
        }
        self._writer.add(jets, columns.shape[1])
