# SPDX-License-Identifier: Apache-2.0
"""The head-on frame.

In the laboratory the lepton beam goes along -z, and the hadron beam along (sin a, 0, cos a) for a
crossing angle a. The Lorentz transformation here leaves the lepton beam as it is, and puts the
hadron beam on +z with the energy that keeps s. Four-vectors are [..., 4], as px, py, pz, E.
"""

import numpy as np
from numpy.typing import ArrayLike

from k4dnnreco.edm.ragged import Array


def to_head_on(p4: ArrayLike, crossing_angle: ArrayLike) -> Array:
    """Laboratory four-vectors in the head-on frame. The angle is in radians."""
    result = np.array(p4, np.float64)
    slope = np.tan(np.divide(crossing_angle, 2))
    plus = result[..., 3] + result[..., 2]
    shift = slope * (slope * plus / 2 - result[..., 0])
    result[..., 0] -= slope * plus
    result[..., 2] -= shift
    result[..., 3] += shift
    return result


def from_head_on(p4: ArrayLike, crossing_angle: ArrayLike) -> Array:
    return to_head_on(p4, np.negative(crossing_angle))


def head_on_energy(hadron_energy: ArrayLike, crossing_angle: ArrayLike) -> Array:
    """The hadron beam's energy in the head-on frame."""
    energy: Array = np.multiply(hadron_energy, (1 + np.cos(crossing_angle)) / 2)
    return energy
