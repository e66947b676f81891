# SPDX-License-Identifier: Apache-2.0
"""k4dnnreco report FILE..."""

import argparse
import sys
from pathlib import Path
from typing import Any

from k4dnnreco.dis import ntuple as dis_ntuple
from k4dnnreco.errors import RecoError
from k4dnnreco.hosts.flags import Parser, above_zero, add_detector_flag, html_path, positive
from k4dnnreco.io.inputs import batches, open_first, plan_spans
from k4dnnreco.io.locations import expand
from k4dnnreco.io.staging import Staging
from k4dnnreco.io.survey import Survey
from k4dnnreco.jets import ntuple as jet_ntuple
from k4dnnreco.jets.labels import CLASSES, METHODS
from k4dnnreco.ntuples.opening import is_ntuple
from k4dnnreco.reports import dis_inputs, jet_inputs
from k4dnnreco.reports.dis_figures import SELECTIONS, dis_figures
from k4dnnreco.reports.dis_page import dis_page
from k4dnnreco.reports.flow_figures import flow_figures
from k4dnnreco.reports.flow_inputs import flow_collections, flow_tables
from k4dnnreco.reports.flow_page import flow_page
from k4dnnreco.reports.jet_figures import jet_figures
from k4dnnreco.reports.jet_page import jet_page
from k4dnnreco.reports.page import as_json

Report = tuple[dict[str, Any], str]  #: the figures and the page
_DIS_FLAGS = ("model", "selection", "q2_min", "num_events", "detector")
_UNSET: tuple[Any, ...] = (None, "", [], 0.0, "complete", sys.maxsize)


def main(argv: list[str]) -> None:
    parser = Parser(
        prog="k4dnnreco report",
        description="Measure jet tags, DIS kinematics or particle flow, as HTML and JSON.",
        add_help=True,
    )
    add = parser.add_argument
    add("files", nargs="+", help="simulated events, or jet or DIS ntuples")
    add(
        "--output",
        type=html_path,
        default="report.html",
        help="the JSON goes beside it [%(default)s]",
    )
    add("-n", "--num-events", type=positive, default=sys.maxsize, help="events to read [all]")
    add_detector_flag(parser)
    add("--model", action="append", default=[], help="run this one; repeat it to compare several")
    add = parser.add_argument_group("jets").add_argument
    add("--tags", action="append", default=[], help="stored ones, such as JetTags or RefinedJetTag")
    add("--label", choices=(*METHODS, *CLASSES), help="as for JetDump [hadrons]")
    add = parser.add_argument_group("DIS").add_argument
    add("--selection", choices=SELECTIONS, default="complete", help="[%(default)s]")
    add("--q2-min", type=above_zero, default=0.0, help="of the generated Q2, in GeV^2")
    add = parser.add_argument_group("particle flow").add_argument
    add(
        "--particles",
        action="append",
        default=[],
        help="a collection; repeat it to compare several",
    )
    flags = parser.parse_args(argv)
    files, beside = expand(flags.files), str(Path(flags.output).with_suffix(".json"))
    with Staging(flags.output, files) as page, Staging(beside, files) as data:
        figures, html = _report(files, flags)
        page.file.write_text(html, "utf-8", "replace")
        data.file.write_text(as_json(figures))
        page.commit()
        data.commit()
    print(*(f"Warning   {text}\n" for text in figures["warnings"]), end="", sep="")
    print(f"Wrote {flags.output} and {beside}")


def _report(files: list[str], flags: argparse.Namespace) -> Report:
    title = Path(files[0]).name + (f" and {len(files) - 1} more" if len(files) > 1 else "")
    if is_ntuple(files[0], jet_ntuple.TREE):
        _allow(flags, "a jet ntuple", "model")
        return _jet_report(jet_inputs.of_ntuples(files, flags.model or [""]), [], title)
    if is_ntuple(files[0], dis_ntuple.TREE):
        _allow(flags, "a DIS ntuple", *_DIS_FLAGS)
        evaluated = dis_inputs.of_ntuples(files, flags.detector, flags.model, flags.num_events)
        return _dis_report(evaluated, flags, title)
    first = open_first(files)
    survey = Survey.of(first, flags.detector or "")
    spans = plan_spans(first, files, 0, flags.num_events, bool(flags.detector))
    if survey.is_dis:
        _allow(flags, "DIS events", *_DIS_FLAGS)
        return _dis_report(dis_inputs.of_events(first, survey, spans, flags.model), flags, title)
    context, events = survey.context(), batches(first, spans, 0)
    if flags.particles or (survey.has_hits and not (flags.tags or flags.model or flags.label)):
        _allow(flags, "particle flow", "particles", "num_events", "detector")
        names = flow_collections(context, flags.particles)
        figures = flow_figures(*flow_tables(events, context, names))
        return figures, flow_page(figures, title)
    _allow(flags, "jets", "model", "tags", "label", "num_events", "detector")
    label = flags.label or "hadrons"
    found = jet_inputs.of_events(events, context, first.schema, flags.tags, flags.model, label)
    return _jet_report(*found, title)


def _allow(flags: argparse.Namespace, what: str, *names: str) -> None:
    for name, value in vars(flags).items():
        if name not in (*names, "files", "output") and value not in _UNSET:
            raise RecoError(f"--{name.replace('_', '-')} has no meaning for {what}")


def _dis_report(evaluated: Any, flags: argparse.Namespace, title: str) -> Report:
    figures = dis_figures(evaluated, flags.selection, flags.q2_min)
    return figures, dis_page(figures, title)


def _jet_report(taggers: dict[str, jet_inputs.Tagged], warnings: list[str], title: str) -> Report:
    figures = jet_figures(taggers, warnings)
    return figures, jet_page(figures, title)
