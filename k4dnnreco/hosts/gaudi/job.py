# SPDX-License-Identifier: Apache-2.0
"""A Job under k4run. It closes the ways in which k4run alone can lose data."""

import sys
from collections.abc import Callable
from types import TracebackType
from typing import Any

from Configurables import EventDataSvc, Gaudi__Utils__StopSignalHandler
from Gaudi.Main import gaudimain
from k4FWCore import ApplicationMgr, IOSvc

from k4dnnreco.algorithm import Algorithm
from k4dnnreco.errors import RecoError, report
from k4dnnreco.hosts.flags import Parser, add_file_flags
from k4dnnreco.hosts.gaudi.categories import carry_categories, other_categories
from k4dnnreco.hosts.gaudi.configurable import wrap
from k4dnnreco.hosts.gaudi.shared import shared
from k4dnnreco.hosts.plan import Plan
from k4dnnreco.io.inputs import plan_spans
from k4dnnreco.io.podio import PodioSource
from k4dnnreco.io.rootfile import NTuple
from k4dnnreco.io.selection import Selection
from k4dnnreco.io.source import Source
from k4dnnreco.io.staging import Staging

SUCCESS, END_OF_INPUT = 0, 4  # Gaudi's return codes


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
            service.Output = "staged"  # makes k4run add its writer; the real name follows in _run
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
        # A batch system's kill should also stop the loop in order, so that we can clean up.
        Gaudi__Utils__StopSignalHandler().Signals = ["SIGINT", "SIGXCPU", "SIGTERM"]

        # k4run offers no hook between its flags and its exit, and only `run` sees the return code.
        run = gaudimain.run
        gaudimain.run = lambda *arguments: _run(plan, service, lambda: run(*arguments))


def _run(plan: Plan, service: Any, event_loop: Callable[[], int]) -> int:
    source = _readable_by_podio(plan.require_files())
    print(plan.detector_line, *plan.left_out_lines({}), sep="\n", flush=True)
    skip = service.getProp("FirstEventEntry")
    plan_spans(source, plan.inputs, 0, sys.maxsize, bool(plan.detector))
    plan_spans(source, plan.inputs, skip, 1, True)
    selection = Selection(service.getProp("outputCommands"))
    with Staging(plan.output, plan.inputs) as staging:
        if plan.write_events:
            service.Output = str(staging.file)
            _choose_format(source, service)
            names = service.getProp("CollectionNames") or source.stored
            shared.must_read = {n for n in names if selection.keeps(n, source.types.get(n, ""))}
        else:
            shared.output_file = staging.file
        code = event_loop()
        if code in (SUCCESS, END_OF_INPUT):
            if plan.write_events:
                carry_categories(plan.inputs, staging)
            staging.commit()
            print(f"Wrote {plan.output}")
    return code


def _readable_by_podio(source: Source) -> PodioSource:
    if not isinstance(source, PodioSource) or source.is_old or not source.book.table:
        raise RecoError(
            f"k4run cannot read the collections of {source.location} ({source.format}): "
            "use `k4dnnreco run` with the same flags"
        )
    return source


def _choose_format(source: PodioSource, service: Any) -> None:
    stored = "RNTuple" if isinstance(source.events, NTuple) else "ROOT"
    if service.getProp("OutputType") == "default":
        service.OutputType = stored
    elif service.OutputType.lower() != stored.lower() and (others := other_categories(source.file)):
        raise RecoError(f"{', '.join(others)} cannot be carried into another --IOSvc.OutputType")


def _show_exception(
    kind: type[BaseException], error: BaseException, traceback: TracebackType | None
) -> None:
    if isinstance(error, RecoError):
        report(str(error))
    else:
        sys.__excepthook__(kind, error, traceback)
