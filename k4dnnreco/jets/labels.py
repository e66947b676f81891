# SPDX-License-Identifier: Apache-2.0
"""The flavour classes, and each jet's true one."""

import numpy as np

from k4dnnreco.edm import Objects
from k4dnnreco.edm.ancestry import oldest_marked
from k4dnnreco.edm.edm4hep import BEAM
from k4dnnreco.edm.ragged import Array, first_of_each, lengths, offsets_of, owners, ranges

CLASSES = {"b": 5, "c": 4, "s": 3, "u": 2, "d": 1, "g": 21, "tau": 15}  #: with their PDG codes
METHODS = ("higgs", "partons", "hadrons")
HIGGS, INCOMING = 25, 21  #: a PDG code, and Pythia's status of the hard process's incoming pair
CONE = 0.5  #: radians, within which a parton or a hadron is a jet's
LEAST_MOMENTUM = 2.0  #: GeV, of these


def labels(jets: Objects, truth: Objects, method: str) -> tuple[Array, Array]:
    """Each jet's PDG code, or 0 for none; and 1 for a quark, -1 for an antiquark, or 0.

    `method` is one of METHODS, or the class of all jets. The sign is that of the jet's parton.
    """
    parton = _parton_codes(jets, truth)
    if method == "higgs":
        code = higgs_decays(truth)[jets.event]
    elif method == "hadrons":
        heavy = _heaviest_quarks(jets, truth)
        code = np.where(heavy > 0, heavy, np.abs(parton) * ~np.isin(np.abs(parton), (4, 5)))
    else:
        code = np.abs(parton) if method == "partons" else np.full(len(jets), CLASSES[method])
    return code, np.sign(parton) * ((np.abs(parton) == code) & (code <= 5))


def higgs_decays(truth: Objects) -> Array:
    """For each event, the PDG code of the class that its Higgs boson decays to, or 0 for none."""
    daughters = truth.where(truth["PDG"] == HIGGS).related("daughters")
    pdg = np.abs(daughters["PDG"])
    decayed = ~np.isin(pdg, (HIGGS, 22))  # not a later copy of the boson, or its radiation
    lowest, highest = np.full(truth.batch.n_events, 10**9), np.zeros(truth.batch.n_events, np.int64)
    np.minimum.at(lowest, daughters.event[decayed], pdg[decayed])
    np.maximum.at(highest, daughters.event[decayed], pdg[decayed])
    return np.where((lowest == highest) & np.isin(lowest, list(CLASSES.values())), lowest, 0)


def collisions(truth: Objects) -> Array:
    """Each event's x, y, z and time: of its first incoming particle, beam, hadron or orphan.

    A tau counts as a hadron. FCC's samples from Whizard have orphans at the origin, and no beams.
    """
    status, first = truth["generatorStatus"], np.full(truth.batch.n_events, -1)
    for mask in (
        status == INCOMING,
        status == BEAM,
        (status > 0)
        & ((heaviest_quark(truth["PDG"]) > 0) | (np.abs(truth["PDG"]) == CLASSES["tau"])),
        truth["parents_end"] == truth["parents_begin"],
    ):
        first = np.where(first >= 0, first, first_of_each(mask, truth.offsets))
    chosen = truth.take(first, np.arange(len(first) + 1))
    return np.column_stack([chosen.xyz("vertex"), chosen["time"]])


def heaviest_quark(pdg: Array) -> Array:
    """That of a hadron, or 0 for anything else."""
    code = np.abs(pdg)
    is_hadron = (code < 10**7) & (code // 10 % 10 > 0)
    quark: Array = np.maximum(code // 1000 % 10, code // 100 % 10) * is_hadron
    return quark


def _parton_codes(jets: Objects, truth: Objects) -> Array:
    """Of the quark, gluon or tau before any shower that is the jet's nearest, and nearest to it."""
    code = np.abs(truth["PDG"])
    is_class = np.isin(code, list(CLASSES.values()))
    parent = truth.first("parents").find(truth)
    oldest = oldest_marked(parent, is_class | ((code > 90) & (truth["generatorStatus"] != BEAM)))
    partons = truth.where(is_class & (oldest == np.arange(len(truth))))
    parton, jet = _nearest(jets, partons), _nearest(partons, jets)
    is_mutual = np.append(jet, -1)[parton] == np.arange(len(jets))
    codes: Array = np.append(partons["PDG"], 0)[parton] * is_mutual
    return codes


def _heaviest_quarks(jets: Objects, truth: Objects) -> Array:
    """5 or 4 for a jet that is the nearest to a b or a c hadron, or else 0."""
    quark = heaviest_quark(truth["PDG"])
    hadrons, quark = truth.where(mask := (quark == 4) | (quark == 5)), quark[mask]
    heaviest = np.zeros(len(jets) + 1, np.int64)
    np.maximum.at(heaviest, _nearest(hadrons, jets), quark)
    return heaviest[:-1]


def _nearest(objects: Objects, others: Objects) -> Array:
    """For each, the place of the nearest other of its event within the cone, or -1."""
    counts = lengths(others.offsets)[objects.event]
    own, other = owners(offsets_of(counts)), ranges(others.offsets[objects.event], counts)
    ours, theirs = objects.xyz("momentum")[own], others.xyz("momentum")[other]
    sizes = np.linalg.norm(ours, axis=1), np.linalg.norm(theirs, axis=1)
    cosine = (ours * theirs).sum(axis=1) / np.maximum(sizes[0] * sizes[1], 1e-30)
    pairs = np.flatnonzero((cosine > np.cos(CONE)) & (np.minimum(*sizes) > LEAST_MOMENTUM))
    pairs, nearest = pairs[np.argsort(cosine[pairs])], np.full(len(objects), -1)
    nearest[own[pairs]] = other[pairs]
    return nearest
