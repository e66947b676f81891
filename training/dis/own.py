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

from k4dnnreco.dis.features import ANCHORS, BEAMS, EVENT_FEATURES, NEUTRAL_FEATURES, SHARES
from k4dnnreco.dis.measurement import SLOTS
from k4dnnreco.dis.network import KINEMATICS, RADIATION, SIGMAS
from k4dnnreco.training.dis.columns import Columns

OUTPUTS = (*KINEMATICS, *SIGMAS, *RADIATION)
SLOT_WIDTH, WIDTH, DEPTH = 24, 112, 3
WEIGHT_OF_SHARE = (0, 0, 0, 1, 1, 1, 2, 3)  #: a particle has one weight for each of its sums


class SlotWeights(layers.Layer):  # type: ignore[misc]
    """Half of each weight. At the start the hadronic weight is 1, and the electron's is small."""

    def build(self, shape: tuple[int, ...]) -> None:
        small = keras.initializers.RandomNormal(stddev=0.05)
        self.kernel = self.add_weight((shape[-1], max(WEIGHT_OF_SHARE) + 1), small)
        self.bias = self.add_weight((4,), keras.initializers.Constant([0.0, -5.0, 0.0, 0.0]))

    def call(self, hidden: Any) -> Any:
        kernel, bias = (ops.take(w, np.array(WEIGHT_OF_SHARE), axis=-1) for w in self.weights)
        return ops.sigmoid(ops.matmul(hidden, kernel) + bias)


def build(particles: bool = True) -> keras.Model:
    """It gives `OUTPUTS` as logarithms and logits. Without `particles` it sees only sums."""
    inputs = {
        "event": keras.Input((EVENT_FEATURES,), name="event"),
        "neutrals": keras.Input((SLOTS, NEUTRAL_FEATURES), name="neutrals"),
        "shares": keras.Input((SLOTS, len(SHARES)), name="shares"),
        "anchors": keras.Input((len(ANCHORS),), name="anchors"),
        "beams": keras.Input((len(BEAMS),), name="beams"),
    }
    given = Columns(inputs["anchors"], ANCHORS) | Columns(inputs["beams"], BEAMS)
    sums = _sums(inputs, given, particles)
    squares = sums.map(ops.square).combine(
        Sigma="Sigma", Sigma_e="Sigma_e", pT={"px_e": 1, "py_e": 1}, T={"px": 1, "py": 1}
    )
    corrections = squares.map(lambda square: 0.5 * ops.log(square + 1e-4))
    measured = given.pick("ln Sigma", "ln Sigma_e", "ln pT", "ln pT")
    logs = corrections.map(lambda correction: correction + measured) | given
    balances = _balances(logs)

    pools = ops.tanh(sums.pick("Sigma pool", "pT pool", {"py": 3, "py_e": 3}))
    both = (balances | corrections).tensor
    views = [ops.tanh(both), ops.tanh(8 * both), ops.tanh(balances.pick({"h": 40}, {"e": 40}))]
    hidden = ops.concatenate([inputs["event"], pools, *views], axis=1)
    for _ in range(DEPTH):
        hidden = layers.Dense(WIDTH, "relu", kernel_initializer="he_normal")(hidden)

    gates = _head(hidden, 8, -2.0, "sigmoid")
    free = Columns(_head(hidden, 4), ("free Sigma", "free electron", "free pT", "free T"))
    fitted = _fitted(logs, balances, gates, free)
    kinematics, radiation = _kinematics(fitted, given | free)
    outputs = [kinematics, _head(hidden, 3, -2.5), _head(hidden, 3), radiation]
    return keras.Model(
        inputs, ops.concatenate(outputs, axis=1), name="own" if particles else "sums"
    )


def _sums(inputs: dict[str, Any], given: Columns, particles: bool) -> Columns:
    shares = ops.reshape(inputs["shares"], (-1, SLOTS * len(SHARES)))
    if particles:
        halves = _weights(inputs["event"], inputs["neutrals"])
    else:
        halves = np.tile(np.equal(WEIGHT_OF_SHARE, 0), SLOTS).astype(np.float32) / 2
    adding = np.tile(2 * np.eye(len(SHARES), dtype=np.float32), (SLOTS, 1))
    rest = given.pick(*({name: 1} if name in ANCHORS else {} for name in SHARES))
    return Columns(ops.matmul(shares * halves, adding) + rest, SHARES)


