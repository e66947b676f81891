# SPDX-License-Identifier: Apache-2.0
"""Particles and calorimeter deposits as the plain arrays that the compiled loops read."""

from typing import NamedTuple

import numpy as np

from k4dnnreco.detectors import Detector
from k4dnnreco.dis.frame import to_head_on
from k4dnnreco.edm import Objects
from k4dnnreco.edm.collection import VALUE
from k4dnnreco.edm.compiled import compiled
from k4dnnreco.edm.edm4hep import CLUSTER
from k4dnnreco.edm.helix import GEV_PER_TESLA_MM
from k4dnnreco.edm.particles import NEUTRAL_HADRON, PHOTON, Kinematics
from k4dnnreco.edm.ragged import Array, sums

# The paper's acceptance: the least pT of a track, and the least energy of the neutral kinds.
LARGEST_ETA, TRACK_PT, PHOTON_ENERGY, NEUTRAL_HADRON_ENERGY = 4.0, 0.15, 0.05, 0.5


class Particles(NamedTuple):
    """All but `p4` is in the laboratory."""

    offsets: Array
    p4: Array  #: in the head-on frame
    energy: Array
    charge: Array
    kind: Array
    accepted: Array
    finite: Array
    eta: Array
    phi: Array
    impact_eta: Array  #: where it meets the calorimeter
    impact_phi: Array


class Deposits(NamedTuple):
    """Towers or clusters."""

    offsets: Array
    known: Array  #: for each event, whether they include those of charged particles
    eta: Array
    phi: Array
    ecal: Array
    hcal: Array


def read_objects(
    particles: Objects, towers: Objects | None, crossing_angle: Array, detector: Detector | None
) -> tuple[Particles, Deposits]:
    """Without `towers`, the deposits are the particles' own clusters."""
    p4, charge, kind, finite = vars(Kinematics.of(particles)).values()
    p4[~finite], charge = 0, np.where(finite, charge, 0).astype(np.float64)
    kind[(kind == NEUTRAL_HADRON) & (particles["PDG"] == 0)] = PHOTON  # EICrecon's ECAL clusters
    eta, phi = _angles(p4)
    pt = np.sqrt(p4[:, 0] ** 2 + p4[:, 1] ** 2)
    least_energy = np.where(kind == PHOTON, PHOTON_ENERGY, NEUTRAL_HADRON_ENERGY)
    accepted = np.where(charge != 0, pt > TRACK_PT, p4[:, 3] > least_energy)
    accepted &= np.abs(eta) < LARGEST_ETA

    impact_eta, impact_phi = eta.copy(), phi.copy()
    if detector and detector.field and (size := detector.signature.delphes_calorimeter):
        bending = detector.field * GEV_PER_TESLA_MM * charge * accepted
        _propagate(pt, p4[:, 2], bending, *map(float, size), impact_eta, impact_phi)
    n_events = len(crossing_angle)
    if towers is not None:
        deposits = _deposits(towers, towers.offsets, np.ones(n_events, bool))
    elif ((particles["clusters_end"] > particles["clusters_begin"]) & (charge != 0)).any():
        clusters = particles.related("clusters")
        leading = particles.first("clusters")
        matched = leading.present & (charge != 0)
        impact_eta[matched], impact_phi[matched] = _angles(leading.xyz("position")[matched])
        known = sums(matched, particles.offsets) > 0
        deposits = _deposits(clusters, clusters.offsets[particles.offsets], known)
    else:
        none = np.zeros(0)
        deposits = Deposits(particles.offsets * 0, np.zeros(n_events, bool), *[none] * 4)

    energy = p4[:, 3].copy()
    if crossing_angle.any():
        p4 = to_head_on(p4, crossing_angle[particles.event])
    offsets = np.array(particles.offsets, np.int64)
    return (
        Particles(offsets, p4, energy, charge, kind, accepted, finite, eta, phi, impact_eta, impact_phi),
        deposits._replace(offsets=np.array(deposits.offsets, np.int64)),
    )


def _deposits(clusters: Objects, offsets: Array, known: Array) -> Deposits:
    """In EDM4hep the first of a cluster's subdetector energies is the ECAL's."""
    ecal = energy = clusters["energy"].astype(np.float64)
    if set(clusters.types) == {CLUSTER}:
        first = clusters.first("subdetectorEnergies")
        ecal = np.where(first.present, first[VALUE], energy)
    ecal, energy = (np.nan_to_num(each, posinf=0, neginf=0) for each in (ecal, energy))
    return Deposits(offsets, known, *_angles(clusters.xyz("position")), ecal, energy - ecal)


def _angles(vectors: Array) -> tuple[Array, Array]:
    x, y, z = vectors[:, 0], vectors[:, 1], vectors[:, 2]
    with np.errstate(all="ignore"):
        return np.arcsinh(z / np.sqrt(x * x + y * y)), np.arctan2(y, x)


@compiled
def _propagate(
    pt: Array, pz: Array, bending: Array, radius: float, half_length: float, eta: Array, phi: Array
) -> None:
    """Move eta and phi to where each helix from the origin leaves a cylinder."""
    for i in range(len(pt)):
        if bending[i] != 0:
            helix = pt[i] / abs(bending[i])
            turn = half_length * abs(bending[i] / pz[i])
            if 2 * helix > radius:
                turn = min(turn, 2 * np.arcsin(radius / (2 * helix)))
            if np.isfinite(turn):
                half = turn / 2 % np.pi
                eta[i] = np.arcsinh(pz[i] / pt[i] * turn / (2 * np.sin(half)))
                phi[i] -= np.sign(bending[i]) * half


@compiled
def distance(eta: float, phi: float, other_eta: float, other_phi: float) -> float:
    """In eta and phi."""
    turn = phi - other_phi
    turn -= 2 * np.pi * np.rint(turn / (2 * np.pi))
    return float(np.sqrt((eta - other_eta) ** 2 + turn**2))
