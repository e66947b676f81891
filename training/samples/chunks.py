# SPDX-License-Identifier: Apache-2.0
"""Samples made of seeded chunks, each a ROOT file, that a rerun skips."""

import argparse
import hashlib
import json
import re
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from tqdm import tqdm

from k4dnnreco.campaign.cluster import completed
from k4dnnreco.errors import RecoError
from k4dnnreco.io.rootfile import RootFile

CARDS = Path(__file__).parent / "cards"
ATTEMPTS = 4  # Delphes' track covariance code crashes about once in 10,000 events
PYTHIA_SEEDS = 900_000_000
OUTPUT = "out.edm4hep.root"  # DDSim chooses its format by the ending

Range = tuple[float, float]


def draw(span: Range, rng: np.random.Generator) -> float:
    """An energy whose logarithm is uniform."""
    return round(float(np.exp(rng.uniform(*np.log(span)))), 2)


def _with_sourced(card: Path) -> list[Path]:
    """The card, and the files that it sources: those beside it, or else ours."""
    cards = [card]
    for each in cards:
        for name in re.findall(
            r"^\s*source\s+(\S+)", each.read_text(errors="replace"), re.MULTILINE
        ):
            path = next((p for p in (card.parent / name, CARDS / name) if p.is_file()), None)
            if path and path not in cards:
                cards.append(path)
    return cards


@dataclass(frozen=True)
class Chunk:
    """One output file."""

    process: str
    index: int
    events: int


@dataclass(frozen=True)
class Sample:
    """Makes the chunks of one sample in `folder`. A subclass says what to simulate."""

    folder: Path
    card: Path
    seed: int
    program: str

    simulator: ClassVar[str] = "delphes"  #: the flag that names the program
    tree: ClassVar[str] = "Delphes"

    def path(self, chunk: Chunk) -> Path:
        return self.folder / f"{chunk.process}_{chunk.index:04d}.root"

    def prepare(self, chunk: Chunk, seed: int, scratch: Path) -> list[str]:
        """Write the program's input files to `scratch`, and return its arguments."""
        raise NotImplementedError

    def settings(self) -> dict[str, Any]:
        """What the chunks depend on, beside the seed, the card and the program."""
        return {}

    def seeded_card(self, seed: int, scratch: Path) -> str:
        """Write a Delphes card, beside those that it sources."""
        for sourced in _with_sourced(self.card)[1:]:
            shutil.copy(sourced, scratch)
        (scratch / "card.tcl").write_text(f"{self.card.read_text()}\nset RandomSeed {seed}\n")
        return "card.tcl"

    def check(self, scratch: Path) -> None:
        """Refuse a program that would spoil the sample."""

    @property
    def executable(self) -> Path:
        if (found := shutil.which(self.program)) is None:
            raise RecoError(
                f"cannot run {self.program}: put it on PATH or give it with --{self.simulator}"
            )
        return Path(found).absolute()

    def run(
        self, processes: Sequence[str], events: int, chunk_events: int, where: argparse.Namespace
    ) -> None:
        """Bring the folder up to `events` events of each process, and say what it then holds.

        `where` has the flags of the cluster.
        """
        chunks = [
            Chunk(process, index, min(chunk_events, events - start))
            for index, start in enumerate(range(0, events, chunk_events))
            for process in processes
        ]
        self._claim_folder(chunk_events)
        missing = [chunk for chunk in chunks if self._count(self.path(chunk)) < chunk.events]
        if missing:
            with tempfile.TemporaryDirectory(dir=self.folder, prefix=".") as scratch:
                self.check(Path(scratch))
        # Workers may start in another folder, and with another PATH.
        own = replace(
            self,
            folder=self.folder.absolute(),
            card=self.card.absolute(),
            program=str(self.executable),
        )
        made = completed(own._make, missing, where, self.folder)
        errors = [error for _, error in tqdm(made, total=len(missing), disable=None) if error]
        if errors:
            raise errors[0]
        counts = list(filter(None, map(self._count, self.folder.glob("*.root"))))
        print(f"{self.folder} holds {sum(counts)} events in {len(counts)} files")

    def simulate(self, chunk: Chunk, scratch: Path) -> Path:
        output = scratch / OUTPUT
        for attempt in range(ATTEMPTS):
            key = f"{self.seed} {chunk.process} {chunk.index} {attempt}".encode()
            seed = 1 + int.from_bytes(hashlib.sha256(key).digest()[:8]) % (PYTHIA_SEEDS - 1)
            output.unlink(missing_ok=True)
            command = [str(self.executable), *self.prepare(chunk, seed, scratch)]
            result = subprocess.run(
                command, cwd=scratch, capture_output=True, text=True, check=False
            )
            if result.returncode == 0 and self._count(output) == chunk.events:
                return output
        cause = (result.stderr.strip().splitlines() or [f"exit status {result.returncode}"])[-1]
        raise RecoError(f"{self.program} failed {ATTEMPTS} times on {chunk.process}: {cause}")

    def _claim_folder(self, chunk_events: int) -> None:
        """Record what the chunks depend on, and refuse to mix two samples in one folder."""
        settings = self.settings() | {
            "seed": self.seed,
            "chunk_events": chunk_events,
            "card": self.card.name,
            "card_sha256": hashlib.sha256(
                b"".join(map(Path.read_bytes, _with_sourced(self.card)))
            ).hexdigest(),
            f"{self.simulator}_sha256": hashlib.sha256(self.executable.read_bytes()).hexdigest(),
        }
        self.folder.mkdir(parents=True, exist_ok=True)
        record = self.folder / "sample.json"
        if not record.exists() or not any(self.folder.glob("*.root")):
            record.write_text(json.dumps(settings, indent=2) + "\n")
        earlier = json.loads(record.read_text())
        if changed := [key for key in settings if earlier.get(key) != settings[key]]:
            raise RecoError(
                f"{self.folder} holds a sample with another {', '.join(changed)}: "
                f"repeat the settings in {record}, or use a new folder"
            )

    def _make(self, chunk: Chunk) -> None:
        with tempfile.TemporaryDirectory(dir=self.folder, prefix=".") as scratch:
            self.simulate(chunk, Path(scratch)).replace(self.path(chunk))

    def _count(self, path: Path) -> int:
        """0 for a chunk that is missing or damaged, which is then made again."""
        try:
            file = RootFile(str(path))
        except RecoError:
            return 0
        events = file.table(self.tree).n_entries if self.tree in file.table_names else 0
        file.close()
        return events
