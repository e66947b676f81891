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

from k4dnnreco.training.jets.losses import jet_loss, track_loss  # noqa: E402
from k4dnnreco.training.jets.network import Guesses, Shape  # noqa: E402
from k4dnnreco.training.jets.trainer import Settings, Trainer  # noqa: E402
from k4dnnreco.training.jets.vertices import properties  # noqa: E402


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

    broken, train = Trainer(jets, settings, tmp_path / "broken"), Trainer._groups

    def until_killed(self, step):
        if step[0] == self.steps_per_epoch + 2:
            raise KeyboardInterrupt
        return train(self, step)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Trainer, "_groups", until_killed)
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
    flags = ("--output", tmp_path / "few.onnx", "--start-from", model, "--inputs", "reduced")
    assert cli("train-jets", ntuple, *flags, "--epochs", 1).code == 0
    assert "log_dndx" in TaggerModel(str(tmp_path / "few.onnx")).card["unused"]
    cli("train-jets", ntuple, "--output", model, "--start-from", model).assert_refused("input")


def test_linked_tracks_add_up_to_their_mass_and_vertex():
    """Two pions and a kaon are linked, and a fourth track is not."""
    momenta = np.array([[0.5, 0.1, 9], [-0.6, 0.4, 5], [0.2, -0.3, 12], [3, 3, 3]])
    energy, true = (np.hypot(np.linalg.norm(momenta, axis=1), m) for m in (0.13957, 0.49368))
    columns = {"plus": energy + momenta[:, 2], "minus": energy - momenta[:, 2], "has_track": 1}
    rows = torch.zeros(1, 4, len(NAMES))
    for name, values in (columns | {"p_theta": momenta[:, 0], "p_phi": momenta[:, 1]}).items():
        rows[0, :, NAMES.index(name)] = torch.tensor(values)
    links, vertices = torch.zeros(1, 1, 4, 4), torch.full((4, 1, 4, 4), 100.0)
    links[..., :3, :3], vertices[1:3], vertices[3] = 1, 0, 300
    found = properties(links, torch.tensor([[0, 0, 1.0, 0]]), rows, vertices)[0, 0, 0].numpy()

    total = momenta[:3].sum(0)
    assert found[0] == 1  # three tracks
    for place, energies in ((3, energy[:3].sum()), (4, energy[:2].sum() + true[2])):
        assert np.exp(2 * found[place]) == pytest.approx(energies**2 - total @ total, abs=0.011)
    assert np.exp(2 * found[5]) == pytest.approx(np.hypot(*total[:2]), abs=0.003)
    assert np.exp(2 * found[10]) == pytest.approx(3, abs=0.01)  # mm


def test_the_true_origins_and_links_have_no_loss_and_unknown_ones_do_not_count():
    """A primary pion, a kaon and a pion from one vertex of a c hadron, and an unknown track."""
    targets = torch.tensor([[[1, 0, 0, 211], [4, 7, 3, 321], [4, 7, 3, 211], [0, 0, 0, 0]]])
    links, kaon = torch.full((2, 1, 4, 4), -30.0), torch.tensor([[-30.0, 30, -30, 30]])
    links[..., 1:, 1:] = 30
    guesses = Guesses(None, 30 * torch.eye(6)[[1, 4, 4, 2]], links, kaon)
    assert track_loss(guesses, targets, torch.ones(1, 4)) < 1e-6
    for part in ("origin", "links", "kaon"):
        wrong = guesses._replace(**{part: -getattr(guesses, part)})
        assert track_loss(wrong, targets, torch.ones(1, 4)) > 1


def test_classes_are_learnt_as_if_they_were_equally_common():
    """For jets that all look alike, equal probabilities are the best."""
    classes, logits = (
        torch.tensor([0, 0, 0, 0, 1, 1, 2, 3, 4, 5, 6]),
        torch.zeros(8, requires_grad=True),
    )
    jet_loss(logits.expand(11, 8), classes, 0 * classes, classes.bincount().log()).backward()
    assert logits.grad.abs().max() < 1e-5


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
