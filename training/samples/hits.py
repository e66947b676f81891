# SPDX-License-Identifier: Apache-2.0
"""Samples for particle flow: Pythia 8 or a particle gun, then Geant4 through DDSim."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import islice, repeat
from pathlib import Path
from typing import Any

import numpy as np

from k4dnnreco.edm.ragged import Array
from k4dnnreco.pflow.metrics import CENTRAL_COSINE, thrust_axis
from k4dnnreco.training.samples import pythia
from k4dnnreco.training.samples.chunks import OUTPUT, PYTHIA_SEEDS, Chunk, Range, Sample, draw

GUN_PARTICLES, GUN_COSINE = 10, 0.98  #: in each event, and how near to the beam they go
TAU_MASS = 1.77686
NEUTRAL_HADRONS = {130: 0.497611, 2112: 0.939565, -2112: 0.939565}
# Geant4 decays what flies further, such as K0S and Lambda, since the detector can act on it first.
_DECAYS = "ParticleDecays:limitTau0 = on\nParticleDecays:tau0Max = 10\n"
_QUARKS = """\
Beams:idA = 11
Beams:idB = -11
PDF:lepton = off
WeakSingleBoson:ffbar2gmZ = on
23:onMode = off
"""


def _quarks(codes: str, energy: Range, rng: np.random.Generator) -> list[Array]:
    """Starting Pythia takes a tenth of Geant4's time, so one energy gives many events."""
    settings = f"23:onIfAny = {codes}\nBeams:eCM = {draw(energy, rng)}\n"
    count = 50 if energy[0] == energy[1] else 1
    record = pythia.generate(_QUARKS + settings + _seeded(rng), count + 2)
    rows = np.column_stack([record.pdg, record.p4, record.mass, record.vertex])
    return [rows[record.stable & (record.event == i)] for i in np.unique(record.event)[:count]]


def _taus(energy: Range, rng: np.random.Generator) -> list[Array]:
    generator = pythia.start("ProcessLevel:all = off\nCheck:event = off\n" + _seeded(rng))
    generator.event.reset()
    for code, *p4, mass in _gun({15: TAU_MASS, -15: TAU_MASS}, energy, rng)[:, :6].tolist():
        place = generator.event.append(int(code), 1, 0, 0, *p4, mass)
        generator.event[place].tau(rng.exponential(generator.event[place].tau0()))
    generator.next()
    particles = (generator.event[i] for i in range(generator.event.size()))
    members = ("id", "px", "py", "pz", "e", "m", "xProd", "yProd", "zProd", "tProd")
    return [np.array([[getattr(p, name)() for name in members] for p in particles if p.isFinal()])]


def _neutrals(energy: Range, rng: np.random.Generator) -> list[Array]:
    return [_gun(NEUTRAL_HADRONS, energy, rng)]


def _gun(masses: dict[int, float], momentum: Range, rng: np.random.Generator) -> Array:
    codes = rng.choice(list(masses), GUN_PARTICLES)
    mass, size = np.array([(masses[code], draw(momentum, rng)) for code in codes]).T
    cos, phi = rng.uniform((-GUN_COSINE, -np.pi), (GUN_COSINE, np.pi), (GUN_PARTICLES, 2)).T
    pt = size * np.sqrt(1 - cos**2)
    p4 = (pt * np.cos(phi), pt * np.sin(phi), size * cos, np.hypot(size, mass))
    return np.column_stack([codes, *p4, mass, np.zeros((GUN_PARTICLES, 4))])


def _seeded(rng: np.random.Generator) -> str:
    return f"{_DECAYS}Random:seed = {rng.integers(1, PYTHIA_SEEDS)}"


#: Each makes some events. Their stable particles are rows of code, four-momentum, mass and vertex.
PROCESSES: dict[str, Callable[[Range, np.random.Generator], list[Array]]] = {
    "uds": partial(_quarks, "1 2 3"),
    "cb": partial(_quarks, "4 5"),
    "taus": _taus,
    "neutrals": _neutrals,
}


@dataclass(frozen=True)
class HitSample(Sample):
    """The card is the detector's compact file. Every event, or gun particle, draws its energy."""

    steering: Path
    energy: Range
    boost: float  #: half of the crossing angle, in radians
    central: bool = False  #: whether only events with a central thrust axis are simulated

    simulator = "ddsim"
    tree = "events"

    def settings(self) -> dict[str, Any]:
        steering = hashlib.sha256(self.steering.read_bytes()).hexdigest()
        own = {"energy": list(self.energy), "boost": self.boost, "central": self.central}
        return {"steering_sha256": steering} | own

    def prepare(self, chunk: Chunk, seed: int, scratch: Path) -> list[str]:
        rng = np.random.default_rng(seed)
        events = (rows for _ in repeat(0) for rows in PROCESSES[chunk.process](self.energy, rng))
        if self.central:
            events = (e for e in events if abs(thrust_axis(e[:, 1:4])[2]) < CENTRAL_COSINE)
        with (scratch / "events.hepevt").open("w") as file:
            for rows in islice(events, chunk.events):
                row = "1 %d 0 0 0 0" + " %.9g" * 9  # stable, with neither parents nor daughters
                np.savetxt(file, rows, row, header=str(len(rows)), comments="")
        flags = {
            "steeringFile": self.steering.absolute(),
            "compactFile": self.card.absolute(),
            "inputFiles": "events.hepevt",
            "outputFile": OUTPUT,
            "numberOfEvents": chunk.events,
            "random.seed": seed,
            "crossingAngleBoost": self.boost,
        }
        return [f"--{name}={value}" for name, value in flags.items()]
