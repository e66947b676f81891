# SPDX-License-Identifier: Apache-2.0
"""k4dnnreco train-jets NTUPLE... --output MODEL.onnx"""

import math
import os
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import torch

from k4dnnreco.hosts.flags import Parser, positive
from k4dnnreco.io.locations import expand
from k4dnnreco.io.staging import Staging
from k4dnnreco.jets.features import NAMES
from k4dnnreco.jets.labels import CLASSES
from k4dnnreco.jets.metrics import acceptances
from k4dnnreco.jets.tagger import TASK
from k4dnnreco.training.jets.data import Jets
from k4dnnreco.training.jets.export import export
from k4dnnreco.training.jets.network import Shape
from k4dnnreco.training.jets.trainer import Settings, Trainer
from k4dnnreco.training.model_file import card_head, model_path


def main(argv: list[str]) -> None:
    parser = Parser(
        prog="k4dnnreco train-jets",
        description="Train a jet tagger, on a GPU if there is one. Run it again to resume.",
        add_help=True,
    )
    add, usual = parser.add_argument, Settings()
    add("ntuples", nargs="+", help="files or globs from dump_jets.py")
    add(
        "--output",
        type=model_path,
        required=True,
        help="the model; its checkpoint is kept beside it",
    )
    add("--epochs", type=positive, default=usual.epochs, help="[%(default)s]")
    add("--learning-rate", type=float, default=usual.learning_rate, help="[%(default)s]")
    add("--seed", type=int, default=usual.seed, help="[%(default)s]")
    add("--blocks", type=positive, default=usual.shape.blocks, help="of attention [%(default)s]")
    add("--threads", type=positive, default=1, help="[%(default)s]")
    add(
        "--precision",
        choices=("float32", "bfloat16"),
        default=usual.precision,
        help="bfloat16 is faster on hardware that has it [%(default)s]",
    )
    add("--samples", default="", help="a description of the samples, for the model's card")
    flags = parser.parse_args(argv)
    if flags.seed < 0 or not flags.learning_rate > 0:
        parser.error("--seed cannot be negative, and --learning-rate must be positive")

    torch.set_num_threads(flags.threads)
    os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "32768")  # a set for each jet length
    shape = Shape(blocks=flags.blocks)
    settings = Settings(flags.epochs, flags.learning_rate, flags.seed, flags.precision, shape)
    ntuples = expand(flags.ntuples)
    with Staging(flags.output, ntuples) as staging:
        jets = Jets.load(ntuples)
        trainer = Trainer(jets, settings, Path(f"{staging.output}.checkpoint"))
        print(f"training on {len(trainer.training)} jets, on the {trainer.device.type}", flush=True)
        trainer.run()
        card = _card(trainer, flags.samples)
        export(trainer.network, card, jets.values, staging.file)
        staging.commit()
    print(*card["validation"], f"Wrote {flags.output}", sep="\n")


def _card(trainer: Trainer, samples: str) -> dict[str, Any]:
    jets, held_out = trainer.jets, trainer.validation
    low, high = np.quantile(jets.energy, (0.001, 0.999))
    return card_head(TASK) | {
        "features": NAMES,
        "classes": list(CLASSES),
        "detectors": sorted({source["detector"] for source in jets.sources}),
        "jet_energy": [math.floor(low), math.ceil(high)],
        "samples": samples,
        "ntuples": jets.sources,
        "training": asdict(trainer.settings) | {"jets": len(trainer.training)},
        "validation": list(
            map(str, acceptances(trainer.predict(held_out), jets.classes[held_out]))
        ),
    }
