# SPDX-License-Identifier: Apache-2.0
"""Opening a dumped ntuple."""

import json
from pathlib import Path
from typing import Any

from k4dnnreco.dumping import HEADER
from k4dnnreco.errors import RecoError
from k4dnnreco.io.rootfile import RootFile


def is_ntuple(location: str, tree: str) -> bool:
    file = RootFile(location)
    found = _holds(file, tree)
    file.close()
    return found


def _holds(file: RootFile, tree: str) -> bool:
    return HEADER in file.classes and tree in file.table_names


def open_ntuple(
    location: str, tree: str, version: int, options: str
) -> tuple[Any, dict[str, Any], dict[str, Any]]:
    """Its table, its header, and its name, size and detector for a card. `options` dumps it."""
    file = RootFile(location)
    if not _holds(file, tree):
        raise RecoError(f"{file.location} is no ntuple of {options}: make one with that")
    with file.guard():
        header = json.loads(file.directory[HEADER])
    if header["format_version"] != version:
        raise RecoError(
            f"{file.location} has ntuple version {header['format_version']}; "
            f"this k4dnnreco reads {version}"
        )
    table = file.table(tree)
    source = {
        "name": Path(location).name,
        "entries": table.n_entries,
        "detector": header["detector"],
    }
    return table, header, source
