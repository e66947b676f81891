# SPDX-License-Identifier: Apache-2.0
import json

import numpy as np
import pytest

from k4dnnreco import JetClustering, ParTTagger, RecoError, read
from k4dnnreco.cli.main import main
from k4dnnreco.jets.features import NAMES
from k4dnnreco.jets.metrics import acceptances
from k4dnnreco.jets.tagger import TaggerModel
from k4dnnreco.ntuples.jets import Jets

from helpers import DEMO, REPOSITORY, scores

torch = pytest.importorskip("torch")
torch.set_num_threads(1)

from k4dnnreco.training.jets.network import Shape  # noqa: E402
from k4dnnreco.training.jets.pairs import pair_features  # noqa: E402
from k4dnnreco.training.jets.trainer import Settings, Trainer  # noqa: E402


@pytest.fixture(scope="module")
def ntuple(tmp_path_factory):
    path = str(tmp_path_factory.mktemp("ntuple") / "jets.root")
    assert main(["run", "dump_jets.py", "--IOSvc.Input", str(DEMO), "--IOSvc.Output", path]) == 0
    return path


def test_the_ntuple_holds_what_the_tagger_sees(ntuple):
    jets = Jets.load([ntuple])
    assert jets.classes.tolist() == (jets.event // 6).tolist()  # six events of each decay
    direct = scores(read(DEMO).apply(JetClustering(Isolation="none"), ParTTagger()))
    assert np.array_equal(
        TaggerModel("idea_jets").probabilities(jets.offsets, jets.values)[:, :7], direct
    )


def test_a_label_can_be_given(reco, output):
    reco("--JetDump.Label", "g", options="dump_jets.py")
    assert set(Jets.load([str(output)]).classes) == {5}


def test_only_ntuples_are_trained_on():
    with pytest.raises(RecoError, match="no ntuple of dump_jets"):
        Jets.load([str(DEMO)])


def test_a_resumed_run_ends_as_an_unbroken_one(ntuple, tmp_path, monkeypatch):
    jets, settings = Jets.load([ntuple]), Settings(epochs=2, shape=Shape(blocks=1))
    whole = Trainer(jets, settings, tmp_path / "whole")
    whole.run()

    broken, train = Trainer(jets, settings, tmp_path / "broken"), Trainer._train

    def until_killed(self, groups):
        if self.descent.step == self.steps_per_epoch + 2:
            raise KeyboardInterrupt
        return train(self, groups)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Trainer, "_train", until_killed)
        patch.setattr("k4dnnreco.training.descent.CHECKPOINT_SECONDS", -1)
        broken.run()
    resumed = Trainer(jets, settings, tmp_path / "broken")
    assert resumed.descent.step == broken.descent.step
    resumed.run()
    for ours, expected in zip(
        resumed.network.parameters(), whole.network.parameters(), strict=True
    ):
        torch.testing.assert_close(ours, expected, rtol=0, atol=1e-5 if ours.is_cuda else 0)
    with pytest.raises(RecoError, match="other seed"):
        Trainer(jets, Settings(epochs=2, seed=1, shape=Shape(blocks=1)), tmp_path / "broken")


def test_from_ntuple_to_tags(cli, ntuple, tmp_path):
    model = tmp_path / "mine.onnx"
    result = cli("train-jets", ntuple, "--output", model, "--epochs", 12, "--blocks", 1)
    assert result.code == 0, result.err
    tags = scores(read(DEMO).apply(JetClustering(Isolation="none"), ParTTagger(Model=model)))
    assert np.mean(tags.argmax(axis=1) == Jets.load([ntuple]).classes) > 0.6  # its own jets
    card = TaggerModel(str(model)).card
    assert (card["detectors"], card["training"]["epochs"]) == (["IDEA"], 12)
    assert str(REPOSITORY).encode() not in model.read_bytes()
    assert str(tmp_path) not in json.dumps(card)
    assert "b at 80%: c acceptance" in cli("evaluate-jets", ntuple, "--model", model).out

    tuned = tmp_path / "tuned.onnx"
    flags = ("--output", tuned, "--start-from", model, "--epochs", 1, "--learning-rate", 1e-7)
    assert cli("train-jets", ntuple, *flags).code == 0
    again = scores(read(DEMO).apply(JetClustering(Isolation="none"), ParTTagger(Model=tuned)))
    np.testing.assert_allclose(again, tags, atol=1e-3)
    assert TaggerModel(str(tuned)).card["started_from"]["model"] == "mine"
    cli("train-jets", ntuple, "--output", model, "--start-from", model).assert_refused("input")


