# SPDX-License-Identifier: Apache-2.0
"""Users' Python algorithms, which need no C++ whatever they read and write."""

import re

import awkward as ak
import pytest

from k4dnnreco import read

from helpers import DEMO, REPOSITORY
from stack import assert_same_collections, k4run, needs_bridge

PAGE = (REPOSITORY / "docs/algorithms.md").read_text()
EXAMPLE = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)[0]

EVERY_KIND = """
import numpy as np
from k4dnnreco import Algorithm, Input, Job, Output
from k4dnnreco.edm import PARTICLE, VERTEX, create, subset

LINK = "podio::LinkCollection<edm4hep::ReconstructedParticle,edm4hep::MCParticle>"
VERTEX_LINK = "podio::LinkCollection<edm4hep::Vertex,edm4hep::ReconstructedParticle>"
NUMBERS, TRACK = "podio::UserDataCollection<double>", "edm4hep::TrackCollection"

class EveryKind(Algorithm):
    Links = Input(LINK, "", default="MCRecoAssociations")
    Lengths = Input("podio::UserDataCollection<float>", "", default="EFlowTrack_L")
    Photons = Input(PARTICLE, "", default="Photon")
    NewLinks = Output(VERTEX_LINK, "", default="NewLinks")
    Vertices = Output(VERTEX, "", default="Vertices")
    Numbers = Output(NUMBERS, "", default="Numbers")
    Tracks = Output(TRACK, "", default="LongTracks", subset=True)

    def initialize(self, context):
        self.metadata["Numbers"] = {"Unit": ["m"], "Scale": [0.001], "Version": [1, 2]}

    def execute(self, batch):
        lengths, photons = batch[self.Lengths], batch[self.Photons]
        links = batch[self.Links]
        truth = links.first("to").take(photons.find(links.first("from")), photons.offsets)
        vertices = create(
            VERTEX,
            photons.offsets,
            {"position.z": truth["vertex.z"], "covMatrix.values": np.ones((len(photons), 6))},
            many={"particles": photons.take(np.arange(len(photons)), np.arange(len(photons) + 1))},
            vectors={"parameters": photons.xyz("momentum")},
        )
        ends = {"from": batch.listed("Vertices", vertices), "to": photons}
        return {
            "NewLinks": create(VERTEX_LINK, photons.offsets, {}, one=ends),
            "Vertices": vertices,
            "Numbers": create(NUMBERS, lengths.offsets, {"value": lengths["value"] / 1000}),
            "LongTracks": subset(TRACK, batch["EFlowTrack"].where(lengths["value"] > 3000)),
        }

class Reader(Algorithm):
    def initialize(self, context):
        self.log.info("scale %s", context.collection_metadata("Numbers", "Scale"))

    def execute(self, batch):
        self.counts["links"] += int(batch["NewLinks"].first("from").present.sum())
        return {}

Job().schedule([EveryKind(), Reader()])
"""


def run_standalone(reco, tmp_path, text, *flags):
    (options := tmp_path / "mine.py").write_text(text)
    reco(*flags, options=options, to=tmp_path / "standalone.root")
    return tmp_path / "standalone.root"


def test_the_documented_example(reco, tmp_path):
    assert len([line for line in EXAMPLE.splitlines() if line]) <= 20
    events = read(run_standalone(reco, tmp_path, EXAMPLE, "--JetCharge.Kappa", "0.3"))
    parts = events.arrays("DurhamJets", "particles")
    weights = (parts.momentum.x**2 + parts.momentum.y**2 + parts.momentum.z**2) ** 0.15
    expected = ak.sum(parts.charge * weights, axis=2) / ak.sum(weights, axis=2)
    assert ak.max(abs(events.arrays("JetCharges").charge - expected)) < 1e-5


def test_links_user_data_subsets_and_metadata(reco, tmp_path):
    events, source = read(run_standalone(reco, tmp_path, EVERY_KIND)), read(DEMO)
    energy = source.arrays("Photon").energy.to_list()
    assert events.arrays("NewLinks", "from", "particles").energy[:, :, 0, 0].to_list() == energy
    assert events.arrays("Numbers").to_list() == (source.arrays("EFlowTrack_L") / 1000).to_list()
    assert ak.all(
        ak.num(events.arrays("LongTracks")) == ak.sum(events.arrays("Numbers") > 3, axis=1)
    )
    assert events.context.collection_metadata("Numbers", "Scale") == [0.001]


@needs_bridge
@pytest.mark.parametrize("text", [EXAMPLE, EVERY_KIND], ids=["example", "every kind"])
def test_they_give_the_same_under_k4run(reco, output, tmp_path, text):
    log = k4run(text, output).stdout
    assert_same_collections(output, run_standalone(reco, tmp_path, text))
    if text is EVERY_KIND:
        assert re.search(r"^Reader +INFO scale \[0.001\]", log, re.MULTILINE)
        assert f"links: {ak.count(read(DEMO).arrays('Photon').energy)}" in log


@needs_bridge
def test_late_settings_count_and_stale_objects_do_not_read_the_next_event(output):
    options = """
from k4dnnreco import Algorithm, JetClustering, Job
class Keeper(Algorithm):
    kept = None
    def execute(self, batch):
        if self.kept:
            self.kept.related("particles")
        self.kept = batch["DurhamJets"]
        self.log.info("%d jets", len(self.kept))
        return {}
jets = JetClustering()
Job().schedule([jets, Keeper()])
jets.NJets = 4
"""
    log = k4run(options, output, check=False).stdout
    assert "4 jets" in log
    assert "an earlier event's objects" in log
