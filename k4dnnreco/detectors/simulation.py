# SPDX-License-Identifier: Apache-2.0
"""The part of a detector file that turns DDSim's hits into calorimeter hits and tracks."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Calorimeter:
    """One output collection. Its threshold, ceiling and calibration count in `mip`."""

    name: str
    sources: dict[str, int]  #: DDSim's collections, each with its hits' type without the layer
    calibration: tuple[float, ...]  #: GeV, for each group of layers
    threshold: float
    mip: float = 1.0  #: deposited GeV
    ceiling: float = math.inf
    group_starts: tuple[int, ...] = ()  #: the first layer of each group but the first
    window: tuple[float, float] = (-math.inf, math.inf)  #: ns
    time_at_threshold: bool = False  #: or that of the earliest deposit
    pair_energy: float = 0.0  #: GeV for an electron-hole pair, in silicon
    photoelectrons: float = 0.0  #: for a MIP, in scintillator
    pixels: int = 0  #: of its photomultiplier

    def __post_init__(self) -> None:
        if len(self.calibration) != len(self.group_starts) + 1:
            raise ValueError(f"{self.name} needs one calibration more than it has group_starts")
        if not self.mip > 0 or (self.photoelectrons > 0) != (self.pixels > 0):
            raise ValueError(f"{self.name} needs a positive mip, and pixels with photoelectrons")


@dataclass(frozen=True)
class Tracker:
    """Lengths are in mm."""

    radius: float  #: with `half_length`, the volume in which a particle counts as its own
    half_length: float
    calorimeter_radius: float  #: of the barrel's flat faces, the first of which is normal to x
    calorimeter_sides: int
    silicon: tuple[str, ...]  #: DDSim's collections
    gas: tuple[str, ...]
    fewest_silicon_hits: int
    fewest_gas_hits: int
    momentum_resolution: tuple[float, float]  #: d pT / pT = a pT (+) b / (beta sin theta)
    impact_resolution: tuple[float, float]  #: d d0 = a (+) b / (p sin^1.5 theta)
    first_layer: float  #: its radius; a track that starts further out is measured worse


@dataclass(frozen=True)
class Simulation:
    models: tuple[str, ...]  #: the geometries that these numbers hold for, as DDSim names them
    field: float  #: tesla
    tracker: Tracker
    calorimeters: tuple[Calorimeter, ...]
