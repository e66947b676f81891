# SPDX-License-Identifier: Apache-2.0
"""What a worker does: one job, in a process of its own, so that no crash spreads."""

import json
import os
import signal
import subprocess
import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path

from k4dnnreco.campaign.cluster import PYTHON
from k4dnnreco.campaign.record import DONE, FAILED, Unit
from k4dnnreco.campaign.units import size_of

ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
OTHER_MODELS = "it calls for other models than most inputs, so it is of another kind"
TIMED_OUT = (124, 137)  #: the exit status of `timeout`, without and with a kill
GRACE = 30  #: seconds for a job to clean up, which one stuck in native code cannot
PAUSE = 1.0  #: seconds before the first retry; each further one waits twice as long


@dataclass(frozen=True)
class Task:
    options: str
    flags: tuple[str, ...]
    folder: Path
    directory: str  #: the driver's, for relative paths among the flags
    models: dict[str, str]  #: the hashes that the campaign started with
    retries: int
    hours: float

    def __call__(self, unit: Unit) -> Unit:
        result = self._attempt(unit)
        for retry in range(self.retries):
            if result.status == FAILED and result.error != OTHER_MODELS:
                time.sleep(PAUSE * 2**retry)
                result = self._attempt(unit)
        return result

    def _attempt(self, unit: Unit) -> Unit:
        size = unit.input_bytes if unit.count >= 0 else size_of(unit.input)
        unit = Unit(unit.input, unit.output, unit.first, unit.count, input_bytes=size)
        output = self.folder / unit.output
        with tempfile.NamedTemporaryFile(suffix=".json") as summary:
            own = {"IOSvc.Input": unit.input, "IOSvc.Output": output, "summary": summary.name}
            own |= {"IOSvc.FirstEventEntry": unit.first, "num-events": unit.count}
            command = ["timeout", "--foreground", f"--kill-after={GRACE}", f"{self.hours}h"]
            command += [*PYTHON, "-m", "k4dnnreco", "run", self.options, *self.flags]
            job = subprocess.run(
                [*command, *(f"--{name}={value}" for name, value in own.items())],
                cwd=self.directory,
                env=os.environ | ONE_THREAD,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                errors="replace",
                check=False,
            )
            if job.returncode:
                return replace(unit, status=FAILED, error=_cause(job))
            done = json.loads(Path(summary.name).read_text())
        unit = replace(unit, events=done["events"], models=done["models"], counts=done["counts"])
        if unit.events and unit.models != self.models:
            output.unlink()
            return replace(unit, status=FAILED, error=OTHER_MODELS)
        return replace(unit, status=DONE, output_bytes=size_of(str(output)))


def _cause(job: "subprocess.CompletedProcess[str]") -> str:
    if job.returncode < 0:
        return f"its job was ended by {signal.Signals(-job.returncode).name}"
    if job.returncode in TIMED_OUT:
        return "its job ran out of time: raise --hours"
    lines = job.stderr.strip().splitlines() or [f"exit status {job.returncode}"]
    return lines[-1].removeprefix("k4dnnreco: error: ")
