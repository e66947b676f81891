# SPDX-License-Identifier: Apache-2.0
"""The truth and each method's results, from ntuples or from simulated events."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from k4dnnreco.algorithm import Context
from k4dnnreco.detectors import Detector, known_detectors, load_detector
from k4dnnreco.dis.beams import NoBeamsError
from k4dnnreco.dis.methods import METHODS
from k4dnnreco.dis.network import TASK, DISModel
from k4dnnreco.dis.ntuple import Labelled, LabellingAlgorithm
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
from k4dnnreco.io.inputs import Span, batches
from k4dnnreco.io.reader import open_source
from k4dnnreco.io.source import Source
from k4dnnreco.io.survey import Survey
from k4dnnreco.ntuples.dis import read_ntuples
from k4dnnreco.properties import Input

Results = Mapping[str, Array]  #: a method's parameters by name, with NaN where it has no answer


class Evaluated(NamedTuple):
    labelled: Labelled
    results: dict[str, Results]  #: by method or model
    origin: str  #: of the results, as a sentence
    warnings: list[str]


def of_ntuples(
    locations: list[str], detector: str | None, models: Sequence[str], n_events: int
) -> Evaluated:
    labelled, headers = read_ntuples(locations)
    name = headers[0]["detector"]
    known = load_detector(detector) if detector else known_detectors().get(name)
    return computed(labelled.where(slice(n_events)), models or _default(known), name)


def of_events(first: Source, survey: Survey, spans: list[Span], models: Sequence[str]) -> Evaluated:
    """Results that the files hold are taken as they are, unless `models` names others."""
    record, stored = _stored(survey)
    for span in spans[1:]:
        other = open_source(span.location)
        if _stored(replace(survey, metadata=other.parameters("metadata")))[0] != record:
            raise RecoError(f"{span.location} was made with other settings than {first.location}")
        other.file.close()

    pieces: list[Labelled] = []
    values: dict[str, list[Array]] = {method: [] for method in stored}
    try:
        labeller = _labeller(survey.context(), record.get("properties", {}))
        for batch in batches(first, spans, 0):
            pieces.append(labeller.label(batch))
            for method, (name, parameters) in stored.items():
                values[method].append(_parameters(batch[name], len(parameters)))
    except NoBeamsError:
        pieces = []
    if not any(np.isfinite(piece.truth["Q2"]).any() for piece in pieces):
        raise RecoError(
            f"{first.location} has no generator's record with beams and a scattered lepton, to "
            "measure against"
        )
    labelled = Labelled.joined(pieces)
    if models or not stored:
        found = survey.detector
        return computed(labelled, models or _default(found), found.name if found else None)
    results = {m: named(np.concatenate(values[m]), names) for m, (_, names) in stored.items()}
    return Evaluated(labelled, results, "The results are those that the files hold.", [])


def computed(labelled: Labelled, models: Sequence[str], detector: str | None) -> Evaluated:
    """Several models go by their names, and a single one as "DNN"."""
    loaded = [DISModel(name) for name in models]
    names = [NETWORK] if len(models) == 1 else [Path(name).stem for name in models]
    if len(set(names) - set(METHODS)) < len(names):
        raise RecoError("each model needs a file name of its own")
    results, warnings = {}, []
    for name, model in zip(names, loaded, strict=True):
        results[name] = model_results(labelled, model)
        warnings += model.misfit(detector)
        if np.isnan(results[name]["x"]).all():
            warnings.append(f"{model.name} answers no event: it is for {model.beams}")
    classical = classical_results(labelled.measurement, list(METHODS))
    results |= {m: named(v, PARAMETERS) for m, v in zip(METHODS, classical, strict=True)}
    used = ", ".join(model.name for model in loaded) or "no model"
    origin = f"The results were computed for this report, with {used}."
    return Evaluated(labelled, results, origin, warnings)


def model_results(labelled: Labelled, model: DISModel) -> Results:
    return named(network_results(labelled.measurement, model), network_parameters(model))


def named(values: Array, names: Sequence[str]) -> Results:
    return dict(zip(names, values.T, strict=True))


def _default(detector: Detector | None) -> list[str]:
    return [detector.models[TASK]] if detector and TASK in detector.models else []


def _labeller(context: Context, properties: Mapping[str, Any]) -> LabellingAlgorithm:
    """It measures events as the job with these properties did, from what the file still holds."""
    if context.roles["truth"] not in context.types:
        raise NoBeamsError
    labeller = LabellingAlgorithm("DISKinematics")
    for key, declared in labeller.properties().items():
        value = properties.get(key, declared.default)
        if value != declared.default and (
            value in context.types or not isinstance(declared, Input)
        ):
            setattr(labeller, key, value)
    labeller.prepare(context)
    return labeller


def _stored(survey: Survey) -> tuple[dict[str, Any], dict[str, tuple[str, list[str]]]]:
    """The record of the file's first DISKinematics, and each method's collection and parameters."""
    first: dict[str, Any] = {}
    stored = {}
    for name, type_ in survey.types.items():
        record = json.loads(survey.metadata.get(f"{name}__k4dnnreco", ["{}"])[0])
        if type_ == PARTICLE_ID and record.get("algorithm") == "DISKinematics":
            first = first or record
            if record == first:
                method = name.removeprefix(record["properties"]["Output"])
                stored[method] = (name, survey.metadata[f"{name}__ParameterNames"])
    return first, {m: stored[m] for m in (NETWORK, *METHODS) if m in stored}


def _parameters(answers: Objects, width: int) -> Array:
    values = np.full((len(answers.offsets) - 1, width), np.nan, np.float32)
    values[answers.event] = answers.related("parameters")[VALUE].reshape(-1, width)
    return values
