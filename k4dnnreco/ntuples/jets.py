# SPDX-License-Identifier: Apache-2.0
"""Dumped ntuples in memory."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np

from k4dnnreco.edm.ragged import Array, lengths, offsets_of
from k4dnnreco.errors import RecoError
from k4dnnreco.io.rootfile import Table
from k4dnnreco.jets import ntuple
from k4dnnreco.jets.features import NAMES
from k4dnnreco.jets.labels import CLASSES
from k4dnnreco.jets.origins import TARGETS
from k4dnnreco.ntuples.opening import open_ntuple

READ_JETS = 20_000  #: at a time


@dataclass
class Jets:
    offsets: Array  #: of the particles, by jet
    values: Array  #: [particles, features.NAMES]
    targets: Array  #: [particles, origins.TARGETS]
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
    def load(cls, locations: Sequence[str], threads: int = 1) -> "Jets":
        opened = (
            open_ntuple(location, ntuple.TREE, ntuple.FORMAT_VERSION, "dump_jets.py")
            for location in locations
        )
        trees, _, sources = map(list, zip(*opened, strict=True))
        if not any(tree.n_entries for tree in trees):
            raise RecoError("the ntuples hold no jets")
        for location, tree in zip(locations, trees, strict=True):
            if lacking := [n for n in (*NAMES, *TARGETS) if f"particle_{n}" not in tree.types]:
                raise RecoError(f"{location} lacks the branch particle_{lacking[0]}: dump it again")

        def per_jet(branch: str) -> Array:
            return np.concatenate([tree.numbers(branch) for tree in trees])

        offsets = offsets_of(per_jet("nparticle"))

        tables = (
            np.empty((offsets[-1], len(NAMES)), np.float32),
            np.empty((offsets[-1], len(TARGETS)), np.int32),
        )

        def fill(tree: Table, first: int) -> None:
            for start in range(0, tree.n_entries, READ_JETS):
                stop = min(start + READ_JETS, tree.n_entries)
                for table, names in zip(tables, (NAMES, TARGETS), strict=True):
                    columns = [tree.read(f"particle_{n}", start, stop)[1]["value"] for n in names]
                    table[offsets[first + start] : offsets[first + stop]] = np.transpose(columns)

        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(fill, trees, np.cumsum([0, *(tree.n_entries for tree in trees)])))
        classes = (per_jet("label")[:, None] == list(CLASSES.values())).argmax(axis=1)
        own = ("sign", "energy", "momentum", "cos_theta", "event")
        return cls(offsets, *tables, classes, sources=sources, **{k: per_jet(k) for k in own})

    def rows(self, jets: Array) -> Array:
        """The places [jets, particles], for jets of one length."""
        length = self.offsets[jets[0] + 1] - self.offsets[jets[0]]
        rows: Array = self.offsets[jets, None] + np.arange(length)
        return rows

    def groups(self, jets: Array, size: int) -> list[Array]:
        """`jets` in groups of one length and at most `size`, by rising length, else in order."""
        counts = lengths(self.offsets)[jets]
        same = (jets[counts == length] for length in np.unique(counts))
        return [
            group[start : start + size] for group in same for start in range(0, len(group), size)
        ]
