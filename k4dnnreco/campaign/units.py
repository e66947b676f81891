# SPDX-License-Identifier: Apache-2.0
"""Splitting a campaign's inputs into units, each with an output of its own."""

import glob
import hashlib
import os
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from k4dnnreco.campaign.record import DONE, Record, Unit
from k4dnnreco.errors import RecoError
from k4dnnreco.io.locations import expand, is_url
from k4dnnreco.io.reader import open_source

FEWEST_EVENTS = 100  #: in a part of a file, since each job takes seconds to start


def listed(path: Path) -> list[str]:
    """A file list: a path, glob or URL on each line, relative to the list. `#` starts a comment."""
    try:
        lines = map(str.strip, path.read_text("utf-8-sig").splitlines())
    except UnicodeDecodeError as error:
        raise RecoError(f"{path} is no list of files in UTF-8: {error}") from error
    names = (line.removeprefix("file://") for line in lines if line and not line.startswith("#"))
    found = []
    for name in names:
        location = name if is_url(name) else str(path.parent / os.path.expanduser(name))
        found += expand(location) if glob.has_magic(name) else [location]
    return found


def inputs_of(patterns: Sequence[str], lists: Sequence[Path]) -> list[str]:
    """Each file once, by its real path. One that a list names and that is missing fails later."""
    names = [*expand(patterns), *(name for path in lists for name in listed(path))]
    return list(dict.fromkeys(name if is_url(name) else os.path.realpath(name) for name in names))


def size_of(location: str) -> int | None:
    return os.path.getsize(location) if os.path.isfile(location) else None


def plan(record: Record, inputs: list[str], workers: int) -> None:
    """Add units for the inputs that the record lacks."""
    folder, known = record.path.parent, {unit.input for unit in record.units.values()}
    new, units = [name for name in inputs if name not in known], []
    _check_known(record, inputs, new)
    taken = Counter(map(_stem, [*known, *new]))
    for name in new:
        stem = _stem(name)
        if taken[stem] > 1:
            stem += "-" + hashlib.sha256(os.fsencode(name)).hexdigest()[:8]
        cuts = _cuts(name, -(-workers // len(inputs)))
        parts = [
            Unit(name, f"{stem}.{a}-{b - 1}.root", a, b - a, input_bytes=size_of(name))
            for a, b in pairwise(cuts)
        ]
        units += parts if len(parts) > 1 else [Unit(name, f"{stem}.root")]
    names = Counter([*record.units, *(unit.output for unit in units)])
    for unit in units:
        if os.path.lexists(folder / unit.output) or names[unit.output] > 1:
            raise RecoError(
                f"{folder / unit.output} is taken, and not by {unit.input}: "
                "choose another --output-dir"
            )
    record.add(*units)


def is_done(unit: Unit, folder: Path) -> bool:
    """An output that was deleted or cut short is made again."""
    return unit.status == DONE and size_of(str(folder / unit.output)) == unit.output_bytes


def _check_known(record: Record, inputs: list[str], new: list[str]) -> None:
    """Refuse what would process events twice, or never."""
    wanted, by_stem = set(inputs), {_stem(name): name for name in new}
    for unit in record.units.values():
        if unit.input in wanted:
            is_fixed = unit.status == DONE or unit.count >= 0
            if is_fixed and size_of(unit.input) not in (None, unit.input_bytes):
                raise RecoError(f"{unit.input} has changed since this campaign took it up")
        elif unit.status == DONE and (other := by_stem.get(_stem(unit.input))):
            sizes = {size_of(other), unit.input_bytes}
            if None in sizes or len(sizes) == 1:
                raise RecoError(
                    f"{other} looks like {unit.input}, which is done: give it by that path, or "
                    "give both if they differ"
                )


def _stem(location: str) -> str:
    return location.rpartition("/")[2].partition("?")[0].removesuffix(".root").lstrip(".")


def _cuts(location: str, parts: int) -> list[int]:
    """No cuts for a file that cannot be opened, whose job will say why."""
    if parts == 1:
        return []
    try:
        source = open_source(location)
    except RecoError:
        return []
    source.file.close()
    parts = max(min(parts, source.n_events // FEWEST_EVENTS), 1)
    return [source.n_events * i // parts for i in range(parts + 1)]
