# SPDX-License-Identifier: Apache-2.0
"""Reconstruct what the input allows: jets and flavour tags from e+e- particles."""

from k4dnnreco import JetClustering, Job, ParTTagger

job = Job()
if job.input.is_dis:
    job.leave_out("DIS kinematics", "this version has no algorithm for ep or eA events")
    job.schedule([])
elif job.input.has_hits and not job.input.has_particles:
    job.leave_out("Particle flow", "this version starts from particles, so run PandoraPFA first")
    job.schedule([])
else:
    job.schedule([JetClustering(), ParTTagger()])
