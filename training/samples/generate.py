# SPDX-License-Identifier: Apache-2.0
"""Generate ZH samples with Pythia 8 and Delphes, in seeded chunks that a rerun skips."""

import hashlib
import json
import shutil
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from tqdm import tqdm

from k4dnnreco.errors import RecoError
from k4dnnreco.io.rootfile import RootFile
from k4dnnreco.training.samples.cards import delphes_card, pythia_settings
from k4dnnreco.training.samples.checks import check_impact_parameters

ATTEMPTS = 4  # Delphes' track covariance code crashes about once in 10,000 events
PROBE_EVENTS = 200  # enough b events to tell a faulty Delphes from a sound one
PYTHIA_SEEDS = 900_000_000


@dataclass(frozen=True)
class Chunk:
    """One output file."""

    decay: str
    index: int
    events: int


@dataclass(frozen=True)
class Generator:
    """Makes the chunks of one sample in `folder`."""

    folder: Path
    card: Path
    seed: int
    program: str = "DelphesPythia8"

    @property
    def executable(self) -> Path:
        if (found := shutil.which(self.program)) is None:
            raise RecoError(f"cannot run {self.program}: put it on PATH or give it with --delphes")
        return Path(found).absolute()

    def path(self, chunk: Chunk) -> Path:
        return self.folder / f"nunuH{chunk.decay}_{chunk.index:04d}.root"

    def run(self, decays: list[str], events: int, chunk_events: int, workers: int) -> list[Path]:
        """Bring the folder up to `events` events of each decay. Returns the sample's files."""
        chunks = [
            Chunk(decay, index, min(chunk_events, events - start))
            for index, start in enumerate(range(0, events, chunk_events))
            for decay in decays
        ]
        self._claim_folder(chunk_events)
        missing = [chunk for chunk in chunks if _count_events(self.path(chunk)) < chunk.events]
        if missing:
            with tempfile.TemporaryDirectory(dir=self.folder, prefix=".") as scratch:
                probe = self._simulate(Chunk("bb", -1, PROBE_EVENTS), Path(scratch))
                check_impact_parameters(probe)
        with ThreadPoolExecutor(workers) as pool:
            for _ in tqdm(pool.map(self._make, missing), total=len(missing), disable=None):
                pass
        return [self.path(chunk) for chunk in chunks]

    def _claim_folder(self, chunk_events: int) -> None:
        """Record what the chunks depend on, and refuse to mix two samples in one folder."""
        settings = {
            "seed": self.seed,
            "chunk_events": chunk_events,
            "card": self.card.name,
            "card_sha256": hashlib.sha256(self.card.read_bytes()).hexdigest(),
            "delphes_sha256": hashlib.sha256(self.executable.read_bytes()).hexdigest(),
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
            self._simulate(chunk, Path(scratch)).replace(self.path(chunk))

    def _simulate(self, chunk: Chunk, scratch: Path) -> Path:
        card, settings, output = scratch / "card.tcl", scratch / "zh.cmnd", scratch / "out.root"
        for attempt in range(ATTEMPTS):
            key = f"{self.seed} {chunk.decay} {chunk.index} {attempt}".encode()
            seed = 1 + int.from_bytes(hashlib.sha256(key).digest()[:8]) % (PYTHIA_SEEDS - 1)
            card.write_text(delphes_card(self.card, seed))
            settings.write_text(pythia_settings(chunk.decay, chunk.events, seed))
            output.unlink(missing_ok=True)
            command = [str(self.executable), card.name, settings.name, output.name]
            result = subprocess.run(
                command, cwd=scratch, capture_output=True, text=True, check=False
            )
            if result.returncode == 0 and _count_events(output) == chunk.events:
                return output
        cause = (result.stderr.strip().splitlines() or [f"exit status {result.returncode}"])[-1]
        raise RecoError(f"{self.program} failed {ATTEMPTS} times on H -> {chunk.decay}: {cause}")


def _count_events(path: Path) -> int:
    """0 for a chunk that is missing or damaged, which is then made again."""
    try:
        file = RootFile(str(path))
    except RecoError:
        return 0
    events = file.table("Delphes").n_entries if "Delphes" in file.table_names else 0
    file.close()
    return events
