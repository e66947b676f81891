# SPDX-License-Identifier: Apache-2.0
"""Gradient descent on a torch network, with a checkpoint to resume from."""

import time
from pathlib import Path
from typing import Any

import torch

from k4dnnreco.errors import RecoError

WARM_UP, DECAY = 0.02, 0.7  #: the shares of the run in which the learning rate rises and falls
CHECKPOINT_SECONDS = 60
DIVERGED = "the training has diverged: lower its learning rate"


def device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


class Descent:
    """Muon for the matrices, which learns more from each example, and AdamW for the rest.

    A checkpoint is resumed only by a run of the same `identity`.
    """

    def __init__(
        self,
        network: torch.nn.Module,
        learning_rate: float,
        steps: int,
        checkpoint: Path,
        identity: dict[str, Any],
    ) -> None:
        self.network, self.learning_rate, self.steps = network, learning_rate, steps
        self.checkpoint, self.identity = checkpoint, identity
        parameters = list(network.parameters())
        matrices = [p for p in parameters if p.ndim == 2 and min(p.shape) >= 16]
        others = [p for p in parameters if not any(p is matrix for matrix in matrices)]
        self.optimisers = [
            torch.optim.Muon(matrices, weight_decay=0.05, adjust_lr_fn="match_rms_adamw"),
            torch.optim.AdamW(others, betas=(0.9, 0.98), weight_decay=0),
        ]
        self.step, self._saved = 0, time.monotonic()
        if checkpoint.exists():
            self._resume()

    def descend(self) -> None:
        """One step along the gradients that have been summed."""
        norm = torch.nn.utils.clip_grad_norm_(self.network.parameters(), 1.0)
        self.step += 1
        done = (self.step - 0.5) / self.steps
        rate = self.learning_rate * min(done / WARM_UP, 1, (1 - done) / DECAY)
        for optimiser in self.optimisers:
            optimiser.param_groups[0]["lr"] = rate
            optimiser.step()
            optimiser.zero_grad(set_to_none=False)  # a CUDA graph adds to the same tensors
        if not norm.isfinite():  # last, since it waits for the GPU
            raise RecoError(DIVERGED)
        if time.monotonic() - self._saved > CHECKPOINT_SECONDS:
            self.save()

    def save(self) -> None:
        state = {
            "identity": self.identity,
            "step": self.step,
            "network": self.network.state_dict(),
            "optimisers": [optimiser.state_dict() for optimiser in self.optimisers],
        }
        partial = self.checkpoint.with_name(self.checkpoint.name + ".partial")
        torch.save(state, partial)
        partial.replace(self.checkpoint)
        self._saved = time.monotonic()

    def _resume(self) -> None:
        try:
            state = torch.load(self.checkpoint, map_location="cpu")
        except Exception as error:  # damaged bytes can raise anything inside the unpickler
            raise RecoError(f"{self.checkpoint} is not a readable checkpoint: delete it") from error
        stored = state["identity"]
        if changed := [key for key, value in self.identity.items() if stored.get(key) != value]:
            raise RecoError(
                f"{self.checkpoint} is from a run with other {', '.join(changed)}: "
                "repeat its settings, choose another output, or delete it"
            )
        self.step = state["step"]
        self.network.load_state_dict(state["network"])
        for optimiser, saved in zip(self.optimisers, state["optimisers"], strict=True):
            optimiser.load_state_dict(saved)
        print(f"resuming at step {self.step} of {self.steps}")
