# SPDX-License-Identifier: Apache-2.0
"""Events for DelphesHepMC2: stable particles, with what labels need of the generator's record."""

from collections import Counter

import numpy as np

from k4dnnreco.edm.ragged import Array
from k4dnnreco.jets.labels import HIGGS, INCOMING, heaviest_quark
from k4dnnreco.training.samples.material import Particles
from k4dnnreco.training.samples.pythia import Record

RESONANCE, OUTGOING = 22, 23  #: Pythia's statuses in the hard process
DECAY_PRODUCT = 91  #: its least status after hadronisation
CARRIER = 81  #: a PDG code that is left to generators
_VERTEX = "V %d 0 %.9g %.9g %.9g %.6g 0 %d 0\n"
_PARTICLE = "P %d %d %.7g %.7g %.7g %.7g %.5g %d 0 0 %d 0\n"


def particles_of(record: Record, mask: Array) -> Particles:
    columns = (record.event, record.pdg, record.p4, record.mass, record.vertex)
    return Particles(*columns, np.arange(len(mask))).take(mask)


def hepmc(record: Record, stable: Particles, events: int) -> str:
    """Only the Higgs boson, b and c hadrons, and carriers have daughters.

    A carrier leads to a particle that starts elsewhere than at its last b or c hadron's decay or,
    without one, at the collision. It stands for the decays and the material in between.
    """
    status, first = np.abs(record.status), np.searchsorted(record.event, record.event)
    mother = first + record.mother
    is_higgs = (status == RESONANCE) & (record.pdg == HIGGS)
    is_heavy = (heaviest_quark(record.pdg) >= 4) & ~record.stable
    kept = np.isin(status, (INCOMING, OUTGOING)) | is_higgs | is_heavy
    # The Higgs boson that decays is a later copy of the one that is kept.
    higgs = np.maximum.accumulate(np.where(is_higgs, np.arange(len(kept)), -1))
    parent = np.where((status == OUTGOING) & (record.pdg[mother] == HIGGS), higgs, -1)
    parent = np.where((status >= DECAY_PRODUCT) & is_heavy[mother], mother, parent)
    top = stable.source
    while (rises := (status[top] >= DECAY_PRODUCT) & (parent[top] < 0)).any():
        top = np.where(rises, mother[top], top)
    carried = (stable.vertex[:, :3] != record.vertex[top, :3]).any(axis=1)
    carriers = stable._replace(pdg=0 * stable.pdg + CARRIER, vertex=record.vertex[top])
    every = Particles.joined(particles_of(record, kept), carriers.take(carried), stable)

    parent = np.where(parent < 0, -1, np.cumsum(kept)[parent] - 1)
    of_stable = np.where(carried, kept.sum() + np.cumsum(carried) - 1, parent[top])
    parent = np.concatenate([parent[kept], parent[top][carried], of_stable])
    codes = (np.where(is_heavy, 2, status)[kept], np.full(carried.sum(), 2), np.ones(len(top)))
    return _text(every, np.concatenate(codes), parent, events)


def _text(particles: Particles, status: Array, parent: Array, events: int) -> str:
    """The daughters of a `parent` share a vertex. Every other particle has one of its own."""
    count = len(parent)
    places = np.arange(count)
    start = -1 - np.where(parent < 0, count + places, parent)
    end = np.where(np.isin(places, parent), -1 - places, 0)
    columns = [particles.pdg, particles.p4, particles.mass, status, end, start, particles.vertex]
    order = np.lexsort((parent, particles.event))
    rows, lines = np.column_stack(columns)[order], []
    blocks = np.split(rows, np.searchsorted(particles.event[order], np.arange(1, events + 1)))
    for number, block in enumerate(blocks[:events]):
        sizes = Counter(block[:, 8].tolist())
        lines.append(f"E {number} 0 0 0 0 0 0 {len(sizes)} 0 0 0 0\nU GEV MM\n")
        for i, row in enumerate(block.tolist()):
            if daughters := sizes.pop(row[8], 0):
                lines.append(_VERTEX % (*row[8:], daughters))
            lines.append(_PARTICLE % (i + 1, *row[:8]))
    return "".join(lines)
