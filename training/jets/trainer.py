# SPDX-License-Identifier: Apache-2.0
"""The training loop. It is seeded step by step, so a resumed run ends as an unbroken one does."""

import math
import time
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np
import torch
from torch.nn.functional import cross_entropy

from k4dnnreco.edm.ragged import Array
from k4dnnreco.errors import RecoError
from k4dnnreco.jets.labels import CLASSES
from k4dnnreco.training.jets.augment import augment
from k4dnnreco.training.jets.data import Jets
from k4dnnreco.training.jets.network import ParticleTransformer, Shape

HELD_OUT = 40  #: one event in this many is kept for validation
GROUP_JETS, GROUPS_PER_STEP = 64, 6
WARM_UP, DECAY = 0.02, 0.7  #: the shares of the run in which the learning rate rises and falls
CHECKPOINT_SECONDS = 60


@dataclass(frozen=True)
class Settings:
    epochs: int = 10
    learning_rate: float = 2e-3
    seed: int = 0
    precision: str = "float32"
    shape: Shape = field(default_factory=Shape)


class Trainer:
    def __init__(self, jets: Jets, settings: Settings, checkpoint: Path) -> None:
        self.jets, self.settings, self.checkpoint = jets, settings, checkpoint
        self.device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        held_out = jets.event % HELD_OUT == HELD_OUT - 1
        self.training, self.validation = np.flatnonzero(~held_out), np.flatnonzero(held_out)

        torch.manual_seed(settings.seed)
        self.network = ParticleTransformer(settings.shape)
        self.network.fit_scaling(torch.from_numpy(jets.values[:: 1 + len(jets.values) // 10**6]))
        self.network.to(self.device)
        self.optimisers = self._optimisers()
        self.steps_per_epoch = len(self._steps(0))
        self.step = 0
        self._identity = asdict(settings) | {"ntuples": jets.sources}
        if checkpoint.exists():
            self._resume()

    def run(self) -> None:
        saved = time.monotonic()
        for epoch in range(self.step // self.steps_per_epoch, self.settings.epochs):
            losses = []
            for groups in self._steps(epoch)[self.step % self.steps_per_epoch :]:
                losses.append(self._train(groups))
                if time.monotonic() - saved > CHECKPOINT_SECONDS:
                    self._save()
                    saved = time.monotonic()
            self._save()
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

    def _optimisers(self) -> list[torch.optim.Optimizer]:
        """Muon for the matrices, which learns more from each jet, and AdamW for the rest."""
        parameters = list(self.network.parameters())
        matrices = [p for p in parameters if p.ndim == 2 and min(p.shape) >= 16]
        others = [p for p in parameters if not any(p is matrix for matrix in matrices)]
        return [
            torch.optim.Muon(matrices, weight_decay=0.05, adjust_lr_fn="match_rms_adamw"),
            torch.optim.AdamW(others, betas=(0.9, 0.98), weight_decay=0),
        ]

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
        random = np.random.default_rng([self.settings.seed, self.step, 1])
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
        if not torch.nn.utils.clip_grad_norm_(self.network.parameters(), 1.0).isfinite():
            raise RecoError("the training has diverged: lower --learning-rate")

        self.step += 1
        done = (self.step - 0.5) / (self.settings.epochs * self.steps_per_epoch)
        rate = self.settings.learning_rate * min(done / WARM_UP, 1, (1 - done) / DECAY)
        for optimiser in self.optimisers:
            optimiser.param_groups[0]["lr"] = rate
            optimiser.step()
            optimiser.zero_grad()
        return float(total)

    def _save(self) -> None:
        state = {
            "identity": self._identity,
            "step": self.step,
            "network": self.network.state_dict(),
            "optimisers": [optimiser.state_dict() for optimiser in self.optimisers],
        }
        partial = self.checkpoint.with_name(self.checkpoint.name + ".partial")
        torch.save(state, partial)
        partial.replace(self.checkpoint)

    def _resume(self) -> None:
        try:
            state = torch.load(self.checkpoint, map_location=self.device)
        except Exception as error:  # damaged bytes can raise anything inside the unpickler
            raise RecoError(f"{self.checkpoint} is not a readable checkpoint: delete it") from error
        if changed := [
            key for key, value in self._identity.items() if state["identity"][key] != value
        ]:
            raise RecoError(
                f"{self.checkpoint} is from a run with other {', '.join(changed)}: "
                "repeat its settings, choose another output, or delete it"
            )
        self.step = state["step"]
        self.network.load_state_dict(state["network"])
        for optimiser, stored in zip(self.optimisers, state["optimisers"], strict=True):
            optimiser.load_state_dict(stored)
        print(f"resuming at step {self.step} of {self.settings.epochs * self.steps_per_epoch}")
