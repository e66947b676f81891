# SPDX-License-Identifier: Apache-2.0
"""The error of an event's summed energy, split by its causes."""

from collections.abc import Iterable

import numpy as np

from k4dnnreco.edm.particles import ELECTRON, PHOTON
from k4dnnreco.edm.ragged import Array
from k4dnnreco.figure import mean_of
from k4dnnreco.pflow.assembly import Particles, least_energies
from k4dnnreco.pflow.flow import NEUTRAL_ENERGY, Flow
from k4dnnreco.pflow.metrics import CENTRAL_COSINE, jet_energy_resolution, thrust_axis
from k4dnnreco.training.pflow.data import Simulated
from k4dnnreco.training.pflow.objective import FOUND, Truth

#: A true particle's error goes to the first of these that applies to it.
PARTS = (
    "Wrong track matches",
    "Double-counted fragments",
    "Lost neutrals",
    "Photon energy",
    "Neutral-hadron energy",
    "Tracks, and particles without hits",
)
HEAD = ("part", "mean, GeV", "RMS, GeV", "resolution without it, %")


def errors(flow: Flow, simulated: Simulated) -> Array:
    """In GeV, for each of PARTS. Their sum is the summed less the true visible energy.

    A cluster's neutral energy goes to the true particles in it by their hits' energy. In a
    track's cluster it goes to those without a track, if there are any.
    """
    (nodes, clusters), true = flow.clusters(simulated.event), simulated.particles
    tracks, truth = simulated.event.tracks, Truth.of(simulated, nodes)
    n_tracks, size, verdicts = len(tracks), len(truth.deposits), clusters.verdicts
    energy = verdicts[:, NEUTRAL_ENERGY]
    energy = energy * (energy > least_energies(len(energy), n_tracks))
    wanted = np.append(true["counts"] * true["energy"], 0) * (truth.track < 0)
    cluster, particle, held = shares = truth.in_clusters(clusters.of_node)
    weight = held * np.where((cluster < n_tracks) & (wanted[particle] == 0), 1e-9, 1)
    given = energy[cluster] * weight / np.bincount(cluster, weight)[cluster]
    error = (np.bincount(particle, given, size) - wanted) * (truth.deposits > 0)

    main, labels = shares.largest(len(energy))[0][:n_tracks], simulated.track_labels
    home = shares.swapped().largest(size)[0]
    is_wrong = (main >= 0) & (main != labels) & (home[labels] != np.arange(n_tracks))
    is_wrong &= ~truth.repeats & (truth.deposits[labels] > 0)
    free = np.bincount(particle, held * (cluster >= n_tracks), size)
    cases = (
        np.isin(np.arange(size), [*main[is_wrong], *labels[is_wrong]]),
        wanted == 0,
        free < FOUND * truth.deposits,
        np.isin(truth.kind, (PHOTON, ELECTRON)),
    )
    parts = np.bincount(np.select(cases, range(len(cases)), len(cases)), error, len(PARTS))
    total = Particles.of(tracks, nodes.parents, clusters.showers.shapes, verdicts).p4[:, 3].sum()
    parts[-1] = total - true["visible"].sum() - parts.sum()
    return parts


def table(flow: Flow, events: Iterable[Simulated]) -> list[list[str]]:
    """A row of HEAD for each part of the central events, after one for their whole error."""
    central = [each for each in events if abs(_axis(each.particles)[2]) < CENTRAL_COSINE]
    parts = np.reshape([errors(flow, each) for each in central], (-1, len(PARTS)))
    visible, whole = np.array([each.particles["visible"].sum() for each in central]), parts.sum(1)

    def row(name: str, own: Array, left: Array) -> list[str]:
        resolution = jet_energy_resolution(1 + left / visible)[0]
        spread = f"{own.std():.2f}" if len(own) else ""
        return [name, mean_of(own).text(), spread, resolution.percent()]

    named = zip(PARTS, parts.T, strict=True)
    return [
        row("All, with none taken out", whole, whole),
        *(row(n, e, whole - e) for n, e in named),
    ]


def _axis(particles: Array) -> Array:
    return thrust_axis(particles["momentum"][particles["visible"] > 0])
