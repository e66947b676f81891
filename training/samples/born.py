# SPDX-License-Identifier: Apache-2.0
"""Neutral-current DIS without QED radiation, from Pythia 8."""

from typing import NamedTuple

import numpy as np

from k4dnnreco.edm.ragged import Array
from k4dnnreco.training.samples.pythia import generate

# Pythia's default mHatMin and pTHatMinDiverge would cut into the range of low Q2.
_SETTINGS = """\
Beams:frameType = 2
Beams:idA = 2212
WeakBosonExchange:ff2ff(t:gmZ) = on
PhaseSpace:mHatMin = 0
PhaseSpace:pTHatMinDiverge = 0.5
PDF:lepton = off
SpaceShower:dipoleRecoil = on
SpaceShower:pTmaxMatch = 2
TimeShower:QEDshowerByL = off
SpaceShower:QEDshowerByQ = off
SigmaProcess:factorScale2 = 6
SigmaProcess:renormScale2 = 6
"""

#: Pythia's dipole shower with Lund strings, and Vincia's antennae with thermal strings.
SHOWERS = {
    "pythia": "",
    "vincia": "PartonShowers:model = 2\nVincia:ewMode = 0\nPrint:verbosity = 0\n"
    "Fragmentation:model = 1",
}


class Born(NamedTuple):
    """Head-on events. Four-vectors are px, py, pz, E."""

    beam: Array
    target: Array
    lepton: Array  #: the scattered one of each event
    event: Array  #: of each other stable particle
    pdg: Array
    hadrons: Array
    mass: Array


def born_events(settings: str, events: int) -> Born:
    """About `events` events: the few that Pythia gives up on are left out."""
    event, pdg, stable, p4, mass, _, *_ = generate(_SETTINGS + settings, events)
    leptons = np.flatnonzero(stable & (pdg == pdg[2]))
    scattered = leptons[np.unique(event[leptons], return_index=True)[1]]
    stable[scattered] = False
    return Born(p4[2], p4[1], p4[scattered], event[stable], pdg[stable], p4[stable], mass[stable])
