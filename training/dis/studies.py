# SPDX-License-Identifier: Apache-2.0
"""k4dnnreco study-dis variants|generator|noise: the paper's studies, as Markdown tables."""

import argparse
from pathlib import Path

import numpy as np

from k4dnnreco.dis.metrics import paper_selection
from k4dnnreco.dis.network import KINEMATICS, DISModel
from k4dnnreco.dis.ntuple import Labelled
from k4dnnreco.edm.ragged import Array
from k4dnnreco.errors import RecoError
from k4dnnreco.hosts.flags import Parser
from k4dnnreco.io.locations import expand
from k4dnnreco.ntuples.dis import read_ntuples
from k4dnnreco.reports.dis_inputs import Results, computed, model_results
from k4dnnreco.reports.dis_tables import comparison_table
from k4dnnreco.training.dis.command import Trainer, add_training_flags
from k4dnnreco.training.dis.noise import with_noise
from k4dnnreco.training.dis.paper import VARIANTS

Cases = dict[str, tuple[Results, Array]]


def variants(flags: argparse.Namespace) -> Cases:
    """Train the paper's network on its 15 inputs, alone and with each QED network's outputs."""
    test, trainer = _read(flags.test), Trainer(flags.train, flags)
    cases = {}
    for variant in VARIANTS:
        trainer.write(path := str(flags.folder / f"{variant}.onnx"), "paper", variant)
        cases[variant] = _measured(_selected(test, path), path)
    return cases


def generator(flags: argparse.Namespace) -> Cases:
    """Apply one model to the generator that it was trained on, and to another."""
    samples = {"same generator": flags.test, "other generator": flags.other}
    selected = {name: _selected(_read(files), flags.model) for name, files in samples.items()}
    return {name: _measured(events, flags.model) for name, events in selected.items()}


def noise(flags: argparse.Namespace) -> Cases:
    """Add Landau noise to the hadronic final state, and train our network again with it."""
    clean, trainer = _selected(_read(flags.test), flags.model), Trainer(flags.train, flags)
    noisy, path = with_noise(clean, flags.seed + 1), str(flags.folder / "noise.onnx")
    cases = {"no noise": _measured(clean, flags.model), "noise": _measured(noisy, flags.model)}
    trainer.write(path, "own", events=with_noise(trainer.labelled, flags.seed))
    cases["noise, retrained"] = _measured(noisy, path)
    classical = computed(noisy, [], None).results
    return cases | {f"noise, {m}": (classical[m], noisy.truth) for m in ("ISigma", "DA")}


def main(argv: list[str]) -> None:
    parser = Parser(
        prog="k4dnnreco study-dis",
        description="Repeat a study of the DIS paper, with its selection, on dumped ntuples.",
        add_help=True,
    )
    studies = parser.add_subparsers(required=True, metavar="STUDY")
    for study in (variants, generator, noise):
        own = studies.add_parser(study.__name__, help=study.__doc__, add_help=True)
        own.set_defaults(study=study)
        own.add_argument("--test", nargs="+", required=True, help="ntuples to measure on")
        if study is not variants:
            own.add_argument("--model", required=True, help="a shipped model or an ONNX file")
        if study is generator:
            own.add_argument("--other", nargs="+", required=True, help="of the other generator")
        else:
            own.add_argument("--train", nargs="+", required=True, help="ntuples to train on")
            own.add_argument("--folder", type=Path, required=True, help="for the new models")
            add_training_flags(own)
    flags = parser.parse_args(argv)
    cases = flags.study(flags)
    print(*(comparison_table(cases, variable) for variable in KINEMATICS), sep="\n\n")


def _read(files: list[str]) -> Labelled:
    return read_ntuples(expand(files))[0]


def _selected(labelled: Labelled, model: str) -> Labelled:
    return labelled.where(paper_selection(labelled, DISModel(model).card["Q2_min"]))


def _measured(labelled: Labelled, name: str) -> tuple[Results, Array]:
    results = model_results(labelled, model := DISModel(name))
    if np.isnan(results["x"]).all():
        raise RecoError(f"{model.name} answers no selected event: it is for {model.beams}")
    return results, labelled.truth
