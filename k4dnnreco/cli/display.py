# SPDX-License-Identifier: Apache-2.0
"""k4dnnreco display FILE"""

from contextlib import suppress
from pathlib import Path

from k4dnnreco.algorithm import Algorithm, Context
from k4dnnreco.chain import Chain
from k4dnnreco.errors import NoModelError, RecoError
from k4dnnreco.hosts import standalone
from k4dnnreco.hosts.flags import Parser, add_detector_flag, html_path, positive
from k4dnnreco.io.staging import Staging
from k4dnnreco.pflow.gravnet import GravNetPF
from k4dnnreco.pflow.matching import LabellingAlgorithm
from k4dnnreco.reports.display import display_page
from k4dnnreco.reports.scene import scene

MOST_EVENTS = 50


def main(argv: list[str]) -> None:
    parser = Parser(
        prog="k4dnnreco display",
        description="Draw events on an interactive 3D page, with what reco.py finds in them.",
        add_help=True,
    )
    add = parser.add_argument
    add("file", help="a path or URL")
    add("--event", type=int, default=0, help="the first, counted from 0 [0]")
    add("-n", "--num-events", type=positive, default=5, help="[%(default)s]")
    add("--output", type=html_path, default="display.html", help="[%(default)s]")
    add_detector_flag(parser)
    flags = parser.parse_args(argv)
    if flags.num_events > MOST_EVENTS:
        parser.error(f"a page holds at most {MOST_EVENTS} events")
    plan = standalone.reco_plan(flags.file, flags.detector)
    source, context = plan.require_input(), plan.survey.context()
    if not 0 <= flags.event < source.n_events:
        raise RecoError(f"there is no event {flags.event}: {flags.file} has {source.n_events}")
    with Staging(flags.output, plan.inputs) as staging:
        lacking = [each for each in plan.algorithms if not _has_run(each, context)]
        chain = Chain([] if plan.survey.is_dis else lacking, context, source.schema, skip=True)
        flow, truth = _helpers(context) if plan.survey.has_hits else (None, None)
        numbers = range(flags.event, min(flags.event + flags.num_events, source.n_events))
        scenes = {i: scene(chain.run(source.read(i, i + 1)), context, flow, truth) for i in numbers}
        staging.file.write_text(display_page(scenes, Path(flags.file).name), "utf-8", "replace")
        staging.commit()
    print(*(f"Left out  {step}: {why}\n" for step, why in chain.left_out.items()), end="", sep="")
    print(f"Wrote {flags.output}")


def _has_run(algorithm: Algorithm, context: Context) -> bool:
    """If so, its outputs take their roles."""
    stored = {name: each for name, each in algorithm.outputs.items() if name in context.types}
    context.roles |= {each.role: name for name, each in stored.items() if each.role}
    return bool(stored)


def _helpers(context: Context) -> tuple[GravNetPF | None, LabellingAlgorithm | None]:
    """For the learned space and the truth, where the input allows."""
    flow = truth = None
    with suppress(NoModelError):
        names = {key: f"Display{key}" for key in ("Output", "Clusters", "PID")}
        (candidate := GravNetPF(None, **names)).prepare(context.copy())
        flow = candidate
    if all(context.roles.get(role) in context.types for role in ("truth", "hit_links")):
        with suppress(NoModelError):
            (labeller := LabellingAlgorithm()).prepare(context.copy())
            truth = labeller
    return flow, truth
