# SPDX-License-Identifier: Apache-2.0
"""Finding the energetic leptons and photons that belong to no jet."""

import math

import numpy as np

from k4dnnreco.edm.compiled import compiled
from k4dnnreco.edm.particles import ELECTRON, MUON, PHOTON
from k4dnnreco.edm.ragged import Array

DRESSING_ANGLE = 0.1  #: rad; photons this near a lepton count as its radiation


@compiled
def _cos(p4: Array, i: int, j: int) -> float:
    dot = p4[i, 0] * p4[j, 0] + p4[i, 1] * p4[j, 1] + p4[i, 2] * p4[j, 2]
    first = p4[i, 0] ** 2 + p4[i, 1] ** 2 + p4[i, 2] ** 2
    second = p4[j, 0] ** 2 + p4[j, 1] ** 2 + p4[j, 2] ** 2
    return float(dot / math.sqrt(first * second))


@compiled
def find_isolated(
    offsets: Array, p4: Array, kind: Array, min_energy: float, cone: float, max_fraction: float
) -> Array:
    """Mark the isolated particles of each event, with the photons that they radiated.

    A lepton or photon above `min_energy` is isolated if the others within the angle `cone` have
    less than `max_fraction` of its energy. Radiated photons count on neither side.
    """
    isolated = np.zeros(len(kind), np.bool_)
    cos_cone, cos_dressing = math.cos(cone), math.cos(DRESSING_ANGLE)
    for event in range(len(offsets) - 1):
        begin, end = offsets[event], offsets[event + 1]
        for i in range(begin, end):
            is_lepton = kind[i] in (ELECTRON, MUON)
            if not (is_lepton or kind[i] == PHOTON) or p4[i, 3] < min_energy:
                continue
            around = 0.0
            for j in range(begin, end):
                cos = _cos(p4, i, j)
                radiated = is_lepton and kind[j] == PHOTON and cos > cos_dressing
                if j != i and cos > cos_cone and not radiated:
                    around += p4[j, 3]
            if around < max_fraction * p4[i, 3]:
                isolated[i] = True
                for j in range(begin, end):
                    if is_lepton and kind[j] == PHOTON and _cos(p4, i, j) > cos_dressing:
                        isolated[j] = True
    return isolated
