# SPDX-License-Identifier: Apache-2.0
import json
import subprocess
import sys

import awkward as ak
import numpy as np
import pytest
import uproot

from k4dnnreco import GravNetPF, JetClustering, ParTTagger, __version__, read
from k4dnnreco.io.reader import open_source
from k4dnnreco.models import Model

from helpers import (
    DEMO,
    FLAVOURS,
    NATIVE,
    TESTS,
    WINTER,
    assert_contains,
    needs_podio,
    podio_dump,
    raw,
    scores,
)

EXTENDED = [
    "idea/twin_bb.edm4hep.root",
    WINTER,
    "public/cld_fullsim_nunuHbb_rec_jettags_1ev.edm4hep.root",
    "public/example_schema2_ttree_3ev.edm4hep.root",
    "public/example_schema3_ttree_3ev.edm4hep.root",
    "public/example_schema6_rntuple_3ev.edm4hep.root",
]
CONVERTED = [
    "idea/twin_bb.delphes.root",
    "public/clic_fullsim_gamma10GeV_rec_legacy_3ev.edm4hep.root",
    "public/ild_mumuH_pfos_only_10ev.edm4hep.root",
]


def stored_checksums(path):
    with uproot.open(path) as file:
        return {
            (name, version, info.member("fCheckSum"))
            for name, versions in file.file.streamers.items()
            for version, info in versions.items()
            if name.startswith(("edm4hep::", "podio::"))
        }


def assert_same_jets(path, source):
    written = read(path)
    flow = [GravNetPF()] if "GravNetPFOs" in written.collections else []
    direct = read(source).apply(*flow, JetClustering())
    for relations in ((), ("particles",)):
        expected = direct.arrays("DurhamJets", *relations).momentum.to_list()
        assert written.arrays("DurhamJets", *relations).momentum.to_list() == expected


def test_the_output_is_the_input_plus_our_collections(tagged):
    assert_contains(raw(tagged), raw(DEMO))
    assert_same_jets(tagged, DEMO)
    direct = read(DEMO).apply(JetClustering(), ParTTagger())
    assert np.array_equal(scores(read(tagged)), scores(direct))
    assert stored_checksums(tagged) == stored_checksums(DEMO)


def test_the_output_records_the_job(tagged):
    (text,) = read(tagged).context.metadata["JetTags__k4dnnreco"]
    record = json.loads(text)
    assert record["version"] == __version__
    assert record["properties"]["Input"] == "DurhamJets"
    assert record["model_sha256"] == Model("idea_jets", "jet_tagging", {}).sha256


@pytest.mark.filterwarnings("ignore:the input does not name")
@pytest.mark.parametrize("name", EXTENDED)
def test_every_branch_and_category_is_kept(reco, output, shared, name):
    source = shared / name
    reco(inputs=[source])
    assert_contains(raw(output), raw(source))
    assert_same_jets(output, source)
    before, after = open_source(str(source)), open_source(str(output))
    assert after.format == before.format
    assert after.book.records.items() >= before.book.records.items()
    assert after.parameters("metadata").items() >= before.parameters("metadata").items()
    for category in set(before.file.table_names) - {"events", "metadata", "podio_metadata"}:
        assert_contains(raw(output, category), raw(source, category))
    if "rntuple" not in name:  # no second version of a class appears
        assert {entry[0] for entry in stored_checksums(output) - stored_checksums(source)} == set()


@pytest.mark.parametrize("name", CONVERTED)
def test_old_layouts_become_current_edm4hep(reco, output, shared, name):
    assert "converted to current EDM4hep" in reco(inputs=[shared / name]).out
    assert_same_jets(output, shared / name)
    real = stored_checksums(shared / "public/example_schema6_ttree_3ev.edm4hep.root")
    assert stored_checksums(output) <= real


def test_a_converted_file_gives_the_same_tags_again(reco, output):
    reco(inputs=[NATIVE])
    events = read(output).apply(ParTTagger("Again", Output="Again"))
    assert np.array_equal(scores(events, "Again"), scores(events))


