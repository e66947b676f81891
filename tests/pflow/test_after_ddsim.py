# SPDX-License-Identifier: Apache-2.0
"""The reference is another program's digitisation and tracks of the same two events."""

from dataclasses import replace

import awkward as ak
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from k4dnnreco import CalorimeterDigitiser, RecoError, StandInTracks, read
from k4dnnreco.detectors import load_detector
from k4dnnreco.edm.cell_id import BitField
from k4dnnreco.edm.helix import PHI, X, Y, Z, at_prism, through
from k4dnnreco.pflow.digitiser import _respond

from helpers import REPOSITORY, assert_contains, raw

SIM, REC = "ild/tau_2ev_sim.edm4hep.root", "ild/tau_2ev_rec.edm4hep.root"


@pytest.fixture(scope="module")
def pair(shared):
    with pytest.warns(UserWarning, match="smeared from truth"):
        ours = read(shared / SIM).apply(CalorimeterDigitiser(), StandInTracks())
    return ours, read(shared / REC)


def by_cell(events, name):
    hits = events.batches[0][name]
    values = zip(hits["energy"], hits["time"], hits["type"], strict=True)
    return dict(zip(zip(hits.event, hits["cellID"], strict=True), values, strict=True))


@pytest.mark.parametrize(
    ("name", "common", "spread"),
    [
        ("EcalBarrelCollectionRec", 0.99, 0.01),
        ("EcalEndcapsCollectionRec", 0.99, 0.01),
        ("EcalEndcapRingCollectionRec", 0.99, 0.01),
        ("HcalBarrelCollectionRec", 0.85, 0.4),
        ("HcalEndcapsCollectionRec", 0.85, 0.4),
        ("MUON", 1, 1e-4),
        ("LCAL", 1, 1e-4),
        ("LHCAL", 1, 1e-4),
    ],
)
def test_hits_agree_within_the_readouts_noise(pair, name, common, spread):
    ours, theirs = (by_cell(events, name) for events in pair)
    cells = list(ours.keys() & theirs.keys())
    assert len(cells) >= common * len(ours.keys() | theirs.keys())
    ours, theirs = (np.array([hits[cell] for cell in cells]) for hits in (ours, theirs))
    assert np.std(ours[:, 0] / theirs[:, 0]) < spread
    assert ours[:, 0].sum() == pytest.approx(theirs[:, 0].sum(), rel=spread / 7)
    assert ours[:, 1:] == pytest.approx(theirs[:, 1:])


def test_links_share_out_each_hits_energy(pair):
    sums = []
    for events in pair:
        batch = events.batches[0]
        links = batch["CalohitMCTruthLink"]
        sums.append(np.bincount(links.first("to").find(batch["MCParticles"]), links["weight"]))
    assert sums[0] == pytest.approx(sums[1], rel=0.15, abs=0.25)
    batch = pair[0].batches[0]
    hits, links = batch["HcalBarrelCollectionRec"], batch["CalohitMCTruthLink"]
    place = links.first("from").find(hits)
    assert np.bincount(place[place >= 0], links["weight"][place >= 0]) == pytest.approx(
        hits["energy"], rel=1e-5
    )


def test_tracks_agree_within_their_errors(pair):
    found = []
    for events in pair:
        batch = events.batches[0]
        links = batch["MarlinTrkTracksMCTruthLink"]
        states = events.arrays("MarlinTrkTracksMCTruthLink", "from", "trackStates")
        found.append(
            dict(
                zip(
                    links.first("to").find(batch["MCParticles"]),
                    ak.flatten(states)[:, 0],
                    strict=True,
                )
            )
        )
    ours, theirs = found
    assert len(ours.keys() ^ theirs.keys()) <= 1
    pulls, misses = [], []
    for key in ours.keys() & theirs.keys():
        a, b = ours[key], theirs[key]
        assert a.location.to_list() == [1, 2, 3, 4]
        for name, place in (("D0", 0), ("omega", 5), ("Z0", 9)):
            variance = sum(each[0].covMatrix.values[place] for each in (a, b))
            pulls.append((a[0][name] - b[0][name]) / np.sqrt(variance))
        misses.append(
            np.linalg.norm([a[3].referencePoint[k] - b[3].referencePoint[k] for k in "xyz"])
        )
    assert 0.7 < np.std(pulls) < 1.4
    assert np.quantile(misses, 0.9) < 5


