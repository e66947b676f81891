# SPDX-License-Identifier: Apache-2.0
"""The Particle Transformer, with separate embeddings for charged and neutral particles.

All jets of a batch have the same number of particles, so there is no padding and no mask.
Particles are kept as rows [jets * particles, width], for which onnxruntime fuses each layer.
"""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn

from k4dnnreco.jets.features import DNDX, KINEMATIC, NAMES, SPECIES, TIME, TRACK
from k4dnnreco.jets.labels import CLASSES
from k4dnnreco.jets.origins import ORIGINS
from k4dnnreco.jets.pairs import PAIR
from k4dnnreco.training.jets.vertices import LINKS, VertexBlock

#: What each set of inputs leaves out. The paper's reduced one has what ILD's tagger had.
INPUTS = {
    "full": (),
    "measured": SPECIES,
    "species": DNDX + TIME,
    "reduced": DNDX + TIME + SPECIES,
    # From fast to full simulation, since these details differ from one track fit to the next.
    "portable": DNDX + TIME + TRACK[TRACK.index("log_relative_sigma_omega") :] + ("log_count",),
}
CHARGED = KINEMATIC[:-1] + TRACK + DNDX + TIME + SPECIES
NEUTRAL = (*KINEMATIC[: KINEMATIC.index("is_charged")], "is_photon", "log_count", *TIME)
CLIP = 8.0  #: standard deviations


@dataclass(frozen=True)
class Shape:
    width: int = 96
    heads: int = 4
    blocks: int = 4
    hidden: int = 192
    pair_width: int = 16
    inputs: str = "full"


class Guesses(NamedTuple):
    """Logits. All but the first are only for training."""

    jet: Tensor  #: [jets, CLASSES and the antiquark]
    origin: Tensor  #: [jets * particles, ORIGINS]
    links: Tensor  #: [LINKS, jets, particles, particles]
    kaon: Tensor  #: [jets, particles]


def _mlp(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Linear(inputs, hidden), nn.ReLU(inplace=True), nn.Linear(hidden, outputs)
    )


class Embedding(nn.Module):
    """Standardises some features and maps them to the network's width."""

    columns: Tensor
    mean: Tensor
    scale: Tensor

    def __init__(self, features: tuple[str, ...], hidden: int, width: int) -> None:
        super().__init__()
        self.features = features
        self.register_buffer("columns", torch.tensor([NAMES.index(name) for name in features]))
        self.register_buffer("mean", torch.zeros(len(features)))
        self.register_buffer("scale", torch.zeros(len(features)))
        self.layers = _mlp(len(features), hidden, width)

    def fit(self, rows: Tensor, unused: tuple[str, ...]) -> None:
        """Take from a sample the scaling of the features that have none yet.

        Flags, which are 0 or 1, keep their size. A feature that is `unused` or never varies gets
        the scale 0, since nothing can be learnt of it.
        """
        values, fresh = rows[:, self.columns], self.scale == 0
        if len(values) > 1:
            is_flag = ((values == 0) | (values == 1)).all(0)
            scale = torch.where(is_flag, 1.0, 1 / values.std(0).clamp(min=1e-3))
            self.mean[fresh] = values.mean(0)[fresh]
            self.scale[fresh] = (scale * (values != values[0]).any(0))[fresh]
        self.scale *= torch.tensor([name not in unused for name in self.features])

    def forward(self, rows: Tensor) -> Tensor:
        values = (rows.index_select(1, self.columns) - self.mean) * self.scale
        embedded: Tensor = self.layers(values.clamp(-CLIP, CLIP))
        return embedded


