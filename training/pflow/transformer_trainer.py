# SPDX-License-Identifier: Apache-2.0
"""Training the transformer on a finished GravNet. A resumed run ends as an unbroken one does."""

from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset

from k4dnnreco.pflow.flow import Flow
from k4dnnreco.pflow.model import FlowModel
from k4dnnreco.training.descent import Descent, device
from k4dnnreco.training.pflow.cases import Case, losses
from k4dnnreco.training.pflow.export import weights_of
from k4dnnreco.training.pflow.head import Choose, Judge
from k4dnnreco.training.pflow.layers import fitting_scales
from k4dnnreco.training.pflow.overlay import Overlay
from k4dnnreco.training.pflow.recipes import Network
from k4dnnreco.training.pflow.trainer import Trainer, is_reported, means, varied
from k4dnnreco.training.pflow.transformer import Transformer

#: GravNet's clusters cost more than a step on them. So a step takes so many new events, and again
#: those of so many steps before.
NEW_EVENTS, AGES = 5, (0, 50, 100)
HELD_OUT_STEPS = 20


@dataclass
class _Cases(Dataset[list[Case]]):
    """The new events of each step."""

    overlay: Overlay
    gravnet: Path
    seed: int

    @cached_property
    def model(self) -> FlowModel:
        return FlowModel(str(self.gravnet))

    def __getitem__(self, step: int) -> list[Case]:
        random = np.random.default_rng([self.seed, step, 2])
        settings = replace(self.model.settings, transformer=True)
        flows = (Flow(self.model, varied(settings, random, 0.4)) for _ in range(NEW_EVENTS))
        return [Case.of(flow, self.overlay.draw(random)) for flow in flows]


class TransformerTrainer:
    """It adds the stage to the network of `trainer`, whose export is `gravnet`."""

    def __init__(self, trainer: Trainer, gravnet: Path, checkpoint: Path, workers: int) -> None:
        options, sample, start = trainer.options, trainer.sample, trainer.start
        self.network: Network = trainer.network.to(device())
        self.cases, self.workers = _Cases(trainer.overlay, gravnet, options.seed), workers
        held_out = Overlay(sample.held_out or sample.events, sample.geometry["face"][1])
        checked = _Cases(held_out, gravnet, options.seed)
        count = 1 + min(HELD_OUT_STEPS, options.transformer_steps // 50)
        self.held_out = list(self._loaded(checked, range(count)))

        torch.manual_seed(options.seed)
        self.network["recluster"] = stage = Transformer(self.network.state_width).to(device())
        judge, choose = self.network["judge"], self.network["choose"]
        assert isinstance(judge, Judge) and isinstance(choose, Choose)
        if start and start.settings.transformer:
            stage.load_state_dict(weights_of(start, stage, "recluster"))
        else:
            stage.start_from(judge, choose)
            own = replace(self.cases)  # with its model open, it could not be sent to the workers
            with fitting_scales(stage.clusters, stage.pairs, stage.of_nodes):
                for step in range(3):
                    losses(self.network, own[step])
        rate, steps = options.transformer_learning_rate, options.transformer_steps
        identity = trainer.descent.identity | asdict(options)
        self.descent = Descent(stage, rate, steps, checkpoint, identity)

    def run(self) -> None:
        descent, recent = self.descent, deque[list[Case]](maxlen=1 + max(AGES))
        if descent.step == descent.steps:
            return
        print(f"transformer, held out: {self.validate()}", flush=True)
        steps, totals = range(max(descent.step - max(AGES), 0), descent.steps), Counter[str]()
        for step, new in zip(steps, self._loaded(self.cases, steps), strict=True):
            recent.appendleft(new)
            if step < descent.step:
                continue
            torch.manual_seed(self.cases.seed + step)
            found = losses(self.network, [c for age in AGES if age <= step for c in recent[age]])
            torch.stack(list(found.values())).sum().backward()
            descent.descend()
            totals.update({name: loss.item() for name, loss in found.items()}, events=1)
            if is_reported(descent):
                head = f"step {descent.step} of {descent.steps}: {means(totals)}"
                print(head, f"held out: {self.validate()}", sep="\n  ", flush=True)
                totals.clear()
        descent.save()

    @torch.no_grad()
    def validate(self) -> str:
        totals = Counter[str]()
        self.network.eval()
        for cases in self.held_out:
            totals.update({k: v.item() for k, v in losses(self.network, cases).items()}, events=1)
        self.network.train()
        return means(totals)

    def _loaded(self, cases: _Cases, steps: range) -> Iterator[list[Case]]:
        workers = self.workers if self.workers > 1 else 0
        return iter(DataLoader(cases, None, sampler=steps, num_workers=workers, collate_fn=list))
