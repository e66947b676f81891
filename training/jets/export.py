# SPDX-License-Identifier: Apache-2.0
"""From a torch network to a checked ONNX model with its card."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch

from k4dnnreco.edm.ragged import Array
from k4dnnreco.errors import RecoError
from k4dnnreco.models import Model
from k4dnnreco.training.jets.network import ParticleTransformer, Probabilities, Shape
from k4dnnreco.training.onnx_export import save, traced

CHECKED_SHAPES = ((1, 1), (3, 2), (1, 7), (5, 33), (2, 150))  #: jets and particles
TOLERANCE = 1e-4


def export(network: ParticleTransformer, card: dict[str, Any], rows: Array, path: Path) -> None:
    """Write the model, and compare it with torch on jets drawn from the particles `rows`."""
    probabilities = Probabilities(network).cpu().eval()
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
        optimize=False,  # so that the weights keep their names; onnxruntime optimises on loading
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


def imported(model: Model) -> tuple[Shape, dict[str, torch.Tensor]]:
    """The shape and the weights of a model that `export` wrote."""
    shape = Shape(**model.card["training"]["shape"])
    stored = {each.name: each for each in onnx.load(model.path).graph.initializer}
    names = ParticleTransformer(shape).state_dict()
    if any(f"network.{name}" not in stored for name in names):
        raise RecoError(f"{model.name} is not of the network that train-jets has")
    return shape, {
        name: torch.tensor(onnx.numpy_helper.to_array(stored[f"network.{name}"])) for name in names
    }
