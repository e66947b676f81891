# SPDX-License-Identifier: Apache-2.0
"""The ParTTagger algorithm."""

from collections.abc import Mapping

import numpy as np

from k4dnnreco import properties
from k4dnnreco.algorithm import Context
from k4dnnreco.edm import PARTICLE_ID, Batch, Collection, create
from k4dnnreco.edm.ragged import Array, lengths
from k4dnnreco.errors import RecoError
from k4dnnreco.jets.constituents import JetFeatureAlgorithm
from k4dnnreco.jets.features import NAMES
from k4dnnreco.jets.labels import CLASSES
from k4dnnreco.models import Model
from k4dnnreco.properties import Property

TASK = "jet_tagging"
PAIRS_PER_CALL = 16_384  #: keeps the network's work inside the processor's cache


class TaggerModel(Model):
    def __init__(self, name_or_path: str) -> None:
        super().__init__(name_or_path, TASK, ("features", "classes", "detectors", "jet_energy"))
        for key, known in (("features", NAMES), ("classes", CLASSES)):
            if unknown := [name for name in self.card[key] if name not in known]:
                raise RecoError(f"{self.name} has {key} that we lack: {', '.join(unknown)}")
        self._columns = np.array([NAMES.index(feature) for feature in self.card["features"]])
        self.codes = np.array([CLASSES[flavour] for flavour in self.card["classes"]])

    def probabilities(self, offsets: Array, values: Array) -> Array:
        """Shape [jets, classes]. An empty jet has equal probabilities.

        Jets of one length go through the network together, so it needs no padding and no mask.
        """
        counts = lengths(offsets)
        scores = np.full((len(counts), len(self.codes)), 1 / len(self.codes), np.float32)
        for length in sorted(set(counts.tolist()) - {0}):
            jets = np.flatnonzero(counts == length)
            step = max(1, PAIRS_PER_CALL // length**2)
            for start in range(0, len(jets), step):
                group = jets[start : start + step]
                block = values[offsets[group, None] + np.arange(length)]
                scores[group] = self(particles=block.take(self._columns, axis=2))
        if not np.isfinite(scores).all():
            raise RecoError(f"the model {self.name} gave a score that is not finite")
        return scores


class ParTTagger(JetFeatureAlgorithm):
    """Tags the flavour of jets with a Particle Transformer."""

    Output = properties.Output(PARTICLE_ID, "one tag a jet", default="JetTags")
    Model = Property("", "a shipped model or an ONNX file; by default the detector's")

    def initialize(self, context: Context) -> None:
        name = self.Model or context.default_model(TASK, self.name, "docs/training.md")
        super().initialize(context)
        self._model = model = TaggerModel(name)
        self.notes += model.misfit(self.detector.name)
        self.metadata[self.Output]["ParameterNames"] = model.card["classes"]
        self.provenance = model.provenance

    def execute(self, batch: Batch) -> Mapping[str, Collection]:
        features = self.features(batch)
        scores = self._model.probabilities(features.offsets, features.values)
        filled = lengths(features.offsets) > 0
        low, high = self._model.card["jet_energy"]
        outside = filled & ((features.energy < low) | (features.energy > high))
        self.counts[f"jets outside the model's {low:g} to {high:g} GeV"] += int(outside.sum())
        tags = create(
            PARTICLE_ID,
            features.jets.offsets,
            {
                "PDG": self._model.codes[scores.argmax(axis=1)] * filled,
                "likelihood": scores.max(axis=1),
            },
            one={"particle": features.jets},
            vectors={"parameters": scores},
        )
        return {self.Output: tags}
