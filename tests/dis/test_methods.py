# SPDX-License-Identifier: Apache-2.0
import numpy as np
import pytest
import vector
from hypothesis import given
from hypothesis import strategies as st

from k4dnnreco.dis import methods
from k4dnnreco.dis.frame import from_head_on, to_head_on
from k4dnnreco.dis.methods import METHODS

from born import borns, kinematics

PROTON = 0.938272
# With collinear ISR, measured / true is this power of z, for x, Q2 and y. None is no plain power.
RESPONSES = {
    "ISigma": (0, 0, 0),
    "IDA": (0, 0, 0),
    "ThetaSigmaGamma": (0, 0, 0),
    "ESigmaT": (0, 0, 0),
    "Electron": (None, -1, None),
    "DA": (-1, -2, 0),
    "JB": (None, None, 1),
    "Sigma": (1, 0, 0),
    "ESigma": (1, -1, -1),
    "Mixed": (-1, -1, 1),
}


def by_functions(born):
    lepton, quark = (to_head_on([*p, np.linalg.norm(p)], born.angle) for p in born.momenta())
    observables = {
        "E0": born.E0,
        "Ep": born.Ep * np.cos(born.angle / 2) ** 2,
        "E": lepton[3],
        "theta": np.arccos(lepton[2] / lepton[3]),
        "Sigma": quark[3] - quark[2],
        "T": np.hypot(*quark[:2]),
        "Eh": quark[3],
    }
    return {name: methods.by_name(name, **observables) for name in METHODS}


@given(borns())
def test_every_function_closes_on_born_events(born):
    results = by_functions(born)
    assert len(results) == 14
    for name, result in results.items():
        assert result == pytest.approx((born.x, born.Q2, born.y), rel=1e-9), name


@given(borns())
def test_the_algorithm_closes_on_born_events(born):
    answers = kinematics([born.particles()], **born.given())
    mass = np.sqrt(PROTON**2 + born.Q2 * (1 / born.x - 1))
    expected = (born.x, born.Q2, born.y, mass, born.Q2 / (2 * PROTON * born.x))
    for name in METHODS:
        assert answers[name][0] == pytest.approx(expected, rel=1e-5), name


@given(borns(z=(0.72, 0.99)))
def test_the_response_to_collinear_isr(born):
    stored = kinematics([born.particles()], **born.given())
    for results in (by_functions(born), {name: values[0] for name, values in stored.items()}):
        for name, powers in RESPONSES.items():
            if name == "ESigma" and born.y / born.z > 0.9999 and np.isnan(results[name][0]):
                continue  # a y above 1 is not stored
            for power, value, true in zip(
                powers, results[name], (born.x, born.Q2, born.y), strict=False
            ):
                if power is not None:
                    assert value / true == pytest.approx(born.z**power, rel=1e-5), name


def test_the_functions_take_lists_and_numbers():
    x, q2, y = methods.electron(E0=10, Ep=100, E=[10, 5], theta=np.pi / 2)
    assert (x, q2, y) == (
        pytest.approx([0.1, 1 / 30]),
        pytest.approx([200, 100]),
        pytest.approx([0.5, 0.75]),
    )


@given(st.floats(-0.1, 0.1), st.lists(st.floats(-50, 50), min_size=8, max_size=8))
def test_the_head_on_frame_is_a_lorentz_transformation(angle, numbers):
    def product(pair):
        a, b = (vector.obj(px=p[0], py=p[1], pz=p[2], E=p[3]) for p in pair)
        return a.dot(b)

    pair = np.reshape(numbers, (2, 4))
    assert product(to_head_on(pair, angle)) == pytest.approx(product(pair), abs=1e-9)
    assert from_head_on(to_head_on(pair, angle), angle) == pytest.approx(pair, abs=1e-12)
    lepton, hadron = to_head_on([[0, 0, -1, 1], [np.sin(angle), 0, np.cos(angle), 1]], angle)
    assert lepton == pytest.approx([0, 0, -1, 1])
    assert hadron[:2] == pytest.approx([0, 0], abs=1e-12)
