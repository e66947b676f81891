# SPDX-License-Identifier: Apache-2.0
"""What the tagger is trained to get right."""

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy, softplus

from k4dnnreco.jets.identification import SPECIES
from k4dnnreco.jets.origins import TARGETS
from k4dnnreco.training.jets.network import Guesses
from k4dnnreco.training.jets.vertices import LINKS

#: Weights beside that of the class. Light flavours are often confused whatever the network does,
#: so telling b, c and the rest apart counts extra.
HEAVY, SIGN = 3.0, 0.1
RAREST = 5.0  #: the most that the sign of a jet of a rare class counts
ORIGIN, KAON, LINK = 0.1, 0.05, 0.02  #: for each track or pair


def jet_loss(logits: Tensor, classes: Tensor, sign: Tensor, log_shares: Tensor) -> Tensor:
    """The sum over jets. With the classes' `log_shares`, it learns as if all were as common."""
    chances = (logits[:, :-1] + log_shares).log_softmax(-1)
    coarse = torch.cat([chances[:, :2], chances[:, 2:].logsumexp(-1, keepdim=True)], -1)
    loss = cross_entropy(chances, classes, reduction="sum")
    loss = loss + HEAVY * cross_entropy(coarse, classes.clamp(max=2), reduction="sum")
    weight = sign.abs() * (-log_shares).exp().clamp(max=RAREST).gather(0, classes)
    return loss + SIGN * (softplus(sign * logits[:, -1]) * weight).sum()


def track_loss(guesses: Guesses, targets: Tensor, is_track: Tensor) -> Tensor:
    """The sum over the tracks whose `targets` [jets, particles, TARGETS] are known."""

    def missed(logits: Tensor, truth: Tensor, known: Tensor) -> Tensor:
        each = binary_cross_entropy_with_logits(logits, truth.float(), reduction="none")
        return (each * known).sum()

    origin, species = (targets[..., TARGETS.index(name)] for name in ("origin", "species"))
    known = {"vertex": is_track * (species > 0), "hadron": is_track * (origin > 0)}
    each = cross_entropy(guesses.origin, origin.flatten().long(), reduction="none")
    loss = ORIGIN * (each * known["hadron"].flatten()).sum()
    loss = loss + KAON * missed(guesses.kaon, species == SPECIES["kaon"], known["vertex"])
    for name, logits in zip(LINKS, guesses.links, strict=True):
        own = targets[..., TARGETS.index(name), None]
        shared = (own == own.transpose(1, 2)) & (own > 0)
        loss = loss + LINK * missed(logits, shared, known[name][..., None] * known[name][:, None])
    return loss
