# SPDX-License-Identifier: Apache-2.0
import json

import numpy as np
import pytest

from k4dnnreco import read
from k4dnnreco.reports.jet_figures import jet_figures
from k4dnnreco.reports.jet_inputs import Tagged

from helpers import DEMO, scores


@pytest.fixture
def report(cli, tmp_path):
    def call(*arguments):
        result = cli("report", *arguments, "--output", tmp_path / "report.html")
        assert result.code == 0, result.err
        return json.loads((tmp_path / "report.json").read_text())["taggers"]

    return call


def test_stored_tags_a_model_and_an_ntuple_give_the_same(report, reco, output):
    reco("--ParTTagger.PerClass", "Peer")
    sources = ("--tags", "JetTags", "--tags", "Peer", "--model", "idea_jets")
    taggers = report(output, "--label", "higgs", *sources)
    best = scores(read(output)).argmax(axis=1)
    assert taggers["JetTags"]["confusion"]["c"]["c"]["value"] == np.mean(best[12:24] == 1)
    reco("--JetClustering.Isolation", "cone", options="dump_jets.py")
    for other in (taggers["Peer"], taggers["idea_jets"], report(output)["idea_jets"]):
        for key in ("working_points", "confusion", "jets"):
            assert other[key] == taggers["JetTags"][key]


def test_curves_and_calibration_of_a_tagger_that_is_known():
    """Unit Gaussians, two apart, with exact probabilities, and three times as many c jets."""
    classes = np.repeat([0, 1], [20_000, 60_000])
    x = np.random.default_rng(0).normal(1 - 2 * classes)
    values = np.zeros((len(x), 7))
    values[:, 0], values[:, 1] = 1 / (1 + np.exp(-2 * x)), 1 / (1 + np.exp(2 * x))
    flat = np.linspace(0, 1, len(x))
    figures = jet_figures({"": Tagged(values, flat, classes, 0 * classes, flat, flat)}, [])
    own = figures["taggers"][""]["signals"]["b"]
    at_half = own["roc"]["c"][np.abs(figures["efficiencies"] - 0.5).argmin()]
    assert at_half.value == pytest.approx(0.02275, abs=3 * at_half.error)
    assert len(own["calibration"]) == 10
    for point in own["calibration"]:
        assert point["said"] == pytest.approx(point["true"].value, abs=4 * point["true"].error)


def test_mistakes(cli, tagged, tmp_path):
    page = ("--output", tmp_path / "report.html")
    cli("report", tagged, "--tags", "JetTag", *page).assert_refused("Did you mean JetTags")
    cli("report", DEMO, "--q2-min", 5, *page).assert_refused("--q2-min has no meaning for jets")
    assert not list(tmp_path.iterdir())
