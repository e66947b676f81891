# SPDX-License-Identifier: Apache-2.0
"""k4dnnreco report FILE..."""

import sys
from pathlib import Path

from k4dnnreco.errors import RecoError
from k4dnnreco.hosts.flags import Parser, above_zero, add_detector_flag, positive
from k4dnnreco.io.locations import expand
from k4dnnreco.io.staging import Staging
from k4dnnreco.reports.dis_figures import SELECTIONS, dis_figures
from k4dnnreco.reports.dis_inputs import evaluate_files
from k4dnnreco.reports.dis_page import dis_page
from k4dnnreco.reports.page import as_json


def main(argv: list[str]) -> None:
    parser = Parser(
        prog="k4dnnreco report",
        description="Measure DIS kinematics against the generator's, as HTML and JSON.",
        add_help=True,
    )
    add = parser.add_argument
    add("files", nargs="+", help="simulated events, before or after reco.py, or ntuples")
    add("--output", default="report.html", help="the JSON goes beside it [%(default)s]")
    add("--model", action="append", default=[], help="run this one; repeat it to compare several")
    add("--selection", choices=SELECTIONS, default="complete", help="[%(default)s]")
    add("--q2-min", type=above_zero, default=0.0, help="of the generated Q2, in GeV^2")
    add("-n", "--num-events", type=positive, default=sys.maxsize, help="events to read [all]")
    add_detector_flag(parser)
    flags = parser.parse_args(argv)
    if Path(flags.output).suffix.lower() not in (".html", ".htm"):
        raise RecoError(f"--output is the page, so it must end in .html, unlike {flags.output}")
    files, beside = expand(flags.files), str(Path(flags.output).with_suffix(".json"))
    with Staging(flags.output, files) as page, Staging(beside, files) as data:
        evaluated = evaluate_files(files, flags.detector or "", flags.model, flags.num_events)
        figures = dis_figures(evaluated, flags.selection, flags.q2_min)
        page.file.write_text(dis_page(figures, [Path(f).name for f in files]), "utf-8", "replace")
        data.file.write_text(as_json(figures))
        page.commit()
        data.commit()
    for warning in evaluated.warnings:
        print(f"Warning   {warning}")
    print(f"Wrote {flags.output} and {beside}: {figures['events']['selected']} selected events")
