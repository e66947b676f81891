# SPDX-License-Identifier: Apache-2.0
"""The features of pairs of particles, and the attention bias that is made of them."""

import torch
from torch import Tensor, nn

from k4dnnreco.jets.features import NAMES

N_FEATURES = 9
SMALL_ANGLE2 = 1e-5  #: rad^2; below this, two directions do not define a crossing point
SMALL_VARIANCE = 1e-7  #: mm^2; the ONNX exporter drops the addition of 1e-8 or less


def pair_features(particles: Tensor) -> Tensor:
    """From [jets, particles, NAMES] to [N_FEATURES, jets, particles, particles], each of order 1.

    The paper's kinematic features (angle, mass, kT and z) are spanned by the first four. Two
    tracks, taken as lines r + t u with r normal to u, add what a vertex finder would look at:
    their distance (u_i . r_j x u_j + u_j . r_i x u_i) / sin(angle), and how far from the primary
    vertex they meet, (u_i . r_j + u_j . r_i) / |u_i - u_j|^2.
    """

    def vector(first: str) -> Tensor:
        return particles[..., NAMES.index(first) : NAMES.index(first) + 3]

    def sides(name: str) -> tuple[Tensor, Tensor]:
        return rows_and_columns(particles[..., NAMES.index(name)])

    def rows_and_columns(values: Tensor) -> tuple[Tensor, Tensor]:
        return values.unsqueeze(-1), values.unsqueeze(-2)

    def both_ways(left: Tensor, right: Tensor) -> Tensor:
        return torch.cat([left, right], -1) @ torch.cat([right, left], -1).transpose(1, 2)

    direction, point = vector("direction_theta"), vector("point_theta")
    u_i, u_j = rows_and_columns(direction.permute(2, 0, 1))
    difference = u_i - u_j
    angle2 = (difference * difference).sum(0)  # 2 (1 - cos), without the cancellation
    softened = angle2 + SMALL_ANGLE2

    energy, momentum = (particles[..., NAMES.index(name)] for name in ("energy", "momentum"))
    minus, plus = rows_and_columns(energy - momentum + 1e-5), rows_and_columns(energy + momentum)
    p_i, p_j = rows_and_columns(momentum)
    mass2 = (minus[0] + minus[1]) * (plus[0] + plus[1]) + p_i * p_j * angle2
    log_p = rows_and_columns(momentum.log())

    (has_i, has_j), (q_i, q_j) = sides("has_track"), sides("charge")
    tracks = has_i * has_j * (angle2 / softened)  # 0 for a particle with itself
    variance = rows_and_columns(particles[..., NAMES.index("sigma_point")] ** 2 + SMALL_VARIANCE)
    spread = softened * (variance[0] + variance[1])
    moment = point.roll(-1, -1) * direction.roll(1, -1) - point.roll(1, -1) * direction.roll(-1, -1)
    apart = both_ways(direction, moment) * tracks
    ahead = both_ways(direction, point) * tracks
    size = ahead.abs()
    significance = ahead / (size + 3 * spread.sqrt())
    flight = (1 + size / (0.1 * softened)).log() * significance
    return torch.stack(
        [
            0.5 * softened.log(),
            0.5 * mass2.log(),
            torch.minimum(*log_p),
            torch.maximum(*log_p),
            q_i * q_j,
            tracks,
            0.5 * (1 + apart * apart / spread).log(),
            significance,
            0.5 * flight,
        ]
    )


class PairBias(nn.Module):
    """A small network on each pair, with one output for each attention head."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.first, self.second = nn.Linear(N_FEATURES, width), nn.Linear(width, width)
        self.last = nn.Linear(width, heads, bias=False)  # a constant would not change attention

    def forward(self, particles: Tensor) -> Tensor:
        """Returns [heads, jets, particles, particles]."""
        with torch.autocast(particles.device.type, enabled=False):
            features = pair_features(particles)
        # Channels come first throughout, which spares transposing the largest tensors.
        hidden = features.flatten(1)
        for layer in (self.first, self.second):
            hidden = torch.addmm(layer.bias.unsqueeze(1), layer.weight, hidden).relu_()

        return (self.last.weight @ hidden).view(-1, *features.shape[1:])
