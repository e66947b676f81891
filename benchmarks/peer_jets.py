# SPDX-License-Identifier: Apache-2.0
"""The peers' way to tag: weaver-core's ParT in onnxruntime, one call a jet, padded to 150.

The weights are random, since the time does not depend on them, and only the network is timed:
making its features would add to it.
"""

import warnings
from pathlib import Path

import numpy as np
import onnxruntime
import torch
from measure import seconds
from weaver.nn.model.ParticleTransformer import ParticleTransformer

FEATURES, PADDED, CLASSES, JETS_PER_EVENT = 35, 150, 7, 2
NAMES = ("pf_features", "pf_vectors", "pf_mask")


def inputs(particles: int) -> dict[str, np.ndarray]:
    random = np.random.default_rng(particles)
    mask = (np.arange(PADDED) < particles).reshape(1, 1, PADDED)
    momenta = random.normal(size=(1, 3, PADDED))
    vectors = np.concatenate(
        [momenta, np.linalg.norm(momenta, axis=1, keepdims=True) + 0.1], axis=1
    )
    arrays = (random.normal(size=(1, FEATURES, PADDED)) * mask, vectors, mask)
    return {name: array.astype(np.float32) for name, array in zip(NAMES, arrays, strict=True)}


def export(path: Path) -> None:
    """As weaver does: width 128, 3 + 1 blocks, and its defaults for the rest."""
    network = ParticleTransformer(
        FEATURES, CLASSES, "ee", num_layers=3, num_cls_layers=1, for_inference=True
    ).eval()
    example = tuple(map(torch.from_numpy, inputs(30).values()))
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(network, example, path, input_names=NAMES, dynamo=False)


class Peer:
    def __init__(self, sample: Path) -> None:
        export(path := sample.with_suffix(".onnx"))
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
        self._jets = [inputs(particles) for particles in range(10, 60)]
        self.seconds_per_event(False)

    def seconds_per_event(self, _batched: bool) -> dict[str, float]:
        total = seconds(lambda: [self._session.run(None, jet) for jet in self._jets])
        return {"weaver": JETS_PER_EVENT * total / len(self._jets)}
