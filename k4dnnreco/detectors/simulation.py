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
    after_light: bool = False  #: whether the window and a hit's time count from light's arrival
    first_counts: bool = False  #: whether a hit's first listed deposit counts outside the window
    time_at_threshold: bool = False  #: or that of the earliest deposit
    pair_energy: float = 0.0  #: GeV for an electron-hole pair, in silicon
    photoelectrons: float = 0.0  #: for a MIP, in scintillator
    pixels: int = 0  #: of its photomultiplier

    def __post_init__(self) -> None:
        starts = self.group_starts
        _require(
            self.name or "a calorimeter",
            {
                "a name": bool(self.name),
                "a positive mip and calibration": _positive(self.mip, *self.calibration),
                "one calibration more than group_starts": len(self.calibration) == len(starts) + 1,
                "rising group_starts": list(starts) == sorted(set(starts)),
                "a rising window": self.window[0] < self.window[1],
                "a ceiling above its threshold": 0 <= self.threshold < self.ceiling,
                "a pair_energy in GeV, far below its mip": 0 <= self.pair_energy < self.mip / 10,
                "pixels with photoelectrons": (self.photoelectrons > 0) == (self.pixels > 0),
            },
        )


@dataclass(frozen=True)
class Tracker:
    """Lengths are in mm."""

    radius: float  #: with `half_length`, the volume in which a particle counts as its own
    half_length: float
    calorimeter_radius: float  #: of the barrel's flat faces, the first of which is normal to x
    calorimeter_sides: int
    silicon: tuple[str, ...]  #: DDSim's collections
    fewest_silicon_hits: int
    momentum_resolution: tuple[float, float]  #: d pT / pT = a pT (+) b / (beta sin theta)
    impact_resolution: tuple[float, float]  #: d d0 = a (+) b / (p sin^1.5 theta)
    first_layer: float  #: its radius; a track that starts further out is measured worse
    gas: tuple[str, ...] = ()
    fewest_gas_hits: int = 10

    def __post_init__(self) -> None:
        lengths = (self.radius, self.half_length, self.calorimeter_radius, self.first_layer)
        _require(
            "the tracker",
            {
                "positive lengths": _positive(*lengths),
                "positive resolutions": _positive(
                    *self.momentum_resolution, *self.impact_resolution
                ),
                "3 to 1000 calorimeter_sides": 3 <= self.calorimeter_sides <= 1000,
            },
        )

    @property
    def face(self) -> tuple[float, int, float]:
        """The calorimeter's inner prism: its radius, sides and half length."""
        return float(self.calorimeter_radius), self.calorimeter_sides, float(self.half_length)


@dataclass(frozen=True)
class Simulation:
    models: tuple[str, ...]  #: the geometries that these numbers hold for, as DDSim names them
    field: float  #: tesla
    tracker: Tracker
    calorimeters: tuple[Calorimeter, ...]

    def __post_init__(self) -> None:
        names = [calorimeter.name for calorimeter in self.calorimeters]
        _require(
            "the simulation",
            {
                "models": bool(self.models),
                "a field": _positive(abs(self.field)),
                "calorimeters of different names": 0 < len(names) == len(set(names)),
            },
        )


def _positive(*values: float) -> bool:
    return all(0 < value < math.inf for value in values)


def _require(owner: str, conditions: dict[str, bool]) -> None:
    for what, holds in conditions.items():
        if not holds:
            raise ValueError(f"{owner} needs {what}")
