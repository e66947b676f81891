# SPDX-License-Identifier: Apache-2.0
"""Our network: a learned kinematic fit.

A small network weighs each neutral particle into the hadronic final state, into the electron, or
into neither. From the corrected sums a second one decides how far to pull three quantities, the
hadrons' E - pz and the electron's E - pz and pT, towards what each balance says that they are.
These three give x, Q2, y and the beam energy left after ISR, so Q2 = s x y holds exactly.
"""

from typing import Any

import keras
import numpy as np
from keras import layers, ops

from k4dnnreco.dis.features import ANCHORS, EVENT_FEATURES, NEUTRAL_FEATURES, SHARES
from k4dnnreco.dis.measurement import SLOTS
from k4dnnreco.dis.metrics import ONE_SIGMA
from k4dnnreco.dis.network import KINEMATICS, RADIATION, SIGMAS
from k4dnnreco.dis.ntuple import Labelled
from k4dnnreco.edm.ragged import Array

OUTPUTS = (*KINEMATICS, *SIGMAS, *RADIATION)
SLOT_WIDTH, WIDTH, DEPTH = 24, 96, 3
WEIGHT_OF_SHARE = (0, 0, 0, 1, 1, 1, 2, 3)  #: a particle has one weight for each of its sums
BALANCES, PULLED = 5, 3


def select(vectors: Any, *rows: dict[int, float]) -> Any:
    """Linear combinations of columns. As one product, this is quicker in ONNX than slices."""
    matrix = np.zeros((vectors.shape[1], len(rows)), np.float32)
    for column, row in enumerate(rows):
        matrix[list(row), column] = list(row.values())
    return ops.matmul(vectors, matrix)


class SlotWeights(layers.Layer):  # type: ignore[misc]
    """Between 0 and 2. At the start the hadronic weight is 1, and the electron's small."""

    def build(self, shape: tuple[int, ...]) -> None:
        small = keras.initializers.RandomNormal(stddev=0.05)
        self.kernel = self.add_weight((shape[-1], max(WEIGHT_OF_SHARE) + 1), small)
        self.bias = self.add_weight((4,), keras.initializers.Constant([0.0, -5.0, 0.0, 0.0]))

    def call(self, hidden: Any) -> Any:
        kernel, bias = (ops.take(w, np.array(WEIGHT_OF_SHARE), axis=-1) for w in self.weights)
        return ops.sigmoid(ops.matmul(hidden, kernel) + bias)


def build(particles: bool = True) -> keras.Model:
    """Its outputs are ln x, ln Q2, ln y, the logarithms of their errors, three logits, and the
    two balances. Without `particles` it sees only their sums."""
    inputs = {
        "event": keras.Input((EVENT_FEATURES,), name="event"),
        "neutrals": keras.Input((SLOTS, NEUTRAL_FEATURES), name="neutrals"),
        "shares": keras.Input((SLOTS, SHARES), name="shares"),
        "anchors": keras.Input((ANCHORS,), name="anchors"),
        "beams": keras.Input((2,), name="beams"),
    }
    anchors, beams = inputs["anchors"], inputs["beams"]
    shares = ops.reshape(inputs["shares"], (-1, SLOTS * SHARES))
    if particles:
        shares = shares * _weights(inputs["event"], inputs["neutrals"])
    else:
        shares = shares * np.tile(np.float32([0.5, 0.5, 0.5, 0, 0, 0, 0, 0]), SLOTS)
    sums = ops.matmul(shares, 2 * np.tile(np.eye(SHARES, dtype=np.float32), (SLOTS, 1)))
    sums = sums + select(anchors, *({i: 1} for i in range(6)), {}, {})

    # The logarithms of Sigma, Sigma_e, pTe and T, as corrected by the weights.
    squares = select(ops.square(sums), {0: 1}, {3: 1}, {4: 1, 5: 1}, {1: 1, 2: 1})
    corrections = 0.5 * ops.log(squares + 1e-4)
    logs = corrections + select(anchors, {6: 1}, {7: 1}, {8: 1}, {8: 1})
    known = ops.concatenate([logs, beams, anchors], axis=1)
    fractions = ops.exp(select(known, {0: 1, 4: -1}, {1: 1, 4: -1}))  # of 2 E0
    left = 1 - select(fractions, {1: 1}, {0: 1})
    by_beam = ops.log(ops.maximum(left / fractions, 0.05))
    by_others = select(known, {2: 1, 3: -1}, {6 + 9: 1})  # the pT balance, and the ECAL
    balances = ops.concatenate([by_beam, by_others, ops.relu(select(by_beam, {1: 1}))], axis=1)

    pools = ops.tanh(select(sums, {6: 1}, {7: 1}, {2: 3, 5: 3}))
    scaled = ops.concatenate([balances, corrections], axis=1)
    hidden = ops.concatenate(
        [inputs["event"], pools, ops.tanh(scaled), ops.tanh(8 * scaled), ops.tanh(40 * by_beam)],
        axis=1,
    )
    for _ in range(DEPTH):
        hidden = layers.Dense(WIDTH, "relu", kernel_initializer="he_normal")(hidden)

    def head(size: int, start: float = 0.0, activation: str | None = None) -> Any:
        kernel = keras.initializers.RandomNormal(stddev=0.01)
        bias = keras.initializers.Constant(start)
        return layers.Dense(size, activation, kernel_initializer=kernel, bias_initializer=bias)(
            hidden
        )

    # Each pull is a gate between 0 and 1 times a balance, of the sign that would restore it.
    pulls = select(balances, {0: 1}, {2: 1}, {3: 1}, {1: 1}, {2: -1}, {3: 1}, {4: 1}, {2: -1})
    pulls = pulls * head(8, -2.0, "sigmoid")
    electron = {3: 1, 4: 1, 5: 1, 6: 1}
    shifts = select(pulls, {0: 1, 1: 1, 2: 1}, electron, electron | {7: 1})
    free = head(4)
    shifts = shifts + select(free, {0: 0.2}, {1: 0.05}, {1: 0.05, 2: 0.02})
    fitted = select(logs, {0: 1}, {1: 1}, {2: 1}) + shifts

    total = ops.log(select(ops.exp(fitted), {0: 1, 1: 1}))
    beam_left = ops.minimum(total - select(beams, {0: 1}), 0.0)  # ln z
    parts = ops.concatenate([fitted, total, beam_left, beams, anchors, free], axis=1)
    q2 = {2: 2, 1: -1, 3: 1}  # pT^2 / (1 - y)
    x = q2 | {0: -1, 3: 2, 4: -1, 5: -1, 6: -1}
    kinematics = select(parts, x, q2, {0: 1, 3: -1})
    radiation = 1 - ops.exp(select(parts, {7 + 8: 1, 2: -1, 7 + ANCHORS + 3: 0.05}, {4: 1}))
    outputs = ops.concatenate([kinematics, head(3, -2.5), head(3), radiation], axis=1)
    return keras.Model(inputs, outputs, name="own" if particles else "sums")


