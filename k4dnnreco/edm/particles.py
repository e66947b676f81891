# SPDX-License-Identifier: Apache-2.0
"""What reconstruction may know of a ReconstructedParticle."""

from dataclasses import dataclass

import numpy as np

from k4dnnreco.edm.batch import Objects
from k4dnnreco.edm.ragged import Array

ELECTRON_MASS, MUON_MASS, PION_MASS = 0.0005109989461, 0.1056583745, 0.13957039  # GeV
CHARGED_HADRON, ELECTRON, MUON, NEUTRAL_HADRON, PHOTON = range(5)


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
        on_shell = np.sqrt((momentum**2).sum(axis=1) + mass.astype(np.float64) ** 2)
        p4[:, 3] = np.where(charged, on_shell, particles["energy"])

        kind = np.where(charged, CHARGED_HADRON, NEUTRAL_HADRON)
        kind[pdg == 22] = PHOTON
        unnamed = charged & (pdg == 0)
        for lepton, code, lepton_mass in ((ELECTRON, 11, ELECTRON_MASS), (MUON, 13, MUON_MASS)):
            kind[(pdg == code) | (unnamed & (np.abs(mass - lepton_mass) < 1e-4))] = lepton
        return cls(p4, charge, kind, np.isfinite(p4.sum(axis=1) + charge))
