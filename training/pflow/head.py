# SPDX-License-Identifier: Apache-2.0
"""The stages that work on the network's own clusters."""

import torch
from torch import Tensor, nn

from k4dnnreco.pflow.flow import NEUTRAL_KINDS
from k4dnnreco.pflow.pairs import PAIR_FEATURES
from k4dnnreco.pflow.showers import SHOWER_FEATURES
from k4dnnreco.training.pflow.layers import (
    Around,
    PairLayer,
    Scaled,
    dense,
    rows,
    squared_distances,
    summed,
)

WIDTH, PAIR_WIDTH, PAIR_LAYERS, POOLED = 80, 48, 2, 32


def with_energy(verdicts: Tensor, deposits: Tensor) -> Tensor:
    """The first column becomes GeV."""
    scale = ((deposits + 0.2) * (deposits > 0))[:, None]
    return torch.cat([nn.functional.softplus(verdicts[:, :1]) * scale, verdicts[:, 1:]], -1)


class Judge(nn.Module):
    """Each cluster's verdicts, and a summary of it for the nodes to choose by."""

    def __init__(self, state_width: int) -> None:
        super().__init__()
        self.shared = nn.Linear(state_width, POOLED)
        self.clusters = Scaled(SHOWER_FEATURES, 2 * WIDTH, WIDTH)
        self.pooled, self.pairs = nn.Linear(2 * POOLED, WIDTH), Scaled(PAIR_FEATURES, PAIR_WIDTH)
        self.layers = nn.ModuleList(PairLayer(WIDTH, PAIR_WIDTH) for _ in range(PAIR_LAYERS))
        self.norm, self.verdicts = nn.LayerNorm(WIDTH), dense(WIDTH, 64, NEUTRAL_KINDS.stop)

    def forward(
        self,
        state: Tensor,
        space: Tensor,
        cluster: Tensor,
        weights: Tensor,
        features: Tensor,
        pairs: Tensor,
        neighbours: Tensor,
        deposits: Tensor,
    ) -> tuple[Tensor, Tensor]:
        """`weights` [nodes, 2] give the mean over a cluster's hits, and its track."""
        shared = torch.cat([self.shared(state), space], -1)
        weighted = (weights[..., None] * shared[:, None]).flatten(1)
        pooled = summed(weighted, cluster, features).reshape(-1, 2, shared.shape[1])
        clusters = self.clusters(features) + self.pooled(pooled[..., :POOLED].flatten(1))
        pairs, around = torch.relu(self.pairs(pairs.flatten(0, 1))), Around.of(neighbours)
        for layer in self.layers:
            clusters, pairs = layer(clusters, pairs, around)
        clusters = self.norm(clusters)
        has_track = pooled[:, 1, POOLED:].abs().sum(-1, keepdim=True) > 0
        place = torch.where(has_track, pooled[:, 1, POOLED:], pooled[:, 0, POOLED:])
        return with_energy(self.verdicts(clusters), deposits), torch.cat([clusters, place], -1)


class Choose(nn.Module):
    """Each node's logits for the clusters that it may join."""

    def __init__(self, state_width: int) -> None:
        super().__init__()
        self.pairs, self.node = (
            Scaled(PAIR_FEATURES, PAIR_WIDTH),
            nn.Linear(state_width, PAIR_WIDTH),
        )
        self.own, self.other = (nn.Linear(WIDTH, PAIR_WIDTH, bias=False) for _ in range(2))
        self.distance = nn.Parameter(0.1 * torch.randn(PAIR_WIDTH))
        self.score = dense(PAIR_WIDTH, 32, 1)

    def forward(
        self,
        state: Tensor,
        space: Tensor,
        cluster: Tensor,
        summaries: Tensor,
        pairs: Tensor,
        neighbours: Tensor,
    ) -> tuple[Tensor]:
        clusters, places = summaries[:, :WIDTH], summaries[:, WIDTH:]
        known = neighbours.clamp(min=0)
        hidden = self.hidden(state, space, cluster, clusters, places, pairs, known)
        return (self.scores(hidden, neighbours),)

    def hidden(
        self,
        state: Tensor,
        space: Tensor,
        cluster: Tensor,
        clusters: Tensor,
        places: Tensor,
        pairs: Tensor,
        known: Tensor,
    ) -> Tensor:
        """The last layer but one, for each node and choice."""
        squared = squared_distances(space.detach(), places.detach(), known)
        asker = self.node(state) + rows(self.own(clusters), cluster)
        both = (rows(self.other(clusters), known) + asker[:, None]).flatten(0, 1)
        both = both.addmm(torch.log(squared + 0.05).reshape(-1, 1), self.distance[None])
        hidden = torch.relu(self.score[0](torch.relu(both + self.pairs(pairs.flatten(0, 1)))))
        return hidden.reshape(-1, known.shape[1], hidden.shape[1])

    def scores(self, hidden: Tensor, neighbours: Tensor) -> Tensor:
        scores: Tensor = self.score[-1](hidden.flatten(0, 1)).reshape(neighbours.shape)
        return scores.masked_fill(neighbours < 0, -1e4)
