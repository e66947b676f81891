# SPDX-License-Identifier: Apache-2.0
"""k4dnnreco train-dis NTUPLE... --output MODEL.onnx"""

import argparse
from pathlib import Path
from typing import Any

from k4dnnreco.dis.ntuple import Labelled
from k4dnnreco.dis.results import NETWORK
from k4dnnreco.hosts.flags import Parser, above_zero, model_path, positive
from k4dnnreco.io.locations import expand
from k4dnnreco.io.staging import Staging
from k4dnnreco.ntuples.dis import read_ntuples
from k4dnnreco.reports.dis_inputs import model_results
from k4dnnreco.reports.dis_tables import comparison_table
from k4dnnreco.training.dis.export import export, model_card
from k4dnnreco.training.dis.fitting import Schedule, use_threads
from k4dnnreco.training.dis.recipes import BATCH_SIZE, NETWORKS, Recipe, train


def add_training_flags(parser: Parser) -> None:
    add = parser.add_argument
    add("--q2-min", type=above_zero, help="GeV^2, above which the model holds [the events' least]")
    add("--epochs", type=positive, help="[by the network]")
    add("--learning-rate", type=above_zero, help="[by the network]")
    add("--seed", type=positive, default=1, help="[%(default)s]")
    add("--threads", type=positive, default=1, help="[%(default)s]")
    add("--samples", default="", help="a description of the samples, for the model's card")


class Trainer:
    """Makes model files from one set of ntuples, with the flags above."""

    def __init__(self, ntuples: list[str], flags: argparse.Namespace) -> None:
        self.ntuples, self.flags = expand(ntuples), flags
        self.labelled, self.headers = read_ntuples(self.ntuples)
        use_threads(flags.threads)

    def write(
        self, output: str, network: str, variant: str = "plain", events: Labelled | None = None
    ) -> dict[str, Any]:
        """Returns the card. Checkpoints go to a folder beside the model, where others find them."""
        flags, (epochs, rate) = self.flags, NETWORKS[network]
        schedule = Schedule(
            flags.epochs or epochs, flags.learning_rate or rate, BATCH_SIZE, flags.seed
        )
        q2_min = flags.q2_min or float(f"{self.labelled.truth['Q2'].min(initial=1e9):.3g}")
        recipe = Recipe(network, schedule, q2_min, variant)
        with Staging(output, self.ntuples) as staging:
            checkpoints = Path(staging.output).parent / "checkpoints"
            trained = train(self.labelled if events is None else events, recipe, checkpoints)
            card = model_card(trained, recipe, self.headers) | {"samples": flags.samples}
            held_out = trained.validation.where(trained.validation.truth["Q2"] > q2_min)
            results = model_results(held_out, export(trained, card, staging.file))
            card["validation"] = comparison_table({NETWORK: (results, held_out.truth)}).splitlines()
            export(trained, card, staging.file)
            staging.commit()
        return card


def main(argv: list[str]) -> None:
    parser = Parser(
        prog="k4dnnreco train-dis",
        description="Train a network for DIS kinematics. Run it again to resume.",
        add_help=True,
    )
    add = parser.add_argument
    add("ntuples", nargs="+", help="files or globs from dump_dis.py")
    add(
        "--output", type=model_path, required=True, help="the model; checkpoints/ is made beside it"
    )
    add("--network", choices=NETWORKS, default="own", help="[%(default)s]")
    add_training_flags(parser)
    flags = parser.parse_args(argv)
    card = Trainer(flags.ntuples, flags).write(flags.output, flags.network)
    print(*card["validation"], f"Wrote {flags.output}", sep="\n")
