# SPDX-License-Identifier: Apache-2.0
"""The StandInPID algorithm."""

from collections.abc import Mapping

import numpy as np

from k4dnnreco import properties
from k4dnnreco.algorithm import Algorithm, Context
from k4dnnreco.edm import PARTICLE_ID, Batch, Collection, create
from k4dnnreco.edm.edm4hep import PARTICLE_LINK
from k4dnnreco.edm.particles import (
    ELECTRON_MASS,
    KAON_MASS,
    LIGHT_SPEED,
    MUON_MASS,
    PION_MASS,
    PROTON_MASS,
)
from k4dnnreco.edm.ragged import Array, event_seeds
from k4dnnreco.errors import NoModelError
from k4dnnreco.jets.identification import SCHEMES, SPECIES

MASSES = np.array([ELECTRON_MASS, MUON_MASS, PION_MASS, KAON_MASS, PROTON_MASS])
WORST = 1.5  #: an event's dE/dx resolution is up to this much worse than the detector's


class StandInPID(Algorithm):
    """Smears dE/dx and time of flight from the truth, for training on fast simulation.

    Real PID differs from one production to the next. So the resolution varies from event to
    event, and only half of the events have times.
    """

    Input = properties.Input(PARTICLE_LINK, "from particles to the truth", default="RecoMCLink")
    Output = properties.Output(
        PARTICLE_ID, "for each charged particle", default="StandInPID", parameters=SCHEMES[0]
    )

    def initialize(self, context: Context) -> None:
        detector = context.required_detector()
        if detector.identification is None:
            raise NoModelError(f"the detector file of {detector.name} has no [identification]")
        self._detector = detector.identification
        self.notes.append(f"{self.Output} is smeared from truth")

    def execute(self, batch: Batch) -> Mapping[str, Collection]:
        links = batch[self.Input]
        links = links.where(np.isin(np.abs(links.first("to")["PDG"]), list(SPECIES.values())))
        links = links.where(links.first("from")["charge"] != 0)
        particles, detector = links.first("from"), self._detector
        true = (np.abs(links.first("to")["PDG"])[:, None] == list(SPECIES.values())).argmax(axis=1)
        momentum = particles.xyz("momentum")
        p, pt = np.linalg.norm(momentum, axis=1), np.hypot(*momentum[:, :2].T)

        noise, quality = np.empty((2, len(p), 2))
        for event, seed in enumerate(event_seeds(p, particles.offsets)):
            own, rng = slice(*particles.offsets[event : event + 2]), np.random.default_rng(seed)
            quality[own], noise[own] = rng.random(2), rng.normal(size=noise[own].shape)
        cosine = np.maximum(np.abs(momentum[:, 2]), 1e-9) / p
        path = np.minimum(detector.radius * p / pt, detector.half_length / cosine)
        crossed = np.clip((path * pt / p - detector.inner_radius) / detector.radius, 1e-4, 1)
        crossed /= 1 - detector.inner_radius / detector.radius
        width = detector.dedx_resolution * WORST ** quality[:, 0] / np.sqrt(crossed)
        boost = p[:, None] / MASSES
        times = path[:, None] / LIGHT_SPEED * np.hypot(1, 1 / boost) * (quality[:, 1:] < 0.5)
        chi2 = _chi2(np.log(_ionisation(boost)) / width[:, None], true, noise[:, 0])
        chi2 += _chi2(times / detector.time_resolution, true, noise[:, 1])
        likelihood = np.exp(-(chi2 - chi2.min(axis=1, keepdims=True)) / 2)
        chances = {"parameters": likelihood / likelihood.sum(axis=1, keepdims=True)}
        one = {"particle": particles}
        return {self.Output: create(PARTICLE_ID, particles.offsets, {}, one=one, vectors=chances)}


def _ionisation(boost: Array) -> Array:
    """In argon, against beta gamma. Its plateau is 1.54 times its minimum."""
    beta2 = boost**2 / (1 + boost**2)
    loss: Array = (
        9.2 + np.log(np.maximum(boost**2 / (1 + (boost / 130) ** 2), 1e-3)) - beta2
    ) / beta2
    return loss


def _chi2(expected: Array, true: Array, noise: Array) -> Array:
    """`expected` is for each species, in standard deviations."""
    measured = np.take_along_axis(expected, true[:, None], axis=1) + noise[:, None]
    squared: Array = (measured - expected) ** 2
    return squared
