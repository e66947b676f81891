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


def link_loss(chances: Tensor, links: Array, simulated: Simulated) -> Tensor:
    a, b = simulated.hit_labels[links].T
    weight = np.sqrt(simulated.event.hits[links, ENERGY].min(axis=1)) * ((a >= 0) & (b >= 0))
    same, weights = _like(chances, a == b), _like(chances, weight)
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
        _like(state, (truth.weights + 0.3 * (np.arange(n_nodes) < n_tracks)) * sizes),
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
            _like(state, theirs == truth.of_node[:, None]),
            _like(state, pair),
            reduction="sum",
        )
    return losses


def cluster_losses(clusters: Clusters, truth: Truth, n_tracks: int) -> dict[str, Tensor]:
    verdicts, count = clusters.verdicts, len(clusters.showers.shapes)
    shares = Shares.of(clusters.of_node[truth.shares.owner], *truth.shares[1:])
    wanted = _neutral_energies(shares, truth, n_tracks)
    energy = np.bincount(shares.owner, wanted, count)
    is_light = np.isin(truth.kind[shares.particle], (PHOTON, ELECTRON))
    photon = np.bincount(shares.owner, wanted * is_light, count) / np.maximum(energy, 1e-9)

    found, true = verdicts[:, NEUTRAL_ENERGY] + 0.02, _like(verdicts, energy + 0.02)
    neutral = _like(verdicts, np.column_stack([1 - photon, photon]))
    neutral = cross_entropy(verdicts[:, NEUTRAL_KINDS], neutral, reduction="none")
    of_tracks, labels = verdicts[:n_tracks], truth.of_node[:n_tracks]
    kind = torch.as_tensor(np.minimum(truth.kind[labels], MUON), device=verdicts.device)
    charged = cross_entropy(of_tracks[:, CHARGED_KINDS], kind, reduction="none")
    repeats = binary_cross_entropy_with_logits(
        of_tracks[:, REPEATS], _like(verdicts, truth.repeats), reduction="none"
    )
    known = _like(verdicts, labels >= 0)
    has_truth = np.bincount(shares.owner, shares.value, count) >= clusters.showers.deposits / 2
    labelled = _like(verdicts, has_truth)
    losses = {
        # Poisson's deviance, whose best guess is the mean, so that sums come out right.
        "energy": ((found - true - true * torch.log(found / true)) * labelled).sum(),
        "kind": (neutral * _like(verdicts, np.minimum(energy, 1))).sum() + (charged * known).sum(),
        "repeats": (repeats * known).sum(),
    }
    if clusters.choices is not None:
        right = _right_choices(clusters.choices, shares, truth, n_tracks, count)
        weights = truth.weights * right.any(axis=1)
        weights[:n_tracks] = 0
        logs = clusters.preferences.log_softmax(-1)
        losses["choice"] = -(logs * _like(logs, right * weights[:, None])).sum()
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


def _right_choices(
    choices: Array, shares: Shares, truth: Truth, n_tracks: int, count: int
) -> Array:
    """A node should go to its particle's track, or else to that particle's largest cluster."""
    owner, held = shares.largest(count)
    owner[:n_tracks], held[:n_tracks] = truth.of_node[:n_tracks], 1e6
    held[truth.track[truth.track >= 0]] = 2e6
    rank = np.append(held, 0)[choices] * (np.append(owner, -2)[choices] == truth.of_node[:, None])
    right: Array = (np.arange(choices.shape[1]) == rank.argmax(axis=1)[:, None]) & (rank > 0)
    return right


def _like(tensor: Tensor, values: Array) -> Tensor:
    return torch.as_tensor(np.asarray(values, np.float32), device=tensor.device)
