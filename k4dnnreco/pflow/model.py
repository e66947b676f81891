# SPDX-License-Identifier: Apache-2.0
"""A particle-flow model. Its ONNX graph has a branch for each stage, chosen by `stage`."""

import numpy as np

from k4dnnreco.edm.ragged import Array
from k4dnnreco.errors import RecoError
from k4dnnreco.models import Limits, Model
from k4dnnreco.pflow.event import DEPTH, DETECTOR, ECAL, HCAL
from k4dnnreco.pflow.flow import INTERFACE, Settings

TASK = "particle_flow"
CHECKED = {"ECAL": ECAL, "HCAL": HCAL}
FEWEST_STRAYS, LARGEST_SHARE = 20, 0.1  #: of an event's hits outside the model's calorimeters


class FlowModel(Model):
    def __init__(self, name_or_path: str) -> None:
        keys = {
            "interface": int,
            "settings": dict,
            "depths": dict[str, Limits],
            "event_energy": float,
        }
        super().__init__(name_or_path, TASK, keys)
        if (version := self.card["interface"]) != INTERFACE:
            raise RecoError(f"{self.name} has interface {version}; this k4dnnreco has {INTERFACE}")
        self._stages: dict[str, tuple[Array, list[str]]] = {}
        for output in self._session.get_outputs():  # they are in the order of their stages
            stage = (np.array(len(self._stages)), list[str]())
            self._stages.setdefault(output.name.partition(".")[0], stage)[1].append(output.name)
        try:
            self.settings = Settings(**self.card["settings"])
            self.event_energy = float(self.card["event_energy"])
            self._depths = {
                name: (CHECKED[name], float(least), float(most))
                for name, (least, most) in self.card["depths"].items()
            }
        except (RecoError, AttributeError, LookupError, TypeError, ValueError) as error:
            raise RecoError(f"the card of {self.path} is damaged: {error}") from error
        if list(self._stages) != self.settings.stages:
            raise RecoError(f"the card of {self.path} does not fit the stages of its graph")

    def run(self, stage: str, **inputs: Array) -> list[Array]:
        number, outputs = self._stages[stage]
        named = {f"{stage}.{name}": values for name, values in inputs.items()}
        results: list[Array] = self._session.run(outputs, named | {"stage": number})
        if not all(np.isfinite(result).all() for result in results):
            raise RecoError(f"the model {self.name} gave a value that is not finite")
        return results

    def array(self, output: Array) -> Array:
        return output

    def check_positions(self, hits: Array) -> None:
        """Refuse an event whose hits lie where the model's geometry has no such calorimeter."""
        for name, (digit, least, most) in self._depths.items():
            depth = hits[hits[:, DETECTOR] == digit, DEPTH]
            strays = np.count_nonzero((depth < least) | (depth > most))
            if strays >= max(FEWEST_STRAYS, LARGEST_SHARE * len(depth)):
                raise RecoError(
                    f"{strays} of an event's {len(depth)} {name} hits lie outside the {name} of "
                    f"{self.card['detectors'][0]}, for which {self.name} was trained. "
                    "Another geometry needs its own model (see docs/training-pflow.md)"
                )
