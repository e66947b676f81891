# SPDX-License-Identifier: Apache-2.0
"""The primary vertex."""

import math

import numpy as np

from k4dnnreco.edm import Objects, helix
from k4dnnreco.edm.compiled import compiled
from k4dnnreco.edm.edm4hep import PRIMARY_VERTEX
from k4dnnreco.edm.helix import perigee
from k4dnnreco.edm.ragged import Array

CHI2_CUT = 9.0  #: a track this far from the vertex, for two degrees of freedom, has the weight 1/2
TEMPERATURES = (16.0, 8.0, 4.0, 2.0, 1.0, 1.0, 1.0)


def stored_vertices(vertices: Objects) -> Array:
    """The primary vertex of each event, shape [events, 3], or NaN where it has none.

    That is the first with the primary flag, or the only one if the file sets no flags.
    """
    alone = np.diff(vertices.offsets)[vertices.event] == 1
    flags = vertices["type"].astype(np.int64)
    chosen = np.flatnonzero((flags & PRIMARY_VERTEX != 0) | (alone & (flags == 0)))[::-1]
    positions = np.full((vertices.batch.n_events, 3), np.nan)
    positions[vertices.event[chosen]] = vertices.xyz("position")[chosen]
    return positions


@compiled
def _densest_z(
    lines: Array, helices: Array, usable: Array, begin: int, end: int, size: Array
) -> float:
    """Where the fit starts: the Z0 that most tracks from the beam line agree with."""
    best_z, best_score = 0.0, 0.0
    for i in range(begin, end):
        if not usable[i]:
            continue
        z, score = lines[i, 1], 0.0
        for j in range(begin, end):
            if usable[j]:
                chi2 = lines[j, 0] ** 2 / (helices[j, helix.VAR_D0] + size[0] ** 2 + size[1] ** 2)
                chi2 += (lines[j, 1] - z) ** 2 / helices[j, helix.VAR_Z0]
                score += 1 / (CHI2_CUT + chi2)
        score /= 1 + (z / (5 * size[2])) ** 4
        if score > best_score:
            best_z, best_score = z, score
    return best_z


@compiled
def _eliminate(system: Array) -> None:
    """Solve a positive definite 3 x 3 system in place. The last column becomes the solution."""
    for pivot in range(3):
        for column in range(3, pivot - 1, -1):
            system[pivot, column] /= system[pivot, pivot]
        for row in range(3):
            if row != pivot:
                for column in range(3, pivot - 1, -1):
                    system[row, column] -= system[row, pivot] * system[pivot, column]


@compiled
def fit_vertices(
    offsets: Array, helices: Array, usable: Array, centre: Array, size: Array
) -> Array:
    """Fit each event's tracks to a Gaussian beam spot. Returns shape [events, 3] in mm.

    This is an adaptive fit. A track has the weight 1 / (1 + exp((chi2 - cut) / 2T)), and T falls
    in steps, so tracks from decays fade out and no hard cut makes the result jump. Helices are
    taken as straight within the beam spot. An event without tracks gets the beam spot's centre.
    """
    lines = np.empty((len(helices), 5))
    for i in range(len(helices)):
        d0, phi, z0 = perigee(helices[i], centre[0], centre[1], centre[2])
        lines[i, 0], lines[i, 1], lines[i, 2] = d0, z0, helices[i, helix.TAN_LAMBDA]
        lines[i, 3], lines[i, 4] = math.sin(phi), math.cos(phi)

    vertices = np.empty((len(offsets) - 1, 3))
    normal, d_row, z_row = np.empty((3, 4)), np.empty(4), np.empty(4)
    for event in range(len(vertices)):
        x, y = 0.0, 0.0
        z = _densest_z(lines, helices, usable, offsets[event], offsets[event + 1], size)
        for temperature in TEMPERATURES:
            for a in range(3):
                for b in range(4):
                    normal[a, b] = 1 / size[a] ** 2 if a == b else 0.0
            for i in range(offsets[event], offsets[event + 1]):
                if not usable[i]:
                    continue
                d0, z0, slope, sin, cos = (
                    lines[i, 0],
                    lines[i, 1],
                    lines[i, 2],
                    lines[i, 3],
                    lines[i, 4],
                )
                # A track from (x, y, z) has d0 = d_row . (x, y, z), and z0 likewise.
                d_row[0], d_row[1], d_row[2], d_row[3] = -sin, cos, 0.0, d0
                z_row[0], z_row[1], z_row[2], z_row[3] = -slope * cos, -slope * sin, 1.0, z0
                dd, dz = d0 + sin * x - cos * y, z0 + slope * (cos * x + sin * y) - z
                var_d, var_z = helices[i, helix.VAR_D0], helices[i, helix.VAR_Z0]
                cov = helices[i, helix.COV_D0_Z0]
                determinant = var_d * var_z - cov**2
                chi2 = (var_z * dd**2 - 2 * cov * dd * dz + var_d * dz**2) / determinant
                weight = 1 / (1 + math.exp(min((chi2 - CHI2_CUT) / (2 * temperature), 100.0)))
                for a in range(3):
                    for_d = weight * (var_z * d_row[a] - cov * z_row[a]) / determinant
                    for_z = weight * (var_d * z_row[a] - cov * d_row[a]) / determinant
                    for b in range(4):
                        normal[a, b] += for_d * d_row[b] + for_z * z_row[b]
            _eliminate(normal)
            x, y, z = normal[0, 3], normal[1, 3], normal[2, 3]
        vertices[event, 0], vertices[event, 1] = centre[0] + x, centre[1] + y
        vertices[event, 2] = centre[2] + z
    return vertices
