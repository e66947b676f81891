# SPDX-License-Identifier: Apache-2.0
"""From a torch network to a checked ONNX model with its card."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from torch.export import Dim

from k4dnnreco.edm.ragged import Array
from k4dnnreco.errors import RecoError
from k4dnnreco.jets.pairs import pair_features
from k4dnnreco.models import Model
from k4dnnreco.training.jets.network import ParticleTransformer, Probabilities, Shape
from k4dnnreco.training.model_file import save
from k4dnnreco.training.onnx_export import traced

CHECKED_SHAPES = ((1, 1), (3, 2), (1, 7), (5, 33), (2, 150))  #: jets and particles
TOLERANCE = 1e-4


def export(network: ParticleTransformer, card: dict[str, Any], rows: Array, path: Path) -> None:
    """Write the model, and compare it with torch on jets drawn from the particles `rows`."""
    probabilities = Probabilities(network).cpu().eval()
    random = np.random.default_rng(0)

    def draw(jets: int, particles: int) -> tuple[Array, Array]:
        block = rows[random.integers(len(rows), size=(jets, particles))]
        return block, pair_features(block)

    proto = traced(
        probabilities,
        tuple(map(torch.from_numpy, draw(3, 5))),
        input_names=["particles", "pairs"],
        output_names=["probabilities"],
        dynamic_shapes=({0: "jets", 1: "length"}, dict.fromkeys((1, 2, 3), Dim.DYNAMIC)),
        optimize=False,  # so that the weights keep their names; onnxruntime optimises on loading
    )
    stored = {each.name for each in proto.graph.initializer}
    for name, weights in probabilities.state_dict().items():
        if name not in stored:  # only training uses it
            proto.graph.initializer.append(onnx.numpy_helper.from_array(weights.numpy(), name))
    save(proto, card, path)

    model = Model(str(path), card["task"], {})
    for shape in CHECKED_SHAPES:
        block, pairs = draw(*shape)
        with torch.no_grad():
            expected = probabilities(torch.from_numpy(block), torch.from_numpy(pairs)).numpy()
        difference = np.abs(model(particles=block, pairs=pairs) - expected).max()
        if not difference < TOLERANCE:
            raise RecoError(
                f"ONNX and torch differ by {difference:g} for jets of {shape[1]} particles"
            )


def imported(model: Model, shape: Shape) -> dict[str, torch.Tensor]:
    """The weights of a model that `export` wrote."""
    stored = {each.name: each for each in onnx.load(model.path).graph.initializer}
    names = ParticleTransformer(shape).state_dict()
    if any(f"network.{name}" not in stored for name in names):
        raise RecoError(f"{model.name} is not of the network that train-jets has")
    return {
        name: torch.tensor(onnx.numpy_helper.to_array(stored[f"network.{name}"])) for name in names
    }
