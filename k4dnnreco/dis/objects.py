# SPDX-License-Identifier: Apache-2.0
"""Particles and calorimeter deposits as the records that the compiled loops read."""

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


def record(names: str) -> np.dtype[np.void]:
    return np.dtype([(name, np.float64) for name in names.split()])


PARTICLE = record(
    "px py pz E pT "  # in the head-on frame
    "energy eta phi impact_eta impact_phi "  # in the laboratory; the impact is on the calorimeter
    "charge kind place"  # its place in the input
)


class Particles(NamedTuple):
    """Those within the acceptance."""

    offsets: Array
    records: Array
    non_finite: int  #: how many were left out for that


class Deposits(NamedTuple):
    """Towers or clusters."""

    offsets: Array
    values: Array  #: rows of eta, phi, ECAL energy and HCAL energy
    known: Array  #: for each event, whether they include those of charged particles


def read_objects(
    particles: Objects, towers: Objects | None, crossing_angle: Array, detector: Detector | None
) -> tuple[Particles, Deposits]:
    """Without `towers`, the deposits are the particles' own clusters."""
    p4, charge, kind, finite = vars(Kinematics.of(particles)).values()
    if non_finite := int(np.count_nonzero(~finite)):
        p4[~finite] = 0
    kind[(kind == NEUTRAL_HADRON) & (particles["PDG"] == 0)] = PHOTON  # EICrecon's ECAL clusters
    head_on = to_head_on(p4, crossing_angle[particles.event]) if crossing_angle.any() else p4
    field, size = (detector.field, detector.signature.delphes_calorimeter) if detector else (0, ())
    geometry = np.array([(field or 0) * GEV_PER_TESLA_MM, *size] if size else [0, 0, 0], float)
    records, offsets = np.empty(len(p4), PARTICLE), np.array(particles.offsets, np.int64)
    _accept(p4, head_on, *_angles(p4), charge.astype(np.float64), kind, geometry, offsets, records)
    records, n_events = records[: offsets[-1]], len(crossing_angle)

    if towers is not None:
        deposits = _deposits(towers, towers.offsets, np.ones(n_events, bool))
    elif ((particles["clusters_end"] > particles["clusters_begin"]) & (charge != 0)).any():
        clusters, leading = particles.related("clusters"), particles.first("clusters")
        places = records["place"].astype(np.int64)
        charged = records["charge"] != 0
        matched = leading.present[places] & charged
        known = sums(matched, offsets) > 0
        # Where other tracks have clusters, one without has no deposit.
        records["impact_eta"][charged & known[particles.event[places]]] = np.inf
        impact = _angles(leading.xyz("position")[places[matched]])
        records["impact_eta"][matched], records["impact_phi"][matched] = impact
        deposits = _deposits(clusters, clusters.offsets[particles.offsets], known)
    else:
        deposits = Deposits(offsets * 0, np.zeros((0, 4)), np.zeros(n_events, bool))
    return Particles(offsets, records, non_finite), deposits


@compiled
def distance2(eta: float, phi: float, other_eta: float, other_phi: float) -> float:
    """The square of the distance in eta and phi, for azimuths between -pi and pi."""
    turn = abs(phi - other_phi)
    return (eta - other_eta) ** 2 + min(turn, 2 * np.pi - turn) ** 2


def _deposits(clusters: Objects, offsets: Array, known: Array) -> Deposits:
    """In EDM4hep the first of a cluster's subdetector energies is the ECAL's."""
    ecal = energy = clusters["energy"]
    if set(clusters.types) == {CLUSTER}:
        first = clusters.first("subdetectorEnergies")
        ecal = np.where(first.present, first[VALUE], energy)
    values = np.empty((len(clusters), 4))
    values[:, 0], values[:, 1] = _angles(clusters.xyz("position"))
    with np.errstate(invalid="ignore"):
        values[:, 2], values[:, 3] = ecal, energy - ecal
    values[~np.isfinite(values[:, 3]), 2:] = 0
    return Deposits(np.array(offsets, np.int64), values, known)


def _angles(vectors: Array) -> tuple[Array, Array]:
    x, y, z = vectors[:, 0], vectors[:, 1], vectors[:, 2]
    with np.errstate(all="ignore"):
        return np.arcsinh(z / np.sqrt(x * x + y * y)), np.arctan2(y, x)


@compiled
def _accept(
    p4: Array,
    head_on: Array,
    eta: Array,
    phi: Array,
    charge: Array,
    kind: Array,
    geometry: Array,
    offsets: Array,
    records: Array,
) -> None:
    """Fill `records`, and change `offsets` to list them."""
    filled = first = 0
    for event in range(len(offsets) - 1):
        for i in range(first, offsets[event + 1]):
            pt = np.sqrt(p4[i, 0] ** 2 + p4[i, 1] ** 2)
            least = PHOTON_ENERGY if kind[i] == PHOTON else NEUTRAL_HADRON_ENERGY
            if abs(eta[i]) < LARGEST_ETA and (pt > TRACK_PT if charge[i] else p4[i, 3] > least):
                p = records[filled]
                filled += 1
                p["px"], p["py"], p["pz"] = head_on[i, 0], head_on[i, 1], head_on[i, 2]
                p["E"], p["pT"] = head_on[i, 3], np.sqrt(p["px"] ** 2 + p["py"] ** 2)
                p["energy"], p["charge"], p["kind"], p["place"] = p4[i, 3], charge[i], kind[i], i
                p["eta"] = p["impact_eta"] = eta[i]
                p["phi"] = p["impact_phi"] = phi[i]
                bending = geometry[0] * charge[i]
                if bending != 0:
                    _propagate(p, pt, p4[i, 2], bending, geometry[1], geometry[2])
        first, offsets[event + 1] = offsets[event + 1], filled


@compiled
def _propagate(
    p: np.void, pt: float, pz: float, bending: float, radius: float, half_length: float
) -> None:
    """Set the impact to where a helix from the origin leaves a cylinder."""
    helix, turn = pt / abs(bending), half_length * abs(bending) / max(abs(pz), 1e-9)
    if 2 * helix > radius:
        turn = min(turn, 2 * np.arcsin(radius / (2 * helix)))
    half = turn / 2 if turn < 2 * np.pi else turn / 2 % np.pi
    slope = abs(pz) / pt * turn / (2 * np.sin(half))
    p["impact_eta"] = np.copysign(np.log(slope + np.sqrt(1 + slope**2)), pz)
    phi = p["phi"] - np.copysign(half, bending)
    p["impact_phi"] = phi - np.copysign(2 * np.pi, phi) if abs(phi) > np.pi else phi
