# SPDX-License-Identifier: Apache-2.0
"""The training loop. It is seeded step by step, so a resumed run ends as an unbroken one does."""

import math
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np
import torch
from torch.nn.functional import cross_entropy

from k4dnnreco.edm.ragged import Array
from k4dnnreco.jets.labels import CLASSES
from k4dnnreco.training.descent import Descent, device
from k4dnnreco.training.jets.augment import augment
from k4dnnreco.training.jets.data import Jets
from k4dnnreco.training.jets.network import ParticleTransformer, Shape

HELD_OUT = 40  #: one event in this many is kept for validation
GROUP_JETS, GROUPS_PER_STEP = 64, 6


@dataclass(frozen=True)
class Settings:
    epochs: int = 10
    learning_rate: float = 2e-3
    seed: int = 0
    precision: str = "float32"
    shape: Shape = field(default_factory=Shape)


class Trainer:
    def __init__(self, jets: Jets, settings: Settings, checkpoint: Path) -> None:
        self.jets, self.settings, self.device = jets, settings, device()
        held_out = jets.event % HELD_OUT == HELD_OUT - 1
        self.training, self.validation = np.flatnonzero(~held_out), np.flatnonzero(held_out)

        torch.manual_seed(settings.seed)
        self.network = ParticleTransformer(settings.shape)
        self.network.fit_scaling(torch.from_numpy(jets.values[:: 1 + len(jets.values) // 10**6]))
        self.network.to(self.device)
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
            block = torch.from_numpy(self.jets.block(group)).to(self.device)
            scores[group] = self.network(block).softmax(-1).cpu().numpy()
        chosen: Array = scores[jets]
        return chosen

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
            block = torch.from_numpy(augment(self.jets.block(group), random)).to(self.device)
            truth = torch.from_numpy(self.jets.classes[group]).to(self.device)
            with torch.autocast(
                self.device.type, torch.bfloat16, self.settings.precision == "bfloat16"
            ):
                logits = self.network(block)
            loss = cross_entropy(logits.float(), truth, reduction="sum") / n_jets
            loss.backward()
            total += loss.detach()
        self.descent.descend()
        return float(total)