def test_reco_digitises_says_so_and_does_not_depend_on_batches(reco, shared, output, pair):
    printed = reco("--batch-size", 1, inputs=[shared / SIM]).out
    assert "smeared from truth" in printed and "Step      GravNetPF" in printed
    assert_contains(raw(output), raw(shared / SIM))
    for path in (("MUON",), ("HcalBarrelCollectionRec",), ("MarlinTrkTracks", "trackStates")):
        assert read(output).arrays(*path).to_list() == pair[0].arrays(*path).to_list()
    assert "CalorimeterDigitiser" not in reco(inputs=[shared / REC]).out


def test_missing_collections_and_other_geometries(shared):
    events = read(shared / SIM)
    fewer = replace(events, context=events.context.copy())
    del fewer.context.types["YokeBarrelCollection"], fewer.context.types["LHCalCollection"]
    with pytest.warns(UserWarning, match="lacks YokeBarrelCollection, LHCalCollection"):
        made = fewer.apply(CalorimeterDigitiser())
    assert set(ak.flatten(made.arrays("MUON")["type"]) % 10_000) == {2032}
    assert not ak.any(ak.num(made.arrays("LHCAL")))
    small = replace(events, context=replace(events.context, geometry="ILD_s5_v02"))
    with pytest.raises(RecoError, match="no constants for ILD_s5_v02"):
        small.apply(StandInTracks())


@pytest.mark.parametrize("mips", [3, 30, 300])
def test_a_photomultipliers_saturation_is_undone(mips):
    signal = _respond(
        np.full(4000, float(mips)), np.array([0, 4000]), np.array([1]), 0.0, 15.0, 2000, 0.5
    )
    assert signal.mean() == pytest.approx(mips, rel=0.01)
    assert signal.std() == pytest.approx(np.sqrt(2000 * np.expm1(15 * mips / 2000)) / 15, rel=0.06)


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("field = 3.5", "field = 0", "needs a field"),
        ("first_layer = 20", "first_layer = 0", "positive lengths"),
        ("[-10, 100]", "[100, -10]", "rising window"),
        ("3.6e-9", "3.6", "pair_energy in GeV"),
        ("[56.7]", "[nan]", "MUON needs a positive"),
        ('"LHCAL"', '"LCAL"', "different names"),
    ],
)
def test_mistakes_in_a_detector_file(tmp_path, right, wrong, message):
    text = (REPOSITORY / "k4dnnreco/detectors/ild.toml").read_text()
    (path := tmp_path / "mine.toml").write_text(text.replace(right, wrong))
    with pytest.raises(RecoError, match=message):
        load_detector(str(path))


def test_cell_id_fields():
    encoding = "system:5,side:-2,layer:9,x:32:-16,y:-16"
    cell = np.array([3 | 3 << 5 | 300 << 7 | (2**16 - 7) << 32 | (2**16 - 2) << 48], np.uint64)
    values = [BitField.of(encoding, name, "").read(cell)[0] for name in ("side", "layer", "x", "y")]
    assert values == [-1, 300, -7, -2]
    with pytest.raises(RecoError, match="stave for Hits"):
        BitField.of(encoding, "stave", "Hits")


@given(
    st.floats(0.2, 50),
    st.floats(-3.1, 3.1),
    st.floats(0.02, 3),
    st.sampled_from([-1, 1]),
    st.sampled_from([-1, 1]),
)
def test_a_helix_leaves_the_prism_where_small_steps_do(pt, phi, slope, charge, side):
    start = np.array([[300.0, -200.0, 100.0]])
    momentum = pt * np.array([[np.cos(phi), np.sin(phi), side * slope]])
    (moved,) = at_prism(through(start, momentum, np.array([1.05e-3 * charge])), 1800.0, 8, 2400.0)
    path = np.arange(0.5, 130_000)
    heading = phi - 1.05e-3 * charge / pt * path
    x, y = start[0, 0] + np.cos(heading).cumsum(), start[0, 1] + np.sin(heading).cumsum()
    z = start[0, 2] + side * slope * path
    normals = np.arange(8)[:, None] * np.pi / 4
    outside = ((x * np.cos(normals) + y * np.sin(normals)).max(axis=0) > 1800) | (np.abs(z) > 2400)
    step = outside.argmax()
    assert moved[[X, Y, Z]] == pytest.approx([x[step], y[step], z[step]], abs=4)
    assert moved[PHI] == pytest.approx(heading[step], abs=0.02)
