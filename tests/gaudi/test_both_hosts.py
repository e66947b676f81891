# SPDX-License-Identifier: Apache-2.0
"""One options file and one set of flags give the same result under both hosts."""

import pytest

from helpers import DEMO, EICRECON, ILD, REPOSITORY, SHARED, assert_contains, needs_eic, raw
from stack import RECO, assert_same_collections, k4run, needs_bridge

pytestmark = needs_bridge

CLD = SHARED / "public/cld_fullsim_nunuHbb_rec_jettags_1ev.edm4hep.root"

DIS = SHARED / "dis/athena_dis_18x275.edm4hep.root"
BEAMS = "--DISKinematics.LeptonEnergy 18 --DISKinematics.HadronEnergy 275"

# Every chain has a line here, and a new algorithm adds its own.
CHAINS = {
    "jets and tags": ([DEMO], ""),
    "by y, renamed": ([DEMO], "--JetClustering.YCut 0.002 --JetClustering.Output Some"),
    "ee-genkt": ([DEMO], "--JetClustering.Algorithm ee-genkt --JetClustering.P 1 -n 9"),
    "the file's jets, a range": (
        [DEMO] * 2,
        "--ParTTagger.Input Jet --IOSvc.FirstEventEntry 40 -n 5",
    ),
    "a subset as input": ([DEMO], "--JetClustering.Input Photon --JetClustering.Isolation none"),
    "keep and drop": ([DEMO], "--IOSvc.outputCommands drop+*Jet* keep+DurhamJets drop+Iso*"),
    "200 events": ([SHARED / "idea/idea_nunuHcc.edm4hep.root"], ""),
    "ILD": ([SHARED / "ild/tau_2ev_rec.edm4hep.root"], "--JetClustering.NJets 10"),
    "no model": ([DEMO], "--detector CLICdet --JetClustering.Input ReconstructedParticles"),
    "schema 3, the file's vertex": ([CLD], ""),
    "RNTuple": (
        [SHARED / "public/example_schema6_rntuple_3ev.edm4hep.root"],
        "--detector CLICdet",  # with no tagger, since its made-up particle contains itself
    ),
    "after DDSim": ([SHARED / "ild/tau_2ev_sim.edm4hep.root"], ""),
    "particle flow": ([ILD], "--GravNetPF.t_d 0.4 --GravNetPF.Output Flow"),
    "GravNet alone": ([ILD], "--GravNetPF.Method gravnet -n 3"),
    "DIS": ([DIS], ""),
    "DIS, beams given": ([DIS], f"{BEAMS} --DISKinematics.CrossingAngle -0.001 -n 50"),
}


@pytest.mark.parametrize(("inputs", "text"), CHAINS.values(), ids=CHAINS)
def test_the_same_collections(reco, output, tmp_path, inputs, text):
    if not inputs[0].exists():
        pytest.skip("needs the test data in ../shared/data")
    flags = [word.replace("+", " ") for word in text.split()]
    reco(*flags, inputs=inputs, to=tmp_path / "standalone.root")
    k4run(RECO, output, *flags, inputs=inputs)
    assert_same_collections(output, tmp_path / "standalone.root")
    assert [entry.name for entry in output.parent.iterdir()] == [output.name]


@needs_eic
def test_the_same_from_eicrecon(reco, shared, output, tmp_path):
    flags, inputs = BEAMS.split(), [shared / EICRECON]
    reco(*flags, inputs=inputs, to=tmp_path / "standalone.root")
    k4run(RECO, output, *flags, inputs=inputs)
    ours = {name: values for name, values in raw(output).items() if "DIS" in name}
    assert ours["DISInclusiveKinematicsJB.Q2"].to_list()[0]
    assert_contains(raw(tmp_path / "standalone.root"), ours)


def test_the_same_dis_ntuple(reco, shared, output, tmp_path):
    reco(options="dump_dis.py", inputs=[DIS], to=tmp_path / "standalone.root")
    k4run(REPOSITORY / "options/dump_dis.py", output, inputs=[DIS])
    assert_contains(raw(output, "dis"), raw(tmp_path / "standalone.root", "dis"))


def test_the_same_ntuple(reco, output, tmp_path):
    reco(options="dump_jets.py", to=tmp_path / "standalone.root")
    k4run(REPOSITORY / "options/dump_jets.py", output)
    assert_contains(raw(output, "jets"), raw(tmp_path / "standalone.root", "jets"))


def test_the_same_flow_ntuple_and_truth_links(reco, output, tmp_path):
    reco(options="dump_pflow.py", inputs=[ILD], to=tmp_path / "standalone.root")
    k4run(REPOSITORY / "options/dump_pflow.py", output, inputs=[ILD])
    assert_contains(raw(output, "pflow"), raw(tmp_path / "standalone.root", "pflow"))
    (options := tmp_path / "links.py").write_text(
        "from k4dnnreco import *\nJob().schedule([GravNetPF(), ParticleTruthLinker()])"
    )
    reco(options=options, inputs=[ILD], to=tmp_path / "standalone.root")
    k4run(options, output, inputs=[ILD])
    assert_same_collections(output, tmp_path / "standalone.root")


def test_help_and_mistakes(output):
    assert "--JetClustering.NJets" in k4run(RECO, output, "--help").stdout
    for flags, message in (
        (["--JetClustering.Njet", "3"], "unrecognized arguments: --JetClustering.Njet"),
        (["--JetClustering.NJets", "0"], "ERROR JetClustering.NJets must be finite and at least 1"),
        (["--ParTTagger.Input", "Jets"], "Did you mean Jet"),
    ):
        assert message in k4run(RECO, output, *flags, check=False).stdout
    assert not list(output.parent.iterdir())
