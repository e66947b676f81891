# SPDX-License-Identifier: Apache-2.0
"""The DISKinematics algorithm."""

from collections.abc import Iterator, Mapping

import numpy as np

from k4dnnreco import properties
from k4dnnreco.algorithm import Context
from k4dnnreco.dis.measurement import Measurement
from k4dnnreco.dis.measuring import EIC_PARTICLE, MeasuringAlgorithm
from k4dnnreco.dis.methods import METHODS
from k4dnnreco.dis.network import RADIATION, SIGMAS, TASK, DISModel
from k4dnnreco.dis.results import (
    NETWORK,
    PARAMETERS,
    classical_results,
    network_parameters,
    network_results,
)
from k4dnnreco.edm import PARTICLE, PARTICLE_ID, Batch, Collection, Objects, create, subset
from k4dnnreco.edm.ragged import Array, offsets_of
from k4dnnreco.errors import NoModelError, RecoError, suggest
from k4dnnreco.properties import Property

INCLUSIVE = "edm4eic::InclusiveKinematicsCollection"


class DISKinematics(MeasuringAlgorithm):
    """Finds the scattered electron, and gives x, Q2 and y by a network and classical methods."""

    Output = properties.Output(
        PARTICLE_ID, "the start of each method's collection name", default="DISKinematics"
    )
    ElectronOutput = properties.Output(
        PARTICLE, "the scattered electron", default="DISElectron", subset=True
    )
    InclusiveOutput = properties.Output(
        INCLUSIVE, "as Output, for EDM4eic's own type", default="DISInclusiveKinematics"
    )
    Methods = Property("all", "or some of them, such as DNN,Electron,DA")
    Model = Property("", "a shipped model or an ONNX file; by default the detector's")

    particle_type = PARTICLE
    _model: DISModel | None = None

    def declared_outputs(self) -> Iterator[tuple[str, properties.Output]]:
        own = type(self)
        yield self.ElectronOutput, own.ElectronOutput.like(type=self.particle_type)
        for method in self._methods():
            names: tuple[str, ...] = PARAMETERS
            if method == NETWORK:
                model = self._model
                names = network_parameters(model) if model else (*names, *SIGMAS, *RADIATION)
            yield self.Output + method, own.Output.like(parameters=names)
        if self.particle_type == EIC_PARTICLE:
            yield from ((self.InclusiveOutput + m, own.InclusiveOutput) for m in self._methods())

    def initialize(self, context: Context) -> None:
        super().initialize(context)
        self._classical = [method for method in self._methods() if method != NETWORK]
        self._has_network = NETWORK in self._methods()
        self._model = self._load_model(context) if self._has_network else None

    def execute(self, batch: Batch) -> Mapping[str, Collection]:
        electrons, measurement = self.measure(batch)
        classical = classical_results(measurement, self._classical)
        results = dict(zip(self._classical, classical, strict=True))
        if self._has_network:
            results[NETWORK] = self._network(measurement)
        made = {self.ElectronOutput: subset(self.particle_type, electrons.where(electrons.present))}
        for method, values in results.items():
            made |= self._collections(method, values, electrons)
        return made

    def _methods(self) -> list[str]:
        known = [NETWORK, *METHODS]
        if self.Methods == "all":
            return known
        chosen = list(dict.fromkeys(self.Methods.replace(",", " ").split()))
        for name in chosen or [""]:
            if name not in known:
                raise RecoError(f"{self.name}.Methods has no {name!r}. {suggest(name, known)}")
        return chosen

    def _load_model(self, context: Context) -> DISModel | None:
        try:
            name = self.Model or context.default_model(TASK, self.name, "docs/training-dis.md")
        except NoModelError as cause:
            self.notes.append(f"{self.Output}{NETWORK} stays empty, since {cause}")
            return None
        model = DISModel(name)
        self.notes += model.misfit(self.detector.name if self.detector else None)
        self.provenance = model.provenance
        return model

    def _network(self, measurement: Measurement) -> Array:
        if self._model is None:
            return np.full((len(measurement.events), len(PARAMETERS)), np.nan)
        values = network_results(measurement, self._model)
        if (unanswered := measurement.is_complete & np.isnan(values[:, 0])).any():
            fits = self._model.fits_beams(measurement)
            ranges = {f"beams, {self._model.beams}": ~fits, "kinematic range": fits}
            for what, outside in ranges.items():
                count = int(np.count_nonzero(unanswered & outside))
                self.counts[f"events outside the model's {what}"] += count
        return values

    def _collections(self, method: str, values: Array, electrons: Objects) -> dict[str, Collection]:
        """EDM4hep's ParticleID cannot point at an EDM4eic particle."""
        answered = ~np.isnan(values[:, 0])
        if not answered.all():
            values, electrons = values[answered], electrons.where(answered)
        offsets, is_eic = offsets_of(answered), self.particle_type == EIC_PARTICLE
        one = {} if is_eic else {"particle": electrons}
        vectors = {"parameters": values}
        made = {self.Output + method: create(PARTICLE_ID, offsets, {}, one=one, vectors=vectors)}
        if is_eic:
            columns, one = dict(zip(PARAMETERS, values.T, strict=False)), {"scat": electrons}
            made[self.InclusiveOutput + method] = create(INCLUSIVE, offsets, columns, one=one)
        return made
