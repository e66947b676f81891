# SPDX-License-Identifier: Apache-2.0
"""The StandInTracks algorithm."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from k4dnnreco import properties
from k4dnnreco.algorithm import Algorithm, Context
from k4dnnreco.edm import MC_PARTICLE, Batch, Collection, Objects, create
from k4dnnreco.edm.create import with_lists
from k4dnnreco.edm.edm4hep import AT_CALORIMETER, AT_IP, BACKSCATTER, TRACK, TRACK_LINK
from k4dnnreco.edm.helix import (
    D0,
    GEV_PER_TESLA_MM,
    MEMBERS,
    OMEGA,
    PHI,
    TAN_LAMBDA,
    Z0,
    X,
    Z,
    at_origin,
    at_prism,
    through,
)
from k4dnnreco.edm.joining import joined
from k4dnnreco.edm.ragged import Array, event_seeds, offsets_of
from k4dnnreco.errors import RecoError
from k4dnnreco.pflow.simulated import simulation_of
from k4dnnreco.pflow.truth import born_outside

LEAST_PT, LARGEST_IMPACT = 0.1, 500.0  #: GeV and mm
BY_SECONDARY = 1 << 30  #: the bit in SimTrackerHit.quality of a hit that an unstored particle made
DIAGONAL = [0, 2, 5, 9, 14]  #: in the stored lower triangle


class _Traces(NamedTuple):
    """Of the particles that get a track."""

    particles: Objects
    first: Objects  #: hit
    last: Objects
    n_hits: Array
    mean_momentum: Array


class StandInTracks(Algorithm):
    """Smears tracks from the true particles, for DDSim files that no tracking has run on."""

    Truth = properties.Input(MC_PARTICLE, "the simulated particles", role="truth")
    Output = properties.Output(
        TRACK,
        "the tracks; the detector's name for them replaces the default",
        default="StandInTracks",
        role="tracks",
        as_detector=True,
    )
    Links = properties.Output(
        TRACK_LINK,
        "to the true particles; likewise",
        default="StandInTrackLinks",
        role="track_links",
        as_detector=True,
    )

    def initialize(self, context: Context) -> None:
        simulation = simulation_of(context, self.notes)
        self._tracker, self._bending = simulation.tracker, simulation.field * GEV_PER_TESLA_MM
        self._sources = [*self._tracker.silicon, *self._tracker.gas]
        if lacking := [name for name in self._sources if name not in context.types]:
            raise RecoError(f"{self.name} needs the simulated hits {', '.join(lacking)}")
        self.resolved |= {name: name for name in self._sources}
        self.notes.append(f"{self.Output} are smeared from truth: no track finding has run")

    def execute(self, batch: Batch) -> Mapping[str, Collection]:
        traces = self._traces(batch)
        helices = self._helices(traces)
        near = np.abs(helices[:, 0, [D0, Z0]]).max(axis=1) < LARGEST_IMPACT
        particles, helices = traces.particles.where(near), helices[near]
        errors = self._errors(traces)[near]

        noise = np.empty(errors.shape)
        offsets = particles.offsets
        ends = traces.last.xyz("position")[near]  # they differ even where a gun repeats itself
        for event, seed in enumerate(event_seeds(ends, offsets)):
            own = slice(offsets[event], offsets[event + 1])
            noise[own] = np.random.default_rng(seed).normal(size=noise[own].shape)
        shifts = noise * errors
        helices[:, 0, [D0, Z0]] += shifts[:, [D0, Z0]]
        helices[:, :, [PHI, TAN_LAMBDA]] += shifts[:, None, [PHI, TAN_LAMBDA]]
        helices[:, :, OMEGA] *= 1 + shifts[:, None, OMEGA]
        helices[:, 3] = at_prism(np.ascontiguousarray(helices[:, 2]), *self._tracker.face)

        freedom = 2 * traces.n_hits[near] - 5
        tracks = create(TRACK, offsets, {"ndf": freedom, "chi2": freedom})
        lists = np.arange(len(helices) + 1) * helices.shape[1]
        tracks = with_lists(tracks, "trackStates", "", lists, _states(helices, errors))
        one = {"from": batch.listed(self.Output, tracks), "to": particles}
        links = create(TRACK_LINK, offsets, {"weight": np.ones(len(helices))}, one=one)
        return {self.Output: tracks, self.Links: links}

    def _traces(self, batch: Batch) -> _Traces:
        truth, tracker = batch[self.Truth], self._tracker
        hits = joined(batch, [batch[name] for name in self._sources])[0]
        in_gas = np.zeros(len(hits), bool)
        for part in hits.parts:
            in_gas[part.where] = part.name in tracker.gas
        owner = hits.first("particle").find(truth)
        own = np.flatnonzero((owner >= 0) & (hits["quality"] & BY_SECONDARY == 0))
        own = own[np.lexsort((hits["time"][own], owner[own]))]
        owner, in_gas = owner[own], in_gas[own]
        n_hits, n_gas = (np.bincount(each, minlength=len(truth)) for each in (owner, owner[in_gas]))

        chosen = (n_gas >= tracker.fewest_gas_hits) | (
            n_hits - n_gas >= tracker.fewest_silicon_hits
        )
        chosen &= (truth["charge"] != 0) & (n_hits > 0)
        chosen &= np.hypot(truth["momentum.x"], truth["momentum.y"]) > LEAST_PT
        chosen &= (truth["simulatorStatus"] & BACKSCATTER == 0) & ~born_outside(truth, tracker)
        particles, ends = truth.where(chosen), offsets_of(n_hits)
        first, last = (
            hits.take(own[at[chosen]], particles.offsets) for at in (ends[:-1], ends[1:] - 1)
        )
        momentum = np.linalg.norm(hits.xyz("momentum")[own], axis=1)
        weight = np.where(n_gas[owner] > 0, in_gas, 1.0)
        total, count = (
            np.bincount(owner, each, len(truth)) for each in (weight * momentum, weight)
        )
        return _Traces(particles, first, last, n_hits[chosen], total[chosen] / count[chosen])

    def _helices(self, traces: _Traces) -> Array:
        """Shape [tracks, 4, 8], at the interaction point, the first hit, and twice the last one."""
        particles = traces.particles
        bending = self._bending * np.sign(particles["charge"])
        momentum = particles.xyz("momentum")
        radiates = np.abs(particles["PDG"]) == 11  # so a fit finds the mean momentum
        scale = np.where(radiates, traces.mean_momentum / np.linalg.norm(momentum, axis=1), 1)
        start = at_origin(through(particles.xyz("vertex"), momentum * scale[:, None], bending))
        first, last = (
            through(hit.xyz("position"), hit.xyz("momentum"), bending)
            for hit in (traces.first, traces.last)
        )
        return np.stack([start, first, last, last], axis=1)

    def _errors(self, traces: _Traces) -> Array:
        """Of the five parameters, with omega's as a share of it."""
        tracker, momentum = self._tracker, traces.particles.xyz("momentum")
        p, pt = np.linalg.norm(momentum, axis=1), np.hypot(*momentum[:, :2].T)
        sin, beta = pt / p, p / np.hypot(p, traces.particles["mass"])
        start, end = (hit.xyz("position") for hit in (traces.first, traces.last))
        arc = np.abs(end[:, 2] - start[:, 2]) * pt / np.maximum(np.abs(momentum[:, 2]), 0.05 * pt)
        lever = np.maximum(
            np.hypot(*(end - start)[:, :2].T), np.minimum(arc, 2 * pt / self._bending)
        )
        shortness = tracker.radius / np.clip(lever, tracker.radius / 30, tracker.radius)
        (a, b), (c, d) = tracker.momentum_resolution, tracker.impact_resolution
        relative = np.hypot(a * pt * shortness**2, b * np.sqrt(shortness) / (beta * sin))
        at_first_layer = np.hypot(c, d / (p * sin**1.5))
        impact = at_first_layer * np.maximum(np.hypot(*start[:, :2].T) / tracker.first_layer, 1)
        angle = at_first_layer / tracker.first_layer
        return np.column_stack(
            [impact, angle, np.minimum(relative, 0.2), impact / sin, angle / sin]
        )


def _states(helices: Array, errors: Array) -> dict[str, Array]:
    variances = np.repeat(errors[:, None] ** 2, helices.shape[1], axis=1)
    variances[:, :, OMEGA] *= helices[:, :, OMEGA] ** 2
    rows = helices.reshape(-1, Z + 1)
    rows[:, PHI] = (rows[:, PHI] + np.pi) % (2 * np.pi) - np.pi
    covariance = np.zeros((len(rows), 21), np.float32)
    covariance[:, DIAGONAL] = variances.reshape(-1, X)
    return dict(zip(MEMBERS, rows.T, strict=True)) | {
        "location": np.tile(np.arange(AT_IP, AT_CALORIMETER + 1), len(helices)),
        "time": np.full(len(rows), -1.0),
        "covMatrix.values": covariance,
    }