@needs_podio
@pytest.mark.parametrize("name", [EXTENDED[0], *EXTENDED[2:4], EXTENDED[5], *CONVERTED])
def test_the_real_podio_reads_collections_relations_and_metadata(reco, output, shared, name):
    reco(inputs=[shared / name])
    seen, ours = podio_dump(output), read(output)
    dumped = ak.Array(seen["events"])
    assert dumped.jets.px.to_list() == ours.arrays("DurhamJets").momentum.x.to_list()
    constituents = ours.arrays("DurhamJets", "particles")
    assert dumped.jets.particles.px.to_list() == constituents.momentum.x.to_list()
    if "twin" in name:
        assert dumped.isolated.to_list() == ours.arrays("IsolatedParticles").momentum.x.to_list()
        states = ours.arrays("DurhamJets", "particles", "tracks", "trackStates")
        assert dumped.jets.particles.d0.to_list() == states.D0[..., 0].to_list()
        assert dumped.tags.jet_px.to_list() == dumped.jets.px.to_list()
        assert np.array_equal(ak.flatten(dumped.tags.scores).to_numpy()[:, :7], scores(ours))
        assert (seen["pid"][0], seen["pid"][2][:7]) == ("ParTTagger", FLAVOURS)
        assert ak.all(dumped.tags["type"] == seen["pid"][1])


def test_winter2023_gets_its_own_old_layout(reco, output, shared):
    reco(inputs=[shared / WINTER])
    leaves = raw(output)
    assert ak.all(leaves["DurhamJets#2.collectionID"] == 15)  # as Jet#2 has for the particles
    assert leaves["DurhamJets#3.index"].to_list() == [[0, 1]] * 100
    assert ak.all(leaves["DurhamJets#4.collectionID"] == -2)
    assert ak.all(ak.num(leaves["JetTags_0"]) == 2 * 17)
    events = read(output)
    assert events.arrays("JetTags", "particle")[:, :, 0].energy.to_list() == (
        leaves["DurhamJets.energy"].to_list()
    )
    jets = events.arrays("DurhamJets")
    total = [ak.sum(part, axis=1) for part in (jets.energy, *ak.unzip(jets.momentum))]
    assert 120 < np.median(np.sqrt(total[0] ** 2 - sum(part**2 for part in total[1:]))) < 127


@pytest.mark.parametrize("tree", ["podio_metadata", "metadata"])
def test_winter2023_with_its_id_table(reco, output, shared, tmp_path, tree):
    source = tmp_path / "official.root"
    subprocess.run(
        [sys.executable, TESTS / "io/add_old_tables.py", shared / WINTER, source, tree],
        check=True,
        capture_output=True,
    )
    reco("--IOSvc.outputCommands", "drop Jet", "-n", "7", inputs=[source])
    before, after = open_source(str(source)).book, open_source(str(output)).book
    assert after.ids.items() > before.ids.items()
    assert after.records.keys() ^ before.records.keys() == {
        "Jet",
        "DurhamJets",
        "IsolatedParticles",
        "JetTags",
    }
    assert after.records["IsolatedParticles"].isSubset
    assert set(ak.flatten(raw(output)["DurhamJets#3.collectionID"])) == {after.ids["JetTags"]}


def test_a_range_over_several_inputs(reco, output, tagged):
    result = reco("--IOSvc.FirstEventEntry", "40", "-n", "47", inputs=[DEMO] * 4)
    assert "47 events" in result.out
    entries = [40, 41, *range(42), 0, 1, 2]
    assert_contains(raw(output), raw(DEMO), entries)
    np.testing.assert_allclose(
        ak.flatten(raw(output)["_JetTags_parameters"]),
        ak.flatten(raw(tagged)["_JetTags_parameters"][entries]),
        atol=1e-5,
    )


def test_a_range_of_an_rntuple(reco, output, shared):
    source = shared / EXTENDED[5]
    reco("--IOSvc.FirstEventEntry", "2", "-n", "2", inputs=[source, source])
    assert_contains(raw(output), raw(source), [2, 0])


def test_no_events(reco, output):
    reco("-n", "0")
    assert len(read(output).arrays("JetTags")) == 0


