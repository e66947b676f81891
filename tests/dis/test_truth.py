# SPDX-License-Identifier: Apache-2.0
"""Generators give a radiated photon different parents."""

import numpy as np
import pytest

from k4dnnreco.dis.truth import true_kinematics
from k4dnnreco.edm import MC_PARTICLE, Batch, create
from k4dnnreco.edm.ragged import offsets_of

from born import Born, collection

BORN = Born(z=0.7)
HADRON_BEAM, LEPTON_BEAM, BOSON, LEPTON, PION, NOBODY = 0, 1, 2, 3, 4, -1


def truth(photon, photon_parent, hadron_parent=HADRON_BEAM):
    lepton, quark = BORN.momenta()
    rows = [
        (0, 0, 275, 2212, 4, 0.938),
        (0, 0, -18, 11, 4, 0),
        (0, 0, 0, 22, 21, 0),
        (*lepton, 11, 1, 0),
        (*quark, 111, 2, 0),
        (*quark, 211, 1, 0),
        (*photon, 22, 1, 0),
    ]
    parents = np.array(
        [NOBODY, NOBODY, LEPTON_BEAM, LEPTON_BEAM, hadron_parent, hadron_parent, photon_parent]
    )
    plain = collection(MC_PARTICLE, [rows], ("PDG", "generatorStatus", "mass"))
    related = Batch(1, {"Truth": plain})["Truth"].take(
        parents[parents >= 0], offsets_of(parents >= 0)
    )
    family = create(MC_PARTICLE, plain.offsets, plain.columns, many={"parents": related})
    values = true_kinematics(Batch(1, {"Truth": family})["Truth"], np.ones((1, 3)))
    return {name: each[0] for name, each in values.items()}


@pytest.mark.parametrize("parent", [LEPTON_BEAM, LEPTON, BOSON, NOBODY, HADRON_BEAM])
def test_a_collinear_photon_is_isr_whatever_its_parent(parent):
    values = truth((0, 0, -5.4), parent)
    found = [values[name] for name in ("x", "Q2", "y", "pz_bal", "class")]
    assert found == pytest.approx([BORN.x, BORN.Q2, BORN.y, 0.3, 1], rel=1e-4)


@pytest.mark.parametrize(
    ("photon_parent", "hadron_parent", "expected"),
    [
        (LEPTON_BEAM, HADRON_BEAM, 1),
        (BOSON, HADRON_BEAM, 1),
        (NOBODY, HADRON_BEAM, 1),
        (PION, HADRON_BEAM, 0),
        (LEPTON_BEAM, LEPTON_BEAM, 0),
        (NOBODY, NOBODY, 0),
    ],
)
def test_a_wide_photon_is_told_by_its_parent(photon_parent, hadron_parent, expected):
    assert truth((0, -1, -5), photon_parent, hadron_parent)["class"] == expected


def test_the_angle_tells_fsr_from_isr():
    values = truth(0.1 * BORN.momenta()[0] + [0.1, 0, 0], LEPTON_BEAM)
    assert values["class"] == 2
    assert values["pT_bal"] == pytest.approx(0.09, abs=0.01)
