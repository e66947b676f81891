# SPDX-License-Identifier: Apache-2.0
"""The ntuples that the tagger is trained on."""

from collections.abc import Mapping

import awkward as ak
import numpy as np

from k4dnnreco.algorithm import Context
from k4dnnreco.dumping import NtupleWriter
from k4dnnreco.edm import Batch, Collection
from k4dnnreco.edm.ragged import lengths
from k4dnnreco.errors import RecoError
from k4dnnreco.jets.constituents import JetFeatureAlgorithm
from k4dnnreco.jets.features import NAMES
from k4dnnreco.jets.identification import true_particles, truth_links
from k4dnnreco.jets.labels import CLASSES, METHODS, labels
from k4dnnreco.jets.origins import TARGETS, origins
from k4dnnreco.properties import Property

FORMAT_VERSION = 1
TREE = "jets"
BASKET_PARTICLES = 100_000
_OF_JETS: dict[str, type] = {"event": np.int64, "label": np.int32, "sign": np.int32}
_OF_JETS |= dict.fromkeys(("energy", "momentum", "cos_theta"), np.float32)
_UNLABELLED = "jets without a label left out"


class JetDump(JetFeatureAlgorithm):
    """Writes the tagger's features and a truth label to the job's output file, a jet an entry."""

    Label = Property(
        "higgs",
        "by the Higgs decay, by matching, or the class of every jet",
        choices=(*METHODS, *CLASSES),
    )

    def initialize(self, context: Context) -> None:
        super().initialize(context)
        if context.roles.get("truth") in context.types or "Truth" in self.settings:
            self.require_truth(context)
        elif self.Label in METHODS:
            raise RecoError(
                f"the input has no truth: name the jets' class with --{self.name}.Label"
            )
        self._links = truth_links(context) if self.Truth else ""
        self.resolved |= {name: name for name in [self._links] if name}
        columns = dict.fromkeys(NAMES, "float32") | dict.fromkeys(TARGETS, "int32")
        branches = {**_OF_JETS, "particle": columns}
        self._writer = NtupleWriter(self, context, TREE, FORMAT_VERSION, branches, BASKET_PARTICLES)
        self._events = 0

    def execute(self, batch: Batch) -> Mapping[str, Collection]:
        jets, particles, values, energy = self.features(batch)
        targets = np.zeros((len(particles), len(TARGETS)), np.int32)
        if self._links:
            targets = origins(true_particles(particles, batch[self._links]), batch[self.Truth])
        unknown = values[targets[:, TARGETS.index("species")] == 0, NAMES.index("has_track")]
        self.counts["tracks without a true particle"] += int(unknown.sum())
        if self.Truth:
            code, sign = labels(jets, batch[self.Truth], self.Label)
        else:
            code, sign = np.full(len(jets), CLASSES[self.Label]), np.zeros(len(jets))
        self.counts[_UNLABELLED] += int((code == 0).sum())
        counts, momentum = lengths(particles.offsets), np.linalg.norm(jets.xyz("momentum"), axis=1)
        kept = (code != 0) & (counts > 0)
        cosine = jets["momentum.z"] / np.maximum(momentum, 1e-30)
        own = (self._events + jets.event, code, sign, energy, momentum, cosine)
        entries = {
            name: column[kept].astype(type_)
            for (name, type_), column in zip(_OF_JETS.items(), own, strict=True)
        }
        columns = [
            ak.contents.NumpyArray(column)
            for table in (values, targets)
            for column in np.ascontiguousarray(table[kept.repeat(counts)].T)
        ]
        rows = ak.contents.RecordArray(columns, [*NAMES, *TARGETS])
        self._writer.add(entries | {"particle": ak.unflatten(rows, counts[kept])}, len(rows))
        self._events += batch.n_events
        return {}

    def finalize(self) -> None:
        if not self._writer.entries and self.counts[_UNLABELLED]:
            what = "no event has a Higgs decay to" if self.Label == "higgs" else "no jet matches"
            raise RecoError(
                f"{what} one of {', '.join(CLASSES)}: choose another --{self.name}.Label"
            )
        self._writer.close()
