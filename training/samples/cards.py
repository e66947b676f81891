# SPDX-License-Identifier: Apache-2.0
"""The Pythia settings and the Delphes card of one chunk of ZH events."""

from pathlib import Path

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


def pythia_settings(decay: str, events: int, seed: int) -> str:
    """e+e- -> Z(nunu) H(`decay`) at 240 GeV, with FCC-ee's beam spot."""
    first, second = DECAYS[decay]
    return _PYTHIA.format(events=events, seed=seed, first=first, second=second)


def delphes_card(detector: Path, seed: int) -> str:
    """A card that runs the `detector` card with its own seed and a smaller output."""
    return detector.read_text() + "\n" + _DELPHES.format(seed=seed)