class PairNetwork(nn.Module):
    """A small network on each pair. Channels come first, which spares transposing the pairs."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        width, self.sizes = shape.pair_width, [shape.heads, len(LINKS), shape.heads]
        self.first, self.second = nn.Linear(len(PAIR), 2 * width), nn.Linear(2 * width, width)
        self.last = nn.Linear(width, sum(self.sizes), bias=False)
        self.summary = nn.Linear(width, shape.width, bias=False)

    def forward(self, pairs: Tensor) -> tuple[Tensor, ...]:
        """For each particle the sum over its pairs; then biases for attention, links, attention."""
        hidden = pairs.flatten(1)
        for layer in (self.first, self.second):
            hidden = torch.addmm(layer.bias.unsqueeze(1), layer.weight, hidden).relu_()
        summed = hidden.view(len(hidden), -1, pairs.shape[-1]).sum(-1)
        biases = (self.last.weight @ hidden).view(-1, *pairs.shape[1:]).split(self.sizes)
        return self.summary((1 + summed).log().T), *biases


class ParticleBlock(nn.Module):
    """Self-attention with the pair bias, then a feed-forward layer."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.heads, self.depth = shape.heads, shape.width // shape.heads
        self.attention_norm, self.norm = nn.LayerNorm(shape.width), nn.LayerNorm(shape.width)
        self.qkv = nn.Linear(shape.width, 3 * shape.width, bias=False)
        self.mix = nn.Linear(shape.width, shape.width)
        self.feed = _mlp(shape.width, shape.hidden, shape.width)

    def forward(self, rows: Tensor, bias: Tensor) -> Tensor:
        qkv = self.qkv(self.attention_norm(rows)).view(-1, 3 * self.heads, self.depth)
        query, key, value = qkv.transpose(0, 1).reshape(3, *bias.shape[:3], self.depth).unbind(0)
        weights = (query @ key.transpose(2, 3) * self.depth**-0.5 + bias).softmax(-1)
        attended = (weights @ value).view(self.heads, -1, self.depth).transpose(0, 1).flatten(1)
        rows = rows + self.mix(attended)
        fed: Tensor = rows + self.feed(self.norm(rows))
        return fed


class ClassBlock(nn.Module):
    """A learned class token attends to the particles.

    Its query is the same for every jet, so query and key make one linear layer. The token also
    sees the sum of its weights before they are normalised, since an average hides multiplicity.
    """

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.particle_norm, self.norm = nn.LayerNorm(shape.width), nn.LayerNorm(shape.width)
        self.scores = nn.Linear(shape.width, shape.heads, bias=False)
        self.mix = nn.Linear(shape.heads * (shape.width + 1), shape.width)
        self.feed = _mlp(shape.width, shape.hidden, shape.width)

    def forward(self, particles: Tensor) -> tuple[Tensor, Tensor]:
        """From [jets, particles, width] to [jets, width]. With the normalised particles."""
        particles = self.particle_norm(particles)
        scores = self.scores(particles).transpose(1, 2)
        total = scores.logsumexp(-1, keepdim=True)
        token = self.mix(torch.cat([(scores - total).exp() @ particles, total], -1).flatten(1))
        return token + self.feed(self.norm(token)), particles


class ParticleTransformer(nn.Module):
    """The vertex block comes after the first half of the others."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.unused = INPUTS[shape.inputs]
        self.charged = Embedding(CHARGED, shape.hidden, shape.width)
        self.neutral = Embedding(NEUTRAL, shape.width, shape.width)
        self.pairs = PairNetwork(shape)
        self.early, self.late = (
            nn.ModuleList(ParticleBlock(shape) for _ in range(count))
            for count in (shape.blocks // 2, shape.blocks - shape.blocks // 2)
        )
        self.vertices = VertexBlock(shape.width)
        self.linking = nn.Parameter(torch.eye(shape.heads, len(LINKS)) * 2)
        self.token = ClassBlock(shape)
        self.head = nn.Sequential(
            nn.LayerNorm(shape.width), nn.Linear(shape.width, len(CLASSES) + 1)
        )
        self.origin = nn.Linear(shape.width, len(ORIGINS))

    def fit_scaling(self, rows: Tensor) -> None:
        charged = rows[:, NAMES.index("is_charged")] > 0
        self.charged.fit(rows[charged], self.unused)
        self.neutral.fit(rows[~charged], self.unused)

    def forward(self, particles: Tensor, pairs: Tensor) -> Guesses:
        """From [jets, particles, NAMES] and [PAIR_NAMES, jets, particles, particles]."""
        rows = particles.flatten(0, 1)
        charged = rows[:, NAMES.index("is_charged"), None]
        summary, early, linking, late = self.pairs(pairs[: len(PAIR)])
        hidden = self.charged(rows) * charged + self.neutral(rows) * (1 - charged) + summary
        for block in self.early:
            hidden = block(hidden, early)
        hidden, links, kaon = self.vertices(hidden, linking, particles, pairs[len(PAIR) :])
        late = late + (self.linking @ links.sigmoid().flatten(1)).view(late.shape)
        for block in self.late:
            hidden = block(hidden, late)
        token, normed = self.token(hidden.unflatten(0, particles.shape[:2]))
        return Guesses(
            self.head(token).float(), self.origin(normed.flatten(0, 1)).float(), links, kaon
        )


class Probabilities(nn.Module):
    def __init__(self, network: ParticleTransformer) -> None:
        super().__init__()
        self.network = network

    def forward(self, particles: Tensor, pairs: Tensor) -> Tensor:
        logits = self.network(particles, pairs).jet
        return torch.cat([logits[:, :-1].softmax(-1), logits[:, -1:].sigmoid()], -1)
