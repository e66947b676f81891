# SPDX-License-Identifier: Apache-2.0
"""Samples of jets in e+e- collisions, from Pythia 8 and Delphes."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from k4dnnreco.detectors.description import Vector
from k4dnnreco.training.samples.checks import check_impact_parameters
from k4dnnreco.training.samples.chunks import OUTPUT, Chunk, Range, Sample, draw

FCC_BEAM_SPOT = (9.8e-3, 25.4e-6, 0.646)  #: mm
PROBE_EVENTS = 200  # enough b events to tell a faulty Delphes from a sound one

#: The decay of each sample, as the PDG codes of its two daughters.
DECAYS = {
    "bb": (5, -5),
    "cc": (4, -4),
    "ss": (3, -3),
    "uu": (2, -2),
    "dd": (1, -1),
    "gg": (21, 21),
    "tautau": (15, -15),
}

_HIGGS = "HiggsSM:ffbar2HZ = on\n23:onMode = off\n25:onMode = off\n"
_DECAY = "{boson}:onIfMatch = {first} {second}\n"
#: Each with the boson that has the sample's decay.
PROCESSES = {
    "nunuH": (_HIGGS + "23:onIfAny = 12 14 16\n", 25),
    "Z": ("PDF:lepton = off\nWeakSingleBoson:ffbar2gmZ = on\n23:onMode = off\n", 23),
    "qqH": (_HIGGS + "23:onIfAny = 1 2 3 4 5\n", 25),
    "WW": (_HIGGS + "25:onIfMatch = 24 -24\n24:onMode = off\n24:onIfAny = 1 2 3 4 5\n", 23),
}
#: Pythia's default tune, and the string parameters of JETSET, which Pythia 6 samples start from.
HADRONISATIONS = {"monash": "", "jetset": "Tune:ee = 1\n"}

_PYTHIA = """\
Random:setSeed = on
Random:seed = {seed}
Print:quiet = on
Beams:idA = 11
Beams:idB = -11
Beams:eCM = {energy}
Beams:allowVertexSpread = on
Beams:sigmaVertexX = {spot[0]}
Beams:sigmaVertexY = {spot[1]}
Beams:sigmaVertexZ = {spot[2]}
Beams:sigmaTime = 1.937
ParticleDecays:limitCylinder = on
ParticleDecays:xyMax = 2250
ParticleDecays:zMax = 2500
"""

# Appended to the user's own card. Its fixed seed is replaced, and its jet finders and the
# branches that we never read are left out.
_DELPHES = """\
set RandomSeed {seed}
set kept {{}}
foreach step $ExecutionPath {{
  if {{![string match *Jet* $step] && ![string match *Tagging $step]}} {{ lappend kept $step }}
}}
set ExecutionPath $kept
set branches {{}}
foreach {{array name class}} $TreeWriter::Branch {{
  foreach pattern {{Particle EFlow* Electron Muon}} {{
    if {{[string match $pattern $name]}} {{ lappend branches $array $name $class }}
  }}
}}
set TreeWriter::Branch $branches
"""


@dataclass(frozen=True)
class HiggsSample(Sample):
    """A chunk's process is a decay, and each chunk draws its energy."""

    process: str = "nunuH"
    energy: Range = (240, 240)
    hadronisation: str = "monash"
    beam_spot: Vector = FCC_BEAM_SPOT

    def path(self, chunk: Chunk) -> Path:
        return self.folder / f"{self.process}{chunk.process}_{chunk.index:04d}.root"

    def settings(self) -> dict[str, Any]:
        own = {"process": self.process, "hadronisation": self.hadronisation}
        return own | {"energy": list(self.energy), "beam_spot": list(self.beam_spot)}

    def pythia(self, chunk: Chunk, seed: int) -> str:
        (first, second), (process, boson) = DECAYS[chunk.process], PROCESSES[self.process]
        energy = draw(self.energy, np.random.default_rng(seed))
        settings = _PYTHIA.format(seed=seed, energy=energy, spot=self.beam_spot) + process
        settings += _DECAY.format(boson=boson, first=first, second=second)
        return settings + HADRONISATIONS[self.hadronisation]

    def prepare(self, chunk: Chunk, seed: int, scratch: Path) -> list[str]:
        count = f"Main:numberOfEvents = {chunk.events}\n"
        (scratch / "zh.cmnd").write_text(self.pythia(chunk, seed) + count)
        (scratch / "card.tcl").write_text(self.card.read_text() + "\n" + _DELPHES.format(seed=seed))
        return ["card.tcl", "zh.cmnd", OUTPUT]

    def check(self, scratch: Path) -> None:
        check_impact_parameters(self.simulate(Chunk("bb", -1, PROBE_EVENTS), scratch))
