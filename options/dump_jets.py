# SPDX-License-Identifier: Apache-2.0
"""Cluster jets, and write the tagger's features with truth labels to a flat ntuple."""

from k4dnnreco import JetClustering, JetDump, Job, StandInPID

job = Job()
species = [StandInPID()] if job.input.needs_identification else []
# Leptons stay in the jets, or a tau that decays to one would leave no jet to learn from.
job.schedule([*species, JetClustering(Isolation="none"), JetDump()], write_events=False)
