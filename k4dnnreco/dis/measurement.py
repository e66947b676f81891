# SPDX-License-Identifier: Apache-2.0
"""What is measured of an event. All methods start from this, and the ntuple stores it.

Momenta are in the head-on frame, turned about z so that the electron goes along -x.
"""

from typing import NamedTuple

import numpy as np

from k4dnnreco.dis.beams import Beams
from k4dnnreco.dis.electron import SHOWER, deposited
from k4dnnreco.dis.frame import head_on_energy
from k4dnnreco.dis.objects import Deposits, Particles, distance
from k4dnnreco.edm.compiled import compiled
from k4dnnreco.edm.particles import PHOTON, PION_MASS
from k4dnnreco.edm.ragged import Array

ELECTRON_CONE = 0.4  #: photons this near to the electron stay out of the hadronic final state
PHOTON_CONE = 0.5  #: the paper's most backward photon is further from it than this
FORWARD_ETA, SOFT_PT = 3.0, 0.6
SLOTS = 10  #: neutral particles that the network sees one by one


def _record(names: str) -> np.dtype[np.void]:
    return np.dtype([(name, np.float64) for name in names.split()])


EVENT = _record(
    "E0 Ep crossing_angle nucleon_mass "
    "e_E e_pT e_pz e_eta "  # 0 without an electron
    "h_count h_E h_px h_py h_pz "  # the hadronic final state
    "h_mass_shift "  # the change in its E - pz if all tracks were pions
    "track_count track_Sigma track_px track_py soft_Sigma forward_pT forward_px "
    "has_ecal own_ecal cone_ecal cone_count "  # deposits: the electron's own, and all in its cone
    "photon_eta photon_E photon_dphi"
)
NEUTRAL = _record(
    "Sigma px py E eta is_hadron "
    "from_electron "  # the distance in eta and phi
    "in_shower "  # whether it lies within the electron's own deposit
    "track_E"  # of the other tracks that meet the calorimeter there
)


class Measurement(NamedTuple):
    events: Array  #: of the type EVENT
    neutrals: Array  #: [events, SLOTS] of the type NEUTRAL, by falling weight; E = 0 where unused

    def where(self, mask: Array) -> "Measurement":
        return Measurement(self.events[mask], self.neutrals[mask])

    @property
    def is_complete(self) -> Array:
        """Whether there are both an electron and a hadronic final state."""
        events = self.events
        both: Array = (events["e_E"] > 0) & (events["h_count"] > 0)
        return both & (events["h_E"] > events["h_pz"])

    def observables(self) -> dict[str, Array]:
        """The arguments of the classical methods, with NaN for what an event lacks.

        Eh is that of one massless parton with the hadrons' Sigma and T. Their summed energy would
        depend on how much of the beam remnant the detector sees.
        """
        events = self.events
        sigma = events["h_E"] - events["h_pz"]
        electron = np.where(events["e_E"] > 0, 1.0, np.nan)
        hadrons = np.where((events["h_count"] > 0) & (sigma > 0), 1.0, np.nan)
        sigma, pt = sigma * hadrons, np.hypot(events["h_px"], events["h_py"]) * hadrons
        return {
            "E0": events["E0"],
            "Ep": events["Ep"],
            "E": events["e_E"] * electron,
            "theta": np.arctan2(events["e_pT"], events["e_pz"]) * electron,
            "Sigma": sigma,
            "T": pt,
            "Eh": (pt**2 + sigma**2) / (2 * sigma),
        }


def measure(particles: Particles, deposits: Deposits, found: Array, beams: Beams) -> Measurement:
    """`found` is the place of each event's electron among the particles, or -1."""
    events, neutrals = np.zeros(len(found), EVENT), np.zeros((len(found), SLOTS), NEUTRAL)
    events["E0"], events["crossing_angle"] = beams.lepton_energy, beams.crossing_angle
    events["Ep"] = head_on_energy(beams.hadron_energy, beams.crossing_angle)
    events["nucleon_mass"] = beams.nucleon_mass
    _fill(particles, deposits, found, events, neutrals)
    return Measurement(events, neutrals)


