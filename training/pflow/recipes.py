# SPDX-License-Identifier: Apache-2.0
"""The configurations that can be trained by name."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from k4dnnreco.edm.ragged import Array
from k4dnnreco.errors import RecoError
from k4dnnreco.pflow.flow import Settings
from k4dnnreco.training.descent import DIVERGED
from k4dnnreco.training.pflow import head, network, paper


@dataclass(frozen=True)
class Recipe:
    stages: Callable[[int, int], tuple[dict[str, nn.Module], int]]
    settings: Settings
    q_min: float
    weights: Mapping[str, float]  #: of the losses


_HEAD = {"energy": 2.0, "kind": 0.3, "repeats": 0.5}
RECIPES = {
    "default": Recipe(
        network.stages,
        Settings(True, 0.003, 2, 8, 0.9, 0.35, 2, 1e30, 0.0, False),
        0.5,
        _HEAD | {"attraction": 0.3, "repulsion": 0.3, "beta": 0.1, "likeness": 0.2, "choice": 3.0},
    ),
    "paper": Recipe(
        paper.stages,
        Settings(False, 0.0, 4, 40, 0.9, 0.5, 0, 14.0, 0.3, False),
        1.0,
        _HEAD | {"attraction": 1.0, "repulsion": 1.0, "beta": 1.0},
    ),
}


class Network(nn.ModuleDict):
    """All stages in torch."""

    def __init__(self, recipe: Recipe, coordinates: int) -> None:
        stages, width = recipe.stages(recipe.settings.blocks, coordinates)
        stages["judge"] = head.Judge(width)
        if recipe.settings.refinements:
            stages["choose"] = head.Choose(width)
        super().__init__(stages)
        self.state_width = width

    def run(self, stage: str, **inputs: Array | Tensor) -> list[Tensor]:
        device = next(self.parameters()).device
        return list(
            self[stage](**{k: torch.as_tensor(v, device=device) for k, v in inputs.items()})
        )

    def array(self, output: Tensor) -> Array:
        values: Array = output.detach().float().cpu().numpy()
        if not np.isfinite(values).all():
            raise RecoError(DIVERGED)
        return values
