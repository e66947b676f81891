# SPDX-License-Identifier: Apache-2.0
"""The Particle Transformer, with separate embeddings for charged and neutral particles.

All jets of a batch have the same number of particles, so there is no padding and no mask.
Particles are kept as rows [jets * particles, width], for which onnxruntime fuses each layer.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from k4dnnreco.jets.features import DNDX, KINEMATIC, NAMES, SPECIES, TIME, TRACK
from k4dnnreco.jets.labels import CLASSES
from k4dnnreco.training.jets.pairs import PairBias

#: What each set of inputs leaves out. The paper's reduced one has what ILD's tagger had.
INPUTS = {
    "full": (),
    "measured": SPECIES,
    "species": DNDX + TIME,
    "reduced": DNDX + TIME + SPECIES,
    # From fast to full simulation, since these details differ from one track fit to the next.
    "portable": DNDX + TIME + TRACK[TRACK.index("log_relative_sigma_omega") :],
}
CHARGED = KINEMATIC + TRACK + DNDX + TIME + SPECIES
NEUTRAL = (*KINEMATIC[: KINEMATIC.index("is_charged")], "is_photon", *TIME)
CLIP = 8.0  #: standard deviations


@dataclass(frozen=True)
class Shape:
    width: int = 64
    heads: int = 4
    blocks: int = 4
    hidden: int = 128
    pair_width: int = 16
    inputs: str = "full"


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
        self.register_buffer("columns", torch.tensor([NAMES.index(name) for name in features]))
        self.register_buffer("mean", torch.zeros(len(features)))
        self.register_buffer("scale", torch.ones(len(features)))
        self.layers = _mlp(len(features), hidden, width)

    def fit(self, rows: Tensor) -> None:
        """Take the scaling from a sample. Flags, which are 0 or 1, keep their size."""
        values = rows[:, self.columns]
        is_flag = ((values == 0) | (values == 1)).all(0)
        self.mean.copy_(values.mean(0))
        self.scale.copy_(torch.where(is_flag, 1.0, 1 / values.std(0).clamp(min=1e-3)))

    def forward(self, rows: Tensor) -> Tensor:
        values = (rows.index_select(1, self.columns) - self.mean) * self.scale
        embedded: Tensor = self.layers(values.clamp(-CLIP, CLIP))
        return embedded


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

    def forward(self, particles: Tensor) -> Tensor:
        """From [jets, particles, width] to [jets, width]."""
        particles = self.particle_norm(particles)
        scores = self.scores(particles).transpose(1, 2)
        total = scores.logsumexp(-1, keepdim=True)
        token = self.mix(torch.cat([(scores - total).exp() @ particles, total], -1).flatten(1))
        fed: Tensor = token + self.feed(self.norm(token))
        return fed


class ParticleTransformer(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        charged, neutral = (
            tuple(name for name in names if name not in INPUTS[shape.inputs])
            for names in (CHARGED, NEUTRAL)
        )
        self.charged = Embedding(charged, shape.hidden, shape.width)
        self.neutral = Embedding(neutral, shape.width, shape.width)
        self.pairs = PairBias(shape.pair_width, shape.heads)
        self.blocks = nn.ModuleList(ParticleBlock(shape) for _ in range(shape.blocks))
        self.token = ClassBlock(shape)
        self.head = nn.Sequential(nn.LayerNorm(shape.width), nn.Linear(shape.width, len(CLASSES)))
        self.antiquark = nn.Sequential(nn.LayerNorm(shape.width), nn.Linear(shape.width, 1))

    def fit_scaling(self, rows: Tensor) -> None:
        charged = rows[:, NAMES.index("is_charged")] > 0
        self.charged.fit(rows[charged])
        self.neutral.fit(rows[~charged])

    def forward(self, particles: Tensor) -> Tensor:
        """From [jets, particles, NAMES] to the logits of the CLASSES, and that of an antiquark."""
        rows = particles.flatten(0, 1)
        charged = rows[:, NAMES.index("is_charged"), None]
        hidden = self.charged(rows) * charged + self.neutral(rows) * (1 - charged)
        bias = self.pairs(particles)
        for block in self.blocks:
            hidden = block(hidden, bias)
        token = self.token(hidden.unflatten(0, particles.shape[:2]))
        return torch.cat([self.head(token), self.antiquark(token)], -1)


class Probabilities(nn.Module):
    def __init__(self, network: ParticleTransformer) -> None:
        super().__init__()
        self.network = network

    def forward(self, particles: Tensor) -> Tensor:
        logits = self.network(particles)
        return torch.cat([logits[:, :-1].softmax(-1), logits[:, -1:].sigmoid()], -1)