@compiled
def _fill(
    particles: Particles, deposits: Deposits, found: Array, events: Array, neutrals: Array
) -> None:
    p4, weights, chosen = particles.p4, np.empty(SLOTS), np.empty(SLOTS, np.int64)
    for event in range(len(events)):
        out, e = events[event], found[event]
        first, stop = particles.offsets[event], particles.offsets[event + 1]
        out["photon_eta"], out["photon_E"], out["photon_dphi"] = 9.0, -1.0, -1.0
        cos, sin = 1.0, 0.0
        if e >= 0:
            _fill_electron(particles, deposits, event, e, out)
            cos, sin = -p4[e, 0] / out["e_pT"], -p4[e, 1] / out["e_pT"]
        for i in range(first, stop):
            if particles.accepted[i] and i != e:
                px, py = cos * p4[i, 0] + sin * p4[i, 1], cos * p4[i, 1] - sin * p4[i, 0]
                _add(particles, i, px, py, _from_electron(particles, e, i), out)
        if e < 0:
            continue

        weights[:] = 0
        sigma = max(out["h_E"] - out["h_pz"], 1e-3)
        for i in range(first, stop):
            if particles.accepted[i] and particles.charge[i] == 0:
                weight = abs(p4[i, 3] - p4[i, 2]) / sigma
                weight += np.sqrt(p4[i, 0] ** 2 + p4[i, 1] ** 2) / out["e_pT"]
                _rank(weight * (1 if particles.kind[i] == PHOTON else 3), i, weights, chosen)
        for slot in range(SLOTS):
            if weights[slot] > 0:
                i, neutral = chosen[slot], neutrals[event, slot]
                neutral["px"] = cos * p4[i, 0] + sin * p4[i, 1]
                neutral["py"] = cos * p4[i, 1] - sin * p4[i, 0]
                _fill_neutral(particles, first, stop, e, i, neutral)


@compiled
def _fill_electron(
    particles: Particles, deposits: Deposits, event: int, e: int, out: np.void
) -> None:
    """Its energy is its momentum, whichever mass the track was given."""
    px, py, pz, _ = particles.p4[e]
    out["e_pT"], out["e_pz"], out["e_eta"] = np.sqrt(px**2 + py**2), pz, particles.eta[e]
    out["e_E"] = np.sqrt(px**2 + py**2 + pz**2)
    if deposits.known[event]:
        eta, phi = particles.impact_eta[e], particles.impact_phi[e]
        to_head_on = particles.p4[e, 3] / particles.energy[e]
        out["own_ecal"] = deposited(deposits, event, eta, phi, SHOWER)[0] * to_head_on
        out["has_ecal"] = out["own_ecal"] > 0
        cone = deposited(deposits, event, particles.eta[e], particles.phi[e], ELECTRON_CONE)
        out["cone_ecal"], out["cone_count"] = cone[0] * to_head_on, cone[2]


@compiled
def _from_electron(particles: Particles, e: int, i: int) -> float:
    if e < 0:
        return np.inf
    return float(distance(particles.eta[e], particles.phi[e], particles.eta[i], particles.phi[i]))


@compiled
def _add(particles: Particles, i: int, px: float, py: float, apart: float, out: np.void) -> None:
    pz, energy, eta = particles.p4[i, 2], particles.p4[i, 3], particles.eta[i]
    if particles.kind[i] == PHOTON:
        if apart < ELECTRON_CONE:
            return
        if apart > PHOTON_CONE and eta < out["photon_eta"]:
            out["photon_eta"], out["photon_E"] = eta, energy
            out["photon_dphi"] = np.pi - np.arctan2(py, px)
    out["h_count"] += 1
    out["h_E"] += energy
    out["h_px"] += px
    out["h_py"] += py
    out["h_pz"] += pz
    pt = np.sqrt(px**2 + py**2)
    if eta > FORWARD_ETA:
        out["forward_pT"] += pt
        out["forward_px"] += px
    if particles.charge[i] != 0:
        as_pion = np.sqrt(pt**2 + pz**2 + PION_MASS**2)
        out["h_mass_shift"] += as_pion - energy
        out["track_count"] += 1
        out["track_Sigma"] += as_pion - pz
        out["track_px"] += px
        out["track_py"] += py
        out["soft_Sigma"] += (as_pion - pz) * (pt < SOFT_PT)


@compiled
def _rank(weight: float, i: int, weights: Array, chosen: Array) -> None:
    """Insert particle i among those of the largest weights."""
    slot = SLOTS
    while slot > 0 and weight > weights[slot - 1]:
        slot -= 1
        if slot + 1 < SLOTS:
            weights[slot + 1], chosen[slot + 1] = weights[slot], chosen[slot]
    if slot < SLOTS:
        weights[slot], chosen[slot] = weight, i


@compiled
def _fill_neutral(
    particles: Particles, first: int, stop: int, e: int, i: int, out: np.void
) -> None:
    eta, phi = particles.eta[i], particles.phi[i]
    out["Sigma"], out["E"] = particles.p4[i, 3] - particles.p4[i, 2], particles.p4[i, 3]
    out["eta"], out["is_hadron"] = eta, particles.kind[i] != PHOTON
    out["from_electron"] = _from_electron(particles, e, i)
    for j in range(first, stop):
        is_track = particles.accepted[j] and particles.charge[j] != 0
        if is_track and abs(eta - particles.impact_eta[j]) < SHOWER:
            if distance(eta, phi, particles.impact_eta[j], particles.impact_phi[j]) < SHOWER:
                if j == e:
                    out["in_shower"] = 1
                else:
                    out["track_E"] += particles.p4[j, 3]
