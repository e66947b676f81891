# SPDX-License-Identifier: Apache-2.0
"""The generator's kinematics: those at the hadronic vertex, after ISR and before FSR."""

import numpy as np

from k4dnnreco.dis.beams import Recorded
from k4dnnreco.dis.frame import to_head_on
from k4dnnreco.edm import Objects, sums
from k4dnnreco.edm.particles import minkowski
from k4dnnreco.edm.ragged import Array, first_of_each

CLASSES = ("NoR", "ISR", "FSR")
RADIATIVE_ENERGY = 0.05  #: GeV; an event whose photons are all softer is NoR
MATCH_ANGLE = 0.02  #: radians between a found electron and the true one
STABLE, PHOTON = 1, 22
NAMES = ("x", "Q2", "y", "class", "pT_bal", "pz_bal", "e_pT", "e_eta", "e_matched")


def true_kinematics(truth: Objects, found: Array) -> dict[str, Array]:
    """`NAMES` for each event; x, Q2 and y are NaN without beams or a scattered lepton.

    The scattered lepton is the first stable one of the beam's kind. A radiated photon is a stable
    daughter of such a lepton, where that is the beam, or descends from it through leptons alone.
    It is ISR if it is nearer in angle to the beam than to the scattered lepton, and the hardest
    one gives the class. `found` is the momentum of each event's reconstructed electron.
    """
    beams, each = Recorded.of(truth), np.arange(len(truth.offsets))
    code, stable = truth["PDG"], truth["generatorStatus"] == STABLE
    same_kind = (code == beams.lepton["PDG"][truth.event]) & beams.present[truth.event]
    scattered = truth.take(first_of_each(stable & same_kind, truth.offsets), each)
    photons = truth.where(stable & (code == PHOTON))
    photons = photons.where(_from_lepton_line(photons, truth, same_kind))
    k, lepton, radiated = map(_massless, (beams.lepton, scattered, photons))
    target, event = beams.nucleon(), photons.event

    with np.errstate(divide="ignore", invalid="ignore"):
        to_beam, to_lepton = (_one_minus_cos(radiated, leg[event]) for leg in (k, lepton))
        is_initial = to_beam < to_lepton
        incoming = k - _summed(radiated * is_initial[:, None], photons.offsets)
        q = k - lepton - _summed(radiated, photons.offsets)
        q2 = np.where(scattered.present, -minkowski(q, q), np.nan)
        angle = np.arctan2(target[:, 0], target[:, 2])
        lepton_pt, hadron_pt = (np.hypot(*to_head_on(p, angle)[:, :2].T) for p in (lepton, q))
        classes = np.zeros(len(k))
        order = np.argsort(radiated[:, 3])
        order = order[radiated[order, 3] > RADIATIVE_ENERGY]
        classes[event[order]] = np.where(is_initial[order], 1, 2)  # the hardest comes last
        reconstructed = np.column_stack([found, np.linalg.norm(found, axis=1)])
        values = (
            q2 / (2 * minkowski(target, q)),
            q2,
            np.where(scattered.present, minkowski(target, q) / minkowski(target, incoming), np.nan),
            classes,
            1 - lepton_pt / hadron_pt,
            1 - minkowski(target, incoming) / minkowski(target, k),
            lepton_pt,
            np.arctanh(lepton[:, 2] / lepton[:, 3]),
            _one_minus_cos(reconstructed, lepton) < MATCH_ANGLE**2 / 2,
        )
    return dict(zip(NAMES, values, strict=True))


def _from_lepton_line(photons: Objects, truth: Objects, same_kind: Array) -> Array:
    """Whether the line of first parents leads through leptons to the beam, or to no parent."""
    parent = np.append(truth.first("parents").find(truth), -1)
    is_lepton = np.append(same_kind, False)
    ancestor = parent[photons.find(truth)]
    radiated = is_lepton[ancestor]
    is_start = np.append(truth["generatorStatus"] == 4, True) | (parent < 0)
    for _ in range(50):
        climbing = is_lepton[ancestor] & ~is_start[ancestor]
        if not climbing.any():
            break
        ancestor = np.where(climbing, parent[ancestor], ancestor)
    # In Pythia's record the hard process has two parents, and the first may be the quark.
    is_parton = np.append(np.abs(truth["PDG"]) < 6, False)
    on_line: Array = radiated & (is_lepton | is_parton)[ancestor]
    return on_line


def _massless(particles: Objects) -> Array:
    momentum = particles.xyz("momentum")
    return np.column_stack([momentum, np.linalg.norm(momentum, axis=1)])


def _summed(p4: Array, offsets: Array) -> Array:
    return np.column_stack([sums(component, offsets) for component in p4.T])


def _one_minus_cos(a: Array, b: Array) -> Array:
    spread: Array = minkowski(a, b) / (a[:, 3] * b[:, 3])
    return spread
