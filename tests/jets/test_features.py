# SPDX-License-Identifier: Apache-2.0
import awkward as ak
import numpy as np
import pytest
import vector

from k4dnnreco import JetClustering, read
from k4dnnreco.edm import helix
from k4dnnreco.edm.particles import CHARGED_HADRON
from k4dnnreco.jets.constituents import JetFeatureAlgorithm
from k4dnnreco.jets.features import NAMES, particle_features

from helpers import DEMO


@pytest.fixture(scope="module")
def sample():
    events = read(DEMO).apply(JetClustering())
    algorithm = JetFeatureAlgorithm()
    algorithm.prepare(events.context.copy())
    features = algorithm.features(events.batches[0])
    return events, dict(zip(NAMES, features.values.T, strict=True))


def test_kinematics_agree_with_the_vector_library(sample):
    events, features = sample
    jets, parts = events.arrays("DurhamJets"), events.arrays("DurhamJets", "particles")
    axis, momentum = (
        vector.zip({k: ak.values_astype(a.momentum[k], float) for k in "xyz"})
        for a in (jets, parts)
    )
    turned = momentum.rotateZ(-axis.phi).rotateY(-axis.theta).unit()
    for name, component in (("theta", turned.x), ("phi", turned.y), ("jet", turned.z)):
        np.testing.assert_allclose(features[f"direction_{name}"], ak.ravel(component), atol=1e-5)
    angle = ak.ravel(momentum.deltaangle(axis))
    np.testing.assert_allclose(np.exp(features["log_angle"]) - 1e-3, angle, atol=1e-5)


def test_the_time_of_flight_gives_the_true_mass(sample):
    events, features = sample
    batch = events.batches[0]
    links = batch["MCRecoAssociations"]
    place = batch["DurhamJets"].related("particles").find(links.first("from"))
    species = np.abs(links.first("to")["PDG"])[place]
    slow = (features["has_track"] > 0) & (features["momentum"] < 1.5)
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
