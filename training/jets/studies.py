# SPDX-License-Identifier: Apache-2.0
"""k4dnnreco study-jets STUDY --train NTUPLE... --test NTUPLE..."""

from dataclasses import replace
from pathlib import Path

from k4dnnreco.errors import RecoError
from k4dnnreco.figure import Figure
from k4dnnreco.hosts.flags import Parser
from k4dnnreco.io.locations import expand
from k4dnnreco.io.staging import Staging
from k4dnnreco.jets.features import NAMES
from k4dnnreco.jets.metrics import acceptances
from k4dnnreco.jets.tagger import TaggerModel
from k4dnnreco.ntuples.jets import Jets
from k4dnnreco.reports.jet_inputs import of_jets
from k4dnnreco.reports.page import markdown_row
from k4dnnreco.training.jets.command import add_training_flags, settings_of, train
from k4dnnreco.training.jets.network import Shape

#: Each variant is a set of inputs, and a share of the jets.
STUDIES = {
    "inputs": (("reduced", 1), ("full", 1)),
    "pid": (("reduced", 1), ("measured", 1), ("species", 1)),
    "size": (("full", 1 / 30), ("full", 1 / 10), ("full", 1 / 3), ("full", 1)),
}


def main(argv: list[str]) -> None:
    parser = Parser(
        prog="k4dnnreco study-jets",
        description="Train a tagger for each variant, and compare them. Run it again to resume.",
        add_help=True,
    )
    add = parser.add_argument
    add("study", choices=STUDIES)
    add("--train", nargs="+", required=True, help="ntuples from dump_jets.py")
    add("--test", nargs="+", required=True, help="others")
    add("--folder", type=Path, default=Path("study"), help="for the models [%(default)s]")
    add_training_flags(parser)
    flags = parser.parse_args(argv)
    ntuples, settings = expand(flags.train), settings_of(flags)
    jets, test = Jets.load(ntuples, flags.threads), Jets.load(expand(flags.test))
    column = NAMES.index("has_species")
    if flags.study == "pid" and not all(each.values[:, column].any() for each in (jets, test)):
        raise RecoError("the ntuples have no species: dump them with --JetDump.PID")
    rows = []
    for inputs, share in STUDIES[flags.study]:
        size = max(round(share * len(jets)), 1) if share < 1 else 0
        path = str(flags.folder / f"{inputs}_{size or 'all'}.onnx")
        with Staging(path, ntuples) as staging:
            card = train(jets, replace(settings, shape=Shape(inputs=inputs), jets=size), staging)
        points = acceptances(of_jets(test, TaggerModel(path)).scores, test.classes)
        figures = (Figure(each.value, each.error).percent(3) for each in points)
        rows.append([inputs, str(card["training"]["jets"]), *figures])
    head = ["inputs", "jets", *(f"{p.background} at {p.signal} {p.efficiency:.0%}" for p in points)]
    print("\nBackground acceptance in %\n")
    print(*map(markdown_row, [head, ["---"] * len(head), *rows]), sep="\n")
