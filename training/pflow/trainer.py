# SPDX-License-Identifier: Apache-2.0
"""The training loop. It is seeded step by step, so a resumed run ends as an unbroken one does."""

from collections import Counter
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
import torch

from k4dnnreco.pflow.flow import Flow
from k4dnnreco.pflow.grouping import links_of
from k4dnnreco.training.descent import Descent, device
from k4dnnreco.training.pflow.data import Sample, Simulated
from k4dnnreco.training.pflow.layers import Scaled
from k4dnnreco.training.pflow.measure import measure
from k4dnnreco.training.pflow.objective import Truth, cluster_losses, embedding_losses, link_loss
from k4dnnreco.training.pflow.overlay import Overlay
from k4dnnreco.training.pflow.recipes import RECIPES, Network

EVENTS_PER_STEP, REPORTS = 4, 20
LINK_STEPS, BETA_START = 0.4, 0.05  #: shares of the steps


@dataclass(frozen=True)
class Options:
    configuration: str = "default"
    steps: int = 16_000
    learning_rate: float = 3e-3
    coordinates: int = 4
    seed: int = 0


class Trainer:
    def __init__(self, sample: Sample, options: Options, checkpoint: Path) -> None:
        self.sample, self.options, self.recipe = sample, options, RECIPES[options.configuration]
        self.overlay = Overlay(sample.training, sample.geometry["face"][1])
        torch.manual_seed(options.seed)
        self.network = Network(self.recipe, options.coordinates).to(device())
        self.flow = Flow(self.network, self.recipe.settings)
        identity = asdict(options) | {"ntuples": sample.sources}
        self.descent = Descent(
            self.network, options.learning_rate, options.steps, checkpoint, identity
        )

    def run(self) -> None:
        descent, steps = self.descent, self.options.steps
        if not descent.step:
            self._start()
        totals, events = Counter[str](), 0
        while descent.step < steps:
            random = np.random.default_rng([self.options.seed, descent.step])
            for _ in range(EVENTS_PER_STEP):
                losses = self.losses(self.overlay.draw(random), random)
                sum(losses.values(), torch.zeros(())).backward()
                totals.update({name: loss.item() for name, loss in losses.items()})
            descent.descend()
            events += EVENTS_PER_STEP
            if descent.step * REPORTS // steps > (descent.step - 1) * REPORTS // steps:
                means = ", ".join(f"{name} {total / events:.2f}" for name, total in totals.items())
                print(
                    f"step {descent.step} of {steps}: {means}",
                    *self.validate(),
                    sep="\n  ",
                    flush=True,
                )
                totals, events = Counter[str](), 0
        descent.save()

    def losses(self, simulated: Simulated, random: np.random.Generator) -> dict[str, torch.Tensor]:
        """The thresholds vary, so that the head sees other clusters each time."""
        usual, n_tracks = self.recipe.settings, len(simulated.track_labels)
        risk, t_d = np.exp(random.uniform((-0.48, -0.14), (0.82, 0.66))) * (usual.risk, usual.t_d)
        flow = Flow(self.network, replace(usual, risk=float(risk), t_d=float(t_d)))
        with torch.no_grad():
            nodes = flow.nodes(simulated.event)
        if len(nodes.showers.shapes) < 2:  # too few for a batch normalisation
            return {"energy": torch.zeros((), requires_grad=True)}
        truth = Truth.of(simulated, nodes)
        embedding = flow.embed(nodes)
        rounds = flow.refined(nodes, embedding)
        losses = embedding_losses(embedding, truth, n_tracks, self.recipe.q_min)
        if self.descent.step < BETA_START * self.options.steps:
            del losses["beta"]
        each = [cluster_losses(clusters, truth, n_tracks) for clusters in rounds]
        for name in each[0]:
            losses[name] = torch.stack([own[name] for own in each if name in own]).mean()
        return {name: self.recipe.weights[name] * loss for name, loss in losses.items()}

    @torch.no_grad()
    def validate(self) -> list[str]:
        self.network.eval()
        lines = measure(self.flow, self.sample.held_out).lines()
        self.network.train()
        return lines

    def _start(self) -> None:
        """Train the links, which then stay as they are, and find the features' scales."""
        random = np.random.default_rng([self.options.seed, 0, 1])
        if self.recipe.settings.grouped:
            self._train_links(random)
        scaled = [
            module
            for stage in self.network.keys() - {"link"}
            for module in self.network[stage].modules()
            if isinstance(module, Scaled)
        ]
        for module in scaled:
            module.seen = []
        with torch.no_grad():
            for _ in range(10):
                self.losses(self.overlay.draw(random), random)
        for module in scaled:
            module.fit()

    def _train_links(self, random: np.random.Generator) -> None:
        link, steps = self.network["link"], 1 + int(LINK_STEPS * self.options.steps)
        optimiser = torch.optim.Adam(link.parameters())
        scaled = link.get_submodule("layers")
        assert isinstance(scaled, Scaled)
        for step in range(steps):
            simulated = self.overlay.draw(random)
            links, features = links_of(*simulated.event)
            if not step and len(links):
                scaled.seen = [torch.as_tensor(features, device=device())]
                scaled.fit()
            link_loss(self.network.run("link", features=features)[0], links, simulated).backward()
            optimiser.param_groups[0]["lr"] = 0.01 * (1 - step / steps)
            optimiser.step()
            optimiser.zero_grad()
