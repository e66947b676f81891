# SPDX-License-Identifier: Apache-2.0
"""Timing, for the benchmarks."""

import math
import os
import statistics
import subprocess
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple


class Figure(NamedTuple):
    """A mean over repeats, with its standard error."""

    mean: float
    error: float

    @classmethod
    def of(cls, values: Sequence[float]) -> "Figure":
        spread = statistics.stdev(values) if len(values) > 1 else math.nan
        return cls(statistics.mean(values), spread / len(values) ** 0.5)

    def __truediv__(self, other: "Figure") -> "Figure":
        ratio = self.mean / other.mean
        return Figure(ratio, ratio * math.hypot(self.error / self.mean, other.error / other.mean))

    def __str__(self) -> str:
        """To the error's first digit, and to at most four of the mean's."""
        step = max(self.mean / 1e3, self.error)  # an error of NaN is never the larger
        digits = max(-math.floor(math.log10(step)), 0)
        return f"{self.mean:.{digits}f}" + f" ± {self.error:.{digits}f}" * math.isfinite(self.error)


class Usage(NamedTuple):
    seconds: float
    megabytes: float  #: the peak resident memory of the largest process


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def run(*command: str | Path | int) -> Usage:
    """Run a command on one core. GNU time measures it, since a child starts as large as we are."""
    core = str(min(os.sched_getaffinity(0)))
    started = time.perf_counter()
    result = subprocess.run(
        ["time", "--format=%M", "taskset", "-c", core, *map(str, command)],
        capture_output=True,
        text=True,
        check=False,
    )
    if result.returncode:
        raise SystemExit(result.stdout[-2000:] + result.stderr[-2000:])
    return Usage(time.perf_counter() - started, int(result.stderr.split()[-1]) / 1000)
