# SPDX-License-Identifier: Apache-2.0
"""An output that appears whole or not at all."""

import os
import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Self

from k4dnnreco.errors import RecoError
from k4dnnreco.io.locations import is_url

PREFIX = ".k4dnnreco-"


class Staging:
    """A hidden folder beside the output. `file` in it becomes the output on `commit`."""

    def __init__(self, output: str, inputs: Iterable[str]) -> None:
        if is_url(output):
            raise RecoError(f"the output must be a local file, not {output}")
        self.output = Path(output).expanduser().resolve()
        if self.output.exists():
            if not self.output.is_file():
                raise RecoError(f"the output {output} exists and is not a regular file")
            if any(not is_url(name) and self.output.samefile(name) for name in inputs):
                raise RecoError(f"the output {output} is also an input: choose another name")
        try:
            self.output.parent.mkdir(parents=True, exist_ok=True)
            self.folder = Path(tempfile.mkdtemp(prefix=PREFIX, dir=self.output.parent))
        except OSError as error:
            raise self._cannot_write(error) from error
        self.file = self.folder / "output.root"

    def commit(self) -> None:
        with self.file.open("rb") as file:
            os.fsync(file.fileno())  # a network file system reports a full disk only now
        self.file.replace(self.output)

    def discard(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.discard()
        if isinstance(error, OSError) and str(error.filename or self.folder).startswith(
            str(self.folder)
        ):
            raise self._cannot_write(error) from error

    def _cannot_write(self, error: OSError) -> RecoError:
        return RecoError(f"cannot write {self.output}: {error.strerror or error}")
