# SPDX-License-Identifier: Apache-2.0
import numpy as np
import pytest
import vector

from k4dnnreco import JetClustering, read
from k4dnnreco.edm import helix
from k4dnnreco.edm.particles import CHARGED_HADRON
from k4dnnreco.edm.ragged import offsets_of, owners
from k4dnnreco.jets.constituents import JetFeatureAlgorithm
from k4dnnreco.jets.features import NAMES, NEUTRALS, particle_features, pooled

from helpers import DEMO


@pytest.fixture(scope="module")
def sample():
    events = read(DEMO).apply(JetClustering())
    algorithm = JetFeatureAlgorithm()
    algorithm.prepare(events.context.copy())
    features = algorithm.features(events.batches[0])
    return events, dict(zip(NAMES, features.values.T, strict=True)), features.particles


def test_kinematics_agree_with_the_vector_library(sample):
    events, features, particles = sample
    single = features["log_count"] == 0
    jets = events.batches[0]["DurhamJets"].xyz("momentum")[owners(particles.offsets)]
    axis, momentum = (
        vector.array(dict(zip("xyz", each[single].astype(float).T, strict=True)))
        for each in (jets, particles.xyz("momentum"))
    )
    turned = momentum.rotateZ(-axis.phi).rotateY(-axis.theta).unit()
    for name, component in (("theta", turned.x), ("phi", turned.y), ("jet", turned.z)):
        np.testing.assert_allclose(features[f"direction_{name}"][single], component, atol=1e-5)
    angle = momentum.deltaangle(axis)
    np.testing.assert_allclose(np.exp(features["log_angle"][single]) - 1e-3, angle, atol=1e-5)


def test_the_time_of_flight_gives_the_true_mass(sample):
    events, features, particles = sample
    batch = events.batches[0]
    links = batch["MCRecoAssociations"]
    place = particles.find(links.first("from"))
    species = np.abs(links.first("to")["PDG"])[place]
    slow = (features["has_track"] > 0) & (features["log_energy"] < 0.4)
    mass2 = 0.25 * np.sinh(features["time_mass2"])
    for code, mass in ((211, 0.1396), (321, 0.4937), (2212, 0.9383)):
        assert np.sqrt(np.median(mass2[slow & (species == code)])) == pytest.approx(mass, rel=0.04)


def test_a_decay_along_the_jet_gives_its_flight_distance():
    """Two straight tracks leave a point 3 mm along the jet from a vertex that is off the origin."""
    momenta = np.array([[4.0, 4.0, 2.5], [4.0, 2.0, 3.5]])
    vertex, axis = np.array([0.1, -0.2, 0.7]), momenta.sum(0) / np.linalg.norm(momenta.sum(0))
    x, y, z = vertex + 3 * axis
    phi, slope = np.arctan2(momenta[:, 1], momenta[:, 0]), momenta[:, 2] / np.hypot(*momenta.T[:2])
    tracks = np.zeros((2, 16))
    tracks[:, [helix.VAR_D0, helix.VAR_PHI, helix.VAR_OMEGA, helix.VAR_Z0, helix.VAR_TAN]] = 1e-4
    tracks[:, helix.PHI], tracks[:, helix.TAN_LAMBDA] = phi, slope
    tracks[:, helix.D0] = y * np.cos(phi) - x * np.sin(phi)
    tracks[:, helix.Z0] = z - slope * (x * np.cos(phi) + y * np.sin(phi))
    p4 = np.column_stack([momenta, np.linalg.norm(momenta, axis=1)])
    per_particle = (
        np.ones(2, np.float32),
        np.full(2, CHARGED_HADRON),
        np.ones(2, int),
        np.zeros((2, 4)),
        np.arange(2),
    )
    values = particle_features(
        np.array([0, 2]), vertex[None], p4, *per_particle, tracks, np.ones(2, bool), np.zeros(2)
    )
    features = dict(zip(NAMES, values.T, strict=True))
    assert 0.5 * np.sinh(features["flight"]) == pytest.approx([3, 3], rel=1e-3)
    assert features["jet_distance_significance"] == pytest.approx([0, 0], abs=1e-3)
    for signed in ("d0", "z0", "impact_significance"):
        assert (features[signed] > 1).all()


@pytest.mark.parametrize("seed", range(5))
def test_pooling_keeps_the_charged_and_the_hardest_neutrals_and_loses_nothing(seed):
    rng = np.random.default_rng(seed)
    offsets = offsets_of(rng.integers(0, 30, 20))
    p4, charge = rng.random((offsets[-1], 4)), rng.integers(-1, 2, offsets[-1]).astype("f4")
    ends, places, summed, count = pooled(offsets, p4, charge)
    for jet in range(20):
        own, rows = np.arange(*offsets[jet : jet + 2]), slice(*ends[jet : jet + 2])
        neutrals = sorted(own[charge[own] == 0], key=lambda i: -p4[i, 3])
        assert set(places[rows]) == {*own[charge[own] != 0], *neutrals[: NEUTRALS + 1]}
        assert count[rows].sum() == len(own)
        np.testing.assert_allclose(summed[rows].sum(0), p4[own].sum(0))
    assert np.array_equal(summed[count == 1], p4[places[count == 1]])
