# SPDX-License-Identifier: Apache-2.0
"""The tagger's inputs, one row for each particle of a jet. Lengths are in mm, energies in GeV.

Vectors are given in the jet's frame, whose axes are growing theta, growing phi and the jet.
Wide ranges go through a logarithm or asinh, so that float32 and a small network keep them.
"""

import math

import numpy as np

from k4dnnreco.edm import helix
from k4dnnreco.edm.compiled import compiled
from k4dnnreco.edm.helix import path_length, perigee
from k4dnnreco.edm.particles import ELECTRON, LIGHT_SPEED, MUON, NEUTRAL_HADRON, PHOTON, PION_MASS
from k4dnnreco.edm.ragged import Array

IMPACT_SCALE, FLIGHT_SCALE, TIME_SCALE = 0.02, 0.5, 0.05  # mm, mm, ns
NEUTRALS = 7  #: of a jet keep a row of their own; softer ones cost time and hardly tell the flavour

KINEMATIC = (
    "log_energy",
    "log_energy_fraction",
    "log_angle",  # to the jet
    "direction_theta",  # the unit momentum
    "direction_phi",
    "direction_jet",
    "abs_cos_theta",  # to the beam
    "is_charged",
    "charge",
    "is_electron",
    "is_muon",
    "is_photon",
    "log_count",  # of the particles that the row stands for
)
TRACK = (
    "has_track",
    "d0",  # at the primary vertex, positive if the track crosses the jet ahead of it
    "z0",  # likewise
    "d0_significance",
    "z0_significance",
    "impact_significance",  # in three dimensions, with the same sign rule
    "jet_distance_significance",  # between the track and the jet's axis
    "flight",  # along the jet's axis, to where the track passes it
    "log_sigma_d0",
    "log_sigma_z0",
    "log_relative_sigma_omega",
    "log_lever_d0",  # sigma(d0) / sigma(phi), about the radius of the first hit
    "correlation_d0_phi",
    "correlation_z0_slope",
)
DNDX = ("has_dndx", "log_dndx")
TIME = (
    "has_time",
    "delay",  # at the calorimeter, after a pion or, for a neutral hadron, after light
    "time_mass2",  # the squared mass from that time
)
#: A ParticleID collection's probabilities, or the truth for studies.
SPECIES = ("has_species", "p_electron", "p_muon", "p_pion", "p_kaon", "p_proton")
#: Only for pairs and vertices: the energy plus and less the momentum along the jet, and the
#: momentum across it; then the helix about the primary vertex, with phi counted from the jet's.
GEOMETRY = (
    *("plus", "minus", "p_theta", "p_phi"),
    *("helix_d0", "helix_phi", "helix_omega", "helix_z0", "helix_slope"),
    *("var_d0", "cov_d0_phi", "var_phi", "var_z0", "cov_z0_slope", "var_slope", "jet_theta"),
)

NAMES = KINEMATIC + TRACK + DNDX + TIME + GEOMETRY + SPECIES
_TRACK, _DNDX, _TIME, _GEOMETRY = (NAMES.index(g[0]) for g in (TRACK, DNDX, TIME, GEOMETRY))
_WIDTH, _HELIX, _THETA = len(NAMES), NAMES.index("helix_d0"), NAMES.index("jet_theta")
_ERRORS = (
    *(helix.VAR_D0, helix.COV_D0_PHI, helix.VAR_PHI),
    *(helix.VAR_Z0, helix.COV_Z0_TAN, helix.VAR_TAN),
)


Frame = tuple[float, float, float, float]  #: sin and cos of the jet's theta, then of its phi


@compiled
def in_frame(x: float, y: float, z: float, frame: Frame) -> tuple[float, float, float]:
    sin_theta, cos_theta, sin_phi, cos_phi = frame
    radial = x * cos_phi + y * sin_phi
    return (
        radial * cos_theta - z * sin_theta,
        y * cos_phi - x * sin_phi,
        radial * sin_theta + z * cos_theta,
    )


