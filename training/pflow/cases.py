# SPDX-License-Identifier: Apache-2.0
"""What the transformer learns from: GravNet's clusters with their truth, and its losses on them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from k4dnnreco.edm.ragged import Array, offsets_of, owners
from k4dnnreco.pflow.assembly import least_energies
from k4dnnreco.pflow.flow import NEUTRAL_ENERGY, Flow, chosen
from k4dnnreco.pflow.truth import Shares
from k4dnnreco.training.pflow.data import Simulated
from k4dnnreco.training.pflow.objective import (
    Targets,
    Truth,
    choice_loss,
    like,
    right_choices,
    verdict_losses,
)
from k4dnnreco.training.pflow.recipes import RECIPES, Network

WEIGHTS = {**RECIPES["default"].weights, "sum": 0.5}
#: The inputs that are places, each with an input that has a row for every such place.
_PLACES = {"choices": "origin", "partner": "origin", "origin": "features", "neighbours": "features"}


class Case(NamedTuple):
    """One event."""

    inputs: dict[str, Array]
    truth: Truth
    wanted: Array  #: the weight of each node's right choice

    @classmethod
    def of(cls, flow: Flow, simulated: Simulated) -> "Case":
        """A neutral particle in a track's cluster is that track's second query's."""
        nodes = flow.nodes(simulated.event)
        embedding, truth = flow.embed(nodes), Truth.of(simulated, nodes)
        clusters = flow.refined(nodes, embedding)[-1]
        inputs = flow.for_transformer(nodes, embedding, clusters)
        cluster, particle, energy = truth.in_clusters(clusters.of_node)
        query = np.where(truth.track[particle] < 0, inputs["partner"][cluster], cluster)
        shares = Shares(query, particle, energy)
        return cls(
            inputs, truth, right_choices(inputs["choices"], shares, truth, len(inputs["origin"]))
        )

    def targets(self, preferences: Array) -> Targets:
        query, count = chosen(self.inputs["choices"], preferences), len(self.inputs["origin"])
        return Targets.of(query, np.bincount(query, self.inputs["deposits"], count), self.truth)


def losses(network: Network, cases: Sequence[Case]) -> dict[str, Tensor]:
    """Their means over the events. The energies are judged on the transformer's own clusters."""
    verdicts, last, first = network.run("recluster", **end_to_end([c.inputs for c in cases]))
    preferences = np.split(network.array(last), _offsets(cases, "choices")[1:-1])
    each = [case.targets(own) for case, own in zip(cases, preferences, strict=True)]
    targets = Targets(*map(np.concatenate, zip(*each, strict=True)))
    wanted = np.concatenate([case.wanted for case in cases])
    found = verdict_losses(verdicts, targets)
    found["choice"] = 0.7 * choice_loss(last, wanted) + 0.3 * choice_loss(first, wanted)
    found["sum"] = _sum_loss(verdicts[:, NEUTRAL_ENERGY], targets, cases)
    return {name: WEIGHTS[name] * loss / len(cases) for name, loss in found.items()}


def end_to_end(events: Sequence[dict[str, Array]]) -> dict[str, Array]:
    """The transformer's inputs of several events, as those of one."""
    joined = {name: np.concatenate([each[name] for each in events]) for name in events[0]}
    for name, among in _PLACES.items():
        sizes, counts = ([len(each[key]) for each in events] for key in (name, among))
        shift = np.repeat(offsets_of(np.array(counts))[:-1], sizes)
        joined[name] = np.where(joined[name] >= 0, (joined[name].T + shift).T, -1)
    return joined


def _offsets(cases: Sequence[Case], name: str) -> Array:
    return offsets_of(np.array([len(case.inputs[name]) for case in cases]))


def _sum_loss(energies: Tensor, targets: Targets, cases: Sequence[Case]) -> Tensor:
    """Of each event's neutral energy, in resolutions. It makes up for what assembly drops."""
    event = owners(_offsets(cases, "origin"))
    least = [least_energies(len(c.inputs["origin"]), len(c.truth.repeats)) for c in cases]
    kept = energies * (energies > like(energies, np.concatenate(least)))
    errors = (kept - like(energies, targets.energy)) * like(energies, targets.has_truth)
    sums = errors.new_zeros(len(cases)).index_add(
        0, torch.as_tensor(event).to(errors.device), errors
    )
    deposits = np.array([case.inputs["deposits"].sum() for case in cases])
    pulls = sums / like(sums, 0.2 * np.sqrt(deposits + 5))
    return torch.nn.functional.huber_loss(pulls, torch.zeros_like(pulls), "sum")
