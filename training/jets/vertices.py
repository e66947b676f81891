# SPDX-License-Identifier: Apache-2.0
"""The network's vertex finder: it links tracks, and works out what the linked ones add up to."""

import torch
from torch import Tensor, nn

from k4dnnreco.edm.particles import KAON_MASS, PION_MASS
from k4dnnreco.jets.features import NAMES

LINKS = ("vertex", "hadron")  #: what two tracks can share, of origins.TARGETS
N_PROPERTIES = 12
CHARM_MASS = 1.9  #: GeV, just above the D mesons
DEPTH = 16


def properties(links: Tensor, kaon: Tensor, particles: Tensor, vertices: Tensor) -> Tensor:
    """Those of each track's companions, as [LINKS, jets, particles, N_PROPERTIES] of order 1.

    `links` [LINKS, jets, particles, particles] and `kaon` [jets, particles] are probabilities, and
    `vertices` is pairs.VERTEX. Masses come from light-cone sums, which float32 keeps.
    """
    plus, minus, p_theta, p_phi, charge, is_track = (
        particles[..., NAMES.index(name)]
        for name in ("plus", "minus", "p_theta", "p_phi", "charge", "has_track")
    )
    energy = (plus + minus) / 2
    heavier = kaon * ((energy**2 + (KAON_MASS**2 - PION_MASS**2)).sqrt() - energy)
    share = energy / (energy.sum(-1, keepdim=True) + 1e-3)
    own = torch.stack([is_track, charge, share, plus, minus, p_theta, p_phi, heavier], -1)
    linked = links * is_track.unsqueeze(-1) * is_track.unsqueeze(-2)
    count, charge, share, plus, minus, p_theta, p_phi, heavier = (linked @ own).unbind(-1)
    across2, along = p_theta**2 + p_phi**2, (plus - minus) / 2
    as_pions = ((plus * minus - across2).relu() + 0.01).sqrt()
    mass = (((plus + heavier) * (minus + heavier) - across2).relu() + 0.01).sqrt()

    weight, x, y, z = (linked.unsqueeze(0) * vertices.unsqueeze(1)).sum(-1).unbind(0)
    weight = weight + 1e-3
    x, y, z = x / weight, y / weight, z / weight
    flight2 = x * x + y * y + z * z + 1e-6
    turning = (y * along - z * p_phi) ** 2 + (z * p_theta - x * along) ** 2
    missing = ((turning + (x * p_phi - y * p_theta) ** 2) / flight2 + 1e-3).sqrt()
    corrected = (mass**2 + missing**2).sqrt() + missing
    found = [count / 3, charge, 2 * share, as_pions.log(), mass.log(), missing.log() / 2]
    found += [(3 * (each - CHARM_MASS)).tanh() for each in (as_pions, mass, corrected)]
    found += [corrected.log(), (flight2 + 0.01).log() / 4, (1 + flight2 * weight).log() / 6]
    return torch.stack(found, -1).clamp(-8, 8)


class VertexBlock(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm, self.kaon = nn.LayerNorm(width), nn.Linear(width, 1)
        self.ends = nn.Linear(width, 2 * len(LINKS) * DEPTH)
        self.first = nn.Linear(len(LINKS) * N_PROPERTIES, width)
        self.second = nn.Linear(width, width)

    def forward(
        self, rows: Tensor, bias: Tensor, particles: Tensor, vertices: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The new rows, and the logits of the links and of a kaon."""
        normed = self.norm(rows)
        ends = self.ends(normed).view(-1, 2 * len(LINKS), DEPTH).transpose(0, 1)
        query, key = ends.reshape(2, *bias.shape[:3], DEPTH).unbind(0)
        half = query @ key.transpose(2, 3) / DEPTH**0.5
        links = (half + half.transpose(2, 3) + bias).float()
        kaon = self.kaon(normed).view(particles.shape[:2]).float()
        # onnxruntime's sigmoid is coarse near 0, where a precise vertex still has weight.
        chances = 1 / (1 + (-links).clamp(max=40).exp())
        with torch.autocast(rows.device.type, enabled=False):
            found = properties(chances, kaon.sigmoid(), particles, vertices)
        found = found.flatten(1, 2).transpose(0, 1).flatten(1)
        return rows + self.second(self.first(found).relu()), links, kaon
