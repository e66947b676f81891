# SPDX-License-Identifier: Apache-2.0
"""The tagger's inputs for each pair of a jet's particles. Two tracks are fitted to a vertex."""

import math

import numpy as np

from k4dnnreco.edm import helix
from k4dnnreco.edm.compiled import compiled
from k4dnnreco.edm.helix import shifted
from k4dnnreco.edm.particles import K_SHORT_MASS, LAMBDA_MASS, PION_MASS, PROTON_MASS
from k4dnnreco.edm.ragged import Array
from k4dnnreco.jets.features import NAMES, in_frame

#: Of order 1. The first four span the paper's angle, mass, kT and z.
PAIR = (
    "log_angle",  # like the mass, at the two tracks' vertex if they have one
    "log_mass",
    "log_softer",  # momentum
    "log_harder",
    "charges",  # their product
    "is_same",
    "are_tracks",  # the rest is 0 unless they are
    "log_chi2",
    "flight_significance",  # along their momentum
    "flight",
    "log_pointing",  # their momentum across the line of flight
    "is_displaced",  # from 0 to 1, like the next two
    "is_k_short",
    "is_lambda",
    "lesser_impact",  # significance
    "greater_impact",
)
#: For averages of vertices: 1 / variance of the flight, and the place in the jet's frame times it.
VERTEX = ("weight", "weighted_theta", "weighted_phi", "weighted_jet")
PAIR_NAMES = PAIR + VERTEX

ITERATIONS = 6
STRAIGHT = 1e-3  #: mm; the fit ends with a step over which the tracks bend by less
LONGEST_STEP = 300.0  #: mm, as a Gaussian's width, for tracks that are parallel
LEAST_VARIANCE = 1e-6  #: mm^2
NO_VERTEX = 30.0  #: chi2
_CHARGE, _HAS_TRACK, _IMPACT, _PLUS, _HELIX, _ERRORS, _THETA = map(
    NAMES.index,
    ("charge", "has_track", "impact_significance", "plus", "helix_d0", "var_d0", "jet_theta"),
)
_WIDTH = len(PAIR_NAMES)

Vector = tuple[float, float, float]
#: A track near a point: D0, sin and cos of phi, Z0, the slope, and the weights of D0 and Z0.
Line = tuple[float, float, float, float, float, float, float]


@compiled
def _line(row: Array, x: float, y: float, z: float) -> Line:
    d0, phi, z0, path = shifted(row[_HELIX:], x, y, z)
    var_d0 = row[_ERRORS] + path * (2 * row[_ERRORS + 1] + path * row[_ERRORS + 2])
    var_z0 = row[_ERRORS + 3] + path * (2 * row[_ERRORS + 4] + path * row[_ERRORS + 5])
    for_d0, for_z0 = 1 / (abs(var_d0) + LEAST_VARIANCE), 1 / (abs(var_z0) + LEAST_VARIANCE)
    return d0, math.sin(phi), math.cos(phi), z0, row[_HELIX + helix.TAN_LAMBDA], for_d0, for_z0


@compiled
def _meeting(one: Line, other: Line) -> tuple[Vector, float, float]:
    """The least-squares point of two lines, its chi2, and its variance in x and y together."""
    xx = yy = LONGEST_STEP**-2
    xy = to_x = to_y = 0.0
    # Only the difference of the two heights bears on x and y.
    rise_x, rise_y = (one[4] * one[2] - other[4] * other[2], one[4] * one[1] - other[4] * other[1])
    terms = (
        (-one[1], one[2], one[0], one[5]),
        (-other[1], other[2], other[0], other[5]),
        (rise_x, rise_y, other[3] - one[3], one[6] * other[6] / (one[6] + other[6])),
    )
    for a, b, wanted, weight in terms:
        xx, xy, yy = xx + weight * a * a, xy + weight * a * b, yy + weight * b * b
        to_x, to_y = to_x + weight * a * wanted, to_y + weight * b * wanted
    determinant, chi2, z = xx * yy - xy * xy, 0.0, 0.0
    x, y = (yy * to_x - xy * to_y) / determinant, (xx * to_y - xy * to_x) / determinant
    for a, b, wanted, weight in terms:
        chi2 += weight * (a * x + b * y - wanted) ** 2
    for line in (one, other):
        z += line[6] * (line[3] + line[4] * (line[2] * x + line[1] * y))
    return (x, y, z / (one[6] + other[6])), chi2, (xx + yy) / determinant


@compiled
def _fit(
    first: Array, second: Array, one: Line, other: Line
) -> tuple[Vector, float, float, Line, Line]:
    """The vertex of two rows, from their lines at the primary vertex. With the last lines."""
    x = y = z = chi2 = variance = 0.0
    bending = max(abs(first[_HELIX + helix.OMEGA]), abs(second[_HELIX + helix.OMEGA]))
    for iteration in range(ITERATIONS):
        if iteration:
            one, other = _line(first, x, y, z), _line(second, x, y, z)
        (dx, dy, dz), chi2, variance = _meeting(one, other)
        x, y, z = x + dx, y + dy, z + dz
        if bending * (dx * dx + dy * dy) / 2 < STRAIGHT:
            break
    return (x, y, z), chi2, variance, one, other


