# SPDX-License-Identifier: Apache-2.0
"""What the stages should give for a simulated event, and the losses."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from k4dnnreco.edm.particles import ELECTRON, MUON, PHOTON
from k4dnnreco.edm.ragged import Array
from k4dnnreco.pflow.event import ENERGY, P
from k4dnnreco.pflow.flow import (
    CHARGED_KINDS,
    NEUTRAL_ENERGY,
    NEUTRAL_KINDS,
    REPEATS,
    Clusters,
    Embedding,
    Nodes,
)
from k4dnnreco.pflow.truth import Shares
from k4dnnreco.training.pflow.condensation import condensation
from k4dnnreco.training.pflow.data import Simulated

FOUND = 0.35  #: with this share of its hits in neutral clusters, a particle's energy is theirs


class Truth(NamedTuple):
    """Of an event's nodes. Arrays by particle have one more row, for those without truth."""

    of_node: Array
    weights: Array  #: between a node's energy, for jets, and its share of its particle's
    shares: Shares  #: of the nodes
    deposits: Array
    track: Array  #: of each particle, or -1
    energy: Array  #: that a particle without a track should be given
    repeats: Array
    kind: Array

    @classmethod
    def of(cls, simulated: Simulated, nodes: Nodes) -> "Truth":
        particles, labels, tracks = simulated.particles, simulated.track_labels, nodes.event.tracks
        hit_energy, of_hit = nodes.event.hits[:, ENERGY], nodes.showers.of_hit
        shares = Shares.of(of_hit, simulated.hit_labels, hit_energy)
        of_node = shares.largest(len(nodes.showers.shapes))[0]
        of_node[: len(labels)] = labels
        deposits = np.bincount(shares.particle, shares.value, len(particles) + 1)
        track, order = np.full(len(particles) + 1, -1), np.argsort(tracks[:, P])
        track[labels[order]] = order
        track[-1] = -1
        counts, energy = (np.append(particles[key], 0) for key in ("counts", "energy"))
        energy = np.minimum(counts * energy, 5 * deposits + 2) * (track < 0)
        repeats = (counts[labels] < 0.5) | (track[labels] != np.arange(len(labels)))
        weights = (nodes.showers.deposits + 0.01) / np.sqrt(np.maximum(deposits[of_node], 1))
        weights *= of_node >= 0
        kind = np.append(particles["kind"], 0)
        return cls(of_node, weights, shares, deposits, track, energy, repeats, kind)

    def in_clusters(self, of_node: Array) -> Shares:
        return Shares.of(of_node[self.shares.owner], *self.shares[1:])


def link_loss(chances: Tensor, links: Array, simulated: Simulated) -> Tensor:
    a, b = simulated.hit_labels[links].T
    weight = np.sqrt(simulated.event.hits[links, ENERGY].min(axis=1)) * ((a >= 0) & (b >= 0))
    same, weights = like(chances, a == b), like(chances, weight)
    return torch.nn.functional.binary_cross_entropy(chances, same, weights, reduction="sum") / 500


def embedding_losses(
    embedding: Embedding, truth: Truth, n_tracks: int, q_min: float
) -> dict[str, Tensor]:
    state, n_nodes = embedding.state, len(truth.of_node)
    sizes = np.bincount(truth.of_node + 1)[truth.of_node + 1]
    n_particles = len(np.unique(truth.of_node))
    terms = condensation(
        torch.sigmoid(state[:, 0]) * 0.99,
        embedding.coordinates,
        torch.as_tensor(truth.of_node, device=state.device),
        torch.arange(n_nodes, device=state.device) < n_tracks,
        like(state, (truth.weights + 0.3 * (np.arange(n_nodes) < n_tracks)) * sizes),
        q_min,
    )
    # The terms are means, and the other losses sums. Most nodes are too far away to repel.
    losses = {"attraction": terms.attraction * n_particles, "beta": terms.beta * n_particles}
    losses["repulsion"] = terms.repulsion * n_particles * n_nodes / sizes.mean()
    if embedding.likeness is not None:
        theirs = np.append(truth.of_node, -1)[embedding.neighbours]
        weights = np.append(truth.weights, 0)
        weights[:n_tracks] = 0.3
        pair = np.sqrt(weights[:-1, None] * weights[embedding.neighbours]) * (theirs >= 0)
        losses["likeness"] = binary_cross_entropy_with_logits(
            embedding.likeness,
            like(state, theirs == truth.of_node[:, None]),
            like(state, pair),
            reduction="sum",
        )
    return losses


