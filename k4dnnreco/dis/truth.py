# SPDX-License-Identifier: Apache-2.0
"""The generator's kinematics: those at the hadronic vertex, after ISR and before FSR."""

import numpy as np

from k4dnnreco.dis.beams import Recorded
from k4dnnreco.dis.frame import to_head_on
from k4dnnreco.edm import Objects, sums
from k4dnnreco.edm.edm4hep import BEAM, STABLE
from k4dnnreco.edm.particles import minkowski
from k4dnnreco.edm.ragged import Array, first_of_each

CLASSES = ("NoR", "ISR", "FSR")
RADIATIVE_ENERGY = 0.05  #: GeV; an event whose photons are all softer is NoR
MATCH_ANGLE = 0.02  #: radians between a found electron and the true one
COLLINEAR = 0.003  #: radians; a photon this near to a lepton is its own, whatever the record says
PHOTON, BOSON = 22, 23
LONGEST_LINE = 50  #: of a particle's copies; it also ends a loop in a damaged record
NAMES = ("x", "Q2", "y", "class", "pT_bal", "pz_bal", "e_pT", "e_eta", "e_matched")


def true_kinematics(truth: Objects, found: Array) -> dict[str, Array]:
    """`NAMES` for each event; x, Q2 and y are NaN without beams or a scattered lepton.

    The scattered lepton is the first stable one of the beam's kind. A radiated photon is ISR if
    it is nearer in angle to the beam than to the scattered lepton, and the hardest one gives the
    class. `found` is the momentum of each event's reconstructed electron.
    """
    beams, each = Recorded.of(truth), np.arange(len(truth.offsets))
    code, stable = truth["PDG"], truth["generatorStatus"] == STABLE
    same_kind = (code == beams.lepton["PDG"][truth.event]) & beams.present[truth.event]
    scattered = truth.take(first_of_each(stable & same_kind, truth.offsets), each)
    photons = truth.where(stable & (code == PHOTON))
    k, lepton, radiated = map(_massless, (beams.lepton, scattered, photons))
    target = beams.nucleon()

    with np.errstate(divide="ignore", invalid="ignore"):
        to_beam, to_lepton = (_one_minus_cos(radiated, leg[photons.event]) for leg in (k, lepton))
        chosen = np.minimum(to_beam, to_lepton) < COLLINEAR**2 / 2
        chosen |= _from_lepton_line(photons, truth, same_kind)
        photons, radiated = photons.where(chosen), radiated[chosen]
        event, is_initial = photons.event, (to_beam < to_lepton)[chosen]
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
    """Whether the record gives a photon to the lepton, to the exchanged boson or to no parent.

    A parent that the record also gives to stable hadrons tells nothing.
    """
    # Each event gets a stand-in for "no parent", after all particles.
    n, nobody = len(truth), len(truth) + np.arange(len(truth.offsets) - 1)
    parent = truth.first("parents").find(truth)
    parent = np.append(np.where(parent < 0, n + truth.event, parent), nobody)
    code, status = (np.append(truth[member], nobody * 0) for member in ("PDG", "generatorStatus"))
    is_lepton = np.append(same_kind, nobody < 0)

    def first_other(places: Array, passing: Array) -> Array:
        for _ in range(LONGEST_LINE):
            if not passing[places].any():
                break
            places = np.where(passing[places], parent[places], places)
        return places

    mother = parent[photons.find(truth)]
    source = first_other(mother, code == PHOTON)  # past its own copies, or the exchanged photon
    ancestor = first_other(source, is_lepton & (status != BEAM))
    # A lepton from a hadron's decay radiates too. In Pythia's record the hard process has two
    # parents, and the first may be the quark.
    on_line = is_lepton[source] & (np.abs(code[ancestor]) <= BOSON)
    is_exchanged = (code[source] == BOSON) | (source >= n)
    has_hadrons = np.zeros(len(parent), bool)
    has_hadrons[parent[(status == STABLE) & (np.abs(code) > 100)]] = True
    radiated: Array = (on_line | is_exchanged) & ~has_hadrons[mother]
    return radiated


def _massless(particles: Objects) -> Array:
    momentum = particles.xyz("momentum")
    return np.column_stack([momentum, np.linalg.norm(momentum, axis=1)])


def _summed(p4: Array, offsets: Array) -> Array:
    return np.column_stack([sums(component, offsets) for component in p4.T])


def _one_minus_cos(a: Array, b: Array) -> Array:
    spread: Array = minkowski(a, b) / (a[:, 3] * b[:, 3])
    return spread
