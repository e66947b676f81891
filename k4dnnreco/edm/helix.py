# SPDX-License-Identifier: Apache-2.0
"""Tracks as helices, in EDM4hep's convention. Lengths are in mm.

A helix passes its reference point at (-D0 sin phi, D0 cos phi, Z0), heading along phi with the
slope dz/ds = tanLambda, and turns by -omega for each mm of transverse path s.
"""

import math
from dataclasses import dataclass

import numpy as np

from k4dnnreco.edm.batch import Objects
from k4dnnreco.edm.compiled import compiled
from k4dnnreco.edm.edm4hep import AT_IP
from k4dnnreco.edm.ragged import Array, owners

GEV_PER_TESLA_MM = 2.99792458e-4  #: pT over the field and the radius

# The columns of a helix array: five parameters, the reference point, then covariances.
D0, PHI, OMEGA, Z0, TAN_LAMBDA, X, Y, Z = range(8)
VAR_D0, COV_D0_PHI, VAR_PHI, VAR_OMEGA, COV_D0_Z0, VAR_Z0, COV_Z0_TAN, VAR_TAN = range(8, 16)

MEMBERS = ("D0", "phi", "omega", "Z0", "tanLambda", *(f"referencePoint.{a}" for a in "xyz"))
_COVARIANCES = np.array([0, 1, 2, 5, 6, 9, 13, 14])  # in the stored lower triangle
_NO_COVARIANCE = np.zeros(21, np.float32)


@dataclass
class Helices:
    """One row for each track. The rows of those that are absent or not `usable` mean nothing."""

    values: Array
    usable: Array

    @classmethod
    def of(cls, tracks: Objects) -> "Helices":
        """Each track's state at the interaction point, or its first state if it has none there."""
        if not np.count_nonzero(tracks["trackStates_end"] > tracks["trackStates_begin"] + 1):
            states = tracks.first("trackStates")  # quicker, where there is no choice
        else:
            every = tracks.related("trackStates")
            begin, end = every.offsets[:-1], every.offsets[1:]
            chosen = np.where(end > begin, begin, -1)
            at_ip = np.flatnonzero(every["location"] == AT_IP)[::-1]
            chosen[owners(every.offsets)[at_ip]] = at_ip
            states = every.take(chosen, tracks.offsets)
        return cls.of_states(states)

    @classmethod
    def of_states(cls, states: Objects) -> "Helices":
        values = np.empty((len(states), 16))
        for column, name in enumerate(MEMBERS):
            values[:, column] = states[name]
        values[:, VAR_D0:] = states.get("covMatrix.values", _NO_COVARIANCE).take(_COVARIANCES, 1)
        return cls(values, _usable(values))


@compiled
def _usable(helices: Array) -> Array:
    usable = np.empty(len(helices), np.bool_)
    for i in range(len(helices)):
        helix, total = helices[i], 0.0
        for value in helix:
            total += value
        least = min(helix[VAR_D0], helix[VAR_PHI], helix[VAR_OMEGA], helix[VAR_Z0], helix[VAR_TAN])
        positive = least > 0 and helix[VAR_D0] * helix[VAR_Z0] > helix[COV_D0_Z0] ** 2
        usable[i] = math.isfinite(total) and positive
    return usable


@compiled
def perigee(helix: Array, x: float, y: float, z: float) -> tuple[float, float, float]:
    """D0, phi and Z0 of a helix for the new reference point (x, y, z)."""
    return shifted(helix, x - helix[X], y - helix[Y], z - helix[Z])[:3]


@compiled
def shifted(helix: Array, dx: float, dy: float, dz: float) -> tuple[float, float, float, float]:
    """D0, phi and Z0 once the reference point has moved, and the transverse path to there.

    It reads the five parameters alone. Exact, also at omega = 0.
    """
    sin, cos, omega = math.sin(helix[PHI]), math.cos(helix[PHI]), helix[OMEGA]
    along, across = dx * cos + dy * sin, dy * cos - dx * sin
    turn = math.atan2(-omega * along, 1 + omega * (across - helix[D0]))
    path = -turn / omega if turn != 0 else along
    d0 = helix[D0] - across + along * math.tan(turn / 2)
    return d0, helix[PHI] + turn, helix[Z0] - dz + path * helix[TAN_LAMBDA], path


