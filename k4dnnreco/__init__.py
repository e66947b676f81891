# SPDX-License-Identifier: Apache-2.0
"""Deep-learning reconstruction for Key4hep and EDM4hep."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from k4dnnreco.algorithm import Algorithm as Algorithm
    from k4dnnreco.dis.kinematics import DISKinematics as DISKinematics
    from k4dnnreco.dis.ntuple import DISDump as DISDump
    from k4dnnreco.errors import RecoError as RecoError
    from k4dnnreco.events import read as read
    from k4dnnreco.jets.clustering import JetClustering as JetClustering
    from k4dnnreco.jets.ntuple import JetDump as JetDump
    from k4dnnreco.jets.stand_in import StandInPID as StandInPID
    from k4dnnreco.jets.tagger import ParTTagger as ParTTagger
    from k4dnnreco.job import Job as Job
    from k4dnnreco.pflow.digitiser import CalorimeterDigitiser as CalorimeterDigitiser
    from k4dnnreco.pflow.gravnet import GravNetPF as GravNetPF
    from k4dnnreco.pflow.matching import ParticleTruthLinker as ParticleTruthLinker
    from k4dnnreco.pflow.ntuple import FlowDump as FlowDump
    from k4dnnreco.pflow.tracks import StandInTracks as StandInTracks
    from k4dnnreco.properties import Input as Input
    from k4dnnreco.properties import Output as Output
    from k4dnnreco.properties import Property as Property

# Imported on first use, so that a command loads only the libraries that it needs.
_MODULES = {
    "Algorithm": "algorithm",
    "CalorimeterDigitiser": "pflow.digitiser",
    "DISDump": "dis.ntuple",
    "DISKinematics": "dis.kinematics",
    "FlowDump": "pflow.ntuple",
    "GravNetPF": "pflow.gravnet",
    "Input": "properties",
    "JetClustering": "jets.clustering",
    "JetDump": "jets.ntuple",
    "Job": "job",
    "Output": "properties",
    "ParTTagger": "jets.tagger",
    "ParticleTruthLinker": "pflow.matching",
    "Property": "properties",
    "RecoError": "errors",
    "StandInPID": "jets.stand_in",
    "StandInTracks": "pflow.tracks",
    "read": "events",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'k4dnnreco' has no attribute {name!r}")
    return getattr(import_module(f"k4dnnreco.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
