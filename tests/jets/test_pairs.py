# SPDX-License-Identifier: Apache-2.0
import numpy as np
import pytest

from k4dnnreco.edm import helix
from k4dnnreco.edm.particles import CHARGED_HADRON, K_SHORT_MASS, PION_MASS
from k4dnnreco.jets.features import particle_features
from k4dnnreco.jets.pairs import PAIR_NAMES, pair_features

VERTEX, SIGMA = np.array([0.01, -0.02, 0.7]), 0.005


def pair(origins, momenta, field=2.0):
    """The features of a positive and a negative pion."""
    charge = np.array([1, -1], np.float32)
    tracks = np.zeros((2, 16))
    tracks[:, :8] = helix.through(origins, momenta, charge * field * helix.GEV_PER_TESLA_MM)
    tracks = helix.at_origin(tracks)
    tracks[:, [helix.VAR_D0, helix.VAR_Z0, helix.VAR_OMEGA]] = SIGMA**2
    tracks[:, [helix.VAR_PHI, helix.VAR_TAN]] = 1e-9
    p4 = np.column_stack([momenta, np.hypot(np.linalg.norm(momenta, axis=1), PION_MASS)])
    pt = np.hypot(*momenta.T[:2])
    p4[:, 0], p4[:, 1] = pt * np.cos(tracks[:, helix.PHI]), pt * np.sin(tracks[:, helix.PHI])
    particles = (
        charge,
        np.full(2, CHARGED_HADRON),
        np.ones(2, int),
        np.zeros((2, 4)),
        np.arange(2),
    )
    rows = particle_features(
        np.array([0, 2]), VERTEX[None], p4, *particles, tracks, np.ones(2, bool), np.zeros(2)
    )
    found = pair_features(rows[None])[:, 0]
    assert np.array_equal(found, found.transpose(0, 2, 1))
    return dict(zip(PAIR_NAMES, found[:, 0, 1].tolist(), strict=True))


@pytest.mark.parametrize("field", [0, 2, 3.5])
@pytest.mark.parametrize("seed", range(12))
def test_a_k_short_is_found_where_it_decays(seed, field):
    rng = np.random.default_rng(seed)
    axis, across = np.linalg.qr(rng.normal(size=(3, 2)) * [[1], [1], [0.3]])[0].T
    kick, flight = np.sqrt(K_SHORT_MASS**2 / 4 - PION_MASS**2), 10 ** rng.uniform(0.5, 2.3)
    momenta = rng.uniform(1, 3) * axis + np.outer([1, -1], kick * across)
    found = pair(np.tile(VERTEX + flight * axis, (2, 1)), momenta, field)
    assert np.exp(found["log_mass"]) - 0.02 == pytest.approx(K_SHORT_MASS, abs=2e-3)
    assert 0.2 * np.expm1(2 * found["flight"]) == pytest.approx(flight, rel=1e-3)
    place = [found[f"weighted_{name}"] / found["weight"] for name in ("theta", "phi", "jet")]
    assert place == pytest.approx([0, 0, flight], abs=0.03 * flight)
    assert found["log_chi2"] < 0.02 and found["is_k_short"] > 0.95 and found["is_lambda"] < 0.3


def test_tracks_that_miss_each_other_have_their_distance_for_chi2():
    origins = VERTEX + np.array([[2, 0, 0], [2, 0, 0.1]])
    found = pair(origins, np.array([[5, 1.0, 0], [5, -1.0, 0]]))
    assert np.expm1(2 * found["log_chi2"]) == pytest.approx(0.1**2 / (2 * SIGMA**2), rel=0.05)
    assert found["is_displaced"] < 0.01


def test_parallel_tracks_give_finite_features():
    found = pair(np.tile(VERTEX, (2, 1)), np.tile([3.0, 1, 1], (2, 1)), field=0)
    assert np.isfinite(list(found.values())).all() and abs(found["flight_significance"]) < 0.01
