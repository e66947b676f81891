# SPDX-License-Identifier: Apache-2.0
"""One event's hits and tracks, as the networks and their training see them."""

import math
from typing import NamedTuple

import numpy as np

from k4dnnreco.edm.compiled import compiled
from k4dnnreco.edm.particles import LIGHT_SPEED
from k4dnnreco.edm.ragged import Array

# The columns of the hits, in mm, GeV and ns. Depth counts from the calorimeter's face.
HIT_COLUMNS = ("x", "y", "z", "energy", "time", "detector", "depth")
ENERGY, TIME, DETECTOR, DEPTH = range(3, 7)
ECAL, HCAL, YOKE, LCAL, LHCAL, BCAL = range(1, 7)  #: the detector's digit in a hit's type

# Those of the tracks. `entry`, `heading` and `omega` are at the calorimeter, `first` and `last`
# are hits, and `error` is the momentum's, as a share of it.
_VECTORS = ("entry", "heading", "first", "last", "momentum")
TRACK_COLUMNS = (
    *(f"{vector}_{axis}" for vector in _VECTORS for axis in "xyz"),
    *("omega", "charge", "p", "error", "d0", "z0"),
)
ENTRY, HEADING, FIRST, LAST, MOMENTUM = range(0, 15, 3)
OMEGA, CHARGE, P, ERROR, D0, Z0 = range(15, 21)

Vector = tuple[float, float, float]


class Event(NamedTuple):
    """Both are in single precision."""

    hits: Array
    tracks: Array


def light_times(positions: Array) -> Array:
    """From the origin, in ns."""
    result: Array = np.linalg.norm(positions, axis=1) / LIGHT_SPEED
    return result


@compiled
def depths(positions: Array, radius: float, sides: int, half_length: float) -> Array:
    """How far each position lies outside a prism, whose first face is normal to x."""
    angles = 2 * np.pi * np.arange(sides) / sides
    cos, sin, result = np.cos(angles), np.sin(angles), np.empty(len(positions))
    for i in range(len(positions)):
        result[i] = abs(positions[i, 2]) - half_length
        for side in range(sides):
            along = positions[i, 0] * cos[side] + positions[i, 1] * sin[side]
            result[i] = max(result[i], along - radius)
    return result


@compiled
def vector(rows: Array, row: int, column: int) -> Vector:
    return (
        np.float64(rows[row, column]),
        np.float64(rows[row, column + 1]),
        np.float64(rows[row, column + 2]),
    )


@compiled
def put(rows: Array, row: int, column: int, values: tuple[float, ...]) -> None:
    for i, value in enumerate(values):
        rows[row, column + i] = value


@compiled
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@compiled
def minus(a: Vector, b: Vector) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@compiled
def times(a: Vector, factor: float) -> Vector:
    return a[0] * factor, a[1] * factor, a[2] * factor


@compiled
def unit(a: Vector) -> Vector:
    return times(a, 1 / math.sqrt(dot(a, a) + 1e-30))


@compiled
def apart(a: Vector, b: Vector) -> float:
    """The squared distance."""
    return dot(minus(a, b), minus(a, b))


@compiled
def ln(value: float) -> float:
    """In single precision, which is quicker."""
    return np.float64(math.log(np.float32(value)))


@compiled
def size(squared: float) -> float:
    """A squared length as a feature: 0 at nothing, and 1 more for each factor e beyond 5 mm."""
    return 0.5 * ln(1 + max(squared, 0.0) * 0.04)


@compiled
def off_track(tracks: Array, track: int, point: Vector) -> tuple[float, float]:
    """A point's squared distance from a track's course in the calorimeter, and the path to there.

    The helix is taken as a parabola, which stops bending after a radian.
    """
    heading, omega = vector(tracks, track, HEADING), np.float64(tracks[track, OMEGA])
    offset = minus(point, vector(tracks, track, ENTRY))
    path = dot(offset, heading)
    straight = max(path, -50.0)
    bend = 0.5 * straight * min(max(straight * omega, -1.0), 1.0)
    bend *= math.sqrt(heading[0] ** 2 + heading[1] ** 2)
    sideways = (bend * heading[1], -bend * heading[0], 0.0)
    return apart(minus(offset, times(heading, straight)), sideways), path


@compiled
def foreshortened(positions: Array) -> Array:
    """The first three columns in a space where depth counts less than width, as in a shower."""
    result = np.empty((len(positions), 3), np.float32)
    for i in range(len(positions)):
        point = vector(positions, i, 0)
        put(result, i, 0, times(point, 1 / math.sqrt(math.sqrt(dot(point, point) + 1))))
    return result


@compiled
def delay(hits: Array, hit: int) -> float:
    """The logarithm of a hit's time after light's arrival. Nothing finer than 1 ns is used."""
    point = vector(hits, hit, 0)
    late = hits[hit, TIME] - math.sqrt(dot(point, point)) / LIGHT_SPEED
    return ln(min(late, 100.0)) if late > 1 else 0.0
