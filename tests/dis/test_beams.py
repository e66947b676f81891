# SPDX-License-Identifier: Apache-2.0
import numpy as np
import pytest

from k4dnnreco import RecoError

from born import Born, answered, kinematics

PROTON, NEUTRON = 0.938272, 0.939565


def record(born, hadron=2212, nucleons=1, mass=PROTON, smear=1.0, lepton=11):
    direction = np.array([np.sin(born.angle * smear), 0, np.cos(born.angle * smear)])
    momentum = nucleons * np.sqrt((born.Ep * smear) ** 2 - PROTON**2) * direction
    return [(0, 0, -born.E0 / smear, lepton, 4, 0), (*momentum, hadron, 4, mass)]


def x_and_nu(born, truth, **options):
    x, _, _, _, nu = kinematics([born.particles()], [truth], **options)["DA"][0]
    return x, nu


@pytest.mark.parametrize("energies", [(5, 41), (10, 130), (18, 275), (12.3, 137.5), (27.5, 820)])
def test_listed_and_unlisted_beams_come_from_the_record(energies):
    born = Born(*energies, angle=-0.025)
    assert x_and_nu(born, record(born), detector="ePIC")[0] == pytest.approx(born.x, rel=1e-5)


def test_smeared_beams_are_taken_as_the_nominal_ones():
    born = Born(10, 100, angle=-0.025)
    smeared = record(born, smear=1.003)
    assert x_and_nu(born, smeared, detector="ePIC")[0] == pytest.approx(born.x, rel=1e-6)
    assert x_and_nu(born, smeared)[0] != pytest.approx(born.x, rel=1e-3)


@pytest.mark.parametrize(
    ("beam", "mass"),
    [
        ({"hadron": 2112, "mass": NEUTRON}, NEUTRON),
        ({"hadron": 1000020030, "nucleons": 3, "mass": 2.8084}, PROTON),
        ({"hadron": 1000791970, "nucleons": 197, "mass": 183.43}, PROTON),
        ({"hadron": 1000822080, "nucleons": 208, "mass": 193.69}, PROTON),
        ({"hadron": 1000791970, "nucleons": 197, "mass": 0}, PROTON),
        ({"hadron": 1000822080, "nucleons": 208, "mass": 208 * PROTON}, PROTON),
        ({"hadron": 1000791970}, PROTON),
    ],
)
def test_neutrons_and_ions_count_by_the_nucleon(beam, mass):
    born = Born(10, 100)
    expected = (born.x, born.Q2 / (2 * mass * born.x))
    assert x_and_nu(born, record(born, **beam)) == pytest.approx(expected, rel=1e-5)


def test_the_beams_may_change_from_event_to_event():
    borns = [Born(5, 41), Born(18, 275, angle=-0.025), Born(10, 166)]
    events = [born.particles(lepton) for born, lepton in zip(borns, (11, 11, -11), strict=True)]
    truth = [record(borns[0]), record(borns[1]), record(borns[2], 2112, mass=NEUTRON, lepton=-11)]
    assert kinematics(events, truth)["Electron"][:, 1] == pytest.approx([b.Q2 for b in borns])


def test_given_beams_win_and_the_rest_comes_from_the_record_or_the_detector():
    born = Born(angle=-0.025)
    energies = {"LeptonEnergy": 18, "HadronEnergy": 275}
    other = record(born._replace(E0=10, Ep=100), lepton=-11)
    assert "DA" in answered(kinematics([born.particles(-11)], [other], **energies))
    alone = kinematics([born.particles()], detector="ePIC", **energies)
    assert alone["JB"][0, 0] == pytest.approx(born.x)


@pytest.mark.parametrize(
    ("truth", "options", "asked", "not_asked"),
    [
        (None, {"detector": "ePIC"}, "LeptonEnergy 18 --DISKinematics.HadronEnergy", "Angle"),
        ([[(1, 0, 0, 11, 1, 0)]], {"detector": "ePIC"}, "LeptonEnergy", "Angle"),
        (None, {"LeptonEnergy": 5, "HadronEnergy": 41}, "CrossingAngle", "Energy"),
        (None, {"detector": "H1", "LeptonEnergy": 5, "HadronEnergy": 41}, "Lepton e-", "Angle"),
    ],
)
def test_the_job_asks_for_what_it_cannot_find(truth, options, asked, not_asked):
    with pytest.raises(RecoError, match=asked) as error:
        kinematics([Born().particles()], truth, **options)
    assert not_asked not in str(error.value)


def test_mistaken_beams_are_refused():
    reversed_ = [(0, 0, 18, 11, 4, 0), (0, 0, -275, 2212, 4, PROTON)]
    for given in ({}, Born().given()):
        with pytest.raises(RecoError, match="along -z"):
            kinematics([Born().particles()], [reversed_], **given)
    with pytest.raises(RecoError, match="in radians"):
        kinematics([Born().particles()], **Born(angle=-25).given())
