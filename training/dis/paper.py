# SPDX-License-Identifier: Apache-2.0
"""The three networks of arXiv:2110.05505, as published. They are the baseline."""

from collections.abc import Callable
from typing import Any, NamedTuple

import keras
import numpy as np
from keras import layers, ops

from k4dnnreco.dis.features import PAPER
from k4dnnreco.dis.network import KINEMATICS, RADIATION
from k4dnnreco.edm.ragged import Array

OUTPUTS = (*KINEMATICS, *RADIATION)
WIDTHS = (64, 128, 512, 1024, 512, 128, 64)
VARIANTS = ("plain", "classes", "balances")
HUBER_DELTA = 0.01


class Network(NamedTuple):
    model: keras.Model  #: from unscaled inputs to unscaled outputs
    loss: Callable[[Any, Any], Any]
    targets: Array


def layer_stack(n_inputs: int, n_outputs: int) -> keras.Sequential:
    hidden = [
        layers.Dense(width, "selu" if place else "relu", kernel_initializer="lecun_normal")
        for place, width in enumerate(WIDTHS)
    ]
    return keras.Sequential([keras.Input((n_inputs,)), *hidden, layers.Dense(n_outputs)])


def classifier(inputs: Array, truth: Array) -> Network:
    """Its outputs are logits."""
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model = _model("classifier", inputs, 3, lambda logits: logits)
    return Network(model, loss, truth["class"].astype(np.float32))


def balances(inputs: Array, truth: Array) -> Network:
    targets = np.stack([truth["pT_bal"], truth["pz_bal"]], axis=1, dtype=np.float32)
    return _regression("balances", inputs, targets)


def kinematics(inputs: Array, truth: Array) -> Network:
    """Its outputs are logarithms."""
    targets = np.stack([np.log(truth[name]) for name in KINEMATICS], axis=1, dtype=np.float32)
    return _regression("kinematics", inputs, targets)


def joined(kinematic: Network, classes: Network, balance: Network, variant: str) -> keras.Model:
    """The three as one model, with the values of `OUTPUTS`."""
    given = keras.Input((len(PAPER),), name="paper")
    probabilities = ops.softmax(classes.model({"paper": given}))
    strengths = balance.model({"paper": given})
    logs = kinematic.model({"paper": variant_inputs(variant, given, probabilities, strengths)})
    outputs = ops.concatenate([ops.exp(logs), probabilities, strengths], axis=1)
    return keras.Model({"paper": given}, outputs)


def variant_inputs(variant: str, inputs: Any, probabilities: Any, strengths: Any) -> Any:
    """What the kinematics network reads: the 15 inputs, alone or with a QED network's outputs."""
    added = {"plain": [], "classes": [probabilities], "balances": [strengths]}[variant]
    return ops.concatenate([inputs, *added], axis=1)


def _regression(name: str, inputs: Array, targets: Array) -> Network:
    mean, spread = _moments(targets)
    model = _model(name, inputs, len(mean), lambda scaled: scaled * spread + mean)

    def loss(truth: Any, answer: Any) -> Any:
        return keras.losses.huber(truth / spread, answer / spread, HUBER_DELTA) / HUBER_DELTA

    return Network(model, loss, targets)


def _model(name: str, inputs: Array, n_outputs: int, unscaled: Callable[[Any], Any]) -> keras.Model:
    mean, spread = _moments(inputs)
    given = keras.Input((len(mean),), name="paper")
    stack = layer_stack(len(mean), n_outputs)
    return keras.Model(
        {"paper": given}, unscaled(stack(ops.divide(given - mean, spread))), name=name
    )


def _moments(values: Array) -> tuple[Array, Array]:
    mean, spread = values.mean(axis=0, dtype=np.float64), values.std(axis=0, dtype=np.float64)
    return mean.astype(np.float32), np.where(spread > 0, spread, 1).astype(np.float32)
