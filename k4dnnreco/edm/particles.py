# SPDX-License-Identifier: Apache-2.0
"""What reconstruction may know of a ReconstructedParticle."""

from dataclasses import dataclass

import numpy as np

from k4dnnreco.edm.batch import Objects
from k4dnnreco.edm.collection import REFERENCES, Collection
from k4dnnreco.edm.ragged import Array, lengths, offsets_of, ranges
from k4dnnreco.errors import RecoError

ELECTRON_MASS, MUON_MASS, PION_MASS = 0.0005109989461, 0.1056583745, 0.13957039  # GeV
PROTON_MASS, NEUTRON_MASS = 0.93827209, 0.93956542
KAON_MASS, K_SHORT_MASS, LAMBDA_MASS = 0.493677, 0.497611, 1.115683
LIGHT_SPEED = 299.792458  #: mm / ns
LARGEST = 1e12  #: GeV; beyond this a particle counts as non-finite, since its squares overflow
DEEPEST = 10  #: levels of composite particles
CHARGED_HADRON, ELECTRON, MUON, NEUTRAL_HADRON, PHOTON = range(5)
KIND_NAMES = ("charged hadron", "electron", "muon", "neutral hadron", "photon")


@dataclass
class Kinematics:
    """Four-momenta [particles, 4] as px, py, pz, E in GeV, with each particle's charge and kind."""

    p4: Array
    charge: Array
    kind: Array
    finite: Array

    @classmethod
    def of(cls, particles: Objects) -> "Kinematics":
        """Read particles without the truth that Delphes leaks into them.

        Delphes gives a charged particle the energy of its true species, so that energy is made
        again from the momentum and the stored mass. It marks leptons by their mass alone.
        """
        charge, mass, pdg = particles["charge"], particles["mass"], np.abs(particles["PDG"])
        charged = charge != 0
        p4 = np.empty((len(particles), 4))
        p4[:, :3] = momentum = particles.xyz("momentum")
        on_shell = np.sqrt(np.einsum("ij,ij->i", momentum, momentum) + mass.astype(np.float64) ** 2)
        p4[:, 3] = np.where(charged, on_shell, particles["energy"])

        kind = np.where(charged, CHARGED_HADRON, NEUTRAL_HADRON)
        kind[pdg == 22] = PHOTON
        unnamed = charged & (pdg == 0)
        for lepton, code, lepton_mass in ((ELECTRON, 11, ELECTRON_MASS), (MUON, 13, MUON_MASS)):
            kind[(pdg == code) | (unnamed & (np.abs(mass - lepton_mass) < 1e-4))] = lepton
        return cls(p4, charge, kind, np.einsum("ij->i", np.abs(p4)) + np.abs(charge) < LARGEST)


def minkowski(a: Array, b: Array) -> Array:
    """The product of four-vectors."""
    product: Array = a[..., 3] * b[..., 3] - (a[..., :3] * b[..., :3]).sum(axis=-1)
    return product


def constituents(jets: Objects) -> Objects:
    """Each jet's particles. A composite one, such as a subjet, stands for its own particles."""
    particles, dangling = jets.related("particles"), jets.dangling
    for _ in range(DEEPEST):
        dangling |= particles.dangling
        composite = particles["particles_end"] > particles["particles_begin"]
        if not np.count_nonzero(composite):
            particles.dangling = dangling
            return particles
        inner = particles.related("particles")
        dangling |= inner.dangling
        counts = np.where(composite, lengths(inner.offsets), 1)
        begin = np.where(composite, len(particles) + inner.offsets[:-1], np.arange(len(particles)))
        places, outer = ranges(begin, counts), particles.references()
        columns = {k: np.concatenate((outer[k], v))[places] for k, v in inner.references().items()}
        by_jet = offsets_of(counts)[particles.offsets]
        references = jets.batch.listed("", Collection(REFERENCES, by_jet[jets.offsets], columns))
        particles = jets.batch.resolve(references)
        particles.offsets = by_jet
    raise RecoError("the input is damaged: particles contain one another")