def _weights(event: Any, neutrals: Any) -> Any:
    hidden = layers.Dense(SLOT_WIDTH)(ops.reshape(neutrals, (-1, NEUTRAL_FEATURES)))
    context = ops.reshape(layers.Dense(SLOT_WIDTH)(event), (-1, 1, SLOT_WIDTH))
    hidden = ops.relu(ops.reshape(hidden, (-1, SLOTS, SLOT_WIDTH)) + context)
    hidden = layers.Dense(16, "relu")(ops.reshape(hidden, (-1, SLOT_WIDTH)))
    return ops.reshape(SlotWeights()(hidden), (-1, SLOTS * SHARES))


def decoded(model: keras.Model) -> keras.Model:
    """The model with the values of `OUTPUTS`."""
    raw = model.output
    logs = select(raw, {0: 1}, {1: 1}, {2: 1}, {0: 1, 3: 1}, {1: 1, 4: 1}, {2: 1, 5: 1})
    parts = [ops.exp(logs), ops.softmax(raw[:, 6:9]), ops.relu(raw[:, 9:])]
    return keras.Model(model.input, ops.concatenate(parts, axis=1))


def targets(labelled: Labelled) -> Array:
    truth = labelled.truth
    logs = [np.log(truth[name]) for name in KINEMATICS]
    columns = [*logs, truth["class"], np.clip(truth["pT_bal"], 0, 1), truth["pz_bal"]]
    return np.stack(columns, axis=1, dtype=np.float32)


def loss(truth: Any, raw: Any) -> Any:
    """Values learn the median, each event weighted by its precision. Errors learn the 68 % quantile
    of the miss, so they cover whatever the shape of the tails."""
    miss = ops.sqrt(ops.square(raw[:, :3] - truth[:, :3]) + 1e-8)
    log_sigma = raw[:, 3:6]
    location = miss * ops.stop_gradient(ops.exp(-ops.maximum(log_sigma, -7.0)))
    excess = ops.stop_gradient(ops.log(miss)) - log_sigma
    scale = ops.maximum(ONE_SIGMA * excess, (ONE_SIGMA - 1) * excess)
    classes = keras.losses.sparse_categorical_crossentropy(truth[:, 3], raw[:, 6:9], True)
    balances = ops.abs(raw[:, 9] - truth[:, 4])
    # The last term has no gradient. With it the loss reads as a likelihood, and falls as errors do.
    likelihood = location + 2 * scale + ops.stop_gradient(log_sigma)
    return ops.sum(likelihood, axis=1) + classes + 10 * balances
