# SPDX-License-Identifier: Apache-2.0
"""Reconstruct what the input allows: DIS kinematics from ep events, tagged jets from e+e- ones."""

from k4dnnreco import (
    CalorimeterDigitiser,
    DISKinematics,
    GravNetPF,
    JetClustering,
    Job,
    ParTTagger,
    StandInTracks,
)

job = Job()
if not job.input.types:  # no input yet, as with --help
    job.schedule([GravNetPF(), JetClustering(), ParTTagger(), DISKinematics()])
elif job.input.is_dis:
    job.schedule([DISKinematics()])
elif job.input.has_hits:
    digitiser = [CalorimeterDigitiser()] if job.input.needs_digitising else []
    tracks = [StandInTracks()] if job.input.needs_tracks else []
    job.schedule([*digitiser, *tracks, GravNetPF(), JetClustering(), ParTTagger()])
else:
    job.schedule([JetClustering(), ParTTagger()])
