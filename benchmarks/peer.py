# SPDX-License-Identifier: Apache-2.0
"""The peers' way to tag: weaver-core's ParT in onnxruntime, one call a jet, padded to 150.

The weights are random, since the time does not depend on them, and only the network is timed:
making its features would add to it. Run this file to export the model once, where torch is.
"""

import sys
import warnings
from pathlib import Path

import numpy as np
import onnxruntime
from measure import seconds

FEATURES, PADDED, CLASSES = 35, 150, 7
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
    import torch  # noqa: PLC0415
    from weaver.nn.model.ParticleTransformer import ParticleTransformer  # noqa: PLC0415

    network = ParticleTransformer(
        FEATURES, CLASSES, "ee", num_layers=3, num_cls_layers=1, for_inference=True
    ).eval()
    example = tuple(map(torch.from_numpy, inputs(30).values()))
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(network, example, path, input_names=NAMES, dynamo=False)


class Peer:
    def __init__(self, path: Path) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
        self._jets = [inputs(particles) for particles in range(10, 60)]
        self.seconds_per_jet()

    def seconds_per_jet(self) -> float:
        total = seconds(lambda: [self._session.run(None, jet) for jet in self._jets])
        return total / len(self._jets)


if __name__ == "__main__":
    export(Path(sys.argv[1]))
