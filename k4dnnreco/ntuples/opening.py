# SPDX-License-Identifier: Apache-2.0
"""Opening a dumped ntuple."""

import json
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from k4dnnreco.dumping import HEADER
from k4dnnreco.errors import RecoError
from k4dnnreco.io.rootfile import RootFile


def is_ntuple(location: str, tree: str) -> bool:
    with closing(RootFile(location)) as file:
        return _holds(file, tree)


def _holds(file: RootFile, tree: str) -> bool:
    return HEADER in file.classes and tree in file.table_names


@contextmanager
def open_ntuple(
    location: str, tree: str, version: int, options: str
) -> Iterator[tuple[Any, dict[str, Any], dict[str, Any]]]:
    """Its table, its header, and its name, size and detector for a card. `options` dumps it."""
    with closing(RootFile(location)) as file:
        if not _holds(file, tree):
            raise RecoError(f"{location} is no ntuple of {options}: make one with that")
        with file.guard():
            header = json.loads(file.directory[HEADER])
        if header["format_version"] != version:
            raise RecoError(
                f"{location} has ntuple version {header['format_version']}; "
                f"this k4dnnreco reads {version}"
            )
        table, name = file.table(tree), Path(location).name
        source = {"name": name, "entries": table.n_entries, "detector": header["detector"]}
        # The bytes tell a checkpoint that the same events were dumped in another way.
        yield table, header, source | {"bytes": file.size}
