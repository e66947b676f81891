# SPDX-License-Identifier: Apache-2.0
"""From a trained Keras network to a checked ONNX model with its card."""

import logging
import warnings
from dataclasses import asdict
from pathlib import Path
from typing import Any

import keras
import numpy as np
import onnx

from k4dnnreco.dis.network import INPUTS, TASK, DISModel
from k4dnnreco.errors import RecoError
from k4dnnreco.training.dis.fitting import predict
from k4dnnreco.training.dis.recipes import Recipe, Trained
from k4dnnreco.training.model_file import card_head, save

CHECKED_EVENTS, TOLERANCE = 1000, 1e-3


def model_card(trained: Trained, recipe: Recipe, headers: list[dict[str, Any]]) -> dict[str, Any]:
    events, _, truth = trained.events
    ranges = {
        key: [float(f"{limit(events[key]):.5g}") for limit in (np.min, np.max)]
        for key in ("E0", "Ep", "crossing_angle")
    }
    return card_head(TASK) | {
        "network": trained.inputs,
        "outputs": list(trained.outputs),
        "detectors": sorted({header["detector"] or "an unknown detector" for header in headers}),
        **ranges,
        "Q2_min": recipe.q2_min,
        "pT_min": round(float(np.quantile(np.sqrt(truth["Q2"] * (1 - truth["y"])), 1e-3)), 2),
        "training": asdict(recipe) | {"events": len(events), "validation_loss": trained.losses},
    }


def export(trained: Trained, card: dict[str, Any], path: Path) -> DISModel:
    """Write the model, and compare it with Keras on the validation events."""
    sample = trained.validation.where(slice(CHECKED_EVENTS)).measurement
    inputs = INPUTS[trained.inputs](sample)
    expected = predict(trained.model, inputs)
    trained.model(inputs)  # Keras exports only a model that was called
    specs = {n: keras.InputSpec("float32", (None, *a.shape[1:]), name=n) for n, a in inputs.items()}
    logging.getLogger("tf2onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about tf2onnx's own use of numpy
        trained.model.export(str(path), format="onnx", verbose=False, input_signature=[specs])
    proto = onnx.load(path, format="protobuf")
    save(proto, card, path)

    model = DISModel(str(path))
    # In a few events a sum nearly cancels, and rounding differs.
    if np.isclose(model(**inputs), expected, rtol=TOLERANCE, atol=TOLERANCE / 10).mean() < 0.995:
        raise RecoError("the ONNX model does not give Keras' results")
    return model
