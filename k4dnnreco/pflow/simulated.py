# SPDX-License-Identifier: Apache-2.0
"""What the steps after DDSim share."""

import zlib

import numpy as np

from k4dnnreco.algorithm import Context
from k4dnnreco.detectors.simulation import Simulation
from k4dnnreco.edm.ragged import Array
from k4dnnreco.errors import NoModelError


def simulation_of(context: Context, notes: list[str]) -> Simulation:
    """It adds to `notes` if the geometry has to be assumed."""
    detector = context.required_detector()
    simulation = detector.simulation
    if simulation is None or context.geometry not in ("", *simulation.models):
        raise NoModelError(
            f"we have no constants for {context.geometry or detector.name}: give a detector file "
            "with a [simulation] for it with --detector (see docs/detectors.md)"
        )
    if not context.geometry:
        notes.append(
            f"the input does not name its geometry, and is taken as {simulation.models[0]}"
        )
    return simulation


def event_seeds(values: Array, offsets: Array) -> Array:
    """Seeds from each event's own content, so that it is smeared alike in any batch or job."""
    values = np.ascontiguousarray(values)
    spans = zip(offsets[:-1].tolist(), offsets[1:].tolist(), strict=True)
    return np.array([zlib.crc32(values[start:stop].tobytes()) for start, stop in spans], np.int64)
