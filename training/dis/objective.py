# SPDX-License-Identifier: Apache-2.0
"""What our network learns: its targets and its loss."""

from typing import Any

import keras
import numpy as np
from keras import ops

from k4dnnreco.dis.metrics import ONE_SIGMA, Y_BINS
from k4dnnreco.dis.network import KINEMATICS
from k4dnnreco.dis.ntuple import Labelled
from k4dnnreco.edm.ragged import Array

SPECTRUM_BIN, STEEPEST_RISE, FEWEST_IN_BIN = 0.01, 2.0, 100  #: in ln Q2
BIAS_PENALTY, COVERAGE_PENALTY = 2.0, 8.0


def targets(labelled: Labelled) -> Array:
    truth = labelled.truth
    logs = [np.log(truth[name]) for name in KINEMATICS]
    columns = [*logs, truth["class"], np.clip(truth["pT_bal"], 0, 1), _smoothing(logs[1])]
    return np.stack(columns, axis=1, dtype=np.float32)


def _smoothing(log_q2: Array) -> Array:
    """Weights that level the steps which generation cuts leave in the Q2 spectrum.

    The network would learn a step, and move events across it.
    """
    bins = ((log_q2 - log_q2.min()) / SPECTRUM_BIN).astype(np.int64)
    counts = np.bincount(bins)
    allowance = np.exp(STEEPEST_RISE * SPECTRUM_BIN * np.arange(len(counts)))
    ceiling = np.minimum.accumulate(np.maximum(counts, FEWEST_IN_BIN) / allowance) * allowance
    weights: Array = np.minimum(ceiling[bins] / counts[bins], 1)
    weights /= weights.mean()
    return weights


def loss(truth: Any, raw: Any) -> Any:
    """For each event.

    Values learn by their pulls: half as a median, half by Cauchy's likelihood, which narrows the
    core. Errors learn the 68 % quantile of the miss, so they cover whatever the tails are.
    """
    log_ratio, log_sigma, weight = raw[:, :3] - truth[:, :3], raw[:, 3:6], truth[:, 5]
    pull = log_ratio * ops.stop_gradient(ops.exp(-ops.maximum(log_sigma, -7.0)))
    location = 0.5 * ops.sqrt(ops.square(pull) + 1e-4) + 0.75 * ops.log1p(ops.square(pull))
    miss = ops.abs(ops.exp(ops.minimum(-log_ratio, 5.0)) - 1) + 1e-5  # as a share of the answer
    excess = ops.stop_gradient(ops.log(miss)) - log_sigma
    scale = ops.maximum(ONE_SIGMA * excess, (ONE_SIGMA - 1) * excess)
    # The last term has no gradient. With it the loss reads as a likelihood, and falls as errors do.
    likelihood = ops.sum(location + 2 * scale + ops.stop_gradient(log_sigma), axis=1)
    classes = keras.losses.sparse_categorical_crossentropy(truth[:, 3], raw[:, 6:9], True)
    balance = ops.abs(raw[:, 9] - truth[:, 4])

    bias = _by_true_y(ops.tanh(3 * pull), truth[:, 2], weight)
    coverage = _by_true_y(ops.sigmoid(-10 * excess) - ONE_SIGMA, truth[:, 2], weight)
    penalties = BIAS_PENALTY * bias + COVERAGE_PENALTY * coverage
    return weight * (likelihood + classes + 10 * balance + penalties)


def _by_true_y(values: Any, log_y: Any, weight: Any) -> Any:
    """Each event's values times the mean of the other events in its bin, summed over x, Q2 and y.

    On average that is the square of the bin's mean. An answer that is right for all events that
    look alike is still biased in a bin of the true y, where the resolution is poor.
    """
    low, high = np.log(Y_BINS).T.astype(np.float32)
    inside = ops.cast((log_y[:, None] > low) & (log_y[:, None] <= high), "float32")
    weighted = ops.concatenate([values, ops.ones_like(values[:, :1])], axis=1) * weight[:, None]
    others = ops.matmul(inside, ops.matmul(ops.transpose(inside), weighted)) - weighted
    means = others[:, :3] / ops.maximum(others[:, 3:], 10.0)
    return ops.sum(values * means, axis=1) * ops.sum(inside, axis=1)
