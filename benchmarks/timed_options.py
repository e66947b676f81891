# SPDX-License-Identifier: Apache-2.0
"""The options file of under_k4run.py: reco.py's chain between algorithms that read the clock."""

import json
import os
import time
from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar

import numpy as np

from k4dnnreco import (
    Algorithm,
    DISKinematics,
    GravNetPF,
    Input,
    JetClustering,
    Job,
    Output,
    ParTTagger,
)
from k4dnnreco.edm import PARTICLE, PARTICLE_ID, Batch, Collection, create

BLOCK = int(os.environ["BLOCK"])  # events; the first block also has the start-up


class Clock(Algorithm):
    """Adds up the time since the clock before it, and notes the memory after each block."""

    last: ClassVar[float] = 0.0
    results: ClassVar[dict[str, list[tuple[float, float]]]] = {}
    total = events = 0.0

    def execute(self, batch: Batch) -> Mapping[str, Collection]:
        self.total += time.perf_counter() - Clock.last
        self.events += 1
        if self.events == BLOCK:
            pages = int(Path("/proc/self/statm").read_text().split()[1])
            megabytes = pages * os.sysconf("SC_PAGE_SIZE") / 1e6
            self.results.setdefault(self.name, []).append((self.total / BLOCK, megabytes))
            self.total = self.events = 0
        Clock.last = time.perf_counter()
        return {}

    def finalize(self) -> None:
        Path(os.environ["RESULTS"]).write_text(json.dumps(self.results))


class PassThrough(Algorithm):
    """No physics: takes all particles across the bridge, and sends back an object for each."""

    Particles = Input(PARTICLE, "what to take", role="particles")
    Result = Output(PARTICLE_ID, "what to send back", default="Passed")

    def execute(self, batch: Batch) -> Mapping[str, Collection]:
        particles = batch[self.Particles]
        columns, links = {"likelihood": particles["energy"]}, {"particle": particles}
        vectors = {"parameters": np.zeros((len(particles), 7))}
        made = create(PARTICLE_ID, particles.offsets, columns, one=links, vectors=vectors)
        return {self.Result: made}


job = Job()
if job.input.is_dis:
    few = DISKinematics("Few", Methods="DNN,Electron,DA", Output="Few", ElectronOutput="Lepton")
    steps = {"kinematics": DISKinematics(), "few": few}
elif job.input.has_hits:
    steps = {"particle flow": GravNetPF()}
else:
    steps = {"bridge": PassThrough(), "clustering": JetClustering(), "tagging": ParTTagger()}
job.schedule([Clock("rest"), *(a for name, step in steps.items() for a in (step, Clock(name)))])
