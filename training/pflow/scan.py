# SPDX-License-Identifier: Apache-2.0
"""k4dnnreco scan-pflow NTUPLE... [--model MODEL...] [--coordinates N... --train-on NTUPLE...]"""

import sys
from dataclasses import replace
from itertools import product
from pathlib import Path

from k4dnnreco.hosts.flags import Parser
from k4dnnreco.io.locations import expand
from k4dnnreco.pflow.flow import METHODS, Flow
from k4dnnreco.pflow.metrics import SPECIES
from k4dnnreco.pflow.model import FlowModel
from k4dnnreco.reports.page import markdown_row
from k4dnnreco.training.pflow import parts
from k4dnnreco.training.pflow.command import add_training_flags, coordinates, train
from k4dnnreco.training.pflow.data import Sample
from k4dnnreco.training.pflow.measure import measure
from k4dnnreco.training.pflow.recipes import RECIPES


def main(argv: list[str]) -> None:
    parser = Parser(
        prog="k4dnnreco scan-pflow",
        description="Measure models at each t_beta and t_d. It prints a Markdown table.",
        add_help=True,
    )
    add = parser.add_argument
    add("ntuples", nargs="+", help="from dump_pflow.py, of events that were not trained on")
    add("--model", nargs="+", default=[], help="shipped models or files")
    add("--t-beta", nargs="+", type=float, default=[0.5, 0.7, 0.9], help="[0.5 0.7 0.9]")
    add("--t-d", nargs="+", type=float, default=[0.3, 0.5, 0.8], help="[0.3 0.5 0.8]")
    add("--refinements", type=int, default=-1, help="0 shows the condensation alone [the model's]")
    add("--method", choices=METHODS, default="", help="of the last refinement [the model's]")
    add("--parts", action="store_true", help="split each model's resolution by its causes instead")
    add("--coordinates", nargs="+", type=coordinates, default=[], help="train a model with each")
    add("--train-on", nargs="+", default=[], help="the ntuples for that")
    add("--folder", type=Path, default=Path("scan"), help="for those models [%(default)s]")
    add_training_flags(parser)
    flags = parser.parse_args(argv)
    if not (flags.model or flags.coordinates) or bool(flags.coordinates) != bool(flags.train_on):
        parser.error("give --model, or --coordinates with --train-on")
    for t_beta, t_d in product(flags.t_beta, flags.t_d):  # before anything is trained
        replace(RECIPES["default"].settings, t_beta=t_beta, t_d=t_d)
    ntuples, models = expand(flags.ntuples), list(map(FlowModel, flags.model))
    for number in flags.coordinates:
        path = str(flags.folder / f"coordinates_{number}.onnx")
        train(expand(flags.train_on), flags, number, path)
        models.append(FlowModel(path))

    head = ["model", "coordinates", "t_beta", "t_d", *SPECIES, "resolution", "mean90"]
    if flags.parts:
        head = ["model", *parts.HEAD]
    else:
        print("Efficiency / purity, and the summed over the true visible energy, in %\n")
    print(markdown_row(head), markdown_row(["---"] * len(head)), sep="\n")
    for model in models:
        sample = Sample.load(ntuples, model.settings)
        for warning in model.misfit(sample.geometry["models"][0]):
            print(f"Warning   {warning}", file=sys.stderr)
        usual = model.settings.changed(0, 0, flags.refinements, flags.method)
        if flags.parts:
            for row in parts.table(Flow(model, usual), sample.events):
                print(markdown_row([model.name, *row]), flush=True)
            continue
        for t_beta, t_d in product(flags.t_beta, flags.t_d):
            settings = usual.changed(t_beta, t_d, -1, "")
            result = measure(Flow(model, settings), sample.events)
            pairs = (f"{a.percent(1)} / {b.percent(1)}" for a, b in result.clustering.values())
            point = (model.name, model.card.get("training", {}).get("coordinates"), t_beta, t_d)
            energy = (result.resolution.percent(), result.response.percent())
            print(markdown_row([*map(str, point), *pairs, *energy]), flush=True)
