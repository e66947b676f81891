# SPDX-License-Identifier: Apache-2.0
"""What the steps after DDSim share."""

from k4dnnreco.algorithm import Context
from k4dnnreco.detectors.simulation import Simulation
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
