# SPDX-License-Identifier: Apache-2.0
"""The detector file."""

import dataclasses
import tomllib
import typing
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from k4dnnreco.detectors.simulation import Simulation
from k4dnnreco.errors import RecoError, suggest
from k4dnnreco.typed import typed

FORMAT_VERSION = 1
Vector = tuple[float, float, float]


@dataclass(frozen=True)
class Signature:
    """What marks a file as this detector's."""

    names: tuple[str, ...] = ()  #: glob patterns for the detector name that DDSim records
    part_names: tuple[str, ...] = ()  #: that DDSim records instead, from an included file
    collections: tuple[str, ...] = ()  #: all of these are present
    delphes_calorimeter: tuple[float, float] | None = None  #: its radius and half length in mm


@dataclass(frozen=True)
class Collections:
    """Default inputs by their role."""

    particles: str = ""
    vertex: str = ""
    dndx: str = ""
    tracks: str = ""
    track_links: str = ""
    hit_links: str = ""


@dataclass(frozen=True)
class BeamSpot:
    size: Vector  #: standard deviations in mm
    position: Vector = (0.0, 0.0, 0.0)


@dataclass(frozen=True)
class Beams:
    """Of an ep collider. The energies are those that a generator's smeared beams stand for."""

    lepton: typing.Literal["e-", "e+"] | None = None
    crossing_angle: float | None = None  #: radians, of the hadron beam towards +x
    lepton_energies: tuple[float, ...] = ()  #: GeV
    hadron_energies: tuple[float, ...] = ()  #: GeV a nucleon


@dataclass(frozen=True)
class Identification:
    """A gas tracker, for StandInPID. Lengths are in mm."""

    inner_radius: float
    radius: float
    half_length: float
    dedx_resolution: float  #: as a share, for a track that crosses all of it
    time_resolution: float  #: ns

    def __post_init__(self) -> None:
        if not (min(vars(self).values()) > 0 and self.inner_radius < self.radius):
            raise ValueError("the identification needs positive numbers, and the inner radius less")


@dataclass(frozen=True)
class Units:
    """Factors from stored values to ns and 1/mm."""

    time: float = 1.0
    dndx: float = 1.0


@dataclass(frozen=True)
class Detector:
    name: str
    collisions: typing.Literal["ee", "ep"]
    field: float | None = None  #: tesla
    #: Whether a track's last hit and a cluster's first hit give the time at the calorimeter.
    time_of_flight: bool = False
    beam_spot: BeamSpot | None = None
    beams: Beams = Beams()
    collections: Collections = Collections()
    units: Units = Units()
    identification: Identification | None = None
    simulation: Simulation | None = None
    signature: Signature = Signature()
    #: The default model of each task, by name or path.
    models: dict[str, str] = dataclasses.field(default_factory=dict)


@cache
def known_detectors() -> dict[str, Detector]:
    detectors = map(_read, sorted(Path(__file__).parent.glob("*.toml")))
    return {detector.name: detector for detector in detectors}


def load_detector(name_or_path: str) -> Detector:
    """A detector that we ship, by name, or a user's own TOML file."""
    for name, detector in known_detectors().items():
        if name.lower() == name_or_path.lower():
            return detector
    path = Path(name_or_path).expanduser()
    if not path.is_file():
        raise RecoError(
            f"{name_or_path!r} is neither a detector that we know nor a file. "
            + suggest(name_or_path, known_detectors())
        )
    return _read(path)


def _read(path: Path) -> Detector:
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        if (version := table.pop("format_version", None)) != FORMAT_VERSION:
            found = "missing" if version is None else repr(version)
            raise ValueError(
                f"format_version is {found}, and this k4dnnreco reads the number {FORMAT_VERSION}"
            )
        detector: Detector = typed(table, Detector, "the file")
        if not detector.name.strip():
            raise ValueError("name cannot be empty")
        if detector.beam_spot and not min(detector.beam_spot.size) > 0:
            raise ValueError("each beam_spot size must be positive")
    except ValueError as error:
        raise RecoError(f"detector file {path}: {error}") from error
    models = {
        task: str(path.resolve().parent / model) if model.endswith(".onnx") else model
        for task, model in detector.models.items()
    }
    return dataclasses.replace(detector, models=models)
