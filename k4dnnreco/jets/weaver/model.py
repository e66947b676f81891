# SPDX-License-Identifier: Apache-2.0
"""A weaver model with its preprocessing, on the variables of a named convention."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from k4dnnreco.edm import Objects
from k4dnnreco.edm.ragged import Array
from k4dnnreco.errors import RecoError, suggest
from k4dnnreco.jets.weaver.candidates import Candidates
from k4dnnreco.jets.weaver.fcc import FCCAnalyses, MLJetTagger
from k4dnnreco.jets.weaver.lcfiplus import LCFIPlus
from k4dnnreco.jets.weaver.network import Lists, WeaverNetwork
from k4dnnreco.jets.weaver.preprocessing import read_preprocessing

CONVENTIONS: dict[str, type[Candidates]] = {
    "FCCAnalyses": FCCAnalyses,
    "k4MLJetTagger": MLJetTagger,
    "LCFIPlus": LCFIPlus,
}
_SOURCES = {
    "truth": "the generator's record",
    "field": "the detector's field",
    "lengths": "the tracks' lengths, EFlowTrack_L",
    "dndx": "a collection of dN/dx or dE/dx, DNdx",
    "vertex": "a primary vertex",
    "tracks": "tracks",
}


class WeaverModel:
    """`sources` holds what the file has of the variables' needs."""

    def __init__(
        self, model: str, preprocessing: str, convention: str, sources: Mapping[str, Any]
    ) -> None:
        path, described = Path(model).expanduser(), Path(preprocessing).expanduser()
        self.name, self._convention = path.stem, CONVENTIONS[convention]
        self.outputs, tensors = read_preprocessing(described)
        lists = {
            name: self._convention.list_of(each.variables[0]) for name, each in tensors.items()
        }
        self.network = WeaverNetwork(path, tensors, lists)
        if self.network.n_classes != len(self.outputs):
            raise RecoError(
                f"{path} gives {self.network.n_classes} classes, and {described} names "
                f"{len(self.outputs)}"
            )
        known, self.sources = self._convention.variables, {}
        for name in (name for each in self.network.tensors.values() for name in each.variables):
            if name not in known:
                raise RecoError(
                    f"{self.name} needs {name}, which {convention} lacks. {suggest(name, known)}"
                )
            for need in known[name].needs:
                if not sources.get(need):
                    what = _SOURCES.get(need, f"a ParticleID collection with the parameter {need}")
                    raise RecoError(
                        f"{self.name} needs {name}, and for that the input lacks {what}"
                    )
                self.sources[need] = sources[need]
        self.sources.setdefault("vertex", sources.get("vertex"))
        named = (each[0] if isinstance(each, tuple) else each for each in self.sources.values())
        self.collections = [name for name in named if isinstance(name, str)]
        self.provenance = {
            "model": self.name,
            "model_sha256": hashlib.sha256(self.network.content).hexdigest(),
            "preprocessing_sha256": hashlib.sha256(described.read_bytes()).hexdigest(),
        }

    def inputs(self, jets: Objects, particles: Objects) -> Lists:
        convention, network = self._convention, self.network
        candidates = {
            list_: convention(jets, convention.members(particles, list_), self.sources)
            for list_ in {network.lists[name] for name in network.tensors}
        }
        rows = {}
        with np.errstate(all="ignore"):  # weaver replaces what is not finite
            for name, tensor in network.tensors.items():
                own = candidates[network.lists[name]]
                rows[name] = tensor.scaled([own.variables[v].value(own) for v in tensor.variables])
        return Lists({list_: each.particles.offsets for list_, each in candidates.items()}, rows)

    def probabilities(self, jets: Objects, particles: Objects) -> Array:
        """Shape [jets, outputs]. That of an empty jet means nothing."""
        return self.network.scores(self.inputs(jets, particles))
