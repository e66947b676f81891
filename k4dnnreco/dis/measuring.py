# SPDX-License-Identifier: Apache-2.0
"""What DISKinematics and DISDump share: from an event's objects to its measurement."""

from typing import NamedTuple

import numpy as np

from k4dnnreco import detectors, properties
from k4dnnreco.algorithm import Algorithm, Context
from k4dnnreco.dis.beams import LEPTONS, NUCLEONS, BeamFinder
from k4dnnreco.dis.measurement import Measurement, measure
from k4dnnreco.dis.objects import read_objects
from k4dnnreco.edm import MC_PARTICLE, PARTICLE, Batch, Objects
from k4dnnreco.edm.edm4hep import CLUSTER
from k4dnnreco.edm.particles import PROTON_MASS
from k4dnnreco.edm.ragged import lengths
from k4dnnreco.errors import RecoError
from k4dnnreco.properties import Property

EIC_PARTICLE = "edm4eic::ReconstructedParticleCollection"
MOST_PARTICLES = 20_000  #: in one event; the cones take quadratic time
LARGEST_ANGLE = 0.2  #: radians
UNSET = 9.0  #: no angle; Gaudi and JSON have no NaN


class Measured(NamedTuple):
    electrons: Objects  #: one for each event, which is not `present` where none was found
    measurement: Measurement


class MeasuringAlgorithm(Algorithm):
    Input = properties.Input(
        "", "reconstructed particles, EDM4hep's or EDM4eic's", role="particles"
    )
    Towers = properties.Input(CLUSTER, "calorimeter towers, if any", role="towers", optional=True)
    Truth = properties.Input(
        MC_PARTICLE, "the generator's record, for its beams", role="truth", optional=True
    )
    LeptonEnergy = Property(0.0, "GeV; 0 takes the generator's", minimum=0, maximum=2e3)
    HadronEnergy = Property(0.0, "GeV a nucleon; 0 takes the generator's", minimum=0, maximum=6e4)
    CrossingAngle = Property(
        UNSET, "radians, of the hadron beam towards +x; 9 takes the generator's or the detector's"
    )
    Lepton = Property("", "by default the generator's or the detector's", choices=tuple(LEPTONS))
    Nucleon = Property("", "the struck one, for W and nu", choices=tuple(NUCLEONS))

    def initialize(self, context: Context) -> None:
        self.detector = context.detector
        self.particle_type = context.types.get(self.Input) or PARTICLE
        if self.particle_type not in (PARTICLE, EIC_PARTICLE):
            raise RecoError(
                f"{self.name}.Input needs reconstructed particles, but {self.Input} is "
                f"{self.particle_type}"
            )
        angle = None if self.CrossingAngle == UNSET else self.CrossingAngle
        if abs(angle or 0) > LARGEST_ANGLE:
            raise RecoError(f"{self.name}.CrossingAngle is in radians, such as -0.025, not {angle}")
        if 0 < self.HadronEnergy < PROTON_MASS:
            raise RecoError(f"{self.name}.HadronEnergy is in GeV, and is below a nucleon's mass")
        if self.LeptonEnergy > self.HadronEnergy > 1:
            self.notes.append("LeptonEnergy is above HadronEnergy: are the two swapped?")
        self._beams = BeamFinder(
            self.name,
            self.counts,
            self.detector.beams if self.detector else detectors.Beams(),
            self.LeptonEnergy or None,
            self.HadronEnergy or None,
            angle,
            self.Lepton or None,
            self.Nucleon or None,
        )
        if self.Truth in self.absent and context.complete:
            self._beams.check_given()

    def measure(self, batch: Batch) -> Measured:
        present = {name: batch[name] for name in (self.Truth, self.Towers) if name in batch}
        truth, towers = present.get(self.Truth), present.get(self.Towers)
        beams, listed = self._beams.find(truth, batch.n_events), batch[self.Input]
        if not listed.present.all():
            raise RecoError(f"the input lacks particles that {self.Input} points at")
        if lengths(listed.offsets).max(initial=0) > MOST_PARTICLES:
            raise RecoError(f"an event has over {MOST_PARTICLES} particles, which is the limit")
        particles, deposits = read_objects(listed, towers, beams.crossing_angle, self.detector)
        measurement, found = measure(particles, deposits, beams)
        self.counts["non-finite particles left out"] += particles.non_finite
        self.counts["events without an electron"] += int(np.count_nonzero(found < 0))
        no_hadrons = measurement.events["h_count"] == 0
        self.counts["events without hadrons"] += int(np.count_nonzero(no_hadrons))
        return Measured(listed.take(found, np.arange(batch.n_events + 1)), measurement)
