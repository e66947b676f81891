# SPDX-License-Identifier: Apache-2.0
"""The loss of object condensation (Kieseler, arXiv:2002.03605), with tracks as its points."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

Potential = Callable[[Tensor], Tensor]  #: of the squared distance


class Terms(NamedTuple):
    attraction: Tensor
    repulsion: Tensor
    beta: Tensor


def huber(squared: Tensor) -> Tensor:
    """The square nearby, and linear far away."""
    return 0.5 * (torch.sqrt(4 * squared + 1) - 1)


def gaussian(squared: Tensor) -> Tensor:
    return torch.exp(-4 * squared.clamp(max=10))


def condensation(
    beta: Tensor,
    points: Tensor,
    particle: Tensor,
    is_track: Tensor,
    weights: Tensor,
    q_min: float,
    attract: Potential = huber,
    repel: Potential = gaussian,
) -> Terms:
    """For one event. A node whose `particle` is -1 has no truth, and takes no part.

    With q = artanh(beta)^2 + q_min, a particle's point is its track, or else its node of highest
    beta. Each term is a mean over the particles: of the mean of weight * q * q_point * potential
    over its own nodes, of the same over all other nodes, and of 1 - beta at its point.
    """
    known = particle >= 0
    beta, points, weights = beta[known], points[known], weights[known]
    own = particle[known].unique()[:, None] == particle[known]
    point = (own * (1 + beta.detach() + 2 * is_track[known])).argmax(1)
    q = torch.atanh(beta) ** 2 + q_min
    squared = (points[point, None] - points).square().sum(-1)
    charges = q[point, None] * (q * weights)

    def mean(potential: Potential, mask: Tensor) -> Tensor:
        return ((charges * potential(squared) * mask).sum(1) / mask.sum(1).clamp(min=1)).mean()

    return Terms(mean(attract, own), mean(repel, ~own), (1 - beta[point]).mean())
