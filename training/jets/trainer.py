# SPDX-License-Identifier: Apache-2.0
"""The training loop. It is seeded step by step, so a resumed run ends as an unbroken one does."""

import math
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from k4dnnreco.edm.ragged import Array
from k4dnnreco.jets.features import NAMES
from k4dnnreco.jets.labels import CLASSES
from k4dnnreco.jets.pairs import pair_features
from k4dnnreco.ntuples.jets import Jets
from k4dnnreco.training.descent import Descent, device
from k4dnnreco.training.jets.augment import augment
from k4dnnreco.training.jets.losses import jet_loss, track_loss
from k4dnnreco.training.jets.network import ParticleTransformer, Probabilities, Shape

HELD_OUT = 40  #: one event in this many is kept for validation
GROUP_JETS, GROUPS_PER_STEP = 64, 6


@dataclass(frozen=True)
class Settings:
    epochs: int = 10
    learning_rate: float = 2e-3
    seed: int = 0
    precision: str = "float32"
    compiled: bool = False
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
        (self.log_shares,) = self._tensors(
            np.log(np.where(counts, counts / counts.max(), 1), dtype="f4")
        )
        self._compiled = torch.compile(self._losses, dynamic=True, disable=not settings.compiled)
        self.steps_per_epoch = len(self._steps(0))
        steps, identity = settings.epochs * self.steps_per_epoch, {"ntuples": jets.sources}
        self.descent = Descent(
            self.network, settings.learning_rate, steps, checkpoint, asdict(settings) | identity
        )

    def run(self) -> None:
        for epoch in range(self.descent.step // self.steps_per_epoch, self.settings.epochs):
            steps = self._steps(epoch)[self.descent.step % self.steps_per_epoch :]
            losses = list(map(self._train, steps))
            self.descent.save()
            report = f"epoch {epoch + 1} of {self.settings.epochs}: loss {np.mean(losses):.4f}"
            if len(self.validation):
                truth = self.jets.classes[self.validation, None]
                right = np.take_along_axis(self.predict(self.validation), truth, axis=1)
                report += f", validation loss {-np.log(right).mean():.4f}"
            print(report, flush=True)

    @torch.no_grad()
    def predict(self, jets: Array) -> Array:
        """The probabilities [jets, classes]."""
        scores = np.empty((len(self.jets), len(CLASSES)), np.float32)
        for group in self.jets.groups(jets, GROUP_JETS):
            block = self.jets.values[self.jets.rows(group)]
            inputs = self._tensors(block, pair_features(block))
            scores[group] = Probabilities(self.network)(*inputs)[:, :-1].cpu().numpy()
        chosen: Array = scores[jets]
        return chosen

    def _tensors(self, *arrays: Array) -> list[Tensor]:
        return [torch.from_numpy(each).to(self.device) for each in arrays]

    def _steps(self, epoch: int) -> list[list[Array]]:
        """Length goes with flavour, so each step takes one group from every band of lengths."""
        random = np.random.default_rng([self.settings.seed, epoch])
        groups = self.jets.groups(random.permutation(self.training), GROUP_JETS)
        n_steps = math.ceil(len(groups) / GROUPS_PER_STEP)
        steps: list[list[Array]] = [[] for _ in range(n_steps)]
        for start in range(0, len(groups), n_steps):
            for step, group in zip(random.permutation(n_steps), groups[start:], strict=False):
                steps[step].append(group)
        return steps

    def _train(self, groups: list[Array]) -> float:
        random = np.random.default_rng([self.settings.seed, self.descent.step, 1])
        n_jets, total = sum(map(len, groups)), torch.zeros((), device=self.device)
        for group in groups:
            rows = self.jets.rows(group)
            block = self.jets.values[rows]
            mirrored, factor = augment(block, random)
            truth = (
                self.jets.classes[group],
                self.jets.sign[group] * factor,
                self.jets.targets[rows],
            )
            # Each size of 1 would be compiled anew.
            losses = self._compiled if min(rows.shape) > 1 else self._losses
            of_jets, of_tracks = losses(*self._tensors(mirrored, pair_features(block), *truth))
            ((of_jets + of_tracks) / n_jets).backward()
            total += of_jets.detach() / n_jets
        self.descent.descend()
        return float(total)

    def _losses(
        self, particles: Tensor, pairs: Tensor, classes: Tensor, sign: Tensor, targets: Tensor
    ) -> tuple[Tensor, Tensor]:
        with torch.autocast(
            self.device.type, torch.bfloat16, self.settings.precision == "bfloat16"
        ):
            guesses = self.network(particles, pairs)
        of_tracks = track_loss(guesses, targets, particles[..., NAMES.index("has_track")])
        return jet_loss(guesses.jet, classes, sign, self.log_shares), of_tracks
