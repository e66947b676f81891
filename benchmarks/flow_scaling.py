# SPDX-License-Identifier: Apache-2.0
"""Time and memory of particle flow, when many events lie in the detector at once.

usage: python benchmarks/flow_scaling.py FILE...
"""

import resource
import sys

import numpy as np
from measure import Figure, seconds

from k4dnnreco import GravNetPF, read
from k4dnnreco.pflow.event import Event

EVENTS, REPEATS = 100, 3


def main(files: list[str]) -> None:
    sample, algorithm = read(files, n=EVENTS), GravNetPF()
    sample.apply(algorithm)
    events = [event for batch in sample.batches for event in algorithm.read(batch).events()]
    for count in (1, 10, EVENTS):
        groups = (events[i : i + count] for i in range(0, EVENTS, count))
        piled = [Event(*map(np.concatenate, zip(*group, strict=True))) for group in groups]
        times = [
            1e3 * seconds(lambda piled=piled: list(map(algorithm._reconstruct, piled))) / len(piled)
            for _ in range(REPEATS)
        ]
        hits = np.mean([len(event.hits) for event in piled])
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
        print(f"{hits:7.0f} hits: {Figure.of(times)} ms, at most {peak:.0f} MB")


if __name__ == "__main__":
    main(sys.argv[1:])