@compiled
def _kinematic(
    row: Array, p4: Array, charge: float, kind: int, jet_energy: float, frame: Frame
) -> float:
    """Returns the size of the momentum."""
    momentum = max(math.sqrt(p4[0] ** 2 + p4[1] ** 2 + p4[2] ** 2), 1e-6)
    energy = max(p4[3], momentum)
    u, v, w = in_frame(p4[0] / momentum, p4[1] / momentum, p4[2] / momentum, frame)
    row[0], row[1] = math.log(energy), math.log(energy / max(jet_energy, energy))
    row[2] = math.log(math.atan2(math.sqrt(u * u + v * v), w) + 1e-3)
    row[3], row[4], row[5], row[6] = u, v, w, abs(p4[2]) / momentum
    row[7], row[8] = charge != 0, max(-1.0, min(1.0, charge))
    row[9], row[10], row[11] = kind == ELECTRON, kind == MUON, kind == PHOTON
    row[_GEOMETRY], row[_GEOMETRY + 1] = energy + momentum * w, energy - momentum * w
    row[_GEOMETRY + 2], row[_GEOMETRY + 3] = momentum * u, momentum * v
    return momentum


@compiled
def _track(row: Array, track: Array, vertex: Array, frame: Frame) -> None:
    d0, phi, z0 = perigee(track, vertex[0], vertex[1], vertex[2])
    sin, cos, slope = math.sin(phi), math.cos(phi), track[helix.TAN_LAMBDA]
    sigma_d0, sigma_z0 = math.sqrt(track[helix.VAR_D0]), math.sqrt(track[helix.VAR_Z0])
    sigma_phi, sigma_slope = math.sqrt(track[helix.VAR_PHI]), math.sqrt(track[helix.VAR_TAN])
    dip = 1 / math.sqrt(1 + slope**2)
    sigma = math.sqrt((sigma_d0**2 + (sigma_z0 * dip) ** 2) / 2)

    # The track as a line: its direction (u, v) across the jet, and its point nearest to the vertex.
    u, v, _ = in_frame(cos * dip, sin * dip, slope * dip, frame)
    back = z0 * slope * dip**2
    a, b, c = in_frame(-d0 * sin - back * cos, d0 * cos - back * sin, z0 * dip**2, frame)
    apart = u * u + v * v + 1e-6
    sin_theta, cos_theta, sin_phi, cos_phi = frame
    # The signs pass smoothly through zero, so that rounding cannot flip them.
    d0_signed = d0 * math.tanh(1e3 * (cos * sin_phi - sin * cos_phi))
    z0_signed = z0 * math.tanh(1e3 * (cos_theta - slope * sin_theta))
    impact = math.sqrt((d0 / sigma_d0) ** 2 + (z0 / sigma_z0) ** 2)
    impact *= math.tanh(1e3 * c / (math.sqrt(a * a + b * b + c * c) + 1e-9))

    at = _TRACK
    row[at] = 1
    row[at + 1] = math.asinh(d0_signed / IMPACT_SCALE)
    row[at + 2] = math.asinh(z0_signed / IMPACT_SCALE)
    row[at + 3] = math.asinh(d0_signed / sigma_d0)
    row[at + 4] = math.asinh(z0_signed / sigma_z0)
    row[at + 5] = math.asinh(impact)
    row[at + 6] = math.asinh(abs(a * v - b * u) / math.sqrt(apart) / sigma)
    row[at + 7] = math.asinh(c / apart / FLIGHT_SCALE)
    row[at + 8], row[at + 9] = math.log(sigma_d0), math.log(sigma_z0)
    row[at + 10] = 0.5 * math.log(track[helix.VAR_OMEGA] / track[helix.OMEGA] ** 2)
    row[at + 11] = math.log(sigma_d0 / sigma_phi)
    row[at + 12] = track[helix.COV_D0_PHI] / (sigma_d0 * sigma_phi)
    row[at + 13] = track[helix.COV_Z0_TAN] / (sigma_z0 * sigma_slope)
    turned = math.atan2(sin * cos_phi - cos * sin_phi, cos * cos_phi + sin * sin_phi)
    for place, value in enumerate((d0, turned, track[helix.OMEGA], z0, slope)):
        row[_HELIX + place] = value
    for place, column in enumerate(_ERRORS):
        row[_HELIX + 5 + place] = track[column]


