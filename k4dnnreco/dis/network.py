# SPDX-License-Identifier: Apache-2.0
"""Running a DIS model where its card says that it holds."""

from typing import Any

import numpy as np

from k4dnnreco.dis.beams import ANGLE_TOLERANCE, ENERGY_TOLERANCE
from k4dnnreco.dis.features import own_inputs, paper_inputs
from k4dnnreco.dis.measurement import Measurement
from k4dnnreco.edm.ragged import Array
from k4dnnreco.errors import RecoError
from k4dnnreco.models import Limits, Model, Names

TASK = "dis_kinematics"
INPUTS = {"own": own_inputs, "paper": paper_inputs}  #: by the card's "network"
KINEMATICS = ("x", "Q2", "y")
SIGMAS = ("sigma_x", "sigma_Q2", "sigma_y")
RADIATION = ("p_NoR", "p_ISR", "p_FSR", "pT_bal", "pz_bal")
EVENTS_PER_CALL = 512  #: keeps the network's work inside the processor's cache
#: An event counts as above the least Q2 within three sigma, but within no more than this factor.
Q2_MARGIN = 1.1


class DISModel(Model):
    def __init__(self, name_or_path: str) -> None:
        keys: dict[str, Any] = {"network": str, "outputs": Names, "Q2_min": float, "pT_min": float}
        keys |= dict.fromkeys(("E0", "Ep", "crossing_angle"), Limits)
        super().__init__(name_or_path, TASK, keys)
        self.outputs = tuple(self.card["outputs"])
        if self.card["network"] not in INPUTS or self.outputs[:3] != KINEMATICS:
            raise RecoError(f"{self.name} has inputs or outputs that this k4dnnreco does not know")
        self.inputs = INPUTS[self.card["network"]]

    def predict(self, measurement: Measurement) -> Array:
        """Shape [events, outputs]. An event outside the model's range has NaN."""
        values = np.full((len(measurement.events), len(self.outputs)), np.nan)
        usable = np.flatnonzero(self.fits_beams(measurement) & self._has_inputs(measurement))
        for start in range(0, len(usable), EVENTS_PER_CALL):
            chosen = usable[start : start + EVENTS_PER_CALL]
            values[chosen] = self(**self.inputs(measurement.take(chosen)))
        q2 = values[:, KINEMATICS.index("Q2")]
        sigma = values[:, self.outputs.index("sigma_Q2")] if "sigma_Q2" in self.outputs else q2
        values[np.minimum(q2 + 3 * sigma, Q2_MARGIN * q2) < self.card["Q2_min"]] = np.nan
        return values

    @property
    def beams(self) -> str:
        """Its range of beams, for a message."""
        lepton, hadron, angle = (
            " to ".join(dict.fromkeys(f"{limit:.3g}" for limit in self.card[key]))
            for key in ("E0", "Ep", "crossing_angle")
        )
        return f"{lepton} x {hadron} GeV at {angle} rad"

    def fits_beams(self, measurement: Measurement) -> Array:
        events = measurement.events
        fits = np.ones(len(events), bool)
        for key in ("E0", "Ep"):
            low, high = self.card[key]
            fits &= events[key] > low * (1 - ENERGY_TOLERANCE)
            fits &= events[key] < high * (1 + ENERGY_TOLERANCE)
        low, high = self.card["crossing_angle"]
        angle = events["crossing_angle"]
        fits &= (angle > low - ANGLE_TOLERANCE) & (angle < high + ANGLE_TOLERANCE)
        return fits

    def _has_inputs(self, measurement: Measurement) -> Array:
        """Whether an event is complete, and not so far below the least Q2 as to mislead a network.

        Radiation can spoil the electron's Q2 or the hadrons', but hardly both.
        """
        events = measurement.events
        by_electron = 2 * events["E0"] * (events["e_E"] + events["e_pz"])
        by_hadrons = events["h_px"] ** 2 + events["h_py"] ** 2
        usable = measurement.is_complete
        usable &= np.maximum(by_electron, by_hadrons) > self.card["Q2_min"] / 2
        dressed = np.maximum(events["e_E"], events["own_ecal"])
        usable &= events["e_pT"] * dressed > self.card["pT_min"] * events["e_E"]
        if self.card["network"] == "paper":
            usable &= events["has_ecal"] > 0
        return usable
