# SPDX-License-Identifier: Apache-2.0
"""The ParTTagger algorithm."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from k4dnnreco import properties
from k4dnnreco.algorithm import Context
from k4dnnreco.edm import PARTICLE_ID, Batch, Collection, create
from k4dnnreco.edm.edm4hep import TRACK
from k4dnnreco.edm.ragged import Array, lengths
from k4dnnreco.errors import RecoError
from k4dnnreco.jets.constituents import JetFeatureAlgorithm
from k4dnnreco.jets.features import NAMES
from k4dnnreco.jets.identification import named_parameters
from k4dnnreco.jets.labels import CLASSES
from k4dnnreco.jets.pairs import PAIR_NAMES, pair_features
from k4dnnreco.jets.tags import ANTIQUARK, Tags
from k4dnnreco.jets.weaver.model import CONVENTIONS, WeaverModel
from k4dnnreco.models import Limits, Model, Names
from k4dnnreco.properties import Property

TASK = "jet_tagging"
PAIRS_PER_CALL = 16_384  #: keeps the network's work inside the processor's cache
LENGTHS = "EFlowTrack_L"
_PER_CLASS = properties.Output(PARTICLE_ID, "as k4MLJetTagger writes them", default="")
_PER_CLASS.name = "PerClass"


class TaggerModel(Model):
    def __init__(self, name_or_path: str) -> None:
        keys = dict.fromkeys(("features", "pairs", "unused", "classes"), Names)
        super().__init__(name_or_path, TASK, keys | {"antiquark": bool, "jet_energy": Limits})
        for key, known in (("features", NAMES), ("classes", CLASSES)):
            if unknown := [name for name in self.card[key] if name not in known]:
                raise RecoError(f"{self.name} has {key} that we lack: {', '.join(unknown)}")
        if tuple(self.card["pairs"]) != PAIR_NAMES:
            raise RecoError(f"{self.name} has other features of pairs than ours")
        self._columns = np.array([NAMES.index(feature) for feature in self.card["features"]])
        self.outputs = [*self.card["classes"], *[ANTIQUARK] * self.card["antiquark"]]

    def probabilities(self, offsets: Array, values: Array) -> Array:
        """Shape [jets, outputs], or 0 for an empty jet.

        Jets of one length go through the network together, so it needs no padding and no mask.
        """
        counts = lengths(offsets)
        scores = np.zeros((len(counts), len(self.outputs)), np.float32)
        for length in sorted(set(counts.tolist()) - {0}):
            jets = np.flatnonzero(counts == length)
            step = max(1, PAIRS_PER_CALL // length**2)
            for start in range(0, len(jets), step):
                group = jets[start : start + step]
                block = values[offsets[group, None] + np.arange(length)]
                found = self(
                    particles=block.take(self._columns, axis=2), pairs=pair_features(block)
                )
                scores[group] = found[:, : len(self.outputs)]
        return scores


class ParTTagger(JetFeatureAlgorithm):
    """Tags the flavour of jets with a Particle Transformer."""

    Output = properties.Output(PARTICLE_ID, "one tag a jet", default="JetTags")
    Model = Property("", "a shipped model or an ONNX file; by default the detector's")
    Preprocessing = Property("", "the JSON file of a model from weaver")
    Convention = Property(
        "", "the program that such a model was trained for", choices=("", *CONVENTIONS)
    )
    PerClass = Property("", "such as RefinedJetTag, to write RefinedJetTag_B and so on as well")

    _model: TaggerModel | WeaverModel
    _flavours: Sequence[str] = ()  #: those that the model knows

    def declared_outputs(self) -> Iterator[tuple[str, properties.Output]]:
        yield from super().declared_outputs()
        yield from ((name, _PER_CLASS) for name in self._per_class())

    def initialize(self, context: Context) -> None:
        model: TaggerModel | WeaverModel
        if self.Preprocessing or self.Convention:
            model = self._weaver_model(context)
        else:
            model = TaggerModel(
                self.Model or context.default_model(TASK, self.name, "docs/training.md")
            )
            unused = model.card["unused"]
            self.initialize_features(
                context, [f for f in model.card["features"] if f not in unused]
            )
            self.notes += model.misfit(self.detector.name)
        self._model, self._tags = model, Tags(model.outputs)
        self._flavours, self.provenance = self._tags.flavours, model.provenance
        self.notes += [
            f"{name} of {model.name} is none of our flavours" for name in self._tags.unknown
        ]
        self.metadata[self.Output]["ParameterNames"] = self._tags.names

    def execute(self, batch: Batch) -> Mapping[str, Collection]:
        if isinstance(model := self._model, WeaverModel):
            jets, particles, _ = self.members(batch)
            self.tracks_of(particles)
            offsets, scores = particles.offsets, model.probabilities(jets, particles)
        else:
            jets, particles, values, energy = self.features(batch)
            offsets = particles.offsets
            scores, (low, high) = model.probabilities(offsets, values), model.card["jet_energy"]
            outside = (lengths(offsets) > 0) & ((energy < low) | (energy > high))
            self.counts[f"jets outside the model's {low:g} to {high:g} GeV"] += int(outside.sum())
        filled = lengths(offsets) > 0
        scores[~filled] = self._tags.undecided
        parameters, (code, best) = (
            self._tags.parameters(scores, model.name),
            self._tags.best(scores),
        )

        def tags(code: Array, likelihood: Array, **vectors: Array) -> Collection:
            columns, one = {"PDG": code, "likelihood": likelihood}, {"particle": jets}
            return create(PARTICLE_ID, jets.offsets, columns, one=one, vectors=vectors)

        made = {self.Output: tags(code * filled, best, parameters=parameters)}
        for name, flavour in self._per_class().items():
            own = parameters[:, self._tags.names.index(flavour)]
            made[name] = tags(np.full(len(jets), CLASSES[flavour]), own)
        return made

    def _per_class(self) -> dict[str, str]:
        """The flavour of each such collection."""
        return {f"{self.PerClass}_{f.upper()}": f for f in self._flavours if self.PerClass}

    def _weaver_model(self, context: Context) -> WeaverModel:
        if lacking := [k for k in ("Model", "Preprocessing", "Convention") if not getattr(self, k)]:
            raise RecoError(
                f"a model from weaver also needs --{self.name}.{lacking[0]}"
                + f", one of {', '.join(CONVENTIONS)}" * (lacking[0] == "Convention")
            )
        named = {"truth": self.Truth, "dndx": self.DNdx, "vertex": self.Vertex, "lengths": LENGTHS}
        sources: dict[str, Any] = named_parameters(context, self.PID)
        sources |= {role: name for role, name in named.items() if name in context.types}
        sources["field"] = context.detector and context.detector.field
        sources["tracks"] = TRACK in context.types.values() or not context.complete
        model = WeaverModel(self.Model, self.Preprocessing, self.Convention, sources)
        if "truth" not in model.sources:
            self.resolved["Truth"] = ""
        else:
            self.notes.append(f"as in {self.Convention}, {model.name} reads the true vertex")
        self.resolved |= {name: name for name in model.collections}
        if model.network.plan.floor is None:
            self.notes.append(
                f"{model.name} gives other scores without its padding, so it keeps it"
            )
        return model
