# SPDX-License-Identifier: Apache-2.0
"""The layers of the networks. Each works on one event, with `neighbours` [nodes, k] given."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor, nn

GATES = 4


def rows(values: Tensor, places: Tensor) -> Tensor:
    """`values[places]`, in the form whose gradient is quickest."""
    return values.index_select(0, places.reshape(-1)).reshape(*places.shape, values.shape[1])


def squared_distances(points: Tensor, others: Tensor, places: Tensor) -> Tensor:
    """From each point to those of the others that `places` lists for it."""
    steps = rows(others, places).flatten(1) - points.repeat(1, places.shape[1])
    return (
        (steps * steps).reshape(-1, points.shape[1]) @ points.new_ones(points.shape[1], 1)
    ).reshape(places.shape)


def summed(values: Tensor, places: Tensor, like: Tensor) -> Tensor:
    """For each row of `like`, the sum of the `values` that have its place."""
    return values.new_zeros(like.shape[0], values.shape[1]).index_add(0, places, values)


def dense(*widths: int) -> nn.Sequential:
    layers: list[nn.Module] = []
    for before, after in pairwise(widths):
        layers += [nn.Linear(before, after), nn.ReLU()]
    return nn.Sequential(*layers[:-1])


class Scaled(nn.Module):
    """Dense layers on standardised features. It takes the scales from what it sees at first."""

    mean: Tensor
    scale: Tensor

    def __init__(self, *widths: int) -> None:
        super().__init__()
        self.layers = dense(*widths)
        self.register_buffer("mean", torch.zeros(widths[0]))
        self.register_buffer("scale", torch.ones(widths[0]))
        self.seen: list[Tensor] | None = None

    def fit(self) -> None:
        if self.seen:
            values = torch.cat(self.seen)
            self.mean, self.scale = values.mean(0), 1 / values.std(0, correction=0).clamp(min=0.2)
        self.seen = None

    def forward(self, features: Tensor) -> Tensor:
        if self.seen is not None:
            self.seen.append(features.reshape(-1, features.shape[-1]))
        first = self.layers[0]
        assert isinstance(first, nn.Linear)
        weight = first.weight * self.scale  # folded into constants on export
        values = nn.functional.linear(features, weight, first.bias - weight @ self.mean)
        for layer in list(self.layers)[1:]:
            values = layer(values)
        return values


@contextmanager
def fitting_scales(*modules: nn.Module) -> Iterator[None]:
    """All `Scaled` layers in them take their scales from what they see meanwhile."""
    scaled = [each for module in modules for each in module.modules() if isinstance(each, Scaled)]
    for each in scaled:
        each.seen = []
    with torch.no_grad():
        yield
    for each in scaled:
        each.fit()


class GravNet(nn.Module):
    """The layer of Qasim et al., arXiv:1902.07987. Its user searches the neighbours in `space`."""

    def __init__(self, inputs: int, outputs: int, dimensions: int = 4, shared: int = 22) -> None:
        super().__init__()
        self.space, self.shared = nn.Linear(inputs, dimensions), nn.Linear(inputs, shared)
        self.own, self.gathered = (
            nn.Linear(inputs, outputs, bias=False),
            nn.Linear(2 * shared, outputs),
        )

    def forward(self, nodes: Tensor, space: Tensor, neighbours: Tensor) -> Tensor:
        squared = squared_distances(space, space, neighbours)[..., None]
        weights = torch.exp(-10 * squared.clamp(max=4))  # beyond it come slow subnormal numbers
        messages = rows(self.shared(nodes), neighbours) * weights
        result: Tensor = self.own(nodes) + self.gathered(
            torch.cat([messages.mean(1), messages.max(1).values], -1)
        )
        return result


class FeedForward(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(nn.LayerNorm(width), dense(width, 3 * width // 2, width))

    def forward(self, nodes: Tensor) -> Tensor:
        result: Tensor = nodes + self.layers(nodes)
        return result


class PairLayer(nn.Module):
    """Each pair is updated from its two nodes, and each node from gated sums of its pairs."""

    def __init__(self, width: int, pair_width: int) -> None:
        super().__init__()
        self.norm, self.pair = nn.LayerNorm(width), nn.Linear(pair_width, pair_width, bias=False)
        self.own, self.other = (
            nn.Linear(width, pair_width),
            nn.Linear(width, pair_width, bias=False),
        )
        self.gates, self.out = nn.Linear(pair_width, GATES), nn.Linear(GATES * pair_width, width)
        self.feed = FeedForward(width)

    def forward(self, nodes: Tensor, pairs: Tensor, around: "Around") -> tuple[Tensor, Tensor]:
        """`pairs` has a row for each node and neighbour."""
        normed, count = self.norm(nodes), around.known.shape[1]
        both = rows(self.other(normed), around.known) + self.own(normed)[:, None]
        pairs = torch.relu(both.flatten(0, 1).addmm(pairs, self.pair.weight.T))
        gates = (torch.sigmoid(self.gates(pairs)) * around.weights).reshape(-1, count, GATES)
        sums = gates.transpose(1, 2) @ pairs.reshape(-1, count, pairs.shape[1])
        return self.feed(nodes + self.out(sums.flatten(1))), pairs


class Around(NamedTuple):
    """The neighbours, laid out so that ONNX need not broadcast along short rows, which is slow."""

    known: Tensor
    weights: Tensor  #: of each pair's gates

    @classmethod
    def of(cls, neighbours: Tensor) -> "Around":
        """A neighbour of -1 is none."""
        weights = (neighbours >= 0).reshape(-1, 1) / GATES
        return cls(neighbours.clamp(min=0), weights @ weights.new_ones(1, GATES))
