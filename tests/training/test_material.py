# SPDX-License-Identifier: Apache-2.0
"""What fast simulation gets on its way to ILD and CLD."""

import shutil

import awkward as ak
import numpy as np
import pytest

from k4dnnreco import JetClustering, StandInPID, read
from k4dnnreco.edm.particles import PION_MASS
from k4dnnreco.jets.labels import labels
from k4dnnreco.jets.origins import ORIGINS, TARGETS, origins
from k4dnnreco.training.samples.chunks import CARDS
from k4dnnreco.training.samples.material import SERVICES, Particles, barrels_of, through_material

from helpers import NATIVE

COUNT, SINE = 100_000, 0.8


def beam(pdg, mass):
    """One particle of 5 GeV in each event."""
    p4 = np.tile([5 * SINE, 0, 3, np.hypot(5, mass)], (COUNT, 1))
    places = np.arange(COUNT)
    return Particles(places, np.full(COUNT, pdg), p4, np.full(COUNT, mass), 0 * p4, places)


def test_photons_convert_in_the_layers_that_they_cross():
    barrels = np.array([[20, 100, 0.01], [200, 100, 0.5]])  # the second is too short
    after = through_material(beam(22, 0.0), barrels, np.random.default_rng(0))
    expected = COUNT * 7 / 9 * 0.01 / SINE * np.mean(SERVICES)
    assert (after.pdg == 11).sum() == pytest.approx(expected, abs=4 * expected**0.5)
    assert np.median(after.vertex[after.pdg == -11], axis=0) == pytest.approx([20, 0, 15, 25])
    np.testing.assert_allclose(np.bincount(after.event, after.p4[:, 2]), 3)


def test_hadrons_shatter_and_some_tracks_are_moved():
    barrels = barrels_of((CARDS / "ild.tcl").read_text())
    assert barrels[0].tolist() == [14.5, 3000, 0.0015] and barrels[-1, 0] < 700
    after = through_material(beam(211, PION_MASS), barrels, np.random.default_rng(0))
    radius = np.hypot(*after.vertex[:, :2].T)
    assert 0.02 < 1 - (radius < 10).sum() / COUNT < 0.08
    assert np.mean(radius[radius < 10] > 0) == pytest.approx(0.025, abs=0.002)
    struck = np.unique(after.event[radius > 10])
    assert np.bincount(after.event, after.p4[:, 2])[struck].mean() == pytest.approx(3, rel=0.1)


@pytest.mark.filterwarnings("ignore:StandInPID is smeared")
def test_stand_in_species_separate_kaons_but_not_perfectly():
    events = read(NATIVE, detector="ILD").apply(StandInPID())
    (batch,) = events.batches
    links, found = batch["RecoMCLink"], ak.flatten(events.arrays("StandInPID"))
    true = np.abs(links.first("to")["PDG"])[
        batch["StandInPID"].first("particle").find(links.first("from"))
    ]
    kaon = found["321-ness"].to_numpy()
    assert 0.6 < kaon[true == 321].mean() < 0.97 and kaon[true == 211].mean() < 0.1


@pytest.mark.skipif(not shutil.which("DelphesHepMC2"), reason="needs DelphesHepMC2 on PATH")
@pytest.mark.parametrize(("detector", "process", "jets"), [("ILD", "qqH", 4), ("CLD", "WW", 6)])
def test_our_cards_make_labelled_events_of_their_detectors(cli, tmp_path, detector, process, jets):
    flags = ("--detector", detector, "--process", process, "--decays", "bb", "--workers", 1)
    result = cli("generate", tmp_path, *flags, "--events", 40, "--seed", 1)
    assert result.code == 0, result.err
    events = read(tmp_path / "*.root").apply(JetClustering(NJets=jets))
    (batch,) = events.batches
    assert events.detector.name == detector
    for method in ("partons", "hadrons"):
        code, _ = labels(batch["DurhamJets"], batch["Particle"], method)
        assert np.mean(code > 0) > 0.7 and 1.4 < (code == 5).sum() / 40 < 2.8
    assert 200 < np.median(ak.sum(events.arrays("DurhamJets").energy, axis=1)) < 245
    truth = batch["Particle"]
    stable = truth.where(truth["generatorStatus"] == 1)
    origin = origins(stable, truth)[:, TARGETS.index("origin")]
    assert set(origin) == set(range(1, len(ORIGINS)))
    # A b hadron has about 5 charged descendants, and the material adds some.
    from_b = np.isin(origin, [ORIGINS.index("b"), ORIGINS.index("c_from_b")])
    assert 4.5 < (from_b & (stable["charge"] != 0)).sum() / (code == 5).sum() < 8.5
