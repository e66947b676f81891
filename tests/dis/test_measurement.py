# SPDX-License-Identifier: Apache-2.0
import awkward as ak
import numpy as np
import pytest
import uproot
import vector

from k4dnnreco import RecoError, read
from k4dnnreco.detectors import load_detector
from k4dnnreco.dis.features import paper_inputs
from k4dnnreco.dis.metrics import resolution
from k4dnnreco.dis.objects import read_objects
from k4dnnreco.ntuples.dis import read_ntuple

from helpers import ATHENA, DEMO


def test_the_papers_inputs_from_the_delphes_tree_itself(reco, output):
    reco(options="dump_dis.py", inputs=[ATHENA])
    labelled, header = read_ntuple(str(output))
    assert (header["format_version"], header["detector"]) == (1, "ATHENA")
    tree = uproot.open(ATHENA)["Delphes"]

    def objects(branch, pt, mass, event):
        pt, eta, phi = (
            tree[f"{branch}.{leaf}"].array()[event].to_numpy() for leaf in (pt, "Eta", "Phi")
        )
        return vector.array(
            {
                "pt": pt.astype(float),
                "eta": eta.astype(float),
                "phi": phi.astype(float),
                "mass": pt * 0.0 + mass,
            }
        )

    for event in np.flatnonzero(labelled.measurement.is_complete)[:25]:
        tracks = objects("EFlowTrack", "PT", 0.13957, event)
        photons, hadrons, towers = (
            objects(name, "ET", 0, event) for name in ("EFlowPhoton", "EFlowNeutralHadron", "Tower")
        )
        place = np.argmax(tracks.pt * (tree["EFlowTrack.PID"].array()[event].to_numpy() == 11))
        e = tracks[place]
        others = tracks[(np.arange(len(tracks)) != place) & (tracks.pt > 0.15)]
        parts = (others, photons[photons.deltaR(e) > 0.4], hadrons)
        px, py, pz, energy = (
            sum(getattr(p, axis)[np.abs(p.eta) < 4].sum() for p in parts)
            for axis in ("px", "py", "pz", "E")
        )
        ecal = tree["Tower.Eem"].array()[event].to_numpy()[towers.deltaR(e) < 0.4]
        far = photons[(photons.deltaR(e) > 0.5) & (np.abs(photons.eta) < 4)]
        photon = far[np.argmin(far.eta)] if len(far) else None
        t, sigma, sigma_e = np.hypot(px, py), energy - pz, e.p - e.pz
        expected = [
            min(ecal.sum() / e.p, 4),
            np.count_nonzero(ecal),
            *(
                (9, -1, -1)
                if photon is None
                else (photon.eta, min(photon.E, 30), (e.phi - photon.phi) % (2 * np.pi))
            ),
            e.pz,
            e.p,
            pz,
            energy,
            (t - e.pt) / 2**0.5,
            (sigma - sigma_e) / 2**0.5,
            (t + e.pt) / 2**0.5,
            (e.phi - np.arctan2(py, px)) % (2 * np.pi),
            1 - (sigma + sigma_e) / 36,
            1 - e.pt / t,
        ]
        inputs = paper_inputs(labelled.where([event]).measurement)["paper"][0]
        assert inputs == pytest.approx(expected, rel=1e-3, abs=2e-3)


def test_tracks_meet_the_calorimeter_where_delphes_says():
    (batch,) = read(ATHENA).batches
    listed = batch["ReconstructedParticles"]
    records = read_objects(listed, None, np.zeros(batch.n_events), load_detector("ATHENA"))[
        0
    ].records
    records = records[(records["charge"] != 0) & (records["pT"] > 1)]
    x, y, z = (
        listed.first("tracks").last("trackerHits").xyz("position")[records["place"].astype(int)].T
    )
    assert len(records) > 400
    assert np.abs(np.arcsinh(z / np.hypot(x, y)) - records["impact_eta"]).max() < 0.02
    assert np.abs(np.angle((x + 1j * y) * np.exp(-1j * records["impact_phi"]))).max() < 0.02


def test_figures_and_their_errors_on_gaussian_ratios():
    rng = np.random.default_rng(1)
    trials = [resolution(rng.normal(1.01, 0.05, 2000), 0.3) for _ in range(300)]
    for name, expected in (("mean", 1.01), ("rms", 0.05), ("bias", 0.01), ("half_width", 0.05)):
        values, errors = np.transpose([getattr(trial, name) for trial in trials])
        assert values.mean() == pytest.approx(expected, abs=3e-4)
        assert errors.mean() == pytest.approx(values.std(), rel=0.15)


def test_other_files_are_no_ntuples(tmp_path):
    with pytest.raises(RecoError, match="no ntuple of dump_dis"):
        read_ntuple(str(DEMO))
    with uproot.recreate(path := tmp_path / "later.root") as file:
        file["k4dnnreco"], file["dis"] = '{"format_version": 2}', {"E0": ak.Array([1.0])}
    with pytest.raises(RecoError, match="version 2"):
        read_ntuple(str(path))
