# SPDX-License-Identifier: Apache-2.0
"""Jet energy resolution of central events, whole and with their hemispheres reconstructed apart.

usage: python benchmarks/hemispheres.py FILE...

The files have hits, tracks and their truth. A network that has learnt the total does worse apart.
"""

import sys
import warnings

import numpy as np

from k4dnnreco import GravNetPF, read
from k4dnnreco.edm import sums
from k4dnnreco.edm.edm4hep import STABLE
from k4dnnreco.pflow.event import Event
from k4dnnreco.pflow.matching import LabellingAlgorithm
from k4dnnreco.pflow.metrics import (
    CENTRAL_COSINE,
    jet_energy_resolution,
    resolution_ratio,
    thrust_axis,
)


def energy_sums(files: list[str]) -> np.ndarray:
    """For each event: whole, split by the true particles' momenta, and split by position.

    Then Pandora's, or NaN.
    """
    flow = GravNetPF(Output="Again", Clusters="AgainClusters", PID="AgainPID")
    events, labeller, rows = read(files), LabellingAlgorithm(), []
    for algorithm in (flow, labeller):
        algorithm.prepare(events.context.copy())

    def total(event: Event, hits: np.ndarray, tracks: np.ndarray) -> float:
        halves = (Event(event.hits[hits == s], event.tracks[tracks == s]) for s in (False, True))
        return sum(flow._reconstruct(half).p4[:, 3].sum() for half in halves)

    for batch in events.batches:
        inputs, labelled = flow.read(batch), labeller.label(batch)
        truth, momenta = labelled.truth, labelled.truth.xyz("momentum")
        of_hits = np.append(labelled.hit_labels, -1)[inputs.hits.find(labelled.hits)]
        of_tracks = np.append(labelled.track_labels, -1)[inputs.tracks.find(labelled.tracks)]
        pandora = np.full(batch.n_events, np.nan)
        if "PandoraPFOs" in batch:
            pandora = sums(batch["PandoraPFOs"]["energy"], batch["PandoraPFOs"].offsets)
        for i, event in enumerate(inputs.events()):
            axis = thrust_axis(momenta[(truth.event == i) & (truth["generatorStatus"] == STABLE)])
            if abs(axis[2]) < CENTRAL_COSINE:
                placed = [each[:, :3] @ axis > 0 for each in event]
                own = (of_hits[inputs.hits.event == i], of_tracks[inputs.tracks.event == i])
                true = [
                    np.where(label >= 0, momenta[label] @ axis > 0, side)
                    for label, side in zip(own, placed, strict=True)
                ]
                whole = [side | True for side in placed]
                rows.append([*(total(event, *s) for s in (whole, true, placed)), pandora[i]])
    return np.array(rows)


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    *ours, pandora = energy_sums(sys.argv[1:]).T
    for name, own in zip(("whole", "apart by truth", "apart by position"), ours, strict=True):
        resolution, mean = jet_energy_resolution(own)
        ratios = [resolution_ratio(own, other).text(3) for other in (ours[0], pandora)]
        print(f"{name:18} {resolution.percent()} %, mean90 {mean.text()} GeV; ", end="")
        print(f"over the whole event's {ratios[0]}, and over Pandora's {ratios[1]}")
