# SPDX-License-Identifier: Apache-2.0
"""Timing, for the benchmarks."""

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
        return cls(statistics.mean(values), statistics.stdev(values) / len(values) ** 0.5)

    def __format__(self, spec: str) -> str:
        return f"{self.mean:{spec}} +- {self.error:{spec}}"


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
