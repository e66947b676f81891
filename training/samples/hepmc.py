# SPDX-License-Identifier: Apache-2.0
"""Events for DelphesHepMC2: stable particles, with what labels need of the generator's record."""

import numpy as np

from k4dnnreco.edm.ragged import Array
from k4dnnreco.jets.labels import HIGGS, INCOMING, heaviest_quark
from k4dnnreco.training.samples.material import Particles
from k4dnnreco.training.samples.pythia import Record

RESONANCE, OUTGOING = 22, 23  #: Pythia's statuses in the hard process
_VERTEX = "V %d 0 %.9g %.9g %.9g %.6g 0 %d 0\n"
_PARTICLE = "P %d %d %.7g %.7g %.7g %.7g %.5g %d 0 0 %d 0\n"


def particles_of(record: Record, mask: Array) -> Particles:
    return Particles(record.event, record.pdg, record.p4, record.mass, record.vertex).take(mask)


def hepmc(record: Record, stable: Particles, events: int) -> str:
    """Only the Higgs boson has daughters. Every other particle has a vertex of its own."""
    status = np.abs(record.status)
    first = np.searchsorted(record.event, record.event)
    from_higgs = (status == OUTGOING) & (record.pdg[first + record.mother] == HIGGS)
    is_higgs = (status == RESONANCE) & (record.pdg == HIGGS)
    is_heavy = (heaviest_quark(record.pdg) >= 4) & ~record.stable
    kept = np.isin(status, (INCOMING, OUTGOING)) | is_higgs | is_heavy
    every = Particles.joined(particles_of(record, kept), stable)
    status, from_higgs, is_higgs = (
        np.append(column[kept], np.full(len(stable.pdg), fill))
        for column, fill in (
            (np.where(is_heavy, 2, status), 1),
            (from_higgs, False),
            (is_higgs, False),
        )
    )
    order = np.lexsort((from_higgs, every.event))
    columns = [every.pdg, every.p4, every.mass, status, -1 * is_higgs, every.vertex, from_higgs]
    rows, lines = np.column_stack(columns)[order], []
    blocks = np.split(rows, np.searchsorted(every.event[order], np.arange(1, events + 1)))
    for number, block in enumerate(blocks[:events]):
        daughters = int(block[:, -1].sum())
        alone = len(block) - daughters
        lines.append(f"E {number} 0 0 0 0 0 0 {alone + (daughters > 0)} 0 0 0 0\nU GEV MM\n")
        for i, row in enumerate(block.tolist()):
            if i <= alone:
                code, count = (-2 - i, 1) if i < alone else (-1, daughters)
                lines.append(_VERTEX % (code, *row[8:12], count))
            lines.append(_PARTICLE % (i + 1, *row[:8]))
    return "".join(lines)
