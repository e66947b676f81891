# SPDX-License-Identifier: Apache-2.0
"""The host of `k4dnnreco run`: a loop over batches."""

import argparse
import json
import runpy
import time
from collections import Counter
from pathlib import Path
from typing import ClassVar

from tqdm import tqdm

from k4dnnreco import options as options_package
from k4dnnreco.algorithm import Algorithm, Context
from k4dnnreco.chain import Chain
from k4dnnreco.errors import RecoError, suggest
from k4dnnreco.hosts.flags import apply_flags
from k4dnnreco.hosts.plan import Plan, model_hashes, summary
from k4dnnreco.io.inputs import batches, plan_spans
from k4dnnreco.io.selection import Selection
from k4dnnreco.io.staging import Staging
from k4dnnreco.io.writing import open_writer


class Loader:
    """Runs an options file, and takes the plan that its Job makes."""

    active: ClassVar["Loader | None"] = None

    def __init__(self, arguments: list[str]) -> None:
        self.arguments = arguments
        self._plans: list[Plan] = []

    def schedule(self, plan: Plan) -> None:
        for algorithm in plan.algorithms:
            if not isinstance(algorithm, Algorithm):
                raise RecoError(f"{algorithm!r} is not a k4dnnreco algorithm: C++ ones need k4run")
        for name, count in Counter(algorithm.name for algorithm in plan.algorithms).items():
            if count > 1:
                raise RecoError(f"{count} algorithms are called {name}: give each its own name")
        self._plans.append(plan)

    def load(self, options: Path) -> Plan:
        Loader.active = self
        try:
            runpy.run_path(str(options), run_name="__main__")
        finally:
            Loader.active = None
        if len(self._plans) != 1:
            raise RecoError(f"{options} must call Job().schedule(...) once")
        return self._plans[0]


def installed_options() -> dict[str, Path]:
    folder = Path(options_package.__file__).parent
    return {path.name: path for path in folder.glob("[!_]*.py")}


def find_options(name: str) -> Path:
    """The file of that name, or else the installed `NAME` or `options/NAME`."""
    path, installed = Path(name), installed_options()
    if path.suffix != ".py":
        raise RecoError(f"name an options file first, such as reco.py, not {name}")
    if path.is_file():
        return path
    if path.name in installed and str(path.parent) in (".", "options"):
        return installed[path.name]
    raise RecoError(f"there is no options file {name}. {suggest(path.name, installed)}")


def configure(options: str, arguments: list[str]) -> tuple[Plan, argparse.Namespace]:
    """The options file's plan with the flags applied, and the job's own flags."""
    plan = Loader(arguments).load(find_options(options))
    return plan, apply_flags(f"k4dnnreco run {options}", plan.algorithms, arguments)


def reco_plan(file: str, detector: str | None) -> Plan:
    """What reco.py would do with one file."""
    arguments = [f"--IOSvc.Input={file}", f"--detector={detector or ''}"]
    plan = Loader(arguments).load(installed_options()["reco.py"])
    if len(plan.inputs) > 1:
        raise RecoError(f"give one file: {file} matches {len(plan.inputs)}")
    return plan


def prepare(plan: Plan, output: Path) -> tuple[Chain, Context]:
    context = plan.survey.context()
    context.output_file = None if plan.write_events else output
    return Chain(plan.algorithms, context, plan.require_files().schema, skip=True), context


def run(options: str, arguments: list[str]) -> None:
    started = time.perf_counter()
    plan, flags = configure(options, arguments)
    first = plan.require_files()
    selection = Selection(flags.commands)
    with Staging(plan.output, plan.inputs) as staging:
        chain, context = prepare(plan, staging.file)
        lines = plan.describe(chain) + selection.warnings(context.types)
        spans = plan_spans(first, plan.inputs, flags.first, flags.num_events, bool(plan.detector))
        writer = open_writer(first, spans, chain, selection, staging) if plan.write_events else None
        n_events = sum(span.stop - span.start for span in spans)
        more = f" and {len(spans) - 1} more" if len(spans) > 1 else ""
        print(f"Input     {spans[0].location}{more}: {n_events} events ({first.format})")
        print(*lines, *(writer.notes if writer else ()), sep="\n", flush=True)

        with tqdm(total=n_events, unit=" events", disable=None, leave=False) as progress:
            for batch in batches(first, spans, flags.batch_size):
                result = chain.run(batch)
                if writer:
                    writer.write(result)
                progress.update(batch.n_events)
        for algorithm in chain.algorithms:
            algorithm.finalize()
        if writer:
            writer.close()
        if flags.summary:
            _write_summary(Path(flags.summary), chain, n_events)
        staging.commit()
    elapsed = time.perf_counter() - started
    print(
        *summary(chain.algorithms),
        f"Wrote {plan.output}: {n_events} events in {elapsed:.1f} s",
        sep="\n",
    )


def _write_summary(path: Path, chain: Chain, n_events: int) -> None:
    counts = {each.name: +each.counts for each in chain.algorithms if +each.counts}
    models = model_hashes(chain.algorithms)
    path.write_text(json.dumps({"events": n_events, "models": models, "counts": counts}) + "\n")
