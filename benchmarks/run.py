# SPDX-License-Identifier: Apache-2.0
"""Print the table of docs/speed.md: every algorithm, dump and report, through each interface."""

import argparse
import json
import os
import shutil
import sys
import tempfile
from collections import defaultdict
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

import numpy as np
from measure import Figure, run

from k4dnnreco import read
from k4dnnreco.reports.page import markdown_row

TIMED = Path(__file__).with_name("timed.py")
OURS = ("-P", "-m", "k4dnnreco")
#: Each kind of input: what it holds, and the events in the small, middling and large job.
SAMPLES = {
    "jets": ("IDEA events", (1, 1_000, 100_000)),
    "dis": ("ATHENA events", (1, 1_000, 100_000)),
    "flow": ("ILD events with hits and tracks", (1, 100, 2_000)),
    "sim": ("ILD events from DDSim", (1, 10, 200)),
}
K4RUN, RUN, PYTHON, REPORT = "k4run", "run", "Python", "report"
BLOCKS = 10  #: of a large job, whose spread gives the error
HEAD = ("Job", "Through", "Small, s", "Middling, s", "Large, s", "MB", "ms an event", "Peer / ours")


class Job(NamedTuple):
    sample: str
    algorithms: str
    interfaces: tuple[str, ...] = (K4RUN, RUN, PYTHON)
    against: str = ""  #: the algorithm that has a peer, in the module peer_<sample>
    sizes: tuple[int, ...] = ()  #: in the place of the sample's


#: A report is on the output of the `run` before it.
JOBS = {
    "Tagging": Job("jets", "JetClustering ParTTagger", (K4RUN, RUN, PYTHON, REPORT), "ParTTagger"),
    "Jet ntuple": Job("jets", "JetClustering JetDump", (K4RUN, RUN)),
    "Bridge alone": Job("jets", "PassThrough", (K4RUN,), sizes=(1, 1_000, 10_000)),
    "DIS": Job("dis", "DISKinematics", (K4RUN, RUN, PYTHON, REPORT), "DISKinematics"),
    "DIS ntuple": Job("dis", "DISDump", (K4RUN, RUN)),
    "Particle flow": Job(
        "flow", "GravNetPF ParticleTruthLinker", (K4RUN, RUN, PYTHON, REPORT), "GravNetPF"
    ),
    "Flow ntuple": Job("flow", "FlowDump", (K4RUN, RUN)),
    "After DDSim": Job("sim", "CalorimeterDigitiser StandInTracks"),
}


def repeated(files: list[str], events: int, path: Path) -> Path:
    """One file of so many events, from `files` taken as often as needed."""
    if not path.exists():
        os.environ["ALGORITHMS"] = "Nothing"
        inputs = files * -(-events // len(read(files)))
        copy = ("run", TIMED, "-n", events, "--IOSvc.Output", path, "--IOSvc.Input", *inputs)
        run(sys.executable, *OURS, *copy)
    return path


def command(interface: str, sample: Path, flags: argparse.Namespace) -> tuple[str | Path, ...]:
    output = sample.with_suffix(f".{interface}.root")
    files = (TIMED, "--IOSvc.Input", sample, "--IOSvc.Output", output)
    page = ("--output", sample.with_suffix(".html"))
    return {
        K4RUN: (flags.k4run, *files, "-n", str(flags.k4run_events)),
        RUN: (flags.python, *OURS, "run", *files),
        PYTHON: (flags.python, TIMED, sample),
        REPORT: (flags.python, *OURS, "report", sample.with_suffix(f".{RUN}.root"), *page),
    }[interface]


def per_event(calls: list[tuple[int, float]]) -> Figure:
    """In ms. The first call also loads the compiled loops, so it is left out."""
    steady = np.array(calls[1:] or calls)
    blocks = np.array_split(steady, min(BLOCKS, len(steady)))
    return Figure.of([1e3 * block[:, 1].sum() / block[:, 0].sum() for block in blocks])


def cells(job: Job, interface: str, samples: list[Path], peer, flags) -> list[str]:
    os.environ["ALGORITHMS"] = job.algorithms
    *smaller, large = (command(interface, sample, flags) for sample in samples)
    run(*smaller[0])  # fills the caches
    small = [Figure.of([run(*each).seconds for _ in range(flags.repeats)]) for each in smaller]
    theirs = defaultdict(list)

    def time_peer() -> None:
        for _ in range(flags.repeats if peer and interface != REPORT else 0):
            for name, spent in peer.seconds_per_event(interface != K4RUN).items():
                theirs[name].append(1e3 * spent)

    time_peer()
    usage = run(*large)
    time_peer()
    calls = {} if interface == REPORT else json.loads(Path(os.environ["TIMES"]).read_text())
    ours = {name: per_event(own) for name, own in calls.items()}
    return [
        *map(str, small),
        f"{usage.seconds:.1f}",
        f"{usage.megabytes:.0f}",
        "<br>".join(f"`{name}` {figure}" for name, figure in ours.items()),
        "<br>".join(f"{name} {Figure.of(t) / ours[job.against]}" for name, t in theirs.items()),
    ]


def main(flags: argparse.Namespace, folder: Path) -> None:
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    os.environ["TIMES"] = str(folder / "times.json")
    print(*map(markdown_row, (HEAD, ["---"] * len(HEAD))), sep="\n")
    for title in flags.jobs:
        job = JOBS[title]
        if not (files := getattr(flags, job.sample)):
            continue
        sizes = (max(round(flags.scale * size), 1) for size in job.sizes or SAMPLES[job.sample][1])
        samples = [repeated(files, n, folder / f"{job.sample}{n}.root") for n in sizes]
        peer = job.against and import_module(f"peer_{job.sample}").Peer(samples[1])
        for interface in job.interfaces:
            if interface != K4RUN or shutil.which(flags.k4run):
                row = [title, interface, *cells(job, interface, samples, peer, flags)]
                print(markdown_row(row), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    for sample, (text, _) in SAMPLES.items():
        add(f"--{sample}", nargs="+", metavar="FILE", help=f"{text}, as EDM4hep")
    add("--jobs", nargs="+", choices=JOBS, default=JOBS, help="[all that have an input]")
    add("--k4run", default="k4run", help="the program; its rows are left out if it is missing")
    add("--k4run-events", type=int, default=-1, help="cut its slow jobs short [no]")
    add("--python", default=sys.executable, help="for our other jobs [this one]")
    add("--repeats", type=int, default=3, help="of the smaller jobs and the peers [%(default)s]")
    add("--scale", type=float, default=1, help="a factor on the numbers of events [%(default)s]")
    with tempfile.TemporaryDirectory() as scratch:
        main(parser.parse_args(), Path(scratch))
