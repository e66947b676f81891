# SPDX-License-Identifier: Apache-2.0
import json
import shutil
from pathlib import Path

import awkward as ak
import numpy as np
import pytest

from k4dnnreco import DISKinematics, read
from k4dnnreco.dis.truth import true_kinematics
from k4dnnreco.models.model import SHIPPED

from helpers import ATHENA, DEMO, EPIC


@pytest.fixture
def report(cli, tmp_path, monkeypatch):
    def call(*arguments, draw=False):
        with monkeypatch.context() as patch:
            if not draw:
                patch.setattr("k4dnnreco.cli.report.dis_page", lambda *_: "")
            result = cli("report", *arguments, "--output", tmp_path / "report.html")
        assert result.code == 0, result.err
        return json.loads((tmp_path / "report.json").read_text())

    return call


def rms(figures, method="DNN"):
    return [each["rms"]["value"] or 0 for each in figures["methods"][method]["x"]["by_y"]]


def test_the_page_and_its_figures(report, tmp_path):
    model = shutil.copy(SHIPPED / "athena_dis.onnx", tmp_path / "<i>$_^$.onnx")
    sample = shutil.copy(ATHENA, tmp_path / "<script>.root")
    figures = report(sample, "--model", model, "--model", "athena_dis", draw=True)
    page = (tmp_path / "report.html").read_text()
    assert "<script>" not in page and "<i>" not in page and "&lt;script&gt;.root" in page
    assert page.count("<img") == 19

    events = read(ATHENA).apply(DISKinematics())
    truth = true_kinematics(events.batches[0]["Particle"], np.ones((len(events), 3)))
    for name, method in (("athena_dis", "DNN"), ("DA", "DA")):
        ratios = ak.firsts(events.arrays(f"DISKinematics{method}")).x / truth["x"]
        ratios = ak.drop_none(ratios[(truth["y"] > 0.2) & (truth["y"] < 0.5)]).to_numpy()
        assert rms(figures, name)[1] == pytest.approx(ratios[ratios < 2].std(), rel=1e-4)
    assert figures["electron"]["efficiency"]["value"] > 0.97
    purity = figures["methods"]["athena_dis"]["bin_purity"]
    assert 0.8 < np.sum(purity["also_generated"]) / np.sum(purity["measured"]) < 1


def test_events_outputs_and_ntuples_give_one_result(report, reco, output):
    expected = rms(report(EPIC))
    reco(inputs=[EPIC])
    assert rms(figures := report(output)) == pytest.approx(expected, rel=1e-4)
    assert "that the files hold" in figures["origin"]
    reco(options="dump_dis.py", inputs=[EPIC])
    assert rms(report(output)) == pytest.approx(expected, rel=1e-3)


def test_stored_results_are_taken_as_they_are(report, reco, output):
    flags = ("--DISKinematics.HadronEnergy", 250, "--DISKinematics.Methods", "DA")
    reco(*flags, inputs=[ATHENA])
    methods = report(output, draw=True)["methods"]
    assert list(methods) == ["DA"]
    assert methods["DA"]["x"]["by_y"][1]["bias"]["value"] == pytest.approx(0.12, abs=0.05)


def test_files_that_do_not_belong_together(cli, reco, report, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, sample in (("athena.root", ATHENA), ("epic.root", EPIC)):
        reco(options="dump_dis.py", inputs=[sample], to=name)
    cli("report", "athena.root", "epic.root").assert_refused("another detector")
    assert len(report("athena.root", "--detector", "ePIC")["warnings"]) == 2
    for name, energy in (("a.root", 275), ("b.root", 250)):
        flags = ("--DISKinematics.HadronEnergy", energy, "--IOSvc.outputCommands", "drop Tower")
        reco(*flags, inputs=[ATHENA], to=name)
    assert report("a.root", "a.root")["events"]["read"] == 240
    cli("report", "a.root", "b.root").assert_refused("other settings")


def test_what_cannot_be_reported(cli, reco, output, monkeypatch):
    monkeypatch.chdir(output.parent)
    reco("--IOSvc.outputCommands", "drop Particle", inputs=[ATHENA])
    cli("report", output).assert_refused("no generator's record")
    cli("report", DEMO, "--selection", "paper").assert_refused("no meaning for jets")
    cli("report", ATHENA, "--q2-min", 1e5).assert_refused("none of those")
    cli("report", ATHENA, "--output", "report.json").assert_refused(".html")
    assert list(Path().iterdir()) == [Path(output.name)]
