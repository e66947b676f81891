# SPDX-License-Identifier: Apache-2.0
"""The inputs of the networks, from the measurements of complete events."""

import numpy as np

from k4dnnreco.dis.electron import SHOWER
from k4dnnreco.dis.measurement import ELECTRON_CONE, SLOTS, Measurement
from k4dnnreco.edm.compiled import compiled
from k4dnnreco.edm.ragged import Array

PAPER = (
    "ECAL / p", "ECAL towers", "photon eta", "photon E", "photon dphi", "electron pz",
    "electron E", "HFS pz", "HFS E", "(T - pTe) / sqrt2", "(Sigma - Sigma_e) / sqrt2",
    "(T + pTe) / sqrt2", "HFS dphi", "pz_bal", "pT_bal",
)  # fmt: skip
EVENT_FEATURES, NEUTRAL_FEATURES = 29, 12
SHARES = ("Sigma", "px", "py", "Sigma_e", "px_e", "py_e", "Sigma pool", "pT pool")
ANCHORS = (*SHARES[:6], "ln Sigma", "ln Sigma_e", "ln pT", "ln ECAL / p")
BEAMS = ("ln 2E0", "ln 2Ep")


def paper_inputs(measurement: Measurement) -> dict[str, Array]:
    """The 15 inputs of the paper's networks, as its published notebook defines them."""
    events = measurement.events
    energy, pt = events["e_E"], events["e_pT"]
    sigma_e, sigma = energy - events["e_pz"], events["h_E"] - events["h_pz"]
    hadron_pt = np.maximum(np.hypot(events["h_px"], events["h_py"]), 1e-6)
    columns = (
        np.minimum(events["cone_ecal"] / energy, 4),
        np.minimum(events["cone_count"], 7),
        events["photon_eta"],
        np.minimum(events["photon_E"], 30),
        events["photon_dphi"],
        events["e_pz"],
        energy,
        events["h_pz"],
        events["h_E"],
        (hadron_pt - pt) / np.sqrt(2),
        (sigma - sigma_e) / np.sqrt(2),
        (hadron_pt + pt) / np.sqrt(2),
        np.pi - np.arctan2(events["h_py"], events["h_px"]),
        1 - (sigma + sigma_e) / (2 * events["E0"]),
        1 - pt / hadron_pt,
    )
    return {"paper": np.stack(columns, axis=1, dtype=np.float32)}


def own_inputs(measurement: Measurement) -> dict[str, Array]:
    """The inputs of our network. All tracks count as pions in the sums, whatever their ID.

    event      what describes the whole event, each of order 1
    neutrals   the same for each of the SLOTS neutral particles
    shares     what each of those adds to: the hadrons' E - pz, px, py; the electron's; and two
               pools. The network weighs these and sums them.
    anchors    the first six sums without the slots; then, as logarithms, the hadrons' E - pz,
               the electron's E - pz and pT, and its ECAL energy over what is summed for it
    beams      ln 2 E0 and ln 2 Ep

    Each sum of E - pz is in units of its measured value, and each px and py in the electron's pT.
    """
    n = len(measurement.events)
    shapes = {
        "event": (n, EVENT_FEATURES),
        "neutrals": (n, SLOTS, NEUTRAL_FEATURES),
        "shares": (n, SLOTS, len(SHARES)),
        "anchors": (n, len(ANCHORS)),
        "beams": (n, len(BEAMS)),
    }
    inputs = {name: np.zeros(shape, np.float32) for name, shape in shapes.items()}
    _fill(measurement.events, measurement.neutrals, *inputs.values())
    return inputs


