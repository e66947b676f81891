# SPDX-License-Identifier: Apache-2.0
from dataclasses import replace

import awkward as ak
import numpy as np
import pytest

from k4dnnreco import GravNetPF, JetClustering, ParTTagger, RecoError, read
from k4dnnreco.edm import PARTICLE, VERTEX, Batch, create
from k4dnnreco.io.rootfile import Tree

from helpers import CLD, DEMO, FLAVOURS, NATIVE, edited, raw, scores, with_collection


def tag(events, **properties):
    return scores(events.apply(JetClustering(), ParTTagger(**properties)))


@pytest.fixture(scope="module")
def events():
    return read(DEMO)


@pytest.fixture(scope="module")
def reference(events):
    return tag(events)


def test_tags_are_probabilities_of_their_jets(events):
    result = events.apply(JetClustering(), ParTTagger())
    tags, values = ak.flatten(result.arrays("JetTags")), scores(result)
    np.testing.assert_allclose(values.sum(axis=1), 1, atol=1e-5)
    assert tags.PDG.to_list() == [[5, 4, 3, 2, 1, 21, 15][best] for best in values.argmax(axis=1)]
    assert np.array_equal(tags.likelihood, values.max(axis=1))
    jets = result.arrays("JetTags", "particle")[:, :, 0]
    assert jets.to_list() == result.arrays("DurhamJets").to_list()


