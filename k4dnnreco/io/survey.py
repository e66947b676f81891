# SPDX-License-Identifier: Apache-2.0
"""What an input holds, and which detector made it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from k4dnnreco.algorithm import Context
from k4dnnreco.detectors import Detector, identify, load_detector
from k4dnnreco.detectors.identify import geometry_name
from k4dnnreco.edm import MC_PARTICLE, PARTICLE, Batch
from k4dnnreco.edm.edm4hep import BEAM, CALORIMETER_HIT, TRACK
from k4dnnreco.io.source import Source

# The collection that plays a role where the detector names none: the first of these that is there.
_USUAL = {
    "particles": ("ReconstructedParticles", "PandoraPFOs"),
    "jets": ("DurhamJets",),
    "vertex": ("PrimaryVertices", "PrimaryVertex"),
    "towers": ("Tower",),
    "truth": ("MCParticles", "Particle"),
}
_ONLY = {"particles": PARTICLE, "truth": MC_PARTICLE}  # else the only one of its type


@dataclass
class Survey:
    """What an options file can ask of `job.input`. It is empty if the job has no input yet."""

    detector: Detector | None = None
    types: dict[str, str] = field(default_factory=dict)
    metadata: dict[str, list[Any]] = field(default_factory=dict)
    geometry: str = ""  #: the detector model that DDSim recorded
    has_ep_beams: bool = False  #: by the generator's record; looked at only without a detector

    @classmethod
    def of(cls, source: Source, detector: str = "") -> "Survey":
        """`detector` is a name or a file. Without it, the detector is told from the events."""
        known = load_detector(detector) if detector else detector_of(source)
        survey = cls(known, dict(source.types), source.parameters("metadata"), _geometry(source))
        if not known and source.n_events and (truth := survey.context().roles["truth"]):
            particles = source.read(0, 1)[truth]
            beams = np.abs(particles["PDG"][particles["generatorStatus"] == BEAM])
            survey.has_ep_beams = bool((beams == 11).any() and (beams > 100).any())
        return survey

    @property
    def is_dis(self) -> bool:
        """Whether the events are ep or eA collisions."""
        if self.detector:
            return self.detector.collisions == "ep"
        return self.has_ep_beams or any(t.startswith("edm4eic::") for t in self.types.values())

    @property
    def has_hits(self) -> bool:
        """Whether there are calorimeter hits of a full simulation, raw or digitised."""
        return any(
            type_.endswith("CalorimeterHitCollection") and name != "CalorimeterHits"
            for name, type_ in self.types.items()
        )

    @property
    def needs_digitising(self) -> bool:
        """Whether there are DDSim's calorimeter deposits, and no hits made from them."""
        types = self.types.values()
        return "edm4hep::SimCalorimeterHitCollection" in types and CALORIMETER_HIT not in types

    @property
    def needs_tracks(self) -> bool:
        """Whether there are DDSim's tracker hits, and no tracks."""
        types = self.types.values()
        return "edm4hep::SimTrackerHitCollection" in types and TRACK not in types

    @property
    def needs_identification(self) -> bool:
        """Whether this is Delphes' version of a detector that identifies its tracks."""
        is_fast = {"EFlowTrack", "RecoMCLink"} <= self.types.keys()
        return is_fast and bool(self.detector and self.detector.identification)

    @property
    def has_particles(self) -> bool:
        return any(t.endswith("::ReconstructedParticleCollection") for t in self.types.values())

    def context(self) -> Context:
        """The context of a job's first algorithm."""
        roles = {}
        for role, usual in _USUAL.items():
            fitting = [name for name, type_ in self.types.items() if type_ == _ONLY.get(role)]
            found = [name for name in usual if name in self.types] or fitting * (len(fitting) == 1)
            roles[role] = found[0] if found else ""
        if self.detector:
            for role, name in vars(self.detector.collections).items():
                if name in self.types or not roles.get(role):
                    roles[role] = name
        types, metadata = dict(self.types), dict(self.metadata)
        return Context(self.detector, types, roles, metadata, geometry=self.geometry)


def detector_of(source: Source) -> Detector | None:
    return identify(source.types, _geometry(source), _first_events(source))


def _geometry(source: Source) -> str:
    run = source.parameters("runs")
    recorded = run.get("detectorName") or run.get("detectoName") or [""]  # early DDSim's spelling
    return geometry_name(str(recorded[0]), " ".join(map(str, run.get("compactFile", ()))))


def _first_events(source: Source) -> Iterator[Batch]:
    for start, stop in ((0, 20), (20, 2000)):
        if start < source.n_events:
            yield source.read(start, min(stop, source.n_events))
