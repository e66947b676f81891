# SPDX-License-Identifier: Apache-2.0
"""Finding the scattered electron or positron among one event's particles."""

import numpy as np

from k4dnnreco.dis.objects import distance2
from k4dnnreco.edm.compiled import compiled
from k4dnnreco.edm.particles import ELECTRON, MUON, PHOTON
from k4dnnreco.edm.ragged import Array

SHOWER = 0.15  #: radius in eta and phi of a particle's own deposit: the diagonal of a tower
ISOLATION_CONE, ISOLATION = 0.5, 0.2
E_OVER_P, EM_FRACTION = 0.7, 0.8
UNTRACKED_SHARE = 0.1
# Where no calorimeter tells, an isolated track this hard is hardly ever a hadron.
HARD_PT, BACKWARD_PZ = 5.0, -2.0


@compiled
def find_electron(particles: Array, deposits: Array, charge: float) -> int:
    """Its place among the particles, or -1.

    It is the isolated, electron-like track of the right charge with the largest pT + E - pz. The
    first term finds it at high Q2, and the second at low Q2.
    """
    tried = np.inf
    while True:
        best, found = 0.0, -1
        for i, p in enumerate(particles):
            score = p["pT"] + p["E"] - p["pz"]
            if p["charge"] * charge > 0 and best < score < tried:
                best, found = score, i
        if found < 0 or (
            _is_electron_like(particles, deposits, found) and _is_isolated(particles, found)
        ):
            return found
        tried = best


@compiled
def find_untracked(particles: Array, beam_energy: float) -> int:
    """The place of the cluster of an electron whose track was lost, or -1.

    That is an isolated photon with much of the beam's E - pz, in an event that has most of it.
    Charged-current events have neither.
    """
    best, found, total = UNTRACKED_SHARE * 2 * beam_energy, -1, 0.0
    for i, p in enumerate(particles):
        total += p["E"] - p["pz"]
        if p["kind"] == PHOTON and p["E"] - p["pz"] > best and _is_isolated(particles, i):
            best, found = p["E"] - p["pz"], i
    return found if total > beam_energy else -1


@compiled
def deposited(
    deposits: Array, eta: float, phi: float, cone: float
) -> tuple[float, float, int, float]:
    """In a cone: the ECAL and HCAL energy, the ECAL deposits above 50 MeV, and the largest one."""
    ecal, hcal, count, largest = 0.0, 0.0, 0, 0.0
    for i in range(len(deposits)):
        if distance2(eta, phi, deposits[i, 0], deposits[i, 1]) < cone**2:
            ecal += deposits[i, 2]
            hcal += deposits[i, 3]
            count += deposits[i, 2] > 0.05
            largest = max(largest, deposits[i, 2])
    return ecal, hcal, count, largest


@compiled
def _is_electron_like(particles: Array, deposits: Array, i: int) -> bool:
    p = particles[i]
    ecal, hcal, _, _ = deposited(deposits, p["impact_eta"], p["impact_phi"], SHOWER)
    if ecal + hcal > 0:
        return bool(ecal > E_OVER_P * p["energy"] and ecal > EM_FRACTION * (ecal + hcal))
    if p["kind"] == ELECTRON or p["kind"] == MUON:
        return bool(p["kind"] == ELECTRON)
    total = 0.0
    for other in particles:
        total += other["E"] - other["pz"]
    return bool(p["pT"] > HARD_PT or (p["pz"] < BACKWARD_PZ and p["E"] - p["pz"] > total / 2))


@compiled
def _is_isolated(particles: Array, i: int) -> bool:
    """From other tracks and from neutral hadrons. Photons may be the electron's own."""
    p, around = particles[i], 0.0
    for j, other in enumerate(particles):
        near = distance2(p["eta"], p["phi"], other["eta"], other["phi"]) < ISOLATION_CONE**2
        if near and j != i and other["kind"] != PHOTON:
            around += other["pT"]
    return bool(around < ISOLATION * p["pT"])
