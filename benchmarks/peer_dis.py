# SPDX-License-Identifier: Apache-2.0
"""The DIS paper's network in Keras, without the time to make its inputs."""

import numpy as np
from measure import seconds

from k4dnnreco.dis.features import PAPER
from k4dnnreco.training.dis import fitting, paper

BATCHES = (256, 1024, 4096, 16384)
ALONE = 200  #: events to time, one at a time


class Peer:
    def __init__(self, _sample) -> None:
        fitting.use_threads(1)
        self._network = paper.layer_stack(len(PAPER), 3)  # its weights do not matter for its speed
        shape = (max(BATCHES), len(PAPER))
        self._inputs = np.random.default_rng(0).normal(size=shape).astype(np.float32)
        self._best = min(BATCHES, key=lambda size: min(self._timed(size), self._timed(size)))
        self._timed(1)

    def seconds_per_event(self, batched: bool) -> dict[str, float]:
        return {"Keras": self._timed(self._best if batched else 1)}

    def _timed(self, size: int) -> float:
        """predict_on_batch is a compiled graph without predict's overhead."""
        parts = np.split(self._inputs, len(self._inputs) // size)[:ALONE]
        total = seconds(lambda: [self._network.predict_on_batch(part) for part in parts])
        return total / (size * len(parts))
