# SPDX-License-Identifier: Apache-2.0
"""The training loop of all DIS networks. It resumes after the last whole epoch."""

import hashlib
import json
import math
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from k4dnnreco import __version__
from k4dnnreco.edm.ragged import Array
from k4dnnreco.errors import RecoError

HELD_OUT, MOST_HELD_OUT = 0.05, 50_000  #: for the validation loss
STEPS_PER_CALL = 64


@dataclass(frozen=True)
class Schedule:
    """Adam, with a short warm-up and a cosine decay to 0."""

    epochs: int
    learning_rate: float
    batch_size: int
    seed: int


def use_threads(threads: int) -> None:
    tf.config.threading.set_intra_op_parallelism_threads(threads)
    tf.config.threading.set_inter_op_parallelism_threads(1)


def held_out(n_events: int) -> int:
    """How many of the first events only validate."""
    return min(math.ceil(HELD_OUT * n_events), MOST_HELD_OUT)


def fit(
    model: keras.Model,
    loss: Callable[[Any, Any], Any],
    data: tuple[Mapping[str, Array], Array],
    schedule: Schedule,
    checkpoints: Path,
) -> list[float]:
    """Train on the inputs and targets of shuffled events. Returns each epoch's validation loss."""
    inputs, targets = data
    split = held_out(len(targets))
    batch_size = min(schedule.batch_size, len(targets) - split)
    steps = (len(targets) - split) // batch_size
    total = steps * schedule.epochs
    rate = keras.optimizers.schedules.CosineDecay(
        0.0, total - total // 50, warmup_target=schedule.learning_rate, warmup_steps=total // 50
    )
    optimizer = keras.optimizers.Adam(rate, beta_2=0.99, global_clipnorm=1.0)
    model.compile(optimizer)
    optimizer.build(model.trainable_variables)

    key = json.dumps([__version__, asdict(schedule), model.count_params()]).encode()
    samples = (a[:: len(a) // 999 + 1].tobytes() for a in (*inputs.values(), targets))
    digest = hashlib.sha256(key + b"".join(samples)).hexdigest()
    checkpoint = checkpoints / f"{model.name}_{digest[:12]}.npz"  # other settings start afresh
    history: list[float] = []
    if checkpoint.exists():
        with np.load(checkpoint) as state:
            history = state["history"].tolist()
            for place, variable in enumerate((*model.variables, *optimizer.variables)):
                variable.assign(state[f"arr_{place}"])

    @tf.function(reduce_retracing=True)
    def run(blocks: dict[str, Any], truth: Any) -> None:
        for step in tf.range(tf.shape(truth)[0]):
            learn({name: block[step] for name, block in blocks.items()}, truth[step])

    @tf.function(jit_compile=model.count_params() < 200_000)  # XLA is slow on large layers
    def learn(batch: dict[str, Any], truth: Any) -> None:
        with tf.GradientTape() as tape:
            value = tf.reduce_mean(loss(truth, model(batch, training=True)))
        optimizer.apply(tape.gradient(value, model.trainable_variables), model.trainable_variables)

    for epoch in range(len(history), schedule.epochs):
        order = split + np.random.default_rng([schedule.seed, epoch]).permutation(
            len(targets) - split
        )
        batches = order[: steps * batch_size].reshape(steps, batch_size)
        for start in range(0, steps, STEPS_PER_CALL):
            chosen = batches[start : start + STEPS_PER_CALL]
            run({name: values[chosen] for name, values in inputs.items()}, targets[chosen])
        answers = predict(model, {name: values[:split] for name, values in inputs.items()})
        history.append(float(np.mean(loss(targets[:split], answers))))
        if not math.isfinite(history[-1]):
            raise RecoError(f"the training of {model.name} diverged: lower --learning-rate")
        print(f"{model.name} epoch {epoch + 1}: validation loss {history[-1]:.6g}", flush=True)
        checkpoints.mkdir(parents=True, exist_ok=True)
        unfinished = checkpoint.with_name(f".{checkpoint.name}")
        values = [variable.numpy() for variable in (*model.variables, *optimizer.variables)]
        np.savez(unfinished, *values, history=history)
        unfinished.replace(checkpoint)
    return history


def predict(model: keras.Model, inputs: Mapping[str, Array]) -> Array:
    answers: Array = model.predict(dict(inputs), batch_size=4096, verbose=0)
    return answers
