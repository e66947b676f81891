# SPDX-License-Identifier: Apache-2.0
"""k4dnnreco report FILE..."""

import argparse
import sys
from pathlib import Path
from typing import Any

from k4dnnreco.errors import RecoError
from k4dnnreco.hosts.flags import Parser, above_zero, add_detector_flag, positive
from k4dnnreco.io.inputs import batches, open_first, plan_spans
from k4dnnreco.io.locations import expand
from k4dnnreco.io.source import Source
from k4dnnreco.io.staging import Staging
from k4dnnreco.io.survey import Survey
from k4dnnreco.reports import dis_inputs
from k4dnnreco.reports.dis_figures import SELECTIONS, dis_figures
from k4dnnreco.reports.dis_page import dis_page
from k4dnnreco.reports.flow_figures import flow_figures
from k4dnnreco.reports.flow_inputs import flow_collections, flow_tables
from k4dnnreco.reports.flow_page import flow_page
from k4dnnreco.reports.page import as_json

Report = tuple[dict[str, Any], str]  #: the figures and the page


def main(argv: list[str]) -> None:
    parser = Parser(
        prog="k4dnnreco report",
        description="Measure DIS kinematics or particle flow against the truth, as HTML and JSON.",
        add_help=True,
    )
    add = parser.add_argument
    add("files", nargs="+", help="simulated events, or DIS ntuples")
    add("--output", default="report.html", help="the JSON goes beside it [%(default)s]")
    add("-n", "--num-events", type=positive, default=sys.maxsize, help="events to read [all]")
    add_detector_flag(parser)
    add = parser.add_argument_group("DIS").add_argument
    add("--model", action="append", default=[], help="run this one; repeat it to compare several")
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
    if Path(flags.output).suffix.lower() not in (".html", ".htm"):
        raise RecoError(f"--output is the page, so it must end in .html, unlike {flags.output}")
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
    if dis_inputs.is_ntuple(files[0]):
        evaluated = dis_inputs.of_ntuples(files, flags.detector, flags.model, flags.num_events)
    else:
        first = open_first(files)
        survey = Survey.of(first, flags.detector or "")
        if not survey.is_dis:
            return _flow_report(first, survey, files, flags, title)
        spans = plan_spans(first, files, 0, flags.num_events, bool(flags.detector))
        evaluated = dis_inputs.of_events(first, survey, spans, flags.model)
    if flags.particles:
        raise RecoError("--particles is for particle flow, and these are DIS events")
    figures = dis_figures(evaluated, flags.selection, flags.q2_min)
    return figures, dis_page(figures, title)


def _flow_report(
    first: Source, survey: Survey, files: list[str], flags: argparse.Namespace, title: str
) -> Report:
    if not survey.has_hits:
        raise RecoError(
            "report needs calorimeter hits for particle flow, or ep events for DIS. If "
            f"{files[0]} holds those, give --detector"
        )
    if flags.model or flags.q2_min or flags.selection != "complete":
        raise RecoError("--model, --selection and --q2-min are for DIS, and these are no ep events")
    context = survey.context()
    names = flow_collections(context, flags.particles)
    spans = plan_spans(first, files, 0, flags.num_events, bool(flags.detector))
    figures = flow_figures(*flow_tables(batches(first, spans, 0), context, names))
    return figures, flow_page(figures, title)