class Targets(NamedTuple):
    """For each cluster."""

    energy: Array  #: that no track measures
    photon: Array  #: the share of that which is from photons and electrons
    has_truth: Array  #: for most of its hits
    charged_kind: Array
    repeats: Array
    is_track: Array  #: with truth

    @classmethod
    def of(cls, of_node: Array, deposits: Array, truth: Truth) -> "Targets":
        """`deposits` are the clusters'."""
        n_tracks, count, shares = len(truth.repeats), len(deposits), truth.in_clusters(of_node)
        wanted = _neutral_energies(shares, truth, n_tracks)
        energy = np.bincount(shares.owner, wanted, count)
        is_light = np.isin(truth.kind[shares.particle], (PHOTON, ELECTRON))
        photon = np.bincount(shares.owner, wanted * is_light, count) / np.maximum(energy, 1e-9)
        has_truth = np.bincount(shares.owner, shares.value, count) >= deposits / 2
        labels, of_tracks = truth.of_node[:n_tracks], np.zeros((3, count), np.int64)
        of_tracks[:, :n_tracks] = np.minimum(truth.kind[labels], MUON), truth.repeats, labels >= 0
        return cls(energy, photon, has_truth, *of_tracks)


def verdict_losses(verdicts: Tensor, targets: Targets) -> dict[str, Tensor]:
    energy, photon, has_truth, kind, repeats, is_track = like(verdicts, np.array(targets))
    found, true = verdicts[:, NEUTRAL_ENERGY] + 0.02, energy + 0.02
    neutral = torch.stack([1 - photon, photon], -1)
    neutral = cross_entropy(verdicts[:, NEUTRAL_KINDS], neutral, reduction="none")
    charged = cross_entropy(verdicts[:, CHARGED_KINDS], kind.long(), reduction="none")
    return {
        # Poisson's deviance, whose best guess is the mean, so that sums come out right.
        "energy": ((found - true - true * torch.log(found / true)) * has_truth).sum(),
        "kind": (neutral * energy.clamp(max=1) + charged * is_track).sum(),
        "repeats": binary_cross_entropy_with_logits(
            verdicts[:, REPEATS], repeats, is_track, reduction="sum"
        ),
    }


def choice_loss(preferences: Tensor, wanted: Array) -> Tensor:
    return -(preferences.log_softmax(-1) * like(preferences, wanted)).sum()


def cluster_losses(clusters: Clusters, truth: Truth) -> dict[str, Tensor]:
    deposits = clusters.showers.deposits
    losses = verdict_losses(clusters.verdicts, Targets.of(clusters.of_node, deposits, truth))
    if clusters.choices is not None:
        shares = truth.in_clusters(clusters.of_node)
        wanted = right_choices(clusters.choices, shares, truth, len(deposits))
        losses["choice"] = choice_loss(clusters.preferences, wanted)
    return losses


def _neutral_energies(shares: Shares, truth: Truth, n_tracks: int) -> Array:
    """For each share. A fragment of a charged shower gets 0, and a swallowed neutral its own."""
    is_free, size = shares.owner >= n_tracks, len(truth.deposits)
    free = np.bincount(shares.particle, shares.value * is_free, size)[shares.particle]
    whole = truth.deposits[shares.particle]
    is_found = free > FOUND * whole
    part = np.where(is_found, is_free / np.maximum(free, 1e-9), 1 / whole) * shares.value
    energies: Array = truth.energy[shares.particle] * part
    return energies


def right_choices(choices: Array, shares: Shares, truth: Truth, count: int) -> Array:
    """A node's weight at its particle's track, or else at that particle's largest cluster."""
    n_tracks = len(truth.repeats)
    owner, held = shares.largest(count)
    owner[:n_tracks], held[:n_tracks] = truth.of_node[:n_tracks], 1e6
    held[truth.track[truth.track >= 0]] = 2e6
    rank = np.append(held, 0)[choices] * (np.append(owner, -2)[choices] == truth.of_node[:, None])
    right = (np.arange(choices.shape[1]) == rank.argmax(axis=1)[:, None]) & (rank > 0)
    right[:n_tracks] = False
    weights: Array = right * truth.weights[:, None]
    return weights


def like(tensor: Tensor, values: Array) -> Tensor:
    return torch.as_tensor(np.asarray(values, np.float32), device=tensor.device)