@compiled
def _heading(line: Line) -> Vector:
    dip = 1 / math.sqrt(1 + line[4] ** 2)
    return line[2] * dip, line[1] * dip, line[4] * dip


@compiled
def _apart(a: Vector, b: Vector) -> float:
    """2 (1 - cos) of two unit vectors."""
    return (a[0] - b[0]) ** 2 + (a[1] - b[1]) ** 2 + (a[2] - b[2]) ** 2


@compiled
def _mass(p: float, q: float, own2: float, other2: float, apart: float) -> float:
    """Of two momenta with these squared masses."""
    energies = math.sqrt((p * p + own2) * (q * q + other2))
    return math.sqrt(max(own2 + other2 + 2 * (energies - p * q) + p * q * apart, 0.0))


@compiled
def _signed_log(value: float) -> float:
    return math.copysign(0.5 * math.log(1 + abs(value)), value)


@compiled
def _vertex(
    out: Array, first: Array, second: Array, p: float, q: float, one: Line, other: Line
) -> float:
    """Fill in the features of two tracks. Returns 2 (1 - cos) at their vertex, or -1 for none."""
    (x, y, z), chi2, variance, one, other = _fit(first, second, one, other)
    u, v = _heading(one), _heading(other)
    px, py, pz = p * u[0] + q * v[0], p * u[1] + q * v[1], p * u[2] + q * v[2]
    across2, along = px * px + py * py + 1e-12, px * x + py * y + pz * z
    total2, apart = across2 + pz * pz, _apart(u, v)
    flight, variance = along / math.sqrt(total2), variance * total2 / across2 + 1e-5
    significance = flight / math.sqrt(variance)
    pointing2 = max(total2 - along**2 / (x * x + y * y + z * z + 1e-12), 0.0)
    displaced = max(significance, 0.0) ** 2 / (25 + significance**2) / (1 + (chi2 / 5) ** 2)
    out[6], out[7], out[8] = 1, _signed_log(min(chi2, 1e4)), _signed_log(significance)
    out[9], out[10], out[11] = (
        _signed_log(flight / 0.2),
        0.25 * math.log(pointing2 + 1e-4),
        displaced,
    )
    if first[_CHARGE] * second[_CHARGE] < 0:
        as_pions = _mass(p, q, PION_MASS**2, PION_MASS**2, apart)
        with_proton = _mass(max(p, q), min(p, q), PROTON_MASS**2, PION_MASS**2, apart)
        out[12] = displaced / (1 + ((as_pions - K_SHORT_MASS) / 0.01) ** 2)
        out[13] = displaced / (1 + ((with_proton - LAMBDA_MASS) / 0.005) ** 2)
    out[14], out[15] = (
        min(first[_IMPACT], second[_IMPACT]) / 2,
        max(first[_IMPACT], second[_IMPACT]) / 2,
    )
    place = in_frame(x, y, z, (math.sin(first[_THETA]), math.cos(first[_THETA]), 0.0, 1.0))
    out[16] = weight = 1 / variance / (1 + (chi2 / 10) ** 2)
    out[17], out[18], out[19] = weight * place[0], weight * place[1], weight * place[2]
    return apart if chi2 < NO_VERTEX else -1.0


def pair_features(particles: Array) -> Array:
    """From [jets, particles, NAMES] to [PAIR_NAMES, jets, particles, particles], all finite."""
    pairs = np.empty((_WIDTH, *particles.shape[:2], particles.shape[1]), np.float32)
    fill_pairs(particles, pairs)
    return pairs


@compiled
def fill_pairs(particles: Array, pairs: Array) -> None:
    (n_jets, length), out = particles.shape[:2], np.empty(_WIDTH)
    for jet in range(n_jets):
        rows = particles[jet].astype(np.float64)
        lines, kinematics = [_line(row, 0.0, 0.0, 0.0) for row in rows], []
        for row in rows:
            plus, minus, a, b = row[_PLUS], row[_PLUS + 1], row[_PLUS + 2], row[_PLUS + 3]
            p = math.sqrt(a * a + b * b + (plus - minus) ** 2 / 4) + 1e-9
            mass2 = max(plus * minus - a * a - b * b, 0.0)
            kinematics.append((p, math.log(p), mass2, (a / p, b / p, (plus - minus) / (2 * p))))
        for i in range(length):
            p, log_p, own2, u = kinematics[i]
            for j in range(i + 1):
                q, log_q, other2, v = kinematics[j]
                out[:], apart = 0, -1.0
                if i != j and rows[i, _HAS_TRACK] and rows[j, _HAS_TRACK]:
                    apart = _vertex(out, rows[i], rows[j], p, q, lines[i], lines[j])
                if apart < 0:
                    apart = _apart(u, v)
                out[0] = 0.5 * math.log(apart + 1e-5)
                out[1] = math.log(_mass(p, q, own2, other2, apart) + 0.02)
                out[2], out[3] = min(log_p, log_q), max(log_p, log_q)
                out[4], out[5] = rows[i, _CHARGE] * rows[j, _CHARGE], i == j
                for k in range(_WIDTH):
                    pairs[k, jet, i, j] = pairs[k, jet, j, i] = out[k] if abs(out[k]) < 1e12 else 0
