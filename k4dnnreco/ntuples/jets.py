# SPDX-License-Identifier: Apache-2.0
"""Dumped jet ntuples in memory."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np

from k4dnnreco.edm.ragged import Array, lengths, offsets_of
from k4dnnreco.errors import RecoError
from k4dnnreco.jets import ntuple
from k4dnnreco.jets.features import NAMES
from k4dnnreco.jets.labels import CLASSES
from k4dnnreco.jets.origins import TARGETS
from k4dnnreco.ntuples.opening import open_ntuple

READ_JETS = 20_000  #: at a time
_OF_JETS = ("nparticle", "label", "sign", "energy", "momentum", "cos_theta", "event")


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
        with ThreadPoolExecutor(threads) as pool:
            sources, files = zip(*pool.map(_read, locations), strict=True)
        pieces = [piece for file in files for piece in file]
        if not pieces:
            raise RecoError("the ntuples hold no jets")
        columns = {name: _joined(pieces, name) for name in list(pieces[0])}
        classes = (columns.pop("label")[:, None] == list(CLASSES.values())).argmax(axis=1)
        offsets = offsets_of(columns.pop("nparticle"))
        return cls(offsets, classes=classes, sources=list(sources), **columns)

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


def _read(location: str) -> tuple[dict[str, Any], list[dict[str, Array]]]:
    """An ntuple's description, and its columns in pieces."""
    with open_ntuple(location, ntuple.TREE, ntuple.FORMAT_VERSION, "dump_jets.py") as opened:
        tree, _, source = opened
        if lacking := [n for n in (*NAMES, *TARGETS) if f"particle_{n}" not in tree.types]:
            raise RecoError(f"{location} lacks the branch particle_{lacking[0]}: dump it again")
        of_jets, pieces = {name: tree.numbers(name) for name in _OF_JETS}, []
        for start in range(0, tree.n_entries, READ_JETS):
            stop = min(start + READ_JETS, tree.n_entries)
            pieces.append({name: column[start:stop] for name, column in of_jets.items()})
            for key, names in (("values", NAMES), ("targets", TARGETS)):
                columns = [tree.read(f"particle_{n}", start, stop)[1]["value"] for n in names]
                pieces[-1][key] = np.stack(columns).T.copy()
    return source, pieces


def _joined(pieces: list[dict[str, Array]], name: str) -> Array:
    """Each piece lets go of its column once that is copied, so none is held twice."""
    ends = np.cumsum([len(piece[name]) for piece in pieces])
    whole = np.empty((ends[-1], *pieces[0][name].shape[1:]), pieces[0][name].dtype)
    for piece, end in zip(pieces, ends, strict=True):
        part = piece.pop(name)
        whole[end - len(part) : end] = part
    return whole
