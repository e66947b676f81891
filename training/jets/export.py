# SPDX-License-Identifier: Apache-2.0
"""From a torch network to a checked ONNX model with its card."""

from pathlib import Path
from typing import Any

import numpy as np
import torch

from k4dnnreco.edm.ragged import Array
from k4dnnreco.errors import RecoError
from k4dnnreco.models import Model
from k4dnnreco.training.jets.network import ParticleTransformer
from k4dnnreco.training.onnx_export import save, traced

CHECKED_SHAPES = ((1, 1), (3, 2), (1, 7), (5, 33), (2, 150))  #: jets and particles
TOLERANCE = 1e-4


def export(network: ParticleTransformer, card: dict[str, Any], rows: Array, path: Path) -> None:
    """Write the model, and compare it with torch on jets drawn from the particles `rows`."""
    probabilities = torch.nn.Sequential(network, torch.nn.Softmax(-1)).cpu().eval()
    random = np.random.default_rng(0)

    def draw(jets: int, particles: int) -> Array:
        block: Array = rows[random.integers(len(rows), size=(jets, particles))]
        return block

    proto = traced(
        probabilities,
        (torch.from_numpy(draw(3, 5)),),
        input_names=["particles"],
        output_names=["probabilities"],
        dynamic_shapes=({0: "jets", 1: "length"},),
    )
    save(proto, card, path)

    model = Model(str(path), card["task"])
    for shape in CHECKED_SHAPES:
        block = draw(*shape)
        with torch.no_grad():
            expected = probabilities(torch.from_numpy(block)).numpy()
        if not (difference := np.abs(model(particles=block) - expected).max()) < TOLERANCE:
            raise RecoError(
                f"ONNX and torch differ by {difference:g} for jets of {shape[1]} particles"
            )
