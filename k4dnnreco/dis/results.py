# SPDX-License-Identifier: Apache-2.0
"""Each method's answers, as they are stored."""

from collections.abc import Sequence

import numpy as np

from k4dnnreco.dis import methods
from k4dnnreco.dis.measurement import Measurement
from k4dnnreco.dis.network import KINEMATICS, DISModel
from k4dnnreco.edm.ragged import Array

NETWORK = "DNN"
PARAMETERS = (*KINEMATICS, "W", "nu")


def classical_results(measurement: Measurement, names: Sequence[str]) -> Array:
    """Shape [methods, events, PARAMETERS], with NaN where a method has no answer."""
    observables = measurement.observables()
    values = np.empty((len(KINEMATICS), len(names), len(measurement.events)))
    with np.errstate(all="ignore"):
        for row, name in enumerate(names):
            values[:, row] = methods.by_name(name, **observables)
    return _completed(values, measurement.events["nucleon_mass"])


def network_results(measurement: Measurement, model: DISModel) -> Array:
    """Shape [events, `network_parameters`], with NaN where the model has no answer."""
    values = model.predict(measurement)
    kinematics, others = np.split(values, [len(KINEMATICS)], axis=1)
    completed = _completed(kinematics.T, measurement.events["nucleon_mass"])
    results = np.concatenate([completed, np.maximum(others, 0)], axis=1, dtype=np.float32)
    results[~np.isfinite(results).all(axis=1)] = np.nan
    return results


def network_parameters(model: DISModel) -> tuple[str, ...]:
    return (*PARAMETERS, *model.outputs[len(KINEMATICS) :])


def _completed(kinematics: Array, mass: Array) -> Array:
    """Add W and nu. An answer needs a positive Q2, and x and y above 0 and at most 1."""
    x, q2, y = kinematics
    with np.errstate(all="ignore"):
        nu = q2 / (2 * mass * x)
        values = np.stack([x, q2, y, np.sqrt(mass**2 + q2 / x - q2), nu], axis=-1, dtype=np.float32)
        physical = (np.minimum(np.minimum(x, q2), y) > 1e-30) & (np.maximum(x, y) <= 1)
        physical &= np.isfinite(values[..., 1] + values[..., 3] + values[..., 4])
    values[~physical] = np.nan
    return values
