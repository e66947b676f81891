# SPDX-License-Identifier: Apache-2.0
"""What is measured of an event. All methods start from this, and the ntuple stores it.

Momenta are in the head-on frame, turned about z so that the electron goes along -x.
"""

from typing import NamedTuple

import numpy as np

from k4dnnreco.dis.beams import Beams
from k4dnnreco.dis.electron import SHOWER, deposited, find_electron, find_untracked
from k4dnnreco.dis.frame import head_on_energy
from k4dnnreco.dis.objects import LARGEST_ETA, Deposits, Particles, distance2, record
from k4dnnreco.edm.compiled import compiled
from k4dnnreco.edm.particles import PHOTON, PION_MASS, PROTON_MASS
from k4dnnreco.edm.ragged import Array

ELECTRON_CONE = 0.4  #: photons this near to the electron stay out of the hadronic final state
PHOTON_CONE = 0.5  #: the paper's most backward photon is further from it than this
FORWARD_ETA, SOFT_PT = 3.0, 0.6
SLOTS = 10  #: neutral particles that the network sees one by one


EVENT = record(
    "E0 Ep crossing_angle nucleon_mass "
    "e_E e_pT e_pz e_eta "  # 0 without an electron
    "h_count h_E h_px h_py h_pz "  # the hadronic final state
    "h_mass_shift "  # the change in its E - pz if all tracks were pions
    "track_count track_Sigma track_px track_py soft_Sigma forward_pT forward_px "
    "track_charge soft_count least_track_eta leading_Sigma "
    "proton_shift antiproton_shift proton_shift2 "  # in E - pz if tracks were these, and squared
    "has_ecal own_ecal cone_ecal cone_count "  # deposits: the electron's own, and all in its cone
    "split_ecal "  # of its own, all but the largest deposit: photons that are measured apart
    "photon_eta photon_E photon_dphi"  # the most backward one; 9, -1 and -1 if there is none
)
NEUTRAL = record(
    "Sigma px py E eta is_hadron "
    "from_electron "  # the distance in eta and phi
    "in_shower "  # whether it lies within the electron's own deposit
    "track_E "  # of the other tracks that meet the calorimeter there
    "from_track"  # the distance to the nearest impact
)


class Measurement(NamedTuple):
    events: Array  #: of the type EVENT
    neutrals: Array  #: [events, SLOTS] of the type NEUTRAL, by falling weight; E = 0 where unused

    def take(self, places: Array) -> "Measurement":
        return Measurement(self.events.take(places), self.neutrals.take(places, axis=0))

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


def measure(particles: Particles, deposits: Deposits, beams: Beams) -> tuple[Measurement, Array]:
    """With it, the place of each event's electron among the input's particles, or -1."""
    n = len(beams.lepton)
    events, neutrals, found = np.zeros(n, EVENT), np.zeros((n, SLOTS), NEUTRAL), np.full(n, -1)
    events["E0"], events["crossing_angle"] = beams.lepton_energy, beams.crossing_angle
    events["Ep"] = head_on_energy(beams.hadron_energy, beams.crossing_angle)
    events["nucleon_mass"] = beams.nucleon_mass
    charge = -np.sign(beams.lepton)
    _fill(particles.offsets, particles.records, *deposits, charge, events, neutrals, found)
    return Measurement(events, neutrals), found


@compiled
def _fill(
    offsets: Array,
    records: Array,
    deposit_offsets: Array,
    deposit_values: Array,
    known: Array,
    charge: Array,
    events: Array,
    neutrals: Array,
    found: Array,
) -> None:
    weights, chosen = np.empty(SLOTS), np.empty(SLOTS, np.int64)
    for n, out in enumerate(events):
        particles, first = records[offsets[n] : offsets[n + 1]], deposit_offsets[n]
        deposits = deposit_values[first : deposit_offsets[n + 1] if known[n] else first]
        out["photon_eta"], out["photon_E"], out["photon_dphi"] = 9.0, -1.0, -1.0
        out["least_track_eta"] = LARGEST_ETA
        e = find_electron(particles, deposits, charge[n])
        if e < 0:
            lost = find_untracked(particles, out["E0"])
            eta, phi = (
                (particles[lost]["eta"], particles[lost]["phi"]) if lost >= 0 else (99.0, 0.0)
            )
            for p in particles:
                _add(p, distance2(eta, phi, p["eta"], p["phi"]), out)
            continue

        electron = particles[e]
        found[n] = electron["place"]
        _fill_electron(electron, deposits, out)
        cos, sin = -electron["px"] / electron["pT"], -electron["py"] / electron["pT"]
        for i, p in enumerate(particles):
            p["px"], p["py"] = cos * p["px"] + sin * p["py"], cos * p["py"] - sin * p["px"]
            if i != e:
                _add(p, distance2(electron["eta"], electron["phi"], p["eta"], p["phi"]), out)

        weights[:] = 0
        sigma = max(out["h_E"] - out["h_pz"], 1e-3)
        for i, p in enumerate(particles):
            if p["charge"] == 0:
                weight = abs(p["E"] - p["pz"]) / sigma + p["pT"] / electron["pT"]
                weight *= 1 if p["kind"] == PHOTON else 3  # a hadron is measured far worse
                slot = SLOTS
                while slot > 0 and weight > weights[slot - 1]:
                    slot -= 1
                    if slot + 1 < SLOTS:
                        weights[slot + 1], chosen[slot + 1] = weights[slot], chosen[slot]
                if slot < SLOTS:
                    weights[slot], chosen[slot] = weight, i
        for slot in range(SLOTS):
            if weights[slot] > 0:
                _fill_neutral(particles, e, chosen[slot], neutrals[n, slot])


