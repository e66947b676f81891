# SPDX-License-Identifier: Apache-2.0
"""Our network up to beta and the cluster coordinates, as the stages of pflow/flow.py."""

import torch
from torch import Tensor, nn

from k4dnnreco.pflow.grouping import LINK_FEATURES
from k4dnnreco.pflow.pairs import PAIR_FEATURES
from k4dnnreco.pflow.showers import SHOWER_FEATURES
from k4dnnreco.training.pflow.layers import Around, FeedForward, GravNet, PairLayer, Scaled, rows

WIDTH, PAIR_WIDTH, PAIR_LAYERS = 80, 48, 3
SPHERE = 20.0  #: the radius on which the nodes' directions start, in cluster coordinates
SHIFTS = 3


class Link(nn.Module):
    """The chance that two near hits are of one particle."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = Scaled(LINK_FEATURES, 64, 32, 1)

    def forward(self, features: Tensor) -> tuple[Tensor]:
        return (torch.sigmoid(self.layers(features))[:, 0],)


class Embed(nn.Module):
    """Pair layers over the nodes' neighbours in the detector, and first cluster coordinates.

    Each node starts at its direction, and moves a few times to a learned mean of its neighbours.
    Tracks stay. So a shower draws together, wherever it is, without the network's knowing where.
    """

    def __init__(self, coordinates: int) -> None:
        super().__init__()
        self.nodes = Scaled(SHOWER_FEATURES, 2 * WIDTH, WIDTH)
        self.pairs = Scaled(PAIR_FEATURES, PAIR_WIDTH)
        self.layers = nn.ModuleList(PairLayer(WIDTH, PAIR_WIDTH) for _ in range(PAIR_LAYERS))
        self.scores = nn.Linear(PAIR_WIDTH, 2)
        self.offset = _quiet(WIDTH, coordinates)

    def forward(
        self,
        features: Tensor,
        pairs: Tensor,
        neighbours: Tensor,
        directions: Tensor,
        is_track: Tensor,
    ) -> tuple[Tensor, Tensor, Tensor]:
        nodes, pairs = self.nodes(features), torch.relu(self.pairs(pairs.flatten(0, 1)))
        around = Around.of(neighbours)
        for layer in self.layers:
            nodes, pairs = layer(nodes, pairs, around)
        likeness, pull = self.scores(pairs).T.reshape(2, *neighbours.shape)
        weights = (2 * pull + nn.functional.logsigmoid(likeness)).masked_fill(neighbours < 0, -1e4)
        weights, offset = weights.softmax(-1)[:, None], self.offset(nodes)
        start = offset + nn.functional.pad(SPHERE * directions, (0, offset.shape[1] - 3))
        space = start
        for _ in range(SHIFTS):
            space = torch.where(
                is_track[:, None], start, (weights @ rows(space, around.known))[:, 0]
            )
        return nodes, space, likeness


class Block(nn.Module):
    """GravNet in the cluster coordinates, which it then moves. The last one adds beta's logit."""

    def __init__(self, coordinates: int, is_last: bool) -> None:
        super().__init__()
        self.norm, self.feed = nn.LayerNorm(WIDTH), FeedForward(WIDTH)
        self.gravnet = GravNet(WIDTH, WIDTH, coordinates)
        self.gravnet.space = _quiet(WIDTH, coordinates)
        self.beta = nn.Linear(WIDTH, 1) if is_last else None

    def forward(self, state: Tensor, space: Tensor, neighbours: Tensor) -> tuple[Tensor, Tensor]:
        state = self.feed(state + self.gravnet(self.norm(state), space / 3, neighbours))
        space = space + self.gravnet.space(state)
        if self.beta:
            state = torch.cat([self.beta(state), nn.functional.layer_norm(state, (WIDTH,))], -1)
        return state, space


def _quiet(inputs: int, outputs: int) -> nn.Linear:
    layer = nn.Linear(inputs, outputs, bias=False)
    nn.init.normal_(layer.weight, std=0.003)
    return layer


def stages(blocks: int, coordinates: int) -> tuple[dict[str, nn.Module], int]:
    """With them, the width of the last state."""
    later = {f"block{i}": Block(coordinates, i == blocks - 1) for i in range(blocks)}
    return {"link": Link(), "embed": Embed(coordinates), **later}, 1 + WIDTH
