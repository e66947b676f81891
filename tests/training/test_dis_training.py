# SPDX-License-Identifier: Apache-2.0
"""Commands run in processes of their own, since TensorFlow and torch do not share one well."""

import subprocess
import sys
from importlib.util import find_spec

import awkward as ak
import numpy as np
import pytest

from k4dnnreco import DISKinematics, read
from k4dnnreco.cli.main import main
from k4dnnreco.dis.network import DISModel
from k4dnnreco.training.dis.noise import landau

from helpers import ATHENA

pytestmark = pytest.mark.skipif(not find_spec("keras"), reason="needs the extra [train-dis]")


def command(*arguments, code=0):
    line = [sys.executable, "-m", "k4dnnreco", *map(str, arguments)]
    result = subprocess.run(line, capture_output=True, text=True, check=False)
    assert result.returncode == code, result.stderr[-3000:]
    return result


@pytest.fixture(scope="module")
def ntuple(tmp_path_factory):
    path = str(tmp_path_factory.mktemp("dis") / "ntuple.root")
    inputs = [str(ATHENA)] * 4
    assert main(["run", "dump_dis.py", "--IOSvc.Input", *inputs, "--IOSvc.Output", path]) == 0
    return path


def test_our_network_learns_resumes_and_runs(ntuple, tmp_path):
    flags = ("train-dis", ntuple, "--epochs", 30, "--samples", "a few", "--output")
    model, again = tmp_path / "first.onnx", tmp_path / "again.onnx"
    assert "epoch 30" in command(*flags, model).stdout
    assert "epoch" not in command(*flags, again).stdout
    card = DISModel(str(model)).card
    losses = card["training"]["validation_loss"]["own"]
    assert losses[-1] < losses[0] - 1
    assert (card["detectors"], card["E0"], card["samples"]) == (["ATHENA"], [18, 18], "a few")
    first, second = (
        read(ATHENA).apply(DISKinematics(Model=path)).arrays("DISKinematicsDNN")
        for path in (model, again)
    )
    assert ak.count(first.x) > 100
    assert first.x.to_list() == second.x.to_list()


def test_the_papers_networks_and_their_variants(ntuple, tmp_path):
    files = ("--train", ntuple, "--test", ntuple, "--folder", tmp_path)
    printed = command("study-dis", "variants", *files, "--epochs", 12).stdout
    assert printed.count("classifier epoch 1:") == 1
    assert all(f"| RMS | {name} |" in printed for name in ("plain", "classes", "balances"))
    events = read(ATHENA).apply(DISKinematics(Model=tmp_path / "plain.onnx"))
    assert events.arrays("DISKinematicsDNN").fields[:6] == ["x", "Q2", "y", "W", "nu", "p_NoR"]
    code = "from k4dnnreco.training.dis.paper import *; print(layer_stack(15, 3).count_params())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "1199619"


def test_the_noise_and_generator_studies(ntuple, tmp_path):
    flags = ("--test", ntuple, "--model", "athena_dis")
    more = ("--train", ntuple, "--folder", tmp_path, "--epochs", 1)
    lines = command("study-dis", "noise", *flags, *more).stdout.splitlines()
    clean, noisy = (
        float(next(line for line in lines if f"| RMS | {name} |" in line).split("|")[-2].split()[0])
        for name in ("no noise", "noise")
    )
    assert noisy > 2 * clean
    printed = command("study-dis", "generator", *flags, "--other", ntuple).stdout
    assert "| coverage | other generator |" in printed


def test_the_noise_follows_landaus_distribution():
    """Against ROOT's TMath::LandauI."""
    values = landau((400_000,), np.random.default_rng(3))
    for limit, share in ((-2, 0.01409), (0, 0.28683), (2, 0.57553), (10, 0.88294)):
        assert np.mean(values < limit) == pytest.approx(share, abs=3e-3)


def test_too_few_events(cli, reco, output):
    reco(options="dump_dis.py", inputs=[ATHENA])
    result = command("train-dis", output, "--output", output.with_name("m.onnx"), code=1)
    assert "events are fit to train" in result.stderr
    assert list(output.parent.iterdir()) == [output]
