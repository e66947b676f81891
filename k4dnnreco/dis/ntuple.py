# SPDX-License-Identifier: Apache-2.0
"""The ntuples that DIS networks are trained on: each event's measurement and its truth."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from k4dnnreco.algorithm import Context
from k4dnnreco.dis import truth
from k4dnnreco.dis.measurement import EVENT, NEUTRAL, SLOTS, Measurement
from k4dnnreco.dis.measuring import MeasuringAlgorithm
from k4dnnreco.dumping import NtupleWriter
from k4dnnreco.edm import Batch, Collection
from k4dnnreco.edm.ragged import Array
from k4dnnreco.errors import RecoError

FORMAT_VERSION = 1
TREE = "dis"
BASKET_EVENTS = 20_000
TRUTH = np.dtype([(name, np.float64) for name in truth.NAMES])
PARTS = (("", EVENT, ()), ("neutral_", NEUTRAL, (SLOTS,)), ("true_", TRUTH, ()))


class Labelled(NamedTuple):
    """Events with their truth."""

    events: Array
    neutrals: Array
    truth: Array

    @property
    def measurement(self) -> Measurement:
        return Measurement(self.events, self.neutrals)

    def where(self, mask: Array | slice) -> "Labelled":
        return Labelled(*(part[mask] for part in self))

    @classmethod
    def joined(cls, pieces: Sequence["Labelled"]) -> "Labelled":
        return cls(*map(np.concatenate, zip(*pieces, strict=True)))


class LabellingAlgorithm(MeasuringAlgorithm):
    def initialize(self, context: Context) -> None:
        if self.Truth in self.absent and context.complete:
            raise RecoError(f"{self.name} needs the generator's record, and the input has none")
        super().initialize(context)

    def label(self, batch: Batch) -> Labelled:
        electrons, measurement = self.measure(batch)
        labels = np.empty(batch.n_events, TRUTH)
        found = electrons.xyz("momentum")
        for name, values in truth.true_kinematics(batch[self.Truth], found).items():
            labels[name] = values
        return Labelled(*measurement, labels)


class DISDump(LabellingAlgorithm):
    """Writes each event's measurement and true kinematics to the job's output file."""

    def initialize(self, context: Context) -> None:
        super().initialize(context)
        branches = {
            prefix + name: np.dtype((np.float32, shape))
            for prefix, record, shape in PARTS
            for name in record.names or ()
        }
        self._writer = NtupleWriter(self, context, TREE, FORMAT_VERSION, branches, BASKET_EVENTS)

    def execute(self, batch: Batch) -> Mapping[str, Collection]:
        labelled = self.label(batch)
        has_truth = np.isfinite(labelled.truth["Q2"])
        self.counts["events without a true lepton left out"] += int((~has_truth).sum())
        entries = {
            prefix + name: part[name].astype(np.float32)
            for (prefix, _, _), part in zip(PARTS, labelled.where(has_truth), strict=True)
            for name in part.dtype.names or ()
        }
        self._writer.add(entries, int(has_truth.sum()))
        return {}

    def finalize(self) -> None:
        if not self._writer.entries and self.counts["events without a true lepton left out"]:
            raise RecoError(f"no event of {self.Truth} has beams and a scattered lepton")
        self._writer.close()
