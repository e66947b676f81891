# SPDX-License-Identifier: Apache-2.0
"""Finding the scattered electron or positron among reconstructed particles."""

import numpy as np

from k4dnnreco.dis.objects import Deposits, Particles, distance
from k4dnnreco.edm.compiled import compiled
from k4dnnreco.edm.particles import ELECTRON, MUON, PHOTON
from k4dnnreco.edm.ragged import Array

SHOWER = 0.15  #: radius in eta and phi of a particle's own deposit: the diagonal of a tower
ISOLATION_CONE, ISOLATION = 0.5, 0.2
E_OVER_P, EM_FRACTION = 0.7, 0.8
HARD_PT = 5.0  #: GeV; above this an isolated track of the right charge is hardly ever a hadron


@compiled
def find_electrons(particles: Particles, deposits: Deposits, lepton_charge: Array) -> Array:
    """For each event, the place of its electron among all particles, or -1.

    It is the isolated, electron-like track of the right charge with the largest pT + E - pz. The
    first term finds it at high Q2, and the second at low Q2.
    """
    found = np.full(len(lepton_charge), -1)
    for event in range(len(found)):
        best = 0.0
        for i in range(particles.offsets[event], particles.offsets[event + 1]):
            if particles.accepted[i] and particles.charge[i] * lepton_charge[event] > 0:
                pt = _pt(particles, i)
                score = pt + particles.p4[i, 3] - particles.p4[i, 2]
                if (
                    score > best
                    and _is_electron_like(particles, deposits, event, i)
                    and _pt_around(particles, event, i) < ISOLATION * pt
                ):
                    best, found[event] = score, i
    return found


@compiled
def deposited(
    deposits: Deposits, event: int, eta: float, phi: float, cone: float
) -> tuple[float, float, int]:
    """The ECAL and HCAL energy in a cone, and the number of ECAL deposits above 50 MeV."""
    ecal, hcal, count = 0.0, 0.0, 0
    for i in range(deposits.offsets[event], deposits.offsets[event + 1]):
        if distance(eta, phi, deposits.eta[i], deposits.phi[i]) < cone:
            ecal += deposits.ecal[i]
            hcal += deposits.hcal[i]
            count += deposits.ecal[i] > 0.05
    return ecal, hcal, count


@compiled
def _is_electron_like(particles: Particles, deposits: Deposits, event: int, i: int) -> bool:
    if deposits.known[event]:
        eta, phi = particles.impact_eta[i], particles.impact_phi[i]
        ecal, hcal, _ = deposited(deposits, event, eta, phi, SHOWER)
        if ecal + hcal > 0:
            return bool(ecal > E_OVER_P * particles.energy[i] and ecal > EM_FRACTION * (ecal + hcal))
    kind = particles.kind[i]
    return bool(kind == ELECTRON or (kind != MUON and _dominates(particles, event, i)))


@compiled
def _dominates(particles: Particles, event: int, i: int) -> bool:
    """Whether a track is hard, or carries most of the event's E - pz backward."""
    total = 0.0
    for j in range(particles.offsets[event], particles.offsets[event + 1]):
        if particles.accepted[j]:
            total += particles.p4[j, 3] - particles.p4[j, 2]
    pz, energy = particles.p4[i, 2], particles.p4[i, 3]
    return bool(_pt(particles, i) > HARD_PT or (pz < -2 and energy - pz > total / 2))


@compiled
def _pt_around(particles: Particles, event: int, i: int) -> float:
    """Of the other tracks and the neutral hadrons. Photons may be the electron's own."""
    total, eta, phi = 0.0, particles.eta[i], particles.phi[i]
    for j in range(particles.offsets[event], particles.offsets[event + 1]):
        counts = j != i and particles.accepted[j] and particles.kind[j] != PHOTON
        if counts and distance(eta, phi, particles.eta[j], particles.phi[j]) < ISOLATION_CONE:
            total += _pt(particles, j)
    return total


@compiled
def _pt(particles: Particles, i: int) -> float:
    return float(np.sqrt(particles.p4[i, 0] ** 2 + particles.p4[i, 1] ** 2))
