# SPDX-License-Identifier: Apache-2.0
"""Running a campaign, or the rest of one."""

import argparse
import hashlib
import os
import shutil
import sys
import tempfile
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

from tqdm import tqdm

from k4dnnreco import __version__
from k4dnnreco.campaign.cluster import completed
from k4dnnreco.campaign.record import DONE, FAILED, NAME, Record, Unit
from k4dnnreco.campaign.task import Task
from k4dnnreco.campaign.units import inputs_of, is_done, plan
from k4dnnreco.errors import RecoError
from k4dnnreco.hosts import standalone
from k4dnnreco.hosts.plan import model_hashes
from k4dnnreco.io.reader import open_source
from k4dnnreco.io.staging import PREFIX

LISTED_FAILURES, EXAMPLES = 20, 5
Settings = tuple[dict[str, Any], list[str]]


def run(flags: argparse.Namespace, job_flags: list[str]) -> None:
    folder: Path = flags.output_dir.expanduser().resolve()
    inputs = inputs_of(flags.inputs, flags.input_list)
    if (folder / NAME).exists():  # a glob may now match the outputs
        with Record(folder) as record:
            inputs = [n for n in inputs if os.path.relpath(n, folder) not in record.units]
    if inside := [name for name in inputs if Path(name).parent == folder]:
        raise RecoError(f"the input {inside[0]} is in --output-dir: choose another folder")
    if not inputs:
        raise RecoError("give the inputs with --inputs or --input-list")
    options = standalone.find_options(flags.options).resolve()
    settings, lines = _first_settings(options, job_flags, inputs)
    with Record(folder) as record:
        record.claim(settings)
        plan(record, inputs, flags.workers)
        wanted = set(inputs)
        units = [unit for unit in record.units.values() if unit.input in wanted]
        pending = [unit for unit in units if not is_done(unit, folder)]
        print(
            *lines,
            f"Campaign  {len(inputs)} inputs: {len(pending)} of {len(units)} jobs to run",
            sep="\n",
            flush=True,
        )
        task = Task(
            str(options),
            tuple(job_flags),
            folder,
            os.getcwd(),
            settings["models"],
            flags.retries,
            flags.hours,
        )
        with tqdm(
            total=len(units), initial=len(units) - len(pending), unit=" jobs", disable=None
        ) as bar:
            for unit, result in completed(task, pending, flags, folder):
                is_unit = isinstance(result, Unit)
                record.add(result if is_unit else replace(unit, status=FAILED, error=repr(result)))
                bar.update()
                if bar.disable:  # in a log file
                    print(f"{record.units[unit.output].status:10}{unit.output}", flush=True)
        for leftover in folder.glob(f"{PREFIX}*"):  # of jobs that were killed
            shutil.rmtree(leftover, ignore_errors=True)
        if others := sum(u.status == DONE and u.input not in wanted for u in record.units.values()):
            print(f"Warning   {folder} also holds {others} outputs of inputs that were not given")
        _summarise([record.units[unit.output] for unit in units], record.path)


def _first_settings(options: Path, flags: list[str], inputs: list[str]) -> Settings:
    """Those of the first example that is not damaged within."""
    errors = []
    for example in _examples(inputs):
        try:
            return _settings(options, flags, example)
        except RecoError as error:
            errors.append(error)
    raise errors[0]


def _settings(options: Path, flags: list[str], example: str) -> Settings:
    """All that decides the result, and the job's choices. Mistakes in the flags show here."""
    with tempfile.TemporaryDirectory() as scratch:
        output = f"{scratch}/output.root"
        files = [f"--IOSvc.Input={example}", f"--IOSvc.Output={output}"]
        job_plan, parsed = standalone.configure(str(options), [*files, *flags])
        chosen = (job_plan.inputs, job_plan.output, parsed.first, parsed.num_events)
        if chosen != ([example], output, 0, sys.maxsize):
            raise RecoError("a campaign sets each job's input, output and range of events itself")
        chain, _ = standalone.prepare(job_plan, Path(output))
        lines = job_plan.describe(chain)
    values = (os.path.expanduser(flag.rpartition("=")[2]) for flag in flags)
    return {
        "k4dnnreco": __version__,
        "options": {"name": options.name, "sha256": _hash(options)},
        "flags": flags,
        "detector": hashlib.sha256(repr(job_plan.survey.detector).encode()).hexdigest(),
        "files among the flags": {v: _hash(Path(v)) for v in values if os.path.isfile(v)},
        "models": model_hashes(chain.algorithms),
    }, lines


def _examples(inputs: list[str]) -> list[str]:
    """Those with the commonest collections, among a few that have events."""
    step, kinds = max(len(inputs) // EXAMPLES, 1), defaultdict(list)
    for location in dict.fromkeys([*inputs[::step], *inputs]):
        try:
            source = open_source(location)
        except RecoError:
            continue
        if source.n_events:
            kinds[frozenset(source.types)].append(location)
        source.file.close()
        if sum(map(len, kinds.values())) == EXAMPLES:
            break
    return max(kinds.values(), key=len, default=inputs[:1])


def _hash(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def _summarise(units: list[Unit], record: Path) -> None:
    done = [unit for unit in units if unit.status == DONE]
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for unit in done:
        for algorithm, own in unit.counts.items():
            counts[algorithm].update(own)
    for algorithm, own in counts.items():
        print(f"{algorithm}  {'; '.join(f'{what}: {count}' for what, count in own.items())}")
    events = sum(unit.events for unit in done)
    print(f"Wrote {events} events in {len(done)} files; the record is {record}")
    if failed := [unit for unit in units if unit.status != DONE]:
        for unit in failed[:LISTED_FAILURES]:
            print(f"Failed    {unit.input}: {unit.error}")
        more = f" and {len(failed) - 1} more" if len(failed) > 1 else ""
        raise RecoError(f"{len(failed)} of {len(units)} jobs failed: {failed[0].input}{more}")
