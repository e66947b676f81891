# SPDX-License-Identifier: Apache-2.0
"""Samples of e+e- -> Z(nunu) H at 240 GeV, from Pythia 8 inside Delphes."""

from pathlib import Path

from k4dnnreco.training.samples.checks import check_impact_parameters
from k4dnnreco.training.samples.chunks import OUTPUT, Chunk, Sample

PROBE_EVENTS = 200  # enough b events to tell a faulty Delphes from a sound one

#: The Higgs decay of each sample, as the PDG codes of its two daughters.
DECAYS = {
    "bb": (5, -5),
    "cc": (4, -4),
    "ss": (3, -3),
    "uu": (2, -2),
    "dd": (1, -1),
    "gg": (21, 21),
    "tautau": (15, -15),
}

_PYTHIA = """\
Main:numberOfEvents = {events}
Random:setSeed = on
Random:seed = {seed}
Print:quiet = on
Beams:idA = 11
Beams:idB = -11
Beams:eCM = 240
Beams:allowVertexSpread = on
Beams:sigmaVertexX = 9.8e-3
Beams:sigmaVertexY = 25.4e-6
Beams:sigmaVertexZ = 0.646
Beams:sigmaTime = 1.937
HiggsSM:ffbar2HZ = on
23:onMode = off
23:onIfAny = 12 14 16
25:onMode = off
25:onIfMatch = {first} {second}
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


class HiggsSample(Sample):
    """A process is a decay of the Higgs boson. The beam spot is FCC-ee's."""

    def path(self, chunk: Chunk) -> Path:
        return self.folder / f"nunuH{chunk.process}_{chunk.index:04d}.root"

    def prepare(self, chunk: Chunk, seed: int, scratch: Path) -> list[str]:
        first, second = DECAYS[chunk.process]
        settings = _PYTHIA.format(events=chunk.events, seed=seed, first=first, second=second)
        (scratch / "zh.cmnd").write_text(settings)
        (scratch / "card.tcl").write_text(self.card.read_text() + "\n" + _DELPHES.format(seed=seed))
        return ["card.tcl", "zh.cmnd", OUTPUT]

    def check(self, scratch: Path) -> None:
        check_impact_parameters(self.simulate(Chunk("bb", -1, PROBE_EVENTS), scratch))