@compiled
def _fill_electron(p: np.void, deposits: Array, out: np.void) -> None:
    """Its energy is its momentum, whichever mass the track was given."""
    out["e_pT"], out["e_pz"], out["e_eta"] = p["pT"], p["pz"], p["eta"]
    out["e_E"] = np.sqrt(p["pT"] ** 2 + p["pz"] ** 2)
    own, _, _, largest = deposited(deposits, p["impact_eta"], p["impact_phi"], SHOWER)
    cone, _, out["cone_count"], _ = deposited(deposits, p["eta"], p["phi"], ELECTRON_CONE)
    boost = p["E"] / p["energy"]
    out["has_ecal"], out["own_ecal"], out["cone_ecal"] = own > 0, own * boost, cone * boost
    out["split_ecal"] = (own - largest) * boost


@compiled
def _add(p: np.void, from_electron2: float, out: np.void) -> None:
    if p["kind"] == PHOTON:
        if from_electron2 < ELECTRON_CONE**2:
            return
        if from_electron2 > PHOTON_CONE**2 and p["eta"] < out["photon_eta"]:
            out["photon_eta"], out["photon_E"] = p["eta"], p["E"]
            out["photon_dphi"] = np.pi - np.arctan2(p["py"], p["px"])
    out["h_count"] += 1
    out["h_E"] += p["E"]
    out["h_px"] += p["px"]
    out["h_py"] += p["py"]
    out["h_pz"] += p["pz"]
    if p["eta"] > FORWARD_ETA:
        out["forward_pT"] += p["pT"]
        out["forward_px"] += p["px"]
    if p["charge"] != 0:
        as_pion = np.sqrt(p["pT"] ** 2 + p["pz"] ** 2 + PION_MASS**2)
        out["h_mass_shift"] += as_pion - p["E"]
        out["track_count"] += 1
        out["track_Sigma"] += as_pion - p["pz"]
        out["track_px"] += p["px"]
        out["track_py"] += p["py"]
        out["soft_Sigma"] += (as_pion - p["pz"]) * (p["pT"] < SOFT_PT)
        out["soft_count"] += p["pT"] < SOFT_PT
        out["track_charge"] += p["charge"]
        out["least_track_eta"] = min(out["least_track_eta"], p["eta"])
        out["leading_Sigma"] = max(out["leading_Sigma"], as_pion - p["pz"])
        shift = np.sqrt(p["pT"] ** 2 + p["pz"] ** 2 + PROTON_MASS**2) - as_pion
        out["proton_shift"] += shift * (p["charge"] > 0)
        out["antiproton_shift"] += shift * (p["charge"] < 0)
        out["proton_shift2"] += shift**2


@compiled
def _fill_neutral(particles: Array, e: int, i: int, out: np.void) -> None:
    p, electron = particles[i], particles[e]
    eta, phi = p["eta"], p["phi"]
    out["Sigma"], out["px"], out["py"], out["E"] = p["E"] - p["pz"], p["px"], p["py"], p["E"]
    out["eta"], out["is_hadron"] = eta, p["kind"] != PHOTON
    out["from_electron"] = np.sqrt(distance2(eta, phi, electron["eta"], electron["phi"]))
    total, nearest = 0.0, 1.0
    for other in particles:
        if other["charge"] != 0:
            apart = distance2(eta, phi, other["impact_eta"], other["impact_phi"])
            total, nearest = total + other["E"] * (apart < SHOWER**2), min(nearest, apart)
    out["from_track"] = np.sqrt(nearest)
    near = distance2(eta, phi, electron["impact_eta"], electron["impact_phi"]) < SHOWER**2
    out["in_shower"], out["track_E"] = near, max(total - near * electron["E"], 0.0)
