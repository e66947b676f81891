# SPDX-License-Identifier: Apache-2.0
"""k4dnnreco train-pflow NTUPLE... --output MODEL.onnx"""

import argparse
import math
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from k4dnnreco.errors import RecoError
from k4dnnreco.hosts.flags import Parser, above_zero, model_path, positive
from k4dnnreco.io.locations import expand
from k4dnnreco.io.staging import Staging
from k4dnnreco.pflow.event import DEPTH, DETECTOR, ENERGY
from k4dnnreco.pflow.flow import INTERFACE
from k4dnnreco.pflow.model import CHECKED, TASK, FlowModel
from k4dnnreco.training.descent import device
from k4dnnreco.training.model_file import card_head
from k4dnnreco.training.pflow.data import Sample
from k4dnnreco.training.pflow.export import export
from k4dnnreco.training.pflow.recipes import RECIPES
from k4dnnreco.training.pflow.trainer import EVENTS_PER_STEP, Options, Trainer
from k4dnnreco.training.pflow.transformer_trainer import TransformerTrainer

HISTORY = ("commit", "detectors", "samples", "training", "started_from")
MARGIN = 15  #: mm around the depths at which the sample has hits


def main(argv: list[str]) -> None:
    parser = Parser(
        prog="k4dnnreco train-pflow",
        description="Train particle flow, on a GPU if there is one. Run it again to resume.",
        add_help=True,
    )
    add = parser.add_argument
    add("ntuples", nargs="+", help="files or globs from dump_pflow.py")
    add(
        "--output",
        type=model_path,
        required=True,
        help="the model; its checkpoints are kept beside it",
    )
    add(
        "--coordinates",
        type=coordinates,
        default=Options.coordinates,
        help="of clusters [%(default)s]",
    )
    add_training_flags(parser)
    flags = parser.parse_args(argv)
    train(expand(flags.ntuples), flags, flags.coordinates, flags.output)


def coordinates(text: str) -> int:
    if not 3 <= int(text) <= 16:
        raise argparse.ArgumentTypeError(f"must be from 3 to 16, unlike {text}")
    return int(text)


def add_training_flags(parser: Parser) -> None:
    add, usual = parser.add_argument, Options()
    add("--configuration", choices=RECIPES, default=usual.configuration, help="[%(default)s]")
    add("--start-from", default="", help="a shipped model or a file, to fine-tune")
    text = f"of GravNet, with {EVENTS_PER_STEP} events each [%(default)s]"
    add("--steps", type=int, default=usual.steps, help=text)
    text = "GravNet's [%(default)s]"
    add("--learning-rate", type=above_zero, default=usual.learning_rate, help=text)
    text = "0 for a model without the transformer [%(default)s]"
    add("--transformer-steps", type=int, default=usual.transformer_steps, help=text)
    rate = usual.transformer_learning_rate
    add("--transformer-learning-rate", type=above_zero, default=rate, help="[%(default)s]")
    text = "processes that prepare the transformer's events, for a GPU [%(default)s]"
    add("--workers", type=positive, default=1, help=text)
    add("--seed", type=int, default=usual.seed, help="[%(default)s]")
    add("--threads", type=positive, default=1, help="[%(default)s]")
    add("--samples", default="", help="a description of the samples, for the model's card")


def train(ntuples: list[str], flags: argparse.Namespace, n_coordinates: int, output: str) -> None:
    if min(flags.seed, flags.steps, flags.transformer_steps) < 0:
        raise RecoError("--seed, --steps and --transformer-steps cannot be negative")
    if not (flags.steps or flags.start_from):
        raise RecoError("--steps 0 keeps the GravNet of --start-from, so give that")
    start = FlowModel(flags.start_from) if flags.start_from else None
    torch.set_num_threads(flags.threads)
    torch.set_flush_denormal(True)
    given: dict[str, Any] = vars(flags) | {"coordinates": n_coordinates}
    options = Options(**{field.name: given[field.name] for field in fields(Options)})
    if not (settings := RECIPES[options.configuration].settings).refinements:
        options = replace(options, transformer_steps=0)
    with Staging(output, [*ntuples, *([str(start.path)] if start else [])]) as staging:
        sample = Sample.load(ntuples, settings)
        trainer = Trainer(sample, options, Path(f"{staging.output}.checkpoint"), start)
        print(f"training on {len(sample.training)} events, on the {device().type}", flush=True)
        trainer.run()
        events = [each.event for each in sample.events[:4]]
        export(trainer.network, _card(trainer, flags.samples), events, staging.file)
        if options.transformer_steps:
            checkpoint = Path(f"{staging.output}.transformer.checkpoint")
            TransformerTrainer(trainer, staging.file, checkpoint, flags.workers).run()
            export(trainer.network, _card(trainer, flags.samples), events, staging.file)
        staging.commit()
    print(f"Wrote {output}")


def _card(trainer: Trainer, samples: str) -> dict[str, Any]:
    sample, start = trainer.sample, trainer.start
    hits = [each.event.hits for each in sample.events]
    depth, detector = np.concatenate([each[:, [DEPTH, DETECTOR]] for each in hits]).T
    found = {name: depth[detector == digit] for name, digit in CHECKED.items() if digit in detector}
    most = 100 * math.ceil(max(each[:, ENERGY].sum() for each in hits) / 90)
    if start and not start.misfit(sample.geometry["models"][0]):
        most = max(most, int(start.event_energy))
    return card_head(TASK) | {
        "interface": INTERFACE,
        "settings": asdict(trainer.settings),
        "detectors": sample.geometry["models"],
        "depths": {
            name: [math.floor(each.min()) - MARGIN, math.ceil(each.max()) + MARGIN]
            for name, each in found.items()
        },
        "event_energy": most,
        "samples": samples,
        "ntuples": sample.sources,
        "training": asdict(trainer.options) | {"events": len(sample.training)},
        "started_from": start and {key: start.card.get(key) for key in HISTORY},
        "validation": trainer.validate(),
    }
