# SPDX-License-Identifier: Apache-2.0
"""Our algorithms as Gaudi configurables, for a steering file that has no Job."""

from k4dnnreco.dis import kinematics
from k4dnnreco.hosts.gaudi.configurable import configurable
from k4dnnreco.hosts.gaudi.shared import shared
from k4dnnreco.jets import clustering, tagger
from k4dnnreco.pflow import digitiser, gravnet, matching, tracks

__all__ = [
    "CalorimeterDigitiser",
    "DISKinematics",
    "GravNetPF",
    "JetClustering",
    "ParTTagger",
    "ParticleTruthLinker",
    "StandInTracks",
    "configurable",
    "set_detector",
]

CalorimeterDigitiser = configurable(digitiser.CalorimeterDigitiser)
DISKinematics = configurable(kinematics.DISKinematics)
GravNetPF = configurable(gravnet.GravNetPF)
JetClustering = configurable(clustering.JetClustering)
ParTTagger = configurable(tagger.ParTTagger)
ParticleTruthLinker = configurable(matching.ParticleTruthLinker)
StandInTracks = configurable(tracks.StandInTracks)


def set_detector(name_or_path: str) -> None:
    """For a job whose input does not tell the detector."""
    shared.detector = name_or_path
