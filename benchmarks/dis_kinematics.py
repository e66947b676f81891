# SPDX-License-Identifier: Apache-2.0
"""Speed of DIS kinematics on one thread, beside the paper's network in Keras.

usage: python benchmarks/dis_kinematics.py FILE

FILE holds some ten thousand events within a shipped model's range.
"""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np
from measure import Figure, run, seconds

from k4dnnreco import DISKinematics, read
from k4dnnreco.dis.features import PAPER, own_inputs, paper_inputs
from k4dnnreco.dis.measurement import Measurement
from k4dnnreco.dis.network import EVENTS_PER_CALL, DISModel
from k4dnnreco.training.dis import fitting, paper

REPEATS = 7
KERAS_BATCHES = (256, 1024, 4096, 16384)


def main(sample: str, output: Path) -> None:
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    fitting.use_threads(1)
    events, algorithm = read(sample), DISKinematics()
    events.apply(algorithm)  # from here on, all columns are in memory
    pieces = [algorithm.measure(batch).measurement for batch in events.batches]
    measured = Measurement(*map(np.concatenate, zip(*pieces, strict=True)))
    measured = measured.take(np.flatnonzero(measured.is_complete))
    n = len(measured.events)

    model = DISModel(algorithm.provenance["model"])
    groups = np.split(np.arange(n), range(EVENTS_PER_CALL, n, EVENTS_PER_CALL))
    blocks = [own_inputs(measured.take(group)) for group in groups]
    inputs = paper_inputs(measured)["paper"]
    peer = paper.layer_stack(len(PAPER), 3)  # its weights do not matter for its speed

    def in_keras(size: int) -> float:
        """predict_on_batch is a compiled graph without predict's overhead."""
        parts = np.split(inputs, range(size, n, size))
        return seconds(lambda: [peer.predict_on_batch(part) for part in parts]) / n

    best = min(KERAS_BATCHES, key=lambda size: min(in_keras(size), in_keras(size)))
    theirs, network, whole = [], [], []
    for _ in range(REPEATS):
        theirs.append(in_keras(best))
        network.append(seconds(lambda: [model(**block) for block in blocks]) / n)
        whole.append(seconds(lambda: events.apply(algorithm)) / len(events))
    print(f"{len(events)} events from {events.detector.name}; microseconds an event, and ratio")
    print(f"the paper's network, {best} at a time  {Figure.of([1e6 * t for t in theirs]):.2f}")
    for title, times in (("our network", network), ("DISKinematics", whole)):
        ratio = Figure.of([a / b for a, b in zip(theirs, times, strict=True)])
        print(f"{title:35}  {Figure.of([1e6 * t for t in times]):.2f}   {ratio:.2f}")

    job = (sys.executable, "-m", "k4dnnreco", "run", "reco.py", "--IOSvc.Output", output)
    single = [run(*job, "--IOSvc.Input", sample, "-n", 1).seconds for _ in range(3)]
    print(f"job of one event           {Figure.of(single):.2f} s")
    for copies in (1, 10):
        usage = run(*job, "--IOSvc.Input", *[sample] * copies)
        size = f"{copies * len(events):7} events"
        print(f"job of {size}      {usage.seconds:.1f} s, {usage.megabytes:.0f} MB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(sys.argv[1], Path(folder, "kinematics.root"))
