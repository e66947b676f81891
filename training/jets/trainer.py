# SPDX-License-Identifier: Apache-2.0
"""The training loop. It is seeded step by step, so a resumed run ends as an unbroken one does."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from k4dnnreco.edm.ragged import Array
from k4dnnreco.jets.features import NAMES
from k4dnnreco.jets.labels import CLASSES
from k4dnnreco.ntuples.jets import Jets
from k4dnnreco.training.descent import Descent, device
from k4dnnreco.training.jets.augment import augment
from k4dnnreco.training.jets.batches import GROUPS_PER_STEP, Group, ahead, group_of, steps_of
from k4dnnreco.training.jets.losses import jet_loss, track_loss
from k4dnnreco.training.jets.network import ParticleTransformer, Probabilities, Shape
from k4dnnreco.training.replay import Replayed

HELD_OUT = 40  #: one event in this many is kept for validation


@dataclass(frozen=True)
class Settings:
    epochs: int = 10
    learning_rate: float = 2e-3
    seed: int = 0
    precision: str = "float32"
    compiled: bool = False
    batch: int = 384  #: jets in a step
    shape: Shape = field(default_factory=Shape)
    jets: int = 0  #: how many to train on, or 0 for all
    start: str = ""  #: the hash of the model that it starts from


class Trainer:
    def __init__(
        self,
        jets: Jets,
        settings: Settings,
        checkpoint: Path,
        weights: dict[str, Tensor] | None = None,
    ) -> None:
        self.jets, self.settings, self.device = jets, settings, device()
        held_out = jets.event % HELD_OUT == HELD_OUT - 1
        self.training, self.validation = np.flatnonzero(~held_out), np.flatnonzero(held_out)
        if settings.jets:
            shuffled = np.random.default_rng(settings.seed).permutation(self.training)
            self.training = np.sort(shuffled[: settings.jets])

        torch.manual_seed(settings.seed)
        self.network = ParticleTransformer(settings.shape)
        if weights:
            self.network.load_state_dict(weights)
        sample = jets.values[:: 1 + len(jets.values) // 10**6, None]
        self.network.fit_scaling(
            torch.from_numpy(augment(sample, np.random.default_rng(0))[0][:, 0])
        )
        self.network.to(self.device)
        counts = np.bincount(jets.classes[self.training], minlength=len(CLASSES))
        shares = np.where(counts, counts / counts.max(), 1).astype(np.float32)
        self.log_shares = torch.from_numpy(np.log(shares)).to(self.device)
        self._loss, self._on_gpu = torch.zeros((), device=self.device), self.device.type == "cuda"
        # Beside a GPU, all threads but the one that drives it prepare its jets.
        self._threads = (torch.get_num_threads() - 1) * self._on_gpu
        self._compiled = torch.compile(self._losses, dynamic=True, disable=not settings.compiled)
        self.steps_per_epoch = len(self._steps(0))
        steps, identity = settings.epochs * self.steps_per_epoch, {"ntuples": jets.sources}
        self.descent = Descent(
            self.network, settings.learning_rate, steps, checkpoint, asdict(settings) | identity
        )

    def run(self) -> None:
        learn: Callable[..., None] = Replayed(self._learn) if self._on_gpu else self._learn
        for epoch in range(self.descent.step // self.steps_per_epoch, self.settings.epochs):
            steps = self._steps(epoch)[self.descent.step % self.steps_per_epoch :]
            self._loss.zero_()
            for groups in ahead(self._groups, enumerate(steps, self.descent.step), self._threads):
                for group in groups:
                    learn(*group)
                self.descent.descend()
            self.descent.save()
            loss = float(self._loss) / sum(len(group) for step in steps for group in step)
            report = f"epoch {epoch + 1} of {self.settings.epochs}: loss {loss:.4f}"
            if len(self.validation):
                truth = self.jets.classes[self.validation, None]
                right = np.take_along_axis(self.predict(self.validation), truth, axis=1)
                report += f", validation loss {-np.log(right).mean():.4f}"
            print(report, flush=True)

    @torch.no_grad()
    def predict(self, jets: Array) -> Array:
        """The probabilities [jets, classes]."""
        scores = np.empty((len(self.jets), len(CLASSES)), np.float32)
        places = self.jets.groups(jets, 1 + self.settings.batch // GROUPS_PER_STEP)
        groups = ahead(lambda p: group_of(self.jets, p, None, self._on_gpu), places, self._threads)
        for place, group in zip(places, groups, strict=True):
            inputs = (each.to(self.device) for each in (group.particles, group.pairs))
            scores[place] = Probabilities(self.network)(*inputs)[:, :-1].cpu().numpy()
        chosen: Array = scores[jets]
        return chosen

    def _steps(self, epoch: int) -> list[list[Array]]:
        random = np.random.default_rng([self.settings.seed, epoch])
        return steps_of(self.jets, self.training, self.settings.batch, random)

    def _groups(self, step: tuple[int, list[Array]]) -> list[Group]:
        random = np.random.default_rng([self.settings.seed, step[0], 1])
        return [group_of(self.jets, chosen, random, self._on_gpu) for chosen in step[1]]

    def _learn(self, *group: Tensor) -> None:
        """Add a group's part to the gradients."""
        # Each size of 1 would be compiled anew.
        of_jets, of_tracks = (self._compiled if min(group[0].shape) > 1 else self._losses)(*group)
        ((of_jets + of_tracks) / self.settings.batch).backward()
        self._loss += of_jets.detach()

    def _losses(
        self, particles: Tensor, pairs: Tensor, classes: Tensor, sign: Tensor, targets: Tensor
    ) -> tuple[Tensor, Tensor]:
        with torch.autocast(
            self.device.type, torch.bfloat16, self.settings.precision == "bfloat16"
        ):
            guesses = self.network(particles, pairs)
        of_tracks = track_loss(guesses, targets, particles[..., NAMES.index("has_track")])
        return jet_loss(guesses.jet, classes, sign, self.log_shares), of_tracks
