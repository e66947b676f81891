# SPDX-License-Identifier: Apache-2.0
"""Training GravNet. It is seeded step by step, so a resumed run ends as an unbroken one does."""

from collections import Counter
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
import torch

from k4dnnreco.pflow.flow import Flow, Settings
from k4dnnreco.pflow.grouping import links_of
from k4dnnreco.pflow.model import FlowModel
from k4dnnreco.training.descent import Descent, device
from k4dnnreco.training.pflow.data import Sample, Simulated
from k4dnnreco.training.pflow.export import weights_of
from k4dnnreco.training.pflow.layers import fitting_scales
from k4dnnreco.training.pflow.measure import measure
from k4dnnreco.training.pflow.objective import Truth, cluster_losses, embedding_losses, link_loss
from k4dnnreco.training.pflow.overlay import Overlay
from k4dnnreco.training.pflow.recipes import RECIPES, Network

EVENTS_PER_STEP, REPORTS = 4, 20
LINK_RATE = 4  #: times the learning rate
LINK_STEPS, BETA_START = 0.4, 0.05  #: shares of the steps


@dataclass(frozen=True)
class Options:
    configuration: str = "default"
    steps: int = 16_000
    learning_rate: float = 3e-3
    coordinates: int = 4
    seed: int = 0
    transformer_steps: int = 1000
    transformer_learning_rate: float = 3e-4


def varied(usual: Settings, random: np.random.Generator, reach: float = 1.0) -> Settings:
    """With other thresholds, so that the later stages see other clusters each time."""
    risk, t_d = np.exp(reach * random.uniform((-0.48, -0.14), (0.82, 0.66)))
    return replace(usual, risk=float(risk * usual.risk), t_d=float(t_d * usual.t_d))


def is_reported(descent: Descent) -> bool:
    return descent.step * REPORTS // descent.steps > (descent.step - 1) * REPORTS // descent.steps


def means(totals: Counter[str]) -> str:
    """Of the summed losses, by their count `events`."""
    return ", ".join(f"{k} {v / totals['events']:.2f}" for k, v in totals.items() if k != "events")


class Trainer:
    def __init__(
        self, sample: Sample, options: Options, checkpoint: Path, start: FlowModel | None = None
    ) -> None:
        self.start = start
        self.sample, self.options, self.recipe = sample, options, RECIPES[options.configuration]
        self.overlay = Overlay(sample.training, sample.geometry["face"][1])
        torch.manual_seed(options.seed)
        self.network = Network(self.recipe, options.coordinates).to(device())
        if start:
            self.network.load_state_dict(weights_of(start, self.network))
        identity = asdict(options) | {"ntuples": sample.sources, "start": start and start.sha256}
        del identity["transformer_steps"], identity["transformer_learning_rate"]
        self.descent = Descent(
            self.network, options.learning_rate, options.steps, checkpoint, identity
        )

    def run(self) -> None:
        descent, steps = self.descent, self.options.steps
        if steps and not descent.step:
            self._start()
        totals = Counter[str]()
        while descent.step < steps:
            random = np.random.default_rng([self.options.seed, descent.step])
            for _ in range(EVENTS_PER_STEP):
                losses = self.losses(self.overlay.draw(random), random)
                sum(losses.values(), torch.zeros(())).backward()
                totals.update({name: loss.item() for name, loss in losses.items()}, events=1)
            descent.descend()
            if is_reported(descent):
                head = f"step {descent.step} of {steps}: {means(totals)}"
                print(head, *self.validate(), sep="\n  ", flush=True)
                totals.clear()
        descent.save()

    def losses(self, simulated: Simulated, random: np.random.Generator) -> dict[str, torch.Tensor]:
        flow = Flow(self.network, varied(self.recipe.settings, random))
        with torch.no_grad():
            nodes = flow.nodes(simulated.event)
        if len(nodes.showers.shapes) < 2:  # too few for a batch normalisation
            return {"energy": torch.zeros((), requires_grad=True)}
        truth = Truth.of(simulated, nodes)
        embedding = flow.embed(nodes)
        rounds = flow.refined(nodes, embedding)
        losses = embedding_losses(embedding, truth, len(truth.repeats), self.recipe.q_min)
        if not self.start and self.descent.step < BETA_START * self.options.steps:
            del losses["beta"]
        each = [cluster_losses(clusters, truth) for clusters in rounds]
        for name in each[0]:
            losses[name] = torch.stack([own[name] for own in each if name in own]).mean()
        return {name: self.recipe.weights[name] * loss for name, loss in losses.items()}

    @property
    def settings(self) -> Settings:
        return replace(self.recipe.settings, transformer="recluster" in self.network)

    @torch.no_grad()
    def validate(self) -> list[str]:
        self.network.eval()
        lines = measure(Flow(self.network, self.settings), self.sample.held_out).lines()
        self.network.train()
        return lines

    def _start(self) -> None:
        """Train the links, which then stay as they are, and find the features' scales."""
        random = np.random.default_rng([self.options.seed, 0, 1])
        if self.recipe.settings.grouped:
            self._train_links(random)
        if not self.start:
            with fitting_scales(*(self.network[name] for name in self.network if name != "link")):
                for _ in range(10):
                    self.losses(self.overlay.draw(random), random)

    def _train_links(self, random: np.random.Generator) -> None:
        link, steps = self.network["link"], 1 + int(LINK_STEPS * self.options.steps)
        optimiser, rate = (
            torch.optim.Adam(link.parameters()),
            LINK_RATE * self.options.learning_rate,
        )
        for step in range(steps):
            simulated = self.overlay.draw(random)
            links, features = links_of(*simulated.event)
            if not (step or self.start) and len(links):
                with fitting_scales(link):
                    self.network.run("link", features=features)
            link_loss(self.network.run("link", features=features)[0], links, simulated).backward()
            optimiser.param_groups[0]["lr"] = rate * (1 - step / steps)
            optimiser.step()
            optimiser.zero_grad()
