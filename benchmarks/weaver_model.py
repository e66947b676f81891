# SPDX-License-Identifier: Apache-2.0
"""Speed of a model from weaver in ParTTagger, beside its padded self with one call a jet.

usage: python benchmarks/weaver_model.py MODEL.onnx PREPROCESSING.json CONVENTION FILE

The padded time is that of the network alone. Ours includes the variables and the tags.
"""

import os
import sys

import numpy as np
from measure import Figure, seconds

from k4dnnreco import JetClustering, ParTTagger, read

REPEATS, EVENTS = 5, 200


def main(model: str, preprocessing: str, convention: str, sample: str) -> None:
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    events = read(sample, n=EVENTS).apply(JetClustering())
    tagger = ParTTagger(Model=model, Preprocessing=preprocessing, Convention=convention)
    start = seconds(lambda: tagger.prepare(events.context.copy()))
    (batch,) = events.batches
    jets, particles, _ = tagger.members(batch)
    network, lists = tagger._model.network, tagger._model.inputs(jets, particles)
    difference = np.abs(network.scores(lists) - network.scores(lists, network.padded)).max()
    ours, padded = [], []
    for _ in range(REPEATS):
        padded.append(1e3 * seconds(lambda: network.scores(lists, network.padded)) / len(jets))
        ours.append(1e3 * seconds(lambda: tagger.execute(batch)) / len(jets))
    print(f"{len(jets)} jets of {len(particles) / len(jets):.1f} particles, ms each")
    print(f"padded      {Figure.of(padded)}")
    print(f"ParTTagger  {Figure.of(ours)}, after a start of {start:.1f} s")
    print(f"ratio       {Figure.of([a / b for a, b in zip(padded, ours, strict=True)])}")
    print(f"the scores differ by at most {difference:.1e}")


if __name__ == "__main__":
    main(*sys.argv[1:])