@compiled
def _time(row: Array, momentum: float, mass: float, vertex: Array, arrival: Array) -> None:
    """The flight starts at the primary vertex at time 0, since Delphes' own start is truth."""
    dx, dy, dz = arrival[0] - vertex[0], arrival[1] - vertex[1], arrival[2] - vertex[2]
    omega, slope = row[_HELIX + helix.OMEGA], row[_HELIX + helix.TAN_LAMBDA]
    light = path_length(omega, slope, dx, dy, dz) / LIGHT_SPEED
    expected = light * math.sqrt(1 + (mass / momentum) ** 2)
    mass2 = momentum**2 * ((arrival[3] / light) ** 2 - 1)
    row[_TIME], row[_TIME + 1] = 1, math.asinh((arrival[3] - expected) / TIME_SCALE)
    row[_TIME + 2] = math.asinh(mass2 / 0.25)


@compiled
def pooled(offsets: Array, p4: Array, charge: Array) -> tuple[Array, Array, Array, Array]:
    """Each jet's charged particles, its NEUTRALS hardest neutral ones, and the sum of the rest.

    Returns the offsets of these rows, and for each its hardest particle, p4 and particle count.
    """
    ends, places = np.zeros_like(offsets), np.empty(len(p4), np.int64)
    summed, count, row = np.zeros_like(p4), np.zeros(len(p4), np.int64), 0
    for jet in range(len(offsets) - 1):
        neutrals, rest = 0, -1
        begin, end = offsets[jet], offsets[jet + 1]
        for i in begin + np.argsort(-p4[begin:end, 3], kind="mergesort"):
            neutrals += charge[i] == 0
            own = rest
            if charge[i] != 0 or rest < 0:
                own, places[row], row = row, i, row + 1
                if charge[i] == 0 and neutrals > NEUTRALS:
                    rest = own
            count[own] += 1
            for axis in range(4):
                summed[own, axis] += p4[i, axis]
        ends[jet + 1] = row
    return ends, places[:row], summed[:row], count[:row]


@compiled
def particle_features(
    offsets: Array,
    vertices: Array,
    p4: Array,
    charge: Array,
    kind: Array,
    count: Array,
    arrivals: Array,
    track_of: Array,
    helices: Array,
    usable: Array,
    dndx: Array,
) -> Array:
    """The columns NAMES, all finite, with those of SPECIES left at 0.

    `arrivals` is x, y, z and the time in ns at the calorimeter. It and `dndx`, per mm, are 0 where
    unknown. `track_of` is each particle's row in the three arrays after it, or -1.
    """
    features = np.zeros((len(p4), _WIDTH), np.float32)
    for jet in range(len(offsets) - 1):
        px = py = pz = energy = 0.0
        for i in range(offsets[jet], offsets[jet + 1]):
            px, py, pz, energy = px + p4[i, 0], py + p4[i, 1], pz + p4[i, 2], energy + p4[i, 3]
        theta, phi = math.atan2(math.hypot(px, py), pz), math.atan2(py, px)
        frame = (math.sin(theta), math.cos(theta), math.sin(phi), math.cos(phi))
        for i in range(offsets[jet], offsets[jet + 1]):
            row = features[i]
            momentum = _kinematic(row, p4[i], charge[i], kind[i], energy, frame)
            row[_TRACK - 1], row[_THETA] = math.log(count[i]), theta
            track = track_of[i]
            timed = arrivals[i, 3] > 0 and count[i] == 1
            if track >= 0 and usable[track]:
                _track(row, helices[track], vertices[jet], frame)
                if dndx[track] > 0:
                    row[_DNDX], row[_DNDX + 1] = 1, math.log(dndx[track])
                if timed:
                    _time(row, momentum, PION_MASS, vertices[jet], arrivals[i])
            elif timed and kind[i] == NEUTRAL_HADRON:  # Delphes leaves a photon's time true
                _time(row, momentum, 0.0, vertices[jet], arrivals[i])
            for column in range(_WIDTH):
                if not math.isfinite(row[column]):
                    row[column] = 0
    return features
