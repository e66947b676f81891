# SPDX-License-Identifier: Apache-2.0
"""Running a weaver network on many jets at a time, without its padding."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import chain, product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from k4dnnreco.edm.ragged import Array, lengths, offsets_of
from k4dnnreco.errors import RecoError
from k4dnnreco.jets.weaver.preprocessing import Tensor
from k4dnnreco.models.model import open_session

PAIRS_PER_CALL = 12_288  #: keeps the network's work inside the processor's cache
FLOORS = (1, 8, 17, 33)  #: least lengths to try, for networks that look at k neighbours
TOLERANCE = 5e-6


class Plan(NamedTuple):
    session: Any
    floor: int | None  #: the least length of a list, or None to keep the file's padding
    batched: bool


class Lists(NamedTuple):
    """Of some jets."""

    offsets: Mapping[str, Array]  #: for each list of particles
    rows: Mapping[str, Array]  #: for each input, as Tensor.scaled gives them


class WeaverNetwork:
    """`lists` says which list of particles each tensor describes.

    It keeps the quickest way that gives the padded scores for some made-up jets.
    """

    def __init__(self, path: Path, tensors: dict[str, Tensor], lists: dict[str, str]) -> None:
        self.path, self.content = path, path.read_bytes()
        self.padded = Plan(session := open_session(self.content, path), None, False)
        wanted = [each.name for each in session.get_inputs()]
        if lacking := [name for name in wanted if name not in tensors]:
            raise RecoError(
                f"{path} takes {', '.join(lacking)}, which its preprocessing file lacks"
            )
        self.tensors, self.lists = {name: tensors[name] for name in wanted}, lists
        self._first = {lists[name]: name for name in reversed(wanted)}
        probe = self._probe()
        try:
            expected = self.scores(probe, self.padded)
        except RecoError as error:
            raise RecoError(f"{error}. Is this the model's own preprocessing file?") from error
        self.n_classes = expected.shape[1]
        self.plan = next(
            (p for p in self._plans() if self._agrees(p, probe, expected)), self.padded
        )

    def scores(self, jets: Lists, plan: Plan | None = None) -> Array:
        """Shape [jets, classes]. Jets whose lists have the same lengths run together."""
        plan = plan or self.plan
        sizes = []
        for list_, name in self._first.items():
            tensor = self.tensors[name]
            floor = max(tensor.shortest, 1) if plan.floor is None else plan.floor
            sizes.append(
                np.minimum(np.maximum(lengths(jets.offsets[list_]), floor), tensor.longest)
            )
        alike = defaultdict(list)
        for jet, size in enumerate(zip(*(each.tolist() for each in sizes), strict=True)):
            alike[size].append(jet)
        order, results = [], []
        for size, members in alike.items():
            step = max(1, PAIRS_PER_CALL // sum(size) ** 2) if plan.batched else 1
            for start in range(0, len(members), step):
                order += (group := members[start : start + step])
                sized = dict(zip(self._first, size, strict=True))
                results.append(self._run(plan, jets, np.array(group), sized))
        return (
            np.concatenate(results)[np.argsort(order)] if order else np.zeros((0, self.n_classes))
        )

    def _run(self, plan: Plan, jets: Lists, group: Array, sizes: dict[str, int]) -> Array:
        places = {}
        for list_, size in sizes.items():
            offsets = jets.offsets[list_]
            place = offsets[group, None] + np.arange(size)
            places[list_] = np.where(place < offsets[group + 1, None], place, -1)
        inputs = {
            name: np.ascontiguousarray(jets.rows[name][places[self.lists[name]]].transpose(0, 2, 1))
            for name in self.tensors
        }
        try:
            scores: Array = plan.session.run(None, inputs)[0].reshape(len(group), -1)
        except Exception as error:  # onnxruntime's errors share no other base
            raise RecoError(f"{self.path} does not run: {error}") from error
        return scores

    def _plans(self) -> Iterator[Plan]:
        longest = max(tensor.longest for tensor in self.tensors.values())
        for session in self._sessions():
            for batched, floor in product((True, False), FLOORS):
                if floor < longest:
                    yield Plan(session, floor, batched)
        yield self.padded._replace(batched=True)

    def _sessions(self) -> Iterator[Any]:
        from k4dnnreco.jets.weaver.scattering import quickened  # noqa: PLC0415
        from k4dnnreco.jets.weaver.unbaking import freed  # noqa: PLC0415

        total = sum(self.tensors[name].longest for name in self._first.values())
        variants = freed(self.content, list(self._first.values()), total)
        for variant in chain([self.content], variants):
            for content in filter(None, (quickened(variant), variant)):
                try:
                    yield (
                        self.padded.session
                        if content is self.content
                        else open_session(content, self.path)
                    )
                except RecoError:
                    continue

    def _agrees(self, plan: Plan, probe: Lists, expected: Array) -> bool:
        try:
            return bool(np.allclose(self.scores(probe, plan), expected, 0, TOLERANCE))
        except RecoError:
            return False

    def _probe(self) -> Lists:
        """Values are of order 1. A mask is 1, and the last of four variables is an energy."""
        random, counts = np.random.default_rng(0), np.array([2, 2, 5, 5, 12, 21, 36])
        rows = {}
        for name, tensor in self.tensors.items():
            values = random.normal(size=(counts.sum(), len(tensor.variables)))
            if values.shape[1] == 4:
                values[:, 3] = np.linalg.norm(values[:, :3], axis=1) + 0.1
            values[:, ["_mask" in variable for variable in tensor.variables]] = 1
            rows[name] = np.vstack([values, tensor.constants["pad"]]).astype(np.float32)
        return Lists(dict.fromkeys(self._first, offsets_of(counts)), rows)