def _balances(logs: Columns) -> Columns:
    """Logarithms of what something else says a quantity is, over its measured value.

    h, e     the hadrons' and the electron's E - pz, as the beam and the other one give it
    pT       the hadrons' pT, as the electron gives it
    ecal     the electron's momentum, as the ECAL gives it
    loss     e where it is positive, as after radiation
    """
    of_beam = logs.combine(h={"Sigma": 1, "ln 2E0": -1}, e={"Sigma_e": 1, "ln 2E0": -1}).map(
        ops.exp
    )
    left = 1 - of_beam.pick("e", "h")
    by_beam = of_beam.map(lambda measured: ops.log(ops.maximum(left / measured, 0.05)))
    by_others = logs.combine(pT={"pT": 1, "T": -1}, ecal="ln ECAL / p")
    return by_beam | by_others | by_beam.combine(loss="e").map(ops.relu)


def _fitted(logs: Columns, balances: Columns, gates: Any, free: Columns) -> Columns:
    """Each pull is a gate between 0 and 1 times a balance, of the sign that would restore it."""
    pulls = balances.combine(
        h_beam="h", h_pT="pT", h_ecal="ecal",
        e_beam="e", e_pT={"pT": -1}, e_ecal="ecal", e_loss="loss",
        pT_alone={"pT": -1},
    ).map(lambda balance: balance * gates)  # fmt: skip
    electron = {"e_beam": 1, "e_pT": 1, "e_ecal": 1, "e_loss": 1, "free electron": 0.05}
    return (logs | pulls | free).combine(
        Sigma={"Sigma": 1, "h_beam": 1, "h_pT": 1, "h_ecal": 1, "free Sigma": 0.2},
        Sigma_e={"Sigma_e": 1, **electron},
        pT={"pT": 1, **electron, "pT_alone": 1, "free pT": 0.02},
    )


def _kinematics(fitted: Columns, others: Columns) -> tuple[Any, Any]:
    """ln x, ln Q2 and ln y; and the two balances of radiation. z is the beam's share after ISR."""
    total = fitted.map(ops.exp).combine(total={"Sigma": 1, "Sigma_e": 1}).map(ops.log)
    logs = fitted | total | others
    logs |= logs.combine(z={"total": 1, "ln 2E0": -1}).map(lambda z: ops.minimum(z, 0.0))
    q2 = {"pT": 2, "Sigma_e": -1, "total": 1}  # pT^2 / (1 - y)
    y = {"Sigma": 1, "total": -1}
    x = q2 | {"Sigma": -1, "total": 2, "z": -1, "ln 2E0": -1, "ln 2Ep": -1}  # Q2 / (s z y)
    radiation = 1 - ops.exp(logs.pick({"ln pT": 1, "pT": -1, "free T": 0.05}, "z"))
    return logs.pick(x, q2, y), radiation


def _head(hidden: Any, size: int, start: float = 0.0, activation: str | None = None) -> Any:
    kernel, bias = keras.initializers.RandomNormal(stddev=0.01), keras.initializers.Constant(start)
    return layers.Dense(size, activation, kernel_initializer=kernel, bias_initializer=bias)(hidden)


def _weights(event: Any, neutrals: Any) -> Any:
    hidden = layers.Dense(SLOT_WIDTH)(ops.reshape(neutrals, (-1, NEUTRAL_FEATURES)))
    context = ops.reshape(layers.Dense(SLOT_WIDTH)(event), (-1, 1, SLOT_WIDTH))
    hidden = ops.relu(ops.reshape(hidden, (-1, SLOTS, SLOT_WIDTH)) + context)
    hidden = layers.Dense(16, "relu")(ops.reshape(hidden, (-1, SLOT_WIDTH)))
    return ops.reshape(SlotWeights()(hidden), (-1, SLOTS * len(SHARES)))


def decoded(model: keras.Model) -> keras.Model:
    """The model with the values of `OUTPUTS`."""
    raw = Columns(model.output, OUTPUTS)
    logs = raw.pick(*KINEMATICS, *({name: 1, f"sigma_{name}": 1} for name in KINEMATICS))
    parts = [
        ops.exp(logs),
        ops.softmax(raw.pick(*RADIATION[:3])),
        ops.relu(raw.pick(*RADIATION[3:])),
    ]
    return keras.Model(model.input, ops.concatenate(parts, axis=1))