def test_pair_features_find_a_common_vertex():
    """Tracks 0 and 1 meet 2 mm from the primary vertex. Track 2 misses track 0 by 0.1 mm."""
    directions = np.array([[0.1, 0, 1], [-0.2, 0.1, 1], [-0.1, 0, 1]])
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    origins = np.array([[0, 0, 2.0], [0, 0, 2.0], [0, 0.1, 2.0]])
    points = origins - (origins * directions).sum(1, keepdims=True) * directions
    momentum, energy = np.array([5.0, 3, 2]), np.array([5.1, 3.2, 2])
    columns = {"has_track": 1, "sigma_point": 0.005, "momentum": momentum, "energy": energy}
    for axis, name in enumerate(("theta", "phi", "jet")):
        columns |= {f"direction_{name}": directions[:, axis], f"point_{name}": points[:, axis]}
    rows = np.zeros((1, 3, len(NAMES)), np.float32)
    for name, values in columns.items():
        rows[0, :, NAMES.index(name)] = values
    _, log_mass, *_, tracks, distance, _, flight = pair_features(torch.from_numpy(rows))[
        :, 0
    ].numpy()

    total = (momentum[:2, None] * directions[:2]).sum(0)
    assert np.exp(log_mass[0, 1]) == pytest.approx(np.sqrt(8.3**2 - total @ total), rel=1e-3)
    assert np.diag(tracks).tolist() == [0, 0, 0]
    assert distance[0, 1] == pytest.approx(0, abs=1e-3)
    assert np.sqrt(np.exp(2 * distance[0, 2]) - 1) == pytest.approx(
        0.1 / (0.005 * 2**0.5), rel=0.02
    )
    assert 0.1 * (np.exp(2 * flight[0, 1]) - 1) == pytest.approx(2, rel=0.15)


def test_acceptance_uses_one_cut_for_all_backgrounds():
    values = np.zeros((1300, 7))
    values[:, 0] = np.r_[np.linspace(0, 1, 1001), [0.21] * 9, [0.19] * 90, [0.5], [0] * 199]
    classes = np.repeat([0, 1, 3], [1001, 99, 200])
    found = {(r.signal, r.background): r for r in acceptances(values, classes)}
    assert (found["b", "c"].passed, found["b", "uds"].passed) == (9, 1)
    assert found["b", "uds"].error == pytest.approx(np.sqrt(0.005 * 0.995 / 200))


def test_a_study_trains_each_variant_on_its_own_inputs(cli, ntuple, tmp_path):
    flags = ("--train", ntuple, "--test", ntuple, "--epochs", 1, "--folder", tmp_path)
    cli("study-jets", "pid", *flags).assert_refused("no species")
    rows = cli("study-jets", "inputs", *flags).out.splitlines()[-2:]
    assert [row.split(" | ")[0] for row in rows] == ["| reduced", "| full"]
    jets = Jets.load([ntuple])
    changed = jets.values.copy()
    changed[:, NAMES.index("log_dndx")] += 1
    for name, uses_dndx in (("reduced", False), ("full", True)):
        model = TaggerModel(str(tmp_path / f"{name}_all.onnx"))
        before, after = (model.probabilities(jets.offsets, v) for v in (jets.values, changed))
        assert np.array_equal(before, after) != uses_dndx
