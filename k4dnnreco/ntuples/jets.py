# SPDX-License-Identifier: Apache-2.0
"""Dumped ntuples in memory."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from k4dnnreco.edm.ragged import Array, lengths, offsets_of
from k4dnnreco.errors import RecoError
from k4dnnreco.jets import ntuple
from k4dnnreco.jets.features import NAMES
from k4dnnreco.jets.labels import CLASSES
from k4dnnreco.ntuples.opening import open_ntuple


@dataclass
class Jets:
    offsets: Array  #: of the particles, by jet
    values: Array  #: [particles, features.NAMES]
    classes: Array  #: each jet's place in CLASSES
    sign: Array  #: 1 for a quark, -1 for an antiquark, or 0
    energy: Array
    momentum: Array
    cos_theta: Array
    event: Array
    sources: list[dict[str, Any]]  #: the name, size and detector of each ntuple

    def __len__(self) -> int:
        return len(self.classes)

    @classmethod
    def load(cls, locations: Sequence[str]) -> "Jets":
        opened = (
            open_ntuple(location, ntuple.TREE, ntuple.FORMAT_VERSION, "dump_jets.py")
            for location in locations
        )
        trees, _, sources = map(list, zip(*opened, strict=True))
        if not any(tree.n_entries for tree in trees):
            raise RecoError("the ntuples hold no jets")

        def per_jet(branch: str) -> Array:
            return np.concatenate([tree.numbers(branch) for tree in trees])

        offsets = offsets_of(per_jet("nparticle"))
        values, row = np.empty((offsets[-1], len(NAMES)), np.float32), 0
        for tree in trees:
            for start in range(0, tree.n_entries, 20_000):
                stop = min(start + 20_000, tree.n_entries)
                columns = [tree.read(f"particle_{name}", start, stop)[1]["value"] for name in NAMES]
                values[row : row + len(columns[0])] = np.transpose(columns)
                row += len(columns[0])
        classes = (per_jet("label")[:, None] == list(CLASSES.values())).argmax(axis=1)
        own = ("sign", "energy", "momentum", "cos_theta", "event")
        return cls(offsets, values, classes, sources=sources, **{key: per_jet(key) for key in own})

    def block(self, jets: Array) -> Array:
        """[jets, particles, features], for jets of one length."""
        length = self.offsets[jets[0] + 1] - self.offsets[jets[0]]
        block: Array = self.values[self.offsets[jets, None] + np.arange(length)]
        return block

    def groups(self, jets: Array, size: int) -> list[Array]:
        """`jets` in groups of one length and at most `size`, by rising length, else in order."""
        counts = lengths(self.offsets)[jets]
        same = (jets[counts == length] for length in np.unique(counts))
        return [
            group[start : start + size] for group in same for start in range(0, len(group), size)
        ]
