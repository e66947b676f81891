# SPDX-License-Identifier: Apache-2.0
"""From labelled events to a trained network."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import keras
import numpy as np

from k4dnnreco.dis.features import own_inputs, paper_inputs
from k4dnnreco.dis.metrics import paper_selection
from k4dnnreco.dis.ntuple import Labelled
from k4dnnreco.errors import RecoError
from k4dnnreco.training.dis import objective, own, paper
from k4dnnreco.training.dis.fitting import Schedule, fit, held_out, predict

#: The epochs and the learning rate of each kind. "sums" is ours without the single particles.
NETWORKS = {"own": (40, 4e-3), "sums": (40, 4e-3), "paper": (24, 5e-4)}
BATCH_SIZE = 1024
QED_EPOCHS = 6  #: the paper's classifier and balance regression need no more
WITHOUT_ECAL = 0.3  #: the share of events whose towers are hidden, as k4SimDelphes' files lack them
FEWEST_EVENTS = 200


@dataclass(frozen=True)
class Recipe:
    network: str
    schedule: Schedule
    q2_min: float  #: where the model is to hold; the events should reach below it
    variant: str = "plain"


class Trained(NamedTuple):
    model: keras.Model
    inputs: str  #: a key of `dis.network.INPUTS`
    outputs: tuple[str, ...]
    events: Labelled  #: those that it learned from, after the ones that were held out
    validation: Labelled
    losses: dict[str, list[float]]  #: of each network after each epoch


def train(labelled: Labelled, recipe: Recipe, checkpoints: Path) -> Trained:
    truth = labelled.truth
    usable = labelled.measurement.is_complete & (truth["x"] > 0) & (truth["y"] > 0)
    if recipe.network == "paper":
        usable &= paper_selection(labelled, recipe.q2_min) & (labelled.events["has_ecal"] > 0)
    if usable.sum() < FEWEST_EVENTS:
        raise RecoError(f"only {usable.sum()} events are fit to train this network on")
    rng = np.random.default_rng(recipe.schedule.seed)
    keras.utils.set_random_seed(recipe.schedule.seed)
    events = labelled.where(rng.permutation(np.flatnonzero(usable)))
    split = held_out(len(events.truth))
    parts = events.where(slice(split, None)), events.where(slice(split))
    if recipe.network == "paper":
        model, losses = _paper(events, recipe, checkpoints)
        return Trained(model, "paper", paper.OUTPUTS, *parts, losses)

    hidden = split + np.flatnonzero(rng.random(len(parts[0].truth)) < WITHOUT_ECAL)
    events.events["has_ecal"][hidden] = 0
    model = own.build(particles=recipe.network == "own")
    data = own_inputs(events.measurement), objective.targets(events)
    losses = {model.name: fit(model, objective.loss, data, recipe.schedule, checkpoints)}
    return Trained(own.decoded(model), "own", own.OUTPUTS, *parts, losses)


def _paper(
    events: Labelled, recipe: Recipe, checkpoints: Path
) -> tuple[keras.Model, dict[str, list[float]]]:
    inputs, losses = paper_inputs(events.measurement), {}
    short = replace(recipe.schedule, epochs=min(QED_EPOCHS, recipe.schedule.epochs))
    classes, balance = (
        make(inputs["paper"], events.truth) for make in (paper.classifier, paper.balances)
    )
    for model, loss, targets in (classes, balance):
        losses[model.name] = fit(model, loss, (inputs, targets), short, checkpoints)
    if recipe.variant != "plain":
        probabilities = keras.ops.softmax(predict(classes.model, inputs))
        added = (probabilities, predict(balance.model, inputs))
        inputs = {
            "paper": np.asarray(paper.variant_inputs(recipe.variant, inputs["paper"], *added))
        }
    model, loss, targets = kinematic = paper.kinematics(inputs["paper"], events.truth)
    losses[model.name] = fit(model, loss, (inputs, targets), recipe.schedule, checkpoints)
    return paper.joined(kinematic, classes, balance, recipe.variant), losses
