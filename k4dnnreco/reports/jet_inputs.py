# SPDX-License-Identifier: Apache-2.0
"""What the jet report keeps of each labelled jet."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from k4dnnreco.algorithm import Algorithm, Context
from k4dnnreco.chain import Chain
from k4dnnreco.detectors import load_detector
from k4dnnreco.edm import PARTICLE_ID, Batch, Objects
from k4dnnreco.edm.ragged import Array
from k4dnnreco.edm.schema import Schema
from k4dnnreco.errors import RecoError, suggest
from k4dnnreco.jets.clustering import JetClustering
from k4dnnreco.jets.identification import parameters_of
from k4dnnreco.jets.labels import CLASSES, labels
from k4dnnreco.jets.tagger import TASK, ParTTagger, TaggerModel
from k4dnnreco.jets.tags import ANTIQUARK, Tags
from k4dnnreco.ntuples.jets import Jets


class Tagged(NamedTuple):
    scores: Array  #: [jets, CLASSES]
    antiquark: Array  #: its probability, or NaN
    classes: Array  #: the true places in CLASSES
    sign: Array
    momentum: Array
    cos_theta: Array


def of_ntuples(locations: Sequence[str], models: Sequence[str]) -> dict[str, Tagged]:
    """An empty name stands for the model of the ntuples' detector."""
    jets, found = Jets.load(locations), {}
    for name in models:
        if not name:
            context = Context(load_detector(jets.sources[0]["detector"]), {}, {})
            name = context.default_model(TASK, "model", "docs/training.md")  # noqa: PLW2901
        found[name] = of_jets(jets, TaggerModel(name))
    return found


def of_jets(jets: Jets, model: TaggerModel) -> Tagged:
    tags = Tags(model.outputs)
    values = tags.parameters(model.probabilities(jets.offsets, jets.values), model.name)
    anti = values[:, tags.names.index(ANTIQUARK)] if ANTIQUARK in tags.names else np.nan * jets.sign
    return Tagged(
        values[:, : len(CLASSES)], anti, jets.classes, jets.sign, jets.momentum, jets.cos_theta
    )


def of_events(
    batches: Iterable[Batch],
    context: Context,
    schema: Schema,
    stored: Sequence[str],
    models: Sequence[str],
    label: str,
) -> tuple[dict[str, Tagged], list[str]]:
    """By default JetTags, or else the detector's model. With them, warnings."""
    if (truth := context.roles["truth"]) not in context.types:
        raise RecoError("the report needs the generator's record, and the input has none")
    if not stored and not models:
        stored, models = (["JetTags"], []) if "JetTags" in context.types else ([], [""])
    algorithms: list[Algorithm] = []
    if models and context.roles["jets"] not in context.types:
        algorithms.append(JetClustering(Output="ReportJets", Isolated="ReportIsolated"))
    taggers = [ParTTagger(Model=name, Output=f"ReportTags{i}") for i, name in enumerate(models)]
    chain = Chain([*algorithms, *taggers], context, schema, skip=False)
    collections = {name: name for name in stored}
    collections |= {each.Model or each.provenance["model"]: str(each.Output) for each in taggers}
    readers = {title: _Reader(context, name) for title, name in collections.items()}
    pieces = defaultdict(list)
    for batch in map(chain.run, batches):
        for title, reader in readers.items():
            pieces[title].append(reader.read(batch, batch[truth], label))
    found = {
        title: Tagged(*map(np.concatenate, zip(*own, strict=True))) for title, own in pieces.items()
    }
    if not any(len(each.classes) for each in found.values()):
        raise RecoError(f"no jet has a label by {label}: choose another --label")
    return found, [note for each in taggers for note in each.notes]


class _Reader:
    """Of one collection with a parameter for each class, or of a collection for each class."""

    def __init__(self, context: Context, name: str) -> None:
        self.name, self.parameters = name, context.collection_metadata(name, "ParameterNames") or []
        own = {flavour: f"{name}_{flavour.upper()}" for flavour in CLASSES}
        self.per_class = {flavour: each for flavour, each in own.items() if each in context.types}
        if not (set(CLASSES) <= set(self.parameters) or self.per_class):
            known = [each for each, type_ in context.types.items() if type_ == PARTICLE_ID]
            raise RecoError(
                f"the input has no tags {name!r} with the parameters {' '.join(CLASSES)}, and no "
                f"{name}_B. {suggest(name, known)}"
            )

    def read(self, batch: Batch, truth: Objects, label: str) -> Tagged:
        names = (*CLASSES, ANTIQUARK)
        jets = batch[self.name if self.parameters else next(iter(self.per_class.values()))].first(
            "particle"
        )
        if jets.dangling:
            raise RecoError(f"the input lacks the jets of {self.name}")
        values = np.zeros((len(jets), len(names)))
        values[:, -1] = np.nan
        if columns := [i for i, name in enumerate(names) if name in self.parameters]:
            places = [self.parameters.index(names[i]) for i in columns]
            values[:, columns] = parameters_of(jets, batch[self.name], places)
        else:
            for flavour, name in self.per_class.items():
                place = jets.find(batch[name].first("particle"))
                values[:, names.index(flavour)] = np.append(batch[name]["likelihood"], np.nan)[
                    place
                ]
        code, sign = labels(jets, truth, label)
        momentum = np.linalg.norm(jets.xyz("momentum"), axis=1)
        classes = (code[:, None] == list(CLASSES.values())).argmax(axis=1)
        cosine = jets["momentum.z"] / np.maximum(momentum, 1e-30)
        tagged = Tagged(values[:, :-1], values[:, -1], classes, sign, momentum, cosine)
        kept = (code != 0) & np.isfinite(tagged.scores).all(axis=1)
        return Tagged(*(column[kept] for column in tagged))
