# SPDX-License-Identifier: Apache-2.0
"""The transformer stage: an encoder over the clusters, and a decoder with particle queries.

All attention is to listed neighbours, so events can be laid end to end, and time grows linearly.
"""

import torch
from torch import Tensor, nn

from k4dnnreco.pflow import reclustering
from k4dnnreco.pflow.flow import NEUTRAL_KINDS
from k4dnnreco.pflow.pairs import PAIR_FEATURES
from k4dnnreco.pflow.showers import SHOWER_FEATURES
from k4dnnreco.training.pflow.head import WIDTH, Choose, Judge, with_energy
from k4dnnreco.training.pflow.layers import FeedForward, Scaled, dense, rows, summed

HEADS, HEAD_WIDTH, PAIR_WIDTH, VALUES, KEY = 4, 12, 24, 28, 32
DROPOUT = 0.2  #: of what is read anew, since a few hundred events' showers are soon learnt by heart


class Attention(nn.Module):
    """Of each token to its neighbours, with their pair features in its scores and its values."""

    def __init__(self) -> None:
        super().__init__()
        inner = HEADS * HEAD_WIDTH
        self.norm, self.bias = nn.LayerNorm(WIDTH), nn.Linear(PAIR_WIDTH, HEADS, bias=False)
        self.query, self.key, self.value = (nn.Linear(WIDTH, inner) for _ in range(3))
        self.out, self.feed = nn.Linear(inner + HEADS * PAIR_WIDTH, WIDTH), FeedForward(WIDTH)
        self.drop = nn.Dropout(DROPOUT)
        _silence(self.out, self.feed)

    def forward(self, tokens: Tensor, pairs: Tensor, near: Tensor, mask: Tensor) -> Tensor:
        normed, heads = self.norm(tokens), (-1, near.shape[1], HEADS, HEAD_WIDTH)
        query = self.query(normed).reshape(-1, HEADS, 1, HEAD_WIDTH) * HEAD_WIDTH**-0.5
        key, value = (rows(each(normed), near).reshape(heads) for each in (self.key, self.value))
        scores = (query @ key.permute(0, 2, 3, 1))[:, :, 0] + self.bias(pairs).transpose(1, 2)
        weights = (scores + mask).softmax(-1) * (mask == 0)
        seen = (weights[:, :, None] @ value.transpose(1, 2), weights @ pairs)
        result: Tensor = self.feed(
            tokens + self.out(self.drop(torch.cat([s.flatten(1) for s in seen], -1)))
        )
        return result


class Reading(nn.Module):
    """Each query takes in the nodes that it holds, and how their sum agrees with its track."""

    def __init__(self) -> None:
        super().__init__()
        self.layers, self.partner = dense(VALUES + 9, WIDTH, WIDTH), nn.Linear(WIDTH, WIDTH)
        _silence(self.layers, self.partner)

    def forward(self, queries: Tensor, sums: Tensor, facts: Tensor, partner: Tensor) -> Tensor:
        """The first column of `sums` is the deposit, and the others are weighted with it."""
        deposit, momentum = sums[:, :1], facts[:, reclustering.MOMENTUM, None]
        excess = (deposit - momentum) * torch.rsqrt(0.36 * momentum + 0.1) * momentum.sign()
        sizes = torch.log(torch.cat([deposit, facts[:, reclustering.MOMENTUM :]], -1) + 0.05)
        growth = sizes[:, :1] - sizes[:, reclustering.EARLIER_DEPOSIT, None]
        seen = (sums[:, 1:] / (deposit + 0.01), sizes / 2, growth, excess / (excess.abs() + 2))
        queries = queries + self.layers(torch.cat([*seen, facts[:, :1]], -1))
        result: Tensor = queries + rows(self.partner(queries), partner)
        return result


