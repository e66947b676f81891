# SPDX-License-Identifier: Apache-2.0
"""Radiative DIS samples: Pythia 8, photons from the lepton, the crossing angle, and Delphes."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from k4dnnreco.dis.frame import from_head_on
from k4dnnreco.edm.edm4hep import BEAM, STABLE
from k4dnnreco.edm.particles import PROTON_MASS
from k4dnnreco.edm.ragged import Array
from k4dnnreco.errors import RecoError
from k4dnnreco.training.samples.born import SHOWERS, Born, born_events
from k4dnnreco.training.samples.chunks import OUTPUT, Chunk, Range, Sample, draw
from k4dnnreco.training.samples.radiation import Radiated, radiate

SPARE = 1.25  #: radiation rejects up to a tenth of the Born events


@dataclass(frozen=True)
class DISSample(Sample):
    """Each chunk has its own beam energies, drawn from the ranges, and its own least Q2."""

    lepton: int  #: PDG code
    lepton_energy: Range
    hadron_energy: Range
    crossing_angle: float
    q2_limits: tuple[float, ...]  #: which the chunks take in turn
    shower: str

    def settings(self) -> dict[str, Any]:
        return {
            "lepton": self.lepton,
            "lepton_energy": list(self.lepton_energy),
            "hadron_energy": list(self.hadron_energy),
            "crossing_angle": self.crossing_angle,
            "q2_limits": list(self.q2_limits),
            "shower": self.shower,
        }

    def prepare(self, chunk: Chunk, seed: int, scratch: Path) -> list[str]:
        rng = np.random.default_rng(seed)
        born = born_events(self._pythia(chunk, seed, rng), int(SPARE * chunk.events) + 20)
        radiated = radiate(born.beam, born.target, born.lepton, born.hadrons, born.event, rng)
        chosen = np.flatnonzero(radiated.accepted)[: chunk.events]
        if len(chosen) < chunk.events:
            raise RecoError("too few events are possible with these beams and this range of Q2")
        (scratch / "events.lhe").write_text(self._les_houches(born, radiated, chosen))
        return [self.seeded_card(seed, scratch), OUTPUT, "events.lhe"]

    def _pythia(self, chunk: Chunk, seed: int, rng: np.random.Generator) -> str:
        lepton_energy, hadron_energy = draw(self.lepton_energy, rng), draw(self.hadron_energy, rng)
        settings = {
            "Random:seed": seed,
            "Beams:idB": self.lepton,
            "Beams:eB": lepton_energy,
            "Beams:eA": hadron_energy * (1 + np.cos(self.crossing_angle)) / 2,
            "PhaseSpace:Q2Min": self.q2_limits[chunk.index % len(self.q2_limits)],
        }
        return (
            "".join(f"{key} = {value}\n" for key, value in settings.items()) + SHOWERS[self.shower]
        )

    def _les_houches(self, born: Born, radiated: Radiated, chosen: Array) -> str:
        """The beams, the lepton and its photons as daughters of their beam, and the rest."""
        every = np.arange(len(born.lepton))
        groups: list[tuple[Any, ...]] = [  # event, PDG, status, mother, four-vector, mass
            (every, 2212, BEAM, 0, born.target, PROTON_MASS),
            (every, self.lepton, BEAM, 0, born.beam, 0),
            (every, self.lepton, STABLE, 2, radiated.lepton, 0),
            (every, 22, STABLE, 2, radiated.initial_photon, 0),
            (every, 22, STABLE, 2, radiated.final_photon, 0),
            (born.event, born.pdg, STABLE, 1, radiated.hadrons, born.mass),
        ]
        rows = np.concatenate(
            [
                np.column_stack(np.broadcast_arrays(*fields, *np.atleast_2d(p4).T, mass))
                for *fields, p4, mass in groups
            ]
        )
        rows = rows[np.isin(rows[:, 0], chosen) & (rows[:, 7] > 0)]
        rows = rows[np.argsort(rows[:, 0], kind="stable")]
        rows[:, 4:8] = from_head_on(rows[:, 4:8], self.crossing_angle)
        counts = np.unique(rows[:, 0], return_counts=True)[1]
        particle = "%d %d %d 0 0 0 %.8g %.8g %.9g %.9g %.5g\n"
        text = "".join(f"<event>\n{n} 1 1 0 0 0\n{particle * n}</event>\n" for n in counts)
        return text % tuple(rows[:, 1:].ravel().tolist())
