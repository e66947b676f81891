# SPDX-License-Identifier: Apache-2.0
"""A Job under k4run. It closes the ways in which k4run alone can lose data."""

import os
import signal
import sys
from collections.abc import Callable
from types import TracebackType
from typing import Any

from Configurables import EventDataSvc
from Gaudi.Main import gaudimain
from k4FWCore import ApplicationMgr, IOSvc
from k4FWCore.parseArgs import parser as k4run_parser

from k4dnnreco.algorithm import Algorithm
from k4dnnreco.errors import RecoError, report
from k4dnnreco.hosts.flags import Parser, add_file_flags
from k4dnnreco.hosts.gaudi.categories import carry_categories, first_lost_entries
from k4dnnreco.hosts.gaudi.configurable import wrap
from k4dnnreco.hosts.gaudi.shared import shared
from k4dnnreco.hosts.plan import Plan
from k4dnnreco.io.inputs import plan_spans
from k4dnnreco.io.podio import PodioSource
from k4dnnreco.io.rootfile import NTuple
from k4dnnreco.io.selection import Selection
from k4dnnreco.io.source import Source
from k4dnnreco.io.staging import Staging

SUCCESS, FAILURE, END_OF_INPUT = 0, 3, 4  # Gaudi's return codes
STAGED = "staged"


class GaudiHost:
    def __init__(self) -> None:
        self.arguments = sys.argv[1:]
        sys.excepthook = _show_exception

    def schedule(self, plan: Plan) -> None:
        # Job has expanded the inputs, and the output is staged, so k4run must not set them again.
        parser = Parser()
        add_file_flags(parser)
        sys.argv[1:] = parser.parse_known_args(self.arguments)[1]
        service = IOSvc("IOSvc")
        service.Input = plan.inputs
        if plan.write_events:
            service.Output = STAGED  # makes k4run add its writer; the real name follows in _run
        if plan.first:
            _readable_by_podio(plan.first)  # now, since k4run may look into it before _run
        ours = [isinstance(algorithm, Algorithm) for algorithm in plan.algorithms]
        shared.survey, shared.complete, shared.skip = plan.survey, all(ours), True
        manager = ApplicationMgr(EvtSel="NONE")
        if not manager.isPropertySet("EvtMax"):
            manager.EvtMax = -1
        manager.TopAlg += [
            wrap(a) if own else a for a, own in zip(plan.algorithms, ours, strict=True)
        ]
        if "EventDataSvc" not in manager.allConfigurables:  # else the options chose a whiteboard
            manager.ExtSvc += [EventDataSvc("EventDataSvc")]
        # k4run offers no hook between its flags and its exit, and only `run` sees the return code.
        run = gaudimain.run
        gaudimain.run = lambda *arguments: _run(plan, service, lambda: run(*arguments))


def _run(plan: Plan, service: Any, event_loop: Callable[[], int]) -> int:
    source = _readable_by_podio(plan.require_files())
    print(plan.detector_line, *plan.left_out_lines({}), sep="\n", flush=True)
    abbreviated = service.Input != plan.inputs or service.getProp("Output") not in (STAGED, "")
    if abbreviated or k4run_parser.parse_known_args()[0].detector:
        raise RecoError("write --IOSvc.Input, --IOSvc.Output and --detector in full")
    if not source.n_events or ApplicationMgr().EvtMax == 0:
        raise RecoError("k4run cannot write a file without events, as `k4dnnreco run` does")
    if any(isinstance(algorithm, Algorithm) for algorithm in plan.algorithms):
        ApplicationMgr().StopOnSignal = False
        shared.interruption = _watch_signals()
    skip = service.getProp("FirstEventEntry")
    plan_spans(source, plan.inputs, skip, sys.maxsize, bool(plan.detector))  # for its checks
    selection = Selection(service.getProp("outputCommands"))
    with Staging(plan.output, plan.inputs) as staging:
        if plan.write_events:
            service.Output = str(staging.file)
            _choose_format(source, service, len(plan.inputs))
            names = service.getProp("CollectionNames") or source.stored
            shared.must_read = {n for n in names if selection.keeps(n, source.types.get(n, ""))}
        else:
            shared.output_file = staging.file
        code = event_loop()
        if code in (SUCCESS, END_OF_INPUT):
            if shared.failed:
                return FAILURE
            if plan.write_events:
                carry_categories(plan.inputs, staging)
            staging.commit()
            print(f"Wrote {plan.output}")
    return code


def _watch_signals() -> Callable[[], str]:
    """Gaudi's own handler lacks SIGTERM, and never acts in a threaded job.

    Python's handlers wait for the main thread, which is in the event loop. The pipe does not.
    """
    ours, pythons = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    signal.set_wakeup_fd(pythons)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGXCPU):
        signal.signal(number, lambda *_: None)

    def interruption() -> str:
        try:
            return f"stopped by {signal.Signals(os.read(ours, 1)[0]).name}"
        except BlockingIOError:
            return ""

    return interruption


def _readable_by_podio(source: Source) -> PodioSource:
    if not isinstance(source, PodioSource) or source.is_old or not _has_sound_book(source):
        raise RecoError(
            f"k4run cannot read the collections of {source.location} ({source.format}): "
            "use `k4dnnreco run` with the same flags"
        )
    return source


def _has_sound_book(source: PodioSource) -> bool:
    """podio picks the layout by version, and crashes on nightly files that are ahead of theirs."""
    book = source.book
    if not book.table or book.ids_branch or isinstance(source.events, NTuple):
        return bool(book.table)
    table = source.file.table(book.table)
    version = [table.values("PodioBuildVersion", part)[0] for part in ("major", "minor", "patch")]
    return version >= [1, 2, 999]


def _choose_format(source: PodioSource, service: Any, n_inputs: int) -> None:
    stored = "RNTuple" if isinstance(source.events, NTuple) else "ROOT"
    if service.getProp("OutputType") == "default":
        service.OutputType = stored
    elif service.OutputType.lower() != stored.lower():
        for category in first_lost_entries(source.file, is_first=n_inputs == 1):
            raise RecoError(f"{category} cannot be carried into another --IOSvc.OutputType")


def _show_exception(
    kind: type[BaseException], error: BaseException, traceback: TracebackType | None
) -> None:
    if isinstance(error, RecoError):
        report(str(error))
    else:
        sys.__excepthook__(kind, error, traceback)