class Transformer(nn.Module):
    """The queries compete for the nodes, read what they won, and compete once more."""

    def __init__(self, state_width: int) -> None:
        super().__init__()
        self.clusters, self.pairs = (
            Scaled(SHOWER_FEATURES, WIDTH, WIDTH),
            Scaled(PAIR_FEATURES, PAIR_WIDTH),
        )
        self.encoder, self.split = Attention(), nn.Parameter(0.3 * torch.randn(WIDTH))
        self.choose, self.split_bias = Choose(state_width), nn.Parameter(torch.tensor(-4.0))
        self.of_state, self.of_nodes = (
            nn.Linear(state_width, VALUES),
            Scaled(SHOWER_FEATURES, VALUES),
        )
        self.readings = nn.ModuleList(Reading() for _ in range(2))
        self.decoder = nn.ModuleList(Attention() for _ in range(2))
        self.key, self.verdicts = nn.Linear(WIDTH, KEY), dense(WIDTH, 64, NEUTRAL_KINDS.stop)
        self.drop = nn.Dropout(DROPOUT)
        _silence(self.clusters, self.key)

    def start_from(self, judge: Judge, choose: Choose) -> None:
        """With all else silent, it then does what one more refinement would."""
        self.choose.load_state_dict(choose.state_dict())
        self.verdicts.load_state_dict(judge.verdicts.state_dict())

    def forward(
        self,
        state: Tensor,
        space: Tensor,
        node_features: Tensor,
        deposits: Tensor,
        node_pairs: Tensor,
        choices: Tensor,
        summaries: Tensor,
        features: Tensor,
        pairs: Tensor,
        neighbours: Tensor,
        origin: Tensor,
        partner: Tensor,
        facts: Tensor,
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Each query's verdicts, and each node's last and first logits for its `choices`."""
        near, mask = neighbours.clamp(min=0), (neighbours < 0)[:, None] * -1e4
        pairs = torch.relu(self.pairs(pairs))
        encoded = self.encoder(
            summaries[:, :WIDTH] + self.drop(self.clusters(features)), pairs, near, mask
        )
        is_split = facts[:, reclustering.IS_SPLIT, None]
        queries = rows(encoded, origin) + is_split * self.split
        # Where events lie end to end, a cluster's own query has another number than the cluster.
        shift = torch.minimum(partner, partner[partner]) - origin
        around = (pairs[origin], near[origin] + shift[:, None], mask[origin])

        known, own = choices.clamp(min=0), choices[:, 0]
        places = rows(summaries[:, WIDTH:], origin)
        hidden = self.choose.hidden(state, space, own, queries, places, node_pairs, known)
        first = (
            self.choose.scores(hidden, choices) + rows(is_split, known)[..., 0] * self.split_bias
        )
        chances = first.softmax(-1)
        is_neutral = rows(1 - facts[:, reclustering.MOMENTUM, None].sign(), known)[..., 0]
        free = (chances * is_neutral).sum(-1, keepdim=True)
        earlier = rows(facts, own)[:, reclustering.EARLIER_DEPOSIT :]
        response = (earlier[:, 1:] / (earlier[:, :1] + 0.2)).clamp(max=3)
        learned = self.drop(torch.relu(self.of_state(state) + self.of_nodes(node_features)))
        values = deposits[:, None] * torch.cat([torch.ones_like(free), free, response, learned], -1)

        shares = (chances[..., None] * values[:, None]).flatten(0, 1)
        queries = self.readings[0](
            queries, summed(shares, known.flatten(), queries), facts, partner
        )
        queries = self.decoder[0](queries, *around)
        last = first + (hidden * rows(self.key(queries), known)).sum(-1) * KEY**-0.5

        sums = summed(values, known.gather(1, last.argmax(1, keepdim=True))[:, 0], queries)
        queries = self.decoder[1](self.readings[1](queries, sums, facts, partner), *around)
        return with_energy(self.verdicts(queries), sums[:, 0]), last, first


def _silence(*branches: nn.Module) -> None:
    """Make each give 0, by its last layer."""
    for branch in branches:
        last = [module for module in branch.modules() if isinstance(module, nn.Linear)][-1]
        for parameter in last.parameters():
            nn.init.zeros_(parameter)
