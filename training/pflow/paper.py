# SPDX-License-Identifier: Apache-2.0
"""The network of Suehara et al., arXiv:2410.08772, on single hits, as the stages of pflow/flow.py.

A state holds the outputs of all blocks so far, the latest last.
"""

import torch
from torch import Tensor, nn

from k4dnnreco.training.pflow.layers import GravNet, dense

FEATURES, START, WIDTH, DENSE = 10, 64, 96, 128


def exchanged(nodes: Tensor) -> Tensor:
    """With the event's mean, least and most of each feature."""
    pooled = torch.cat([nodes.mean(0), nodes.amin(0), nodes.amax(0)])
    return torch.cat([pooled.expand(nodes.shape[0], -1), nodes], -1)


def _layer(inputs: int, outputs: int, activation: type[nn.Module]) -> list[nn.Module]:
    return [nn.Linear(inputs, outputs), activation(), nn.BatchNorm1d(outputs)]


class Embed(nn.Module):
    def __init__(self, following: GravNet) -> None:
        super().__init__()
        self.norm, self.layer = nn.BatchNorm1d(FEATURES), nn.Linear(4 * FEATURES, START)
        self.space = following.space

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        state = self.layer(exchanged(self.norm(features)))
        return state, self.space(state)


class Block(nn.Module):
    def __init__(self, gravnet: GravNet, following: nn.Module) -> None:
        super().__init__()
        self.gravnet, self.width = gravnet, gravnet.own.in_features
        self.after = nn.Sequential(
            nn.BatchNorm1d(WIDTH),
            *_layer(WIDTH, DENSE, nn.Tanh),
            nn.Linear(DENSE, WIDTH),
            nn.Tanh(),
        )
        self.out = nn.Sequential(*_layer(4 * WIDTH, WIDTH, nn.Tanh))
        self.following = following

    def forward(self, state: Tensor, space: Tensor, neighbours: Tensor) -> tuple[Tensor, Tensor]:
        nodes = self.gravnet(state[:, -self.width :], space, neighbours)
        nodes = self.out(exchanged(self.after(nodes)))
        state = torch.cat([state, nodes], -1)
        if isinstance(self.following, Output):
            result: tuple[Tensor, Tensor] = self.following(state[:, START:])
            return result
        return state, self.following(nodes)


class Output(nn.Module):
    def __init__(self, blocks: int, coordinates: int) -> None:
        super().__init__()
        widths = (blocks * WIDTH, DENSE, DENSE, DENSE)
        self.layers = nn.Sequential(*(each for w in widths for each in _layer(w, DENSE, nn.ReLU)))
        self.out = dense(DENSE, 64, 64, 1 + coordinates)

    def forward(self, joined: Tensor) -> tuple[Tensor, Tensor]:
        nodes = self.layers(joined)
        values = self.out(nodes)
        return torch.cat([values[:, :1], nodes], -1), values[:, 1:]


def stages(blocks: int, coordinates: int) -> tuple[dict[str, nn.Module], int]:
    """With them, the width of the last state."""
    layers = [GravNet(WIDTH if i else START, WIDTH) for i in range(blocks)]
    following = [*(layer.space for layer in layers[1:]), Output(blocks, coordinates)]
    later = {f"block{i}": Block(layers[i], following[i]) for i in range(blocks)}
    return {"embed": Embed(layers[0]), **later}, 1 + DENSE