@pytest.mark.parametrize(
    ("decay", "least"), [("bb", 0.85), ("cc", 0.75), ("ss", 0.45), ("gg", 0.6), ("tautau", 0.9)]
)
def test_the_right_flavour_wins(shared, decay, least):
    best = tag(read(shared / f"idea/idea_nunuH{decay}.edm4hep.root")).argmax(axis=1)
    assert np.mean(best == FLAVOURS.index(decay[: len(decay) // 2])) > least


def test_a_native_file_and_its_twin_agree(shared):
    native, twin = (tag(read(shared / f"idea/twin_bb.{k}.root")) for k in ("delphes", "edm4hep"))
    np.testing.assert_allclose(native, twin, atol=1e-5)


@pytest.mark.parametrize("size", [1, 5])
def test_the_batch_size_changes_nothing(reco, output, tagged, size):
    reco("--batch-size", size)
    ours, expected = raw(output), raw(tagged)
    for name in expected:
        if "JetTags" in name or "Durham" in name or "Isolated" in name:
            assert ak.num(ours[name]).to_list() == ak.num(expected[name]).to_list()
            np.testing.assert_allclose(ak.ravel(ours[name]), ak.ravel(expected[name]), 0, 1e-5)


def test_removing_the_truth_changes_nothing(reco, output, reference):
    dropped = ("Particle", "MCRecoAssociations", "EFlowTrack_L", "Durham*", "Isolated*", "JetTags")
    reco("--IOSvc.outputCommands", *(f"drop {name}" for name in dropped))
    assert np.array_equal(tag(read(output)), reference)


def test_leaked_truth_changes_nothing(events, reference):
    (batch,) = events.batches
    charged = batch["ReconstructedParticles"]["charge"] != 0
    photons = batch["EFlowPhoton"].first("hits").find(batch["CalorimeterHits"])

    def first_hits(values):
        values[0::3] += 1e-9 + values[0::3]
        return values

    def photon_times(times):
        times[photons] *= 2
        return times

    changed = edited(events, "ReconstructedParticles", energy=lambda e: e + 0.5 * charged)
    changed = edited(changed, "TrackerHits", time=first_hits, position__x=first_hits)
    changed = edited(changed, "EFlowTrack_L", value=lambda length: length / 2)
    changed = edited(changed, "CalorimeterHits", time=photon_times)
    assert np.array_equal(tag(changed), reference)
    assert np.array_equal(*(scores(e.apply(ParTTagger(Input="Jet"))) for e in (events, changed)))
    # The measured time, on the other hand, counts.
    assert not np.array_equal(tag(edited(events, "TrackerHits", time=lambda t: t * 1.1)), reference)


def test_leaked_truth_of_a_native_tree_changes_nothing(monkeypatch):
    reference, read_leaf = tag(read(NATIVE)), Tree._read_leaf
    leaks = {f"EFlowTrack.{leaf}" for leaf in ("PID", "Mass", "T", "L", "X", "Y", "Z")}

    def scrambled(self, leaf, start, stop):
        offsets, values = read_leaf(self, leaf, start, stop)
        assert not leaf.name.startswith("Particle")
        return offsets, values[::-1] if leaf.name in leaks else values

    monkeypatch.setattr(Tree, "_read_leaf", scrambled)
    assert np.array_equal(tag(read(NATIVE)), reference)


@pytest.mark.parametrize("bad", [np.nan, 0.0, -1.0, np.inf])
def test_bad_covariances_are_counted_and_give_no_nan(events, bad):
    def spoil(covariance):
        covariance[::10, 0] = bad
        return covariance

    changed = edited(events, "EFlowTrack", "trackStates", covMatrix__values=spoil)
    tagger = ParTTagger()
    result = changed.apply(JetClustering(Isolation="none"), tagger)
    assert np.isfinite(scores(result)).all()
    expected = len(range(0, len(events.batches[0]["EFlowTrack"]), 10))
    assert tagger.counts["tracks with NaN or non-positive covariance"] == expected


def test_empty_and_very_long_jets(events):
    """The second jet of the first event holds that event's particles many times over."""
    (batch,) = events.batches
    everything = batch["ReconstructedParticles"]
    offsets = np.array([0] + [2] * batch.n_events)

    def run(places):
        members = everything.take(places, np.array([0, 0, len(places)]))
        jets = create(PARTICLE, offsets, {}, many={"particles": members})
        tagger = ParTTagger(Input="Mine")
        return with_collection(events, "Mine", jets).apply(tagger), tagger.counts

    places = np.arange(400) % everything.offsets[1]
    result, counts = run(places)
    assert scores(result)[0] == pytest.approx([1 / 7] * 7)
    assert result.arrays("JetTags").PDG[0, 0] == 0
    assert counts["empty jets"] == 1
    assert not np.array_equal(scores(run(places[:-1])[0])[1], scores(result)[1])  # none is cut
    with pytest.raises(RecoError, match="1001 particles"):
        run(np.zeros(1001, int))


def test_the_files_vertex_is_used_where_there_is_one(events, reference):
    offsets = np.array([0] + [1] * len(events))
    position = {f"position.{axis}": np.array([0.5]) for axis in "xyz"}
    vertices = create(VERTEX, offsets, {"type": np.array([2])} | position)
    result = tag(with_collection(events, "Mine", vertices), Vertex="Mine")
    assert np.abs(result[:2] - reference[:2]).max() > 1e-3
    np.testing.assert_allclose(result[2:], reference[2:], atol=1e-6)


def test_missing_tracks_stop_the_job(events):
    (batch,) = events.batches
    kept = {name: batch.collections[name] for name in batch.collections if name != "EFlowTrack"}
    with pytest.raises(RecoError, match="lacks the tracks"):
        tag(replace(events, batches=[Batch(batch.n_events, kept)]))


def test_a_model_outside_its_card_is_never_silent(shared):
    with pytest.raises(RecoError, match="no model for CLICdet"):
        tag(read(shared / CLD, detector="CLICdet"))
    with pytest.warns(UserWarning, match="trained for IDEA, not for CLD"):
        assert tag(read(shared / CLD), Model="idea_jets").shape == (2, 7)


@pytest.mark.parametrize("jets", ["DurhamJets", "RefinedVertexJets"])
def test_both_jets_of_a_fully_simulated_cld_event_are_b(shared, jets):
    assert tag(read(shared / CLD), Input=jets)[:, 0].min() > 0.5


@pytest.mark.parametrize("flow", [[], [GravNetPF]], ids=["Pandora", "GravNetPF"])
def test_light_jets_from_geant4_are_seldom_b(shared, flow):
    events = read(shared / "ild/uds91_3_rec.edm4hep.root").apply(*(step() for step in flow))
    assert np.mean(tag(events)[:, 0] > 0.5) < 0.03


def test_jets_of_subjets_are_tagged_by_their_particles(events, reference):
    fine = JetClustering("Fine", NJets=5, Output="Subjets", Isolated="Aside")
    coarse = JetClustering(Input="Subjets", Isolation="none")
    nested = scores(events.apply(fine, coarse, ParTTagger()))
    assert np.median(np.abs(nested - reference).max(axis=1)) < 1e-5


def test_the_views_are_the_probabilities_among_fewer_classes(events):
    tags = ak.flatten(events.apply(JetClustering(), ParTTagger()).arrays("JetTags"))
    light = (tags.u + tags.d + tags.s) / 3
    np.testing.assert_allclose(tags.uds3, light / (tags.b + tags.c + light), 1e-4)
    np.testing.assert_allclose(tags.b3 + tags.c3 + tags.uds3, 1, 1e-5)
    hadronic = tags.b + tags.c + tags.s + tags.u + tags.d + tags.g
    np.testing.assert_allclose(tags.s6, tags.s / hadronic, 1e-4)


def test_a_collection_for_each_class_as_k4mljettagger_writes_them(reco, output, reference):
    reco("--ParTTagger.PerClass", "RefinedJetTag")
    events = read(output)
    for column, (flavour, code) in enumerate(zip(FLAVOURS, (5, 4, 3, 2, 1, 21, 15), strict=True)):
        name = f"RefinedJetTag_{flavour.upper()}"
        tags = ak.flatten(events.arrays(name))
        assert set(tags.PDG) == {code} and np.array_equal(tags.likelihood, reference[:, column])
        jets = events.arrays(name, "particle")[:, :, 0]
        assert jets.to_list() == events.arrays("DurhamJets").to_list()
