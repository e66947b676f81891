# SPDX-License-Identifier: Apache-2.0
"""Jet samples whose particles meet the tracker's material between Pythia and Delphes."""

from pathlib import Path

import numpy as np

from k4dnnreco.training.samples import pythia
from k4dnnreco.training.samples.chunks import OUTPUT, Chunk
from k4dnnreco.training.samples.hepmc import hepmc, particles_of
from k4dnnreco.training.samples.higgs import HiggsSample
from k4dnnreco.training.samples.material import barrels_of, through_material

SPARE = 10  #: events, for those that Pythia gives up on


class MaterialSample(HiggsSample):
    def prepare(self, chunk: Chunk, seed: int, scratch: Path) -> list[str]:
        record = pythia.generate(self.pythia(chunk, seed), chunk.events + SPARE)
        barrels, rng = barrels_of(self.card.read_text()), np.random.default_rng([seed, 1])
        stable = through_material(particles_of(record, record.stable), barrels, rng)
        (scratch / "events.hepmc").write_text(hepmc(record, stable, chunk.events))
        return [self.seeded_card(seed, scratch), OUTPUT, "events.hepmc"]
