# SPDX-License-Identifier: Apache-2.0
"""DD4hep's cell IDs."""

import re
from typing import NamedTuple

import numpy as np

from k4dnnreco.edm.ragged import Array
from k4dnnreco.errors import RecoError

_FIELD = re.compile(r"\s*(\w+)(?::(\d+))?:(-?)(\d+)\s*")


class BitField(NamedTuple):
    start: int
    width: int
    signed: bool

    @classmethod
    def of(cls, encoding: str, name: str, collection: str) -> "BitField":
        """An encoding lists fields as name:width or name:start:width. A signed one has -width."""
        start = 0
        for field in filter(None, map(_FIELD.fullmatch, encoding.split(","))):
            start = int(field[2] or start)
            if field[1] == name:
                return cls(start, int(field[4]), bool(field[3]))
            start += int(field[4])
        raise RecoError(f"the input's metadata has no CellIDEncoding with {name} for {collection}")

    def read(self, cell_ids: Array) -> Array:
        values: Array = (cell_ids.astype(np.int64) >> self.start) & (2**self.width - 1)
        return values - (values >> (self.width - 1) << self.width) if self.signed else values