@compiled
def path_length(omega: float, tan_lambda: float, dx: float, dy: float, dz: float) -> float:
    """The length of a helix between two of its points, which lie (dx, dy, dz) apart.

    Up to half a turn it comes from the chord, which hardly depends on the measured curvature.
    Beyond that the chord is ambiguous, and the advance in z counts the turns.
    """
    arc = abs(dz / tan_lambda) if tan_lambda != 0 else 0.0
    if arc * abs(omega) < 2.5 or abs(tan_lambda) < 0.05:
        arc = math.hypot(dx, dy)
        half_turn = math.asin(min(arc * abs(omega) / 2, 1.0))
        if half_turn > 0:
            arc *= half_turn / math.sin(half_turn)
    return math.hypot(arc, dz)


def through(position: Array, momentum: Array, bending: Array) -> Array:
    """Rows of the first eight columns, for particles at `position`. `bending` is omega times pT."""
    pt = np.maximum(np.hypot(momentum[:, 0], momentum[:, 1]), 1e-9)
    phi, zero = np.arctan2(momentum[:, 1], momentum[:, 0]), np.zeros(len(pt))
    return np.column_stack([zero, phi, bending / pt, zero, momentum[:, 2] / pt, position])


def course(helices: Array, paths: Array) -> Array:
    """The points [helices, paths, 3] after these transverse paths."""
    d0, phi, omega, z0, slope, x, y, z = helices[:, : Z + 1].T[:, :, None]
    half_turn = omega * paths / 2
    chord, heading = paths * np.sinc(half_turn / np.pi), phi - half_turn
    across = (x - d0 * np.sin(phi), y + d0 * np.cos(phi))
    flat = (across[0] + chord * np.cos(heading), across[1] + chord * np.sin(heading))
    return np.stack([*flat, z + z0 + slope * paths], axis=-1)


@compiled
def at_origin(helices: Array) -> Array:
    """The same helices, with the origin for their reference point."""
    moved = helices.copy()
    for i, helix in enumerate(helices):
        moved[i, D0], moved[i, PHI], moved[i, Z0] = perigee(helix, 0.0, 0.0, 0.0)
    moved[:, X : Z + 1] = 0
    return moved


@compiled
def at_prism(helices: Array, radius: float, sides: int, half_length: float) -> Array:
    """Helices that pass through their reference points, moved on to where they leave a prism.

    Its faces lie at `radius`, and the first is normal to x. One that is outside already stays.
    """
    moved = helices.copy()
    for i, helix in enumerate(helices):
        omega, phi, slope = helix[OMEGA], helix[PHI], helix[TAN_LAMBDA]
        centre_x, centre_y = helix[X] + math.sin(phi) / omega, helix[Y] - math.cos(phi) / omega
        path = (half_length - helix[Z] * np.sign(slope)) / max(abs(slope), 1e-6)
        for side in range(sides):
            normal = 2 * np.pi * side / sides
            cos, sin = math.cos(normal), math.sin(normal)
            # The distance along the normal is the centre's, less sin(heading - normal) / omega.
            reach = (centre_x * cos + centre_y * sin - radius) * omega
            if helix[X] * cos + helix[Y] * sin >= radius:
                path = 0.0
            elif abs(reach) <= 1:
                turn = (phi - normal - math.asin(reach)) * np.sign(omega) % (2 * np.pi)
                path = min(path, turn / abs(omega))
        path = max(path, 0.0)
        moved[i, PHI] = heading = phi - omega * path
        moved[i, X], moved[i, Y] = (
            centre_x - math.sin(heading) / omega,
            centre_y + math.cos(heading) / omega,
        )
        moved[i, Z] += path * slope
    return moved
