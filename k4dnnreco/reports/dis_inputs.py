# SPDX-License-Identifier: Apache-2.0
"""The truth and each method's results, from ntuples or from simulated events."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from k4dnnreco.algorithm import Context
from k4dnnreco.detectors import Detector, known_detectors, load_detector
from k4dnnreco.dis.methods import METHODS
from k4dnnreco.dis.network import TASK, DISModel
from k4dnnreco.dis.ntuple import TREE, Labelled, LabellingAlgorithm, read_ntuples
from k4dnnreco.dis.results import (
    NETWORK,
    PARAMETERS,
    classical_results,
    network_parameters,
    network_results,
)
from k4dnnreco.edm import PARTICLE_ID, Objects
from k4dnnreco.edm.collection import VALUE
from k4dnnreco.edm.ragged import Array
from k4dnnreco.errors import RecoError
from k4dnnreco.io.inputs import batches, open_first, plan_spans
from k4dnnreco.io.rootfile import RootFile
from k4dnnreco.io.survey import Survey

Results = Mapping[str, Array]  #: a method's parameters by name, with NaN where it has no answer


class Evaluated(NamedTuple):
    labelled: Labelled
    results: dict[str, Results]  #: by method or model
    origin: str  #: of the results, as a sentence


def is_ntuple(location: str) -> bool:
    file = RootFile(location)
    names = file.table_names
    file.close()
    return TREE in names


def evaluate_files(
    locations: list[str], detector: str, models: Sequence[str], n_events: int
) -> Evaluated:
    """Results that the files hold are taken as they are, unless `models` names others."""
    if is_ntuple(locations[0]):
        labelled, headers = read_ntuples(locations)
        known = (
            load_detector(detector) if detector else known_detectors().get(headers[0]["detector"])
        )
        return computed(labelled.where(slice(n_events)), models, known)

    first = open_first(locations)
    survey = Survey.of(first, detector)
    context = survey.context()
    record, stored = _stored(context)
    if not (survey.is_dis or stored):
        raise RecoError(f"report is for DIS, and {locations[0]} is not known to hold ep events")
    if context.roles["truth"] not in context.types:
        raise RecoError(f"{locations[0]} has no generator's record to measure against")
    settings = {key: record.get(key) for key in LabellingAlgorithm.properties()}
    labeller = LabellingAlgorithm(
        "report", **{k: v for k, v in settings.items() if v and k != "Truth"}
    )
    labeller.prepare(context)
    pieces, values = [], {method: [] for method in stored}  # type: ignore[var-annotated]
    for batch in batches(first, plan_spans(first, locations, 0, n_events, bool(detector)), 0):
        pieces.append(labeller.label(batch))
        for method, (name, parameters) in stored.items():
            values[method].append(_parameters(batch[name], len(parameters)))
    if not pieces:
        raise RecoError("there are no events to report on")
    labelled = Labelled.joined(pieces)
    if models or not stored:
        return computed(labelled, models, survey.detector)
    results = {m: named(np.concatenate(values[m]), names) for m, (_, names) in stored.items()}
    return Evaluated(labelled, results, "The results are those that the files hold.")


def computed(labelled: Labelled, models: Sequence[str], detector: Detector | None) -> Evaluated:
    """Several models go by their names, and a single one as "DNN"."""
    if not models and detector and TASK in detector.models:
        models = [detector.models[TASK]]
    loaded = [DISModel(name) for name in models]
    names = [NETWORK] if len(models) == 1 else [Path(name).stem for name in models]
    if len(set(names) - set(METHODS)) < len(names):
        raise RecoError("each model needs a file name of its own")
    results = {n: model_results(labelled, model) for n, model in zip(names, loaded, strict=True)}
    classical = classical_results(labelled.measurement, list(METHODS))
    results |= {m: named(v, PARAMETERS) for m, v in zip(METHODS, classical, strict=True)}
    used = ", ".join(model.name for model in loaded) or "no model"
    return Evaluated(labelled, results, f"The results were computed for this report, with {used}.")


def model_results(labelled: Labelled, model: DISModel) -> Results:
    return named(network_results(labelled.measurement, model), network_parameters(model))


def named(values: Array, names: Sequence[str]) -> Results:
    return dict(zip(names, values.T, strict=True))


def _stored(context: Context) -> tuple[dict[str, Any], dict[str, tuple[str, list[str]]]]:
    """The properties of the file's first DISKinematics, and each method's collection."""
    properties: dict[str, Any] = {}
    stored = {}
    for name, type_ in context.types.items():
        record = json.loads((context.collection_metadata(name, "k4dnnreco") or ["{}"])[0])
        if type_ == PARTICLE_ID and record.get("algorithm") == "DISKinematics":
            properties = properties or record["properties"]
            if record["properties"] == properties:
                parameters = context.collection_metadata(name, "ParameterNames") or []
                stored[name.removeprefix(properties["Output"])] = (name, parameters)
    return properties, {m: stored[m] for m in (NETWORK, *METHODS) if m in stored}


def _parameters(answers: Objects, width: int) -> Array:
    values = np.full((len(answers.offsets) - 1, width), np.nan, np.float32)
    values[answers.event] = answers.related("parameters")[VALUE].reshape(-1, width)
    return values
