# SPDX-License-Identifier: Apache-2.0
"""The jets of each step of the training, as the network takes them."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from k4dnnreco.edm.ragged import Array
from k4dnnreco.jets.pairs import PAIR_NAMES, fill_pairs
from k4dnnreco.ntuples.jets import Jets
from k4dnnreco.training.jets.augment import augment

GROUPS_PER_STEP = 6


class Group(NamedTuple):
    """Jets of one length."""

    particles: Tensor
    pairs: Tensor
    classes: Tensor
    sign: Tensor
    targets: Tensor


def steps_of(
    jets: Jets, chosen: Array, batch: int, random: np.random.Generator
) -> list[list[Array]]:
    """`chosen`, shuffled, in steps of up to `batch` jets.

    Length goes with flavour, so each step takes one group from every band of lengths.
    """
    groups = jets.groups(random.permutation(chosen), math.ceil(batch / GROUPS_PER_STEP))
    n_steps = math.ceil(len(groups) / GROUPS_PER_STEP)
    steps: list[list[Array]] = [[] for _ in range(n_steps)]
    for start in range(0, len(groups), n_steps):
        for step, group in zip(random.permutation(n_steps), groups[start:], strict=False):
            steps[step].append(group)
    return steps


def group_of(jets: Jets, chosen: Array, random: np.random.Generator | None, pinned: bool) -> Group:
    """Augmented, if there is `random`. A GPU reads `pinned` memory while it works."""
    rows = jets.rows(chosen)
    block, sign = jets.values.take(rows, axis=0), jets.sign[chosen].astype(np.float32)
    pairs = torch.empty((len(PAIR_NAMES), *rows.shape, rows.shape[1]), pin_memory=pinned)
    fill_pairs(block, pairs.numpy())
    if random:
        block, factor = augment(block, random)
        sign *= factor
    rest = map(torch.from_numpy, (block, jets.classes[chosen], sign, jets.targets.take(rows, 0)))
    particles, *truth = (each.pin_memory() if pinned else each for each in rest)
    return Group(particles, pairs, *truth)


def ahead[T, R](work: Callable[[T], R], tasks: Iterable[T], threads: int) -> Iterator[R]:
    """Like map, with `threads` that work ahead of the caller."""
    if not threads:
        yield from map(work, tasks)
        return
    with ThreadPoolExecutor(threads) as pool:
        started: deque[Future[R]] = deque()
        for task in tasks:
            started.append(pool.submit(work, task))
            if len(started) > 2 * threads:
                yield started.popleft().result()
        yield from (each.result() for each in started)
