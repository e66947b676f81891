# SPDX-License-Identifier: Apache-2.0
"""The campaign record: lines of JSON that are only ever added to.

The first holds the settings. Each later one is a unit of work, and replaces any earlier line for
the same output.
"""

import fcntl
import json
import os
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

from k4dnnreco.errors import RecoError

FORMAT_VERSION = 1
NAME = "campaign.jsonl"
PLANNED, DONE, FAILED = "planned", "done", "failed"


@dataclass(frozen=True)
class Unit:
    """The events `first` to `first + count` of one input. A count of -1 is all."""

    input: str
    output: str  #: within the campaign's folder
    first: int = 0
    count: int = -1
    status: str = PLANNED
    input_bytes: int | None = None
    output_bytes: int | None = None
    events: int = 0
    models: dict[str, str] = field(default_factory=dict)  #: their SHA-256
    counts: dict[str, dict[str, int]] = field(default_factory=dict)
    error: str = ""


class Record:
    """Only one process at a time can hold it."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.path = folder / NAME
        self._file = self.path.open("a+b")
        self.settings: dict[str, Any] | None = None
        self.units: dict[str, Unit] = {}
        try:
            fcntl.lockf(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except (BlockingIOError, PermissionError) as error:
            self._file.close()
            raise RecoError(f"another campaign is running in {folder}") from error

    def __enter__(self) -> Self:
        try:
            self._read()
        except RecoError:
            self._file.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def claim(self, settings: dict[str, Any]) -> None:
        """Settings can change only while nothing is done."""
        settings = json.loads(json.dumps(settings))
        changed = [key for key in settings if (self.settings or {}).get(key) != settings[key]]
        if changed and any(unit.status == DONE for unit in self.units.values()):
            raise RecoError(
                f"{self.path.parent} holds a campaign with other {', '.join(changed)}: repeat "
                f"the settings in the first line of {self.path}, or choose another --output-dir"
            )
        if changed:
            self._file.truncate(0)
            self.settings, self.units = settings, {}
            self._append([{"format_version": FORMAT_VERSION} | settings])

    def add(self, *units: Unit) -> None:
        self._append(list(map(asdict, units)))
        self.units |= {unit.output: unit for unit in units}

    def _append(self, lines: list[dict[str, Any]]) -> None:
        self._file.write("".join(json.dumps(line) + "\n" for line in lines).encode())
        self._file.flush()
        os.fsync(self._file.fileno())

    def _read(self) -> None:
        self._file.seek(0)
        whole, _, torn = self._file.read().rpartition(b"\n")
        try:
            if lines := [json.loads(line) for line in whole.splitlines() if line.strip()]:
                if (version := lines[0]["format_version"]) != FORMAT_VERSION:
                    raise RecoError(
                        f"{self.path} has version {version}; this k4dnnreco reads {FORMAT_VERSION}"
                    )
                self.settings = lines[0]
                self.units = {line["output"]: Unit(**line) for line in lines[1:]}
        except (ValueError, LookupError, TypeError) as error:
            raise RecoError(f"{self.path} is damaged: {error}") from error
        self._file.truncate(self._file.tell() - len(torn))  # of a process that was killed
