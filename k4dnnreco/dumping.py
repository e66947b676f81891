# SPDX-License-Identifier: Apache-2.0
"""What all training ntuples share: one tree, and a header that says how it was made."""

import json
from collections.abc import Mapping
from typing import Any

import awkward as ak
import numpy as np
import uproot

from k4dnnreco.algorithm import Algorithm, Context

HEADER = "k4dnnreco"


class NtupleWriter:
    """Writes the job's output for `owner`.

    A branch has a numpy type, or is a list of records with a type for each field. Entries are
    written once their sizes add up to `basket`.
    """

    def __init__(
        self,
        owner: Algorithm,
        context: Context,
        tree: str,
        version: int,
        branches: Mapping[str, Any],
        basket: int,
    ) -> None:
        self._file = uproot.recreate(context.own_output(owner.name), compression=uproot.ZSTD(1))
        self.header = {"format_version": version} | json.loads(owner.record(context))
        self._tree = self._file.mktree(tree, {name: _type(each) for name, each in branches.items()})
        self._pending: list[Mapping[str, Any]] = []
        self._size, self._basket = 0, basket
        self.entries = 0

    def add(self, entries: Mapping[str, Any], size: int) -> None:
        if count := len(next(iter(entries.values()))):
            self._pending.append(entries)
            self._size, self.entries = self._size + size, self.entries + count
        if self._size >= self._basket:
            self._flush()

    def close(self) -> None:
        self._flush()
        self._file[HEADER] = json.dumps(self.header)
        self._file.close()

    def _flush(self) -> None:
        if self._pending:
            pieces = {name: [each[name] for each in self._pending] for name in self._pending[0]}
            self._tree.extend({name: np.concatenate(each) for name, each in pieces.items()})
        self._pending, self._size = [], 0


def _type(branch: Any) -> Any:
    if not isinstance(branch, dict):
        return branch
    fields = ", ".join(f"{name}: {type_}" for name, type_ in branch.items())
    return ak.types.from_datashape(f"var * {{{fields}}}", highlevel=False)
