# SPDX-License-Identifier: Apache-2.0
"""What a worker does: one job, in a process of its own, so that no crash spreads."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path

from k4dnnreco.campaign.record import DONE, FAILED, Unit
from k4dnnreco.campaign.units import size_of

ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
PAUSE = 1.0  #: seconds before the first retry; each further one waits twice as long


@dataclass(frozen=True)
class Task:
    options: str
    flags: tuple[str, ...]
    folder: Path
    directory: str  #: the driver's, for relative paths among the flags
    models: dict[str, str]  #: the hashes that the campaign started with
    retries: int

    def __call__(self, unit: Unit) -> Unit:
        result = self._attempt(unit)
        for retry in range(self.retries):
            if result.status == FAILED:
                time.sleep(PAUSE * 2**retry)
                result = self._attempt(unit)
        return result

    def _attempt(self, unit: Unit) -> Unit:
        unit = Unit(
            unit.input, unit.output, unit.first, unit.count, input_bytes=size_of(unit.input)
        )
        output = self.folder / unit.output
        with tempfile.NamedTemporaryFile(suffix=".json") as summary:
            own = {"IOSvc.Input": unit.input, "IOSvc.Output": output, "summary": summary.name}
            own |= {"IOSvc.FirstEventEntry": unit.first, "num-events": unit.count}
            command = [sys.executable, "-m", "k4dnnreco", "run", self.options, *self.flags]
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
            return replace(unit, status=FAILED, error="its job used other models than the campaign")
        return replace(unit, status=DONE, output_bytes=size_of(str(output)))


def _cause(job: "subprocess.CompletedProcess[str]") -> str:
    if job.returncode < 0:
        return f"its job was ended by {signal.Signals(-job.returncode).name}"
    lines = job.stderr.strip().splitlines() or [f"exit status {job.returncode}"]
    return lines[-1].removeprefix("k4dnnreco: error: ")
