# SPDX-License-Identifier: Apache-2.0
"""From what users type to the files that they mean."""

import glob
import os
from collections.abc import Iterable

import fsspec

from k4dnnreco.errors import RecoError

Location = str | os.PathLike[str]


def is_url(location: str) -> bool:
    return "://" in location


def expand(patterns: Location | Iterable[Location]) -> list[str]:
    """Paths and URLs in the order given, with the matches of each glob sorted by name."""
    locations = []
    for given in [patterns] if isinstance(patterns, str | os.PathLike) else patterns:
        pattern = os.path.expanduser(os.fspath(given).removeprefix("file://"))
        if is_url(pattern) and "*" in pattern:
            try:
                matches = sorted(file.full_name for file in fsspec.open_files(pattern))
            except Exception as error:  # each protocol has its own
                raise RecoError(f"cannot list {pattern}: {error}") from error
        elif is_url(pattern) or os.path.exists(pattern):
            matches = [pattern]
        else:
            matches = sorted(glob.glob(pattern, recursive=True))
        if not matches:
            cause = "matches no file" if glob.has_magic(pattern) else "does not exist"
            raise RecoError(f"{pattern} {cause}")
        locations += matches
    return locations
