# SPDX-License-Identifier: Apache-2.0
"""Write calorimeter hits and tracks with their truth to an ntuple, to train particle flow on."""

from k4dnnreco import CalorimeterDigitiser, FlowDump, Job, StandInTracks

job = Job()
digitiser = [CalorimeterDigitiser()] if job.input.needs_digitising else []
tracks = [StandInTracks()] if job.input.needs_tracks else []
job.schedule([*digitiser, *tracks, FlowDump()], write_events=False)
