# SPDX-License-Identifier: Apache-2.0
"""CLD by its detector file and model alone, on an event of its official reconstruction."""

import awkward as ak
import numpy as np
import pytest

from k4dnnreco import CalorimeterDigitiser, GravNetPF, read
from k4dnnreco.detectors.identify import geometry_name
from k4dnnreco.pflow.event import LAST, TIME
from k4dnnreco.pflow.matching import LabellingAlgorithm
from k4dnnreco.pflow.metrics import visible_energies

from helpers import CLD

pytestmark = pytest.mark.filterwarnings("ignore:the input does not name")


@pytest.fixture(scope="module")
def digitised(shared):
    return read(shared / CLD).apply(CalorimeterDigitiser(Prefix="Own", Links="OwnLinks")).batches[0]


@pytest.mark.parametrize("name", ["ECALBarrel", "ECALEndcap", "HCALBarrel"])
def test_the_digitiser_gives_clds_own_hits(digitised, name):
    ours, theirs = digitised[f"Own{name}"], digitised[name]
    ours, theirs = (h.take(np.argsort(h["cellID"]), h.offsets) for h in (ours, theirs))
    for member in ("cellID", "type"):
        np.testing.assert_array_equal(ours[member], theirs[member])
    assert np.mean(np.isclose(ours["energy"], theirs["energy"], 1e-4)) > 0.97
    assert ours["energy"].sum() == pytest.approx(theirs["energy"].sum(), rel=2e-4)
    np.testing.assert_allclose(ours["time"], theirs["time"] - 0.1, atol=0.07)


def test_the_network_gets_times_from_the_crossing(shared):
    events, algorithm = read(shared / CLD), GravNetPF(Input="ECALBarrel")
    algorithm.prepare(events.context.copy())
    (batch,) = events.batches
    hits, _, rows = algorithm.read(batch)
    cells = batch["ECalBarrelCollection"]
    first = ak.min(events.arrays("ECalBarrelCollection", "contributions").time[0], axis=1)
    earliest = dict(zip(cells["cellID"], first.to_list(), strict=True))
    np.testing.assert_allclose(rows.hits[:, TIME], [earliest[c] for c in hits["cellID"]], atol=0.12)


@pytest.mark.parametrize("start", ["reconstructed hits", "ddsim's hits"])
def test_from_hits_to_two_b_jets_in_one_job(reco, shared, output, tmp_path, start):
    source, flags = shared / CLD, ()
    if start == "ddsim's hits":
        kept = ("drop *", "keep MCParticles", "keep *Collection", "keep *Contributions")
        reco("--IOSvc.outputCommands", *kept, inputs=[source])
        source, flags = output.rename(tmp_path / "simulated.root"), ("--detector", "CLD")
    steps = reco(*flags, inputs=[source]).out
    assert "model cld_pflow" in steps and "ParTTagger: DurhamJets, GravNetPFOs" in steps
    assert ("StandInTracks" in steps) == bool(flags)
    made = read(output, detector="CLD")
    (batch,) = made.batches
    particles, truth = batch["GravNetPFOs"], batch["MCParticles"]
    visible = visible_energies(truth, truth.xyz("momentum")).sum()
    assert particles["energy"].sum() == pytest.approx(visible, rel=0.08)
    used = particles.related("tracks").find(batch["SiTracks_Refitted"])
    assert used.min() >= 0 and len(set(used)) == len(used) > 18
    assert (np.asarray(made.arrays("JetTags").b[0]) > 0.5).tolist() == [True, True]


@pytest.mark.parametrize(
    ("recorded", "compact", "expected"),
    [
        ("FCCee", "['/geo/CLD_o2_v07/CLD_o2_v07.xml']", "CLD_o2_v07"),
        ("FCCee", "CLD_o2_v05.xml", "CLD_o2_v05"),
        ("FCCee", "", "FCCee"),
        ("MyILD", "['ILD_l5_v02.xml']", "MyILD"),
    ],
)
def test_ddsim_records_the_beam_pipes_name_for_cld(recorded, compact, expected):
    assert geometry_name(recorded, compact) == expected


def test_real_tracks_lead_to_their_showers_and_count_once(shared):
    """The truth tells which tracks are pieces of one, and where a particle's first hits are."""
    events, algorithm, labeller = read(shared / CLD), GravNetPF(), LabellingAlgorithm()
    for each in (algorithm, labeller):
        each.prepare(events.context.copy())
    (_, tracks, rows), truth = algorithm.read(events.batches[0]), labeller.label(events.batches[0])
    labels = truth.track_labels[tracks.find(truth.tracks)]
    assert len(set(labels)) == len(labels) >= len(set(truth.track_labels)) - 1
    hits, misses = truth.hits.xyz("position"), []
    for label, track in zip(labels, rows.tracks, strict=True):
        if np.linalg.norm(track[LAST : LAST + 3]) > 1500 and label in truth.hit_labels:
            misses.append(np.linalg.norm(hits[truth.hit_labels == label] - track[:3], axis=1).min())
    assert len(misses) > 12 and max(misses) < 300