def test_keep_and_drop(reco, output):
    commands = ["drop *", "keep Jet*", "drop type edm4hep::ReconstructedParticleCollection"]
    reco("--IOSvc.outputCommands", *commands, "keep  DurhamJet?")
    expected = {"JetTags", "Jet_HF_tags", "Jet_tau_tags", "DurhamJets"}
    source = open_source(str(output))
    assert set(source.types) == set(source.book.records) == expected
    assert not any("Particle" in branch for branch in source.events.types)


def test_a_second_job_adds_to_the_first(reco, output, tagged):
    renamed = ("--JetClustering.Output", "Four", "--JetClustering.Isolated", "Aside")
    reco(*renamed, "--JetClustering.NJets", "4", "--ParTTagger.Output", "FourTags", inputs=[tagged])
    events = read(output)
    assert (
        events.arrays("FourTags", "particle")[:, :, 0].to_list() == events.arrays("Four").to_list()
    )
    assert np.array_equal(scores(events), scores(read(tagged)))
    names = [events.context.metadata[f"{tags}__AlgoName"] for tags in ("JetTags", "FourTags")]
    assert names[0] != names[1]


def test_a_file_trimmed_to_its_events(reco, output, tagged, tmp_path):
    source = tmp_path / "trimmed.root"
    source.write_bytes(DEMO.read_bytes())
    with uproot.update(source) as file:
        del file["podio_metadata"], file["metadata"]
        file["note"] = "kept"
    reco(inputs=[source])
    assert np.array_equal(scores(read(output)), scores(read(tagged)))
    assert uproot.open(output)["note"] == "kept"


def test_other_objects_are_merged_as_hadd_does(reco, output, tmp_path):
    (source := tmp_path / "with_objects.root").write_bytes(DEMO.read_bytes())
    with uproot.update(source) as file:
        file["checks/cutflow"] = np.array([3.0, 4.0]), np.array([0.0, 1.0, 2.0])
        file.mktree("checks/tree", {"x": int}).extend({"x": np.arange(3)})
    reco(inputs=[source, source])
    with uproot.open(output) as file:
        assert file["checks/cutflow"].values().tolist() == [6, 8]
        assert file["checks/tree/x"].array().to_list() == [0, 1, 2] * 2


def test_inputs_with_other_categories_are_refused(reco, tmp_path):
    (source := tmp_path / "no_metadata.root").write_bytes(DEMO.read_bytes())
    with uproot.update(source) as file:
        del file["metadata"]
    reco(inputs=[source, DEMO], check=False).assert_refused("only one of them has the category")


def test_an_empty_input_can_come_first(reco, output, tagged, tmp_path):
    ours = ("drop Durham*", "drop Isolated*", "drop JetTags")
    reco("-n", "0", "--IOSvc.outputCommands", *ours, to=tmp_path / "empty.root")
    reco(inputs=[tmp_path / "empty.root", DEMO])
    assert np.array_equal(scores(read(output)), scores(read(tagged)))


def test_metadata_that_is_not_finite_is_kept(reco, output, tmp_path):
    (options := tmp_path / "odd.py").write_text("""
from k4dnnreco import JetClustering, Job
class Odd(JetClustering):
    def initialize(self, context):
        self.metadata[self.Output]["Cuts"] = [float("nan"), -float("inf"), 0.1]
Job().schedule([Odd(Output="Odd", Isolated="Aside")])
""")
    reco("-n", "1", options=options, to=tmp_path / "odd.root")
    reco(inputs=[tmp_path / "odd.root"])
    assert repr(read(output).context.collection_metadata("Odd", "Cuts")) == "[nan, -inf, 0.1]"


def test_truth_is_converted_if_it_is_named_and_a_typo_is_pointed_out(reco, output):
    out = reco("--IOSvc.outputCommands", "keep Particle", "keep JetTag", inputs=[NATIVE]).out
    assert "no collection matches the output command on 'JetTag'. Did you mean JetTags" in out
    ours, native = (read(path).arrays("Particle", "daughters").PDG for path in (output, NATIVE))
    assert ours.to_list() == native.to_list()
