# SPDX-License-Identifier: Apache-2.0
"""Each event's nominal beams: as given, else as the generator recorded, else the detector's."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import NamedTuple

import numpy as np

from k4dnnreco import detectors
from k4dnnreco.edm import Objects
from k4dnnreco.edm.edm4hep import BEAM
from k4dnnreco.edm.particles import NEUTRON_MASS, PROTON_MASS
from k4dnnreco.edm.ragged import Array, first_of_each
from k4dnnreco.errors import RecoError

LEPTONS = {"e-": 11, "e+": -11}
NUCLEONS = {"p": PROTON_MASS, "n": NEUTRON_MASS}
NEUTRON, NUCLEI = 2112, 1_000_000_000  #: PDG codes
FLAGS = {"LeptonEnergy": 18, "HadronEnergy": 275, "CrossingAngle": -0.025, "Lepton": "e-"}
# About five times the EIC's spread in energy and in angle.
ENERGY_TOLERANCE, ANGLE_TOLERANCE = 0.006, 0.002


class NoBeamsError(RecoError):
    """Neither the flags, the record nor the detector tell the beams."""


class Beams(NamedTuple):
    """A value for each event, in the laboratory. The hadron's are for one nucleon."""

    lepton_energy: Array
    hadron_energy: Array
    crossing_angle: Array
    lepton: Array  #: PDG code
    nucleon_mass: Array


class Recorded(NamedTuple):
    """The generator's two beam particles. They are not `present` in an event that lacks them."""

    lepton: Objects
    hadron: Objects

    @classmethod
    def of(cls, truth: Objects) -> "Recorded":
        beams = truth.where(truth["generatorStatus"] == BEAM)
        code, each = np.abs(beams["PDG"]), np.arange(len(truth.offsets))
        masks = (code == LEPTONS["e-"], code > 100)
        return cls(*(beams.take(first_of_each(mask, beams.offsets), each) for mask in masks))

    @property
    def present(self) -> Array:
        both: Array = self.lepton.present & self.hadron.present
        return both

    def nucleon(self) -> Array:
        """Its four-momentum. Generators record an ion with its whole mass, or with a nucleon's."""
        code, mass = np.abs(self.hadron["PDG"]), self.hadron["mass"]
        is_whole = (code > NUCLEI) & (np.abs(mass - PROTON_MASS) > 0.1)
        number = np.where(is_whole, code // 10 % 1000, 1)
        momentum = self.hadron.xyz("momentum") / np.maximum(number, 1)[:, None]
        energy = np.sqrt((momentum**2).sum(axis=1) + self.nucleon_mass() ** 2)
        return np.column_stack([momentum, energy])

    def nucleon_mass(self) -> Array:
        return np.where(self.hadron["PDG"] == NEUTRON, NEUTRON_MASS, PROTON_MASS)


@dataclass(frozen=True)
class BeamFinder:
    """None stands for what the user has not given."""

    owner: str  #: the algorithm whose flags an error names
    counts: Counter[str]  #: its summary
    usual: detectors.Beams
    lepton_energy: float | None
    hadron_energy: float | None
    crossing_angle: float | None
    lepton: str | None
    nucleon: str | None

    def find(self, truth: Objects | None, n_events: int) -> Beams:
        lepton = LEPTONS.get(self.lepton or "")
        # Where the hadron's energy is given, the result is the same with and without the record.
        mass = NUCLEONS.get(self.nucleon or "", PROTON_MASS if self.hadron_energy else None)
        given = (self.lepton_energy, self.hadron_energy, self.crossing_angle, lepton, mass)
        usual = (None, None, self.usual.crossing_angle, LEPTONS.get(self.usual.lepton or ""))
        values = np.empty((len(given), n_events))
        values[:] = np.array([*usual, PROTON_MASS], float)[:, None]
        if truth is not None:
            recorded = Recorded.of(truth)
            present = recorded.present
            values[:, present] = nominal = self._nominal(recorded, present)
            self._count_oddities(nominal, given)
        for row, value in zip(values, given, strict=True):
            if value is not None:
                row[:] = value
        if not np.isfinite(values).all():
            self._ask([not np.isfinite(row).all() for row in values])
        return Beams(*values)

    def check_given(self) -> None:
        """For an input without a generator's record."""
        self.find(None, 1)

    def _nominal(self, recorded: Recorded, present: Array) -> Beams:
        lepton, nucleon = recorded.lepton.xyz("momentum")[present], recorded.nucleon()[present]
        energy = np.sqrt((lepton**2).sum(axis=1))
        tilt = ANGLE_TOLERANCE if self.crossing_angle is None else np.pi / 2
        if not (-lepton[:, 2] > energy * np.cos(tilt)).all():
            raise RecoError(
                f"{self.owner} needs the lepton beam along -z, as at HERA and the EIC, but the "
                "generator's goes another way"
            )
        angle, usual = np.arctan2(nucleon[:, 0], nucleon[:, 2]), self.usual
        return Beams(
            _nearest(energy, usual.lepton_energies, ENERGY_TOLERANCE * energy),
            _nearest(nucleon[:, 3], usual.hadron_energies, ENERGY_TOLERANCE * nucleon[:, 3]),
            _nearest(angle, (0.0, usual.crossing_angle or 0.0), ANGLE_TOLERANCE),
            recorded.lepton["PDG"][present],
            recorded.nucleon_mass()[present],
        )

    def _count_oddities(self, nominal: Beams, given: Sequence[float | None]) -> None:
        listed = (self.usual.lepton_energies, self.usual.hadron_energies, (), ())
        for flag, recorded, value, known in zip(FLAGS, nominal, given, listed, strict=False):
            if value is not None:
                differs = np.abs(recorded - value) > ANGLE_TOLERANCE + ENERGY_TOLERANCE * abs(value)
                odd = int(differs.sum())
                self.counts[f"events whose record contradicts the given {flag}"] += odd
            elif known:
                odd = len(recorded) - int(sum((recorded == each).sum() for each in known))
                self.counts[f"events with an unlisted {flag}, used as recorded"] += odd

    def _ask(self, missing: list[bool]) -> None:
        examples = compress(FLAGS.items(), missing)
        flags = [f"--{self.owner}.{flag} {example}" for flag, example in examples]
        raise NoBeamsError(f"the input does not tell its beams: give them, as in {' '.join(flags)}")


def _nearest(values: Array, nominal: tuple[float, ...], tolerance: Array | float) -> Array:
    """The nominal value that each one is smeared from. One that is near none stays as it is."""
    for value in nominal:
        values = np.where(np.abs(values - value) < tolerance, value, values)
    return values
