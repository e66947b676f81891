# SPDX-License-Identifier: Apache-2.0
"""k4dnnreco train-jets NTUPLE... --output MODEL.onnx"""

import argparse
import math
import os
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from k4dnnreco.errors import RecoError
from k4dnnreco.hosts.flags import Parser, above_zero, model_path, positive
from k4dnnreco.io.locations import expand
from k4dnnreco.io.staging import Staging
from k4dnnreco.jets.features import NAMES
from k4dnnreco.jets.labels import CLASSES
from k4dnnreco.jets.metrics import acceptances
from k4dnnreco.jets.pairs import PAIR_NAMES
from k4dnnreco.jets.tagger import TASK, TaggerModel
from k4dnnreco.ntuples.jets import Jets
from k4dnnreco.training.jets.export import export, imported
from k4dnnreco.training.jets.network import INPUTS, Shape
from k4dnnreco.training.jets.trainer import Settings, Trainer
from k4dnnreco.training.model_file import card_head

FINE_TUNING_RATE = 3e-4


def main(argv: list[str]) -> None:
    parser = Parser(
        prog="k4dnnreco train-jets",
        description="Train a jet tagger, on a GPU if there is one. Run it again to resume.",
        add_help=True,
    )
    add, usual = parser.add_argument, Shape()
    add("ntuples", nargs="+", help="files or globs from dump_jets.py")
    add(
        "--output",
        type=model_path,
        required=True,
        help="the model; its checkpoint is kept beside it",
    )
    add("--start-from", default="", help="a shipped model or a file, to fine-tune")
    add("--inputs", choices=INPUTS, help=f"[{usual.inputs}, or those of --start-from]")
    add("--blocks", type=positive, help=f"of attention [{usual.blocks}]")
    add("--jets", type=positive, default=0, help="train on so many, drawn at random [all]")
    add("--samples", default="", help="a description of the samples, for the model's card")
    add_training_flags(parser)
    flags = parser.parse_args(argv)
    if flags.start_from and flags.blocks:
        parser.error("--start-from brings its own --blocks")
    start = TaggerModel(flags.start_from) if flags.start_from else None
    shape = Shape(**start.card["training"]["shape"]) if start else usual
    shape = replace(shape, blocks=flags.blocks or shape.blocks, inputs=flags.inputs or shape.inputs)
    ntuples = expand(flags.ntuples)
    with Staging(flags.output, [*ntuples, *([str(start.path)] if start else [])]) as staging:
        settings = replace(settings_of(flags, start), shape=shape, jets=flags.jets)
        card = train(Jets.load(ntuples, flags.threads), settings, staging, flags.samples, start)
    print(*card["validation"], f"Wrote {flags.output}", sep="\n")


def add_training_flags(parser: Parser) -> None:
    add, usual = parser.add_argument, Settings()
    add("--epochs", type=positive, default=usual.epochs, help="[%(default)s]")
    text = f"[{usual.learning_rate}, or {FINE_TUNING_RATE} to fine-tune]"
    add("--learning-rate", type=above_zero, help=text)
    add("--batch", type=positive, default=usual.batch, help="jets in a step [%(default)s]")
    add("--seed", type=int, default=usual.seed, help="[%(default)s]")
    add("--threads", type=positive, default=1, help="[%(default)s]")
    add("--compile", action="store_true", help="faster for long runs; needs a C++ compiler")
    add(
        "--precision",
        choices=("float32", "bfloat16"),
        default=usual.precision,
        help="bfloat16 is faster on hardware that has it [%(default)s]",
    )


def settings_of(flags: argparse.Namespace, start: TaggerModel | None = None) -> Settings:
    if flags.seed < 0:
        raise RecoError("--seed cannot be negative")
    torch.set_num_threads(flags.threads)
    os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "32768")  # a set for each jet length
    rate = flags.learning_rate or (FINE_TUNING_RATE if start else Settings.learning_rate)
    own = (flags.epochs, rate, flags.seed, flags.precision, flags.compile, flags.batch)
    return Settings(*own, start=start.sha256 if start else "")


def train(
    jets: Jets,
    settings: Settings,
    staging: Staging,
    samples: str = "",
    start: TaggerModel | None = None,
) -> dict[str, Any]:
    """Write the model, and return its card."""
    checkpoint = Path(f"{staging.output}.checkpoint")
    trainer = Trainer(
        jets, settings, checkpoint, imported(start, settings.shape) if start else None
    )
    print(f"training on {len(trainer.training)} jets, on the {trainer.device.type}", flush=True)
    trainer.run()
    card = _card(trainer, samples)
    if start:
        card["started_from"] = start.provenance | {"samples": start.card.get("samples")}
    export(trainer.network, card, jets.values, staging.file)
    staging.commit()
    return card


def _card(trainer: Trainer, samples: str) -> dict[str, Any]:
    jets, held_out = trainer.jets, trainer.validation
    low, high = np.quantile(jets.energy, (0.001, 0.999))
    return card_head(TASK) | {
        "features": NAMES,
        "pairs": PAIR_NAMES,
        "unused": INPUTS[trainer.settings.shape.inputs],
        "classes": list(CLASSES),
        "antiquark": bool(jets.sign.any()),
        "detectors": sorted({source["detector"] for source in jets.sources}),
        "jet_energy": [math.floor(low), math.ceil(high)],
        "samples": samples,
        "ntuples": jets.sources,
        "training": asdict(trainer.settings) | {"jets": len(trainer.training)},
        "validation": list(
            map(str, acceptances(trainer.predict(held_out), jets.classes[held_out]))
        ),
    }
