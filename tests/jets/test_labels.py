# SPDX-License-Identifier: Apache-2.0
"""Labels, species and the true vertex: what studies and training take from the truth."""

import numpy as np
import pytest
import uproot

from k4dnnreco import JetClustering, ParTTagger, RecoError, read
from k4dnnreco.edm import PARTICLE_ID, create
from k4dnnreco.jets.constituents import JetFeatureAlgorithm
from k4dnnreco.jets.features import NAMES
from k4dnnreco.jets.identification import SCHEMES
from k4dnnreco.jets.labels import labels

from helpers import DEMO, NATIVE, scores, with_collection


@pytest.fixture(scope="module")
def events():
    return read(DEMO).apply(JetClustering(Isolation="none"))


def features(events, **properties):
    algorithm = JetFeatureAlgorithm(**properties)
    algorithm.prepare(events.context.copy())
    return dict(zip(NAMES, algorithm.features(events.batches[0]).values.T, strict=True))


@pytest.mark.parametrize("method", ["partons", "hadrons"])
def test_matching_agrees_with_the_higgs_decay(events, method):
    jets, truth = events.batches[0]["DurhamJets"], events.batches[0]["Particle"]
    (code, sign), (expected, _) = labels(jets, truth, method), labels(jets, truth, "higgs")
    assert np.mean(code == expected) > 0.85
    differs = (code != expected) & (code != 0)  # a gluon may split to heavy quarks
    assert np.isin(code[differs], (4, 5) * (method == "hadrons")).all()
    pairs = sign.reshape(-1, 2)
    assert (pairs.prod(axis=1) <= 0).all() and np.mean(sign[expected <= 5] != 0) > 0.85
    assert np.mean((jets["charge"] * sign)[expected == 2]) > 0 and not sign[expected > 5].any()


def test_the_b_hadrons_of_a_full_simulation(shared):
    (batch,) = read(shared / "public/cld_fullsim_nunuHbb_rec_jettags_1ev.edm4hep.root").batches
    code, sign = labels(batch["RefinedVertexJets"], batch["MCParticles"], "hadrons")
    assert code.tolist() == [5, 5] and sorted(sign) == [-1, 1]


def test_true_species_of_a_native_tree():
    found = features(read(NATIVE).apply(JetClustering(Isolation="none")), PID="truth")
    with uproot.open(NATIVE) as file:
        codes = np.abs(np.concatenate(file["Delphes/EFlowTrack.PID"].array(library="np")))
    for name, code in (("p_kaon", 321), ("p_proton", 2212), ("p_electron", 11)):
        assert found[name].sum() == (codes == code).sum() > 0


def test_species_come_from_a_particle_id_collection(events):
    assert not features(events)["has_species"].any()
    particles = events.batches[0]["ReconstructedParticles"]
    values = np.tile([9.0, 0, 0, 1, 3, 0], (len(particles), 1))
    values[::2] = -1  # as ILD marks a track that it could not identify
    pid = create(
        PARTICLE_ID,
        particles.offsets,
        {},
        one={"particle": particles},
        vectors={"parameters": values},
    )
    events = with_collection(events, "PandoraPFOs_PID_dEdxPID", pid, ("other", *SCHEMES[1]))
    found = features(events)
    assert 0.4 < found["has_species"].sum() / found["is_charged"].sum() < 0.6
    np.testing.assert_array_equal(found["p_kaon"], 0.75 * found["has_species"])
    assert not features(events, PID="none")["has_species"].any()
    with pytest.raises(RecoError, match="Did you mean PandoraPFOs_PID_dEdxPID"):
        features(events, PID="PandoraPFOs_dEdxPID")


def test_the_true_vertex_is_near_ours_and_never_used_silently(events):
    with pytest.warns(UserWarning, match="reads the truth"):
        true = scores(events.apply(ParTTagger(VertexFrom="truth")))
    assert 0 < np.median(np.abs(true - scores(events.apply(ParTTagger()))).max(axis=1)) < 0.05
