# SPDX-License-Identifier: Apache-2.0
"""The ntuples that DIS networks are trained on: each event's measurement and its truth."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import uproot

from k4dnnreco.algorithm import Context
from k4dnnreco.dis import truth
from k4dnnreco.dis.measurement import EVENT, NEUTRAL, SLOTS, Measurement
from k4dnnreco.dis.measuring import MeasuringAlgorithm
from k4dnnreco.dumping import HEADER, NtupleWriter
from k4dnnreco.edm import Batch, Collection
from k4dnnreco.edm.ragged import Array
from k4dnnreco.errors import RecoError

FORMAT_VERSION = 1
TREE = "dis"
BASKET_EVENTS = 20_000
TRUTH = np.dtype([(name, np.float64) for name in truth.NAMES])
_PARTS = (("", EVENT, ()), ("neutral_", NEUTRAL, (SLOTS,)), ("true_", TRUTH, ()))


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
            for prefix, record, shape in _PARTS
            for name in record.names or ()
        }
        self._writer = NtupleWriter(self, context, TREE, FORMAT_VERSION, branches, BASKET_EVENTS)

    def execute(self, batch: Batch) -> Mapping[str, Collection]:
        labelled = self.label(batch)
        has_truth = np.isfinite(labelled.truth["Q2"])
        self.counts["events without a true lepton left out"] += int((~has_truth).sum())
        entries = {
            prefix + name: part[name].astype(np.float32)
            for (prefix, _, _), part in zip(_PARTS, labelled.where(has_truth), strict=True)
            for name in part.dtype.names or ()
        }
        self._writer.add(entries, int(has_truth.sum()))
        return {}

    def finalize(self) -> None:
        if not self._writer.entries and self.counts["events without a true lepton left out"]:
            raise RecoError(f"no event of {self.Truth} has beams and a scattered lepton")
        self._writer.close()


def read_ntuples(paths: Sequence[str]) -> tuple[Labelled, list[dict[str, Any]]]:
    pieces, headers = zip(*map(read_ntuple, paths), strict=True)
    for path, header in zip(paths, headers, strict=True):
        if header["detector"] != headers[0]["detector"]:
            raise RecoError(f"{path} is from another detector than {paths[0]}")
    return Labelled.joined(pieces) if len(pieces) > 1 else pieces[0], list(headers)


def read_ntuple(path: str) -> tuple[Labelled, dict[str, Any]]:
    """The events and the header of a file that DISDump wrote."""
    try:
        with uproot.open({path: None}) as file:
            if HEADER not in file or TREE not in file:
                raise RecoError(f"{path} is no DIS ntuple: make one with dump_dis.py")
            header = json.loads(str(file[HEADER]))
            if (version := header["format_version"]) != FORMAT_VERSION:
                raise RecoError(
                    f"{path} has ntuple version {version}; this k4dnnreco reads {FORMAT_VERSION}"
                )
            tree = file[TREE]
            parts = [np.empty((tree.num_entries, *shape), record) for _, record, shape in _PARTS]
            for block, span in tree.iterate(library="np", step_size=BASKET_EVENTS, report=True):
                for (prefix, record, _), part in zip(_PARTS, parts, strict=True):
                    for name in record.names or ():
                        part[name][span.start : span.stop] = block[prefix + name]
    except (RecoError, FileNotFoundError):
        raise
    except Exception as error:  # uproot's errors share no other base
        cause = str(error).partition("\n")[0]
        raise RecoError(f"{path} is not a readable ntuple of dump_dis.py: {cause}") from error
    return Labelled(*parts), header
