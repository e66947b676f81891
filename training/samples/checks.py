# SPDX-License-Identifier: Apache-2.0
"""Checks that a sample is fit to train on."""

from pathlib import Path

import awkward as ak
import numpy as np
import uproot

from k4dnnreco.errors import RecoError

DISPLACED_MM = 0.1


def check_impact_parameters(path: Path) -> None:
    """Refuse a native Delphes file of b jets that has lost D0 in one quadrant.

    Delphes 3.5.1 sets D0 to zero for tracks that start at x < 0 and y < 0. The detector is
    symmetric in azimuth, so the share of displaced tracks must not depend on it. With the fault
    it is about 8 % below -90 degrees and 37 % elsewhere.
    """
    with uproot.open({path: "Delphes"}) as tree:
        phi, d0 = (ak.flatten(tree[f"EFlowTrack.{n}"].array()).to_numpy() for n in ("Phi", "D0"))
    displaced = np.abs(d0) > DISPLACED_MM
    quadrant = phi < -np.pi / 2
    inside, outside = displaced[quadrant].mean(), displaced[~quadrant].mean()
    if not inside > 0.6 * outside:
        raise RecoError(
            f"this Delphes loses impact parameters: {inside:.0%} of the tracks below -90 degrees "
            f"are displaced, against {outside:.0%} elsewhere. Delphes 3.5.1 has this fault; use "
            "3.5.1pre14, or a version with commit 1f22114."
        )