@compiled
def _fill(
    events: Array,
    neutrals: Array,
    event_features: Array,
    neutral_features: Array,
    shares: Array,
    anchors: Array,
    beams: Array,
) -> None:
    for n in range(len(events)):
        m, rest = events[n], anchors[n]
        pt, sigma_e = m["e_pT"], m["e_E"] - m["e_pz"]
        sigma = max(m["h_E"] - m["h_pz"] + m["h_mass_shift"], 1e-4)
        dressed = 1 + m["has_ecal"] * m["split_ecal"] / m["e_E"]
        over_p = np.log(m["own_ecal"] / m["e_E"] / dressed) if m["has_ecal"] else 0.0
        rest[0], rest[1], rest[2], rest[3], rest[4] = (
            1,
            m["h_px"] / pt,
            m["h_py"] / pt,
            dressed,
            dressed,
        )
        rest[6], rest[7], rest[8], rest[9] = np.log(sigma), np.log(sigma_e), np.log(pt), over_p
        beams[n, 0], beams[n, 1] = np.log(2 * m["E0"]), np.log(2 * m["Ep"])
        values = (
            beams[n, 0] - 3.0,
            beams[n, 1] - 5.5,
            rest[8] - 1.5,
            m["e_eta"] / 2,
            max(rest[7] - beams[n, 0] + 0.3, -3.0),
            (rest[6] - beams[n, 0]) / 2 + 1,
            _squeezed((1 - (sigma + sigma_e) / (2 * m["E0"])) / 0.02),
            _squeezed((m["h_px"] / pt - 1) / 0.1),
            _squeezed(m["h_py"] / pt / 0.1),
            m["has_ecal"],
            _squeezed(over_p / 0.05),
            min(m["track_Sigma"] / sigma, 2.0),
            _squeezed(m["track_px"] / pt),
            _squeezed(m["track_py"] / pt / 0.1),
            np.sqrt(m["track_count"]) / 2 - 1,
            np.sqrt(m["h_count"] - m["track_count"]) / 2 - 1,
            min(m["soft_Sigma"] / sigma, 2.0),
            _squeezed(m["forward_pT"] / pt / 0.2),
            _squeezed(m["forward_px"] / pt / 0.1),
            _squeezed((m["h_E"] + m["h_mass_shift"] + m["h_pz"]) / m["Ep"]),
            _squeezed((dressed - 1) / 0.01),
            _squeezed(m["track_charge"]),
            np.sqrt(m["soft_count"]) - 1,
            m["least_track_eta"] / 2,
            min(m["leading_Sigma"] / sigma, 2.0),
            _squeezed(m["proton_shift"] / sigma / 0.2),
            _squeezed(m["antiproton_shift"] / sigma / 0.2),
            _squeezed(np.sqrt(m["proton_shift2"]) / sigma / 0.2),
            _squeezed((m["least_track_eta"] + np.log(sigma / pt)) / 0.5),
        )
        for place, value in enumerate(values):
            event_features[n, place] = value

        for slot in range(SLOTS):
            p = neutrals[n, slot]
            is_near = not p["is_hadron"] and p["from_electron"] < ELECTRON_CONE
            # A cluster that merges with the electron's is a particle in Delphes, not in EICrecon.
            if p["E"] == 0 or (is_near and p["in_shower"] and m["has_ecal"]):
                continue
            share, px, py = shares[n, slot], p["px"] / pt, p["py"] / pt
            if not is_near:
                share[0], share[1], share[2] = p["Sigma"] / sigma, px, py
                for axis in range(3):
                    rest[axis] -= share[axis]
            if not p["is_hadron"]:
                share[3], share[4], share[5] = p["Sigma"] / sigma_e, -px, py
            share[6], share[7] = min(abs(share[0]), 2.0), min(np.sqrt(px**2 + py**2), 2.0)
            features = (
                2 * np.sqrt(share[6]),
                _squeezed(px / 0.1),
                _squeezed(py / 0.1),
                np.log(p["E"]) / 2,
                p["eta"] / 2,
                p["is_hadron"],
                1.0 * is_near,
                min(p["from_electron"], 3.0) / 2 - 1,
                p["track_E"] / (p["track_E"] + p["E"]),
                _squeezed(p["Sigma"] / m["E0"] / 0.05),
                max(1 - p["from_track"] / SHOWER, 0.0),
                _squeezed((p["eta"] + np.log(sigma / pt)) / 0.5),
            )
            for place, value in enumerate(features):
                neutral_features[n, slot, place] = value


@compiled
def _squeezed(value: float) -> float:
    """Linear near 0, and like a square root far from it, up to 3."""
    return float(min(max(value / np.sqrt(1 + abs(value)) / 2, -3.0), 3.0))
