# SPDX-License-Identifier: Apache-2.0
"""Dumped DIS ntuples in memory."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from k4dnnreco.dis.ntuple import FORMAT_VERSION, PARTS, TREE, Labelled
from k4dnnreco.errors import RecoError
from k4dnnreco.ntuples.opening import open_ntuple


def read_ntuples(paths: Sequence[str]) -> tuple[Labelled, list[dict[str, Any]]]:
    pieces, headers = zip(*map(read_ntuple, paths), strict=True)
    for path, header in zip(paths, headers, strict=True):
        if header["detector"] != headers[0]["detector"]:
            raise RecoError(f"{path} is from another detector than {paths[0]}")
    return Labelled.joined(pieces) if len(pieces) > 1 else pieces[0], list(headers)


def read_ntuple(path: str) -> tuple[Labelled, dict[str, Any]]:
    """The events and the header of a file that DISDump wrote."""
    with open_ntuple(path, TREE, FORMAT_VERSION, "dump_dis.py") as (table, header, _):
        parts = [np.empty((table.n_entries, *shape), record) for _, record, shape in PARTS]
        for (prefix, record, _shape), part in zip(PARTS, parts, strict=True):
            for name in record.names or ():
                part[name] = table.numbers(prefix + name)
    return Labelled(*parts), header
