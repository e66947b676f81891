# SPDX-License-Identifier: Apache-2.0
"""The transformer stage of particle flow, and the split of the resolution."""

from dataclasses import replace

import awkward as ak
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

torch = pytest.importorskip("torch")

from k4dnnreco import GravNetPF, RecoError, read  # noqa: E402
from k4dnnreco.pflow.flow import NEUTRAL_ENERGY, Flow  # noqa: E402
from k4dnnreco.pflow.model import FlowModel  # noqa: E402
from k4dnnreco.training.pflow import parts, transformer, transformer_trainer  # noqa: E402
from k4dnnreco.training.pflow.cases import Case, end_to_end  # noqa: E402
from k4dnnreco.training.pflow.export import weights_of  # noqa: E402
from k4dnnreco.training.pflow.head import WIDTH  # noqa: E402
from k4dnnreco.training.pflow.trainer import Options, Trainer  # noqa: E402

from helpers import ILD  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore:the input does not name")


@pytest.fixture(scope="module")
def model():
    return FlowModel("ild_pflow")


@given(st.integers(0, 10**6), st.integers(1, 20))
def test_attention_to_listed_neighbours_is_torchs_with_a_mask(seed, size):
    torch.manual_seed(seed)
    layer, tokens = transformer.Attention().eval(), torch.randn(size, WIDTH)
    torch.nn.init.normal_(layer.out.weight, std=0.1)
    near = torch.rand(size, size).argsort()[:, :5]
    mask = (torch.rand(near.shape) < 0.3) * -1e4
    mask[:, 0] = 0
    pairs = torch.zeros(*near.shape, transformer.PAIR_WIDTH)
    heads = [
        each(layer.norm(tokens)).reshape(size, transformer.HEADS, -1).transpose(0, 1)
        for each in (layer.query, layer.key, layer.value)
    ]
    allowed = torch.zeros(size, size, dtype=bool).scatter(1, near, mask == 0)
    seen = torch.nn.functional.scaled_dot_product_attention(*heads, allowed)
    seen = seen.transpose(0, 1).flatten(1)
    expected = tokens + seen @ layer.out.weight[:, : seen.shape[1]].T
    torch.testing.assert_close(layer(tokens, pairs, near, mask[:, None]), expected)


def test_events_laid_end_to_end_give_what_each_gives_alone(model, flow_sample):
    inputs = [Case.of(Flow(model, model.settings), each).inputs for each in flow_sample.events[:4]]
    torch.manual_seed(0)
    stage = transformer.Transformer(inputs[0]["state"].shape[1]).double().eval()
    for parameter in stage.parameters():
        torch.nn.init.normal_(parameter, std=0.1)

    def run(arrays):
        wide = {k: v.astype(float) if v.dtype.kind == "f" else v for k, v in arrays.items()}
        verdicts, *logits = stage(**{k: torch.as_tensor(v) for k, v in wide.items()})
        return verdicts, *(each.softmax(-1) for each in logits)

    alone = [torch.cat(outputs) for outputs in zip(*map(run, inputs), strict=True)]
    torch.testing.assert_close(list(run(end_to_end(inputs))), alone)


def test_a_swallowed_neutral_is_split_off_again(model, flow_sample):
    """Each event's largest neutral shower near a track is put into that track's cluster."""
    flow, regained = Flow(model, model.settings), []
    for simulated in flow_sample.events:
        nodes, n_tracks = flow.nodes(simulated.event), len(simulated.track_labels)
        embedding = flow.embed(nodes)
        clusters = flow.refined(nodes, embedding)[-1]
        host = clusters.neighbours[:, 0]
        energy = clusters.verdicts[:, NEUTRAL_ENERGY] * (host >= 0)
        victim = n_tracks + energy[n_tracks:].argmax()
        is_moved = clusters.of_node == victim
        labels = np.where(is_moved, host[victim], clusters.of_node)
        merged = flow._judge(nodes, embedding, labels - (labels > victim))
        after, deposits = flow.reclustered(nodes, embedding, merged), nodes.showers.deposits
        regained.append(
            deposits[is_moved & (after.of_node >= n_tracks)].sum() / deposits[is_moved].sum()
        )
    assert np.median(regained) > 0.8


def test_it_learns_and_a_resumed_run_ends_as_an_unbroken_one(
    model, flow_sample, tmp_path, monkeypatch
):
    monkeypatch.setattr(transformer_trainer, "AGES", (0, 2))
    monkeypatch.setattr(transformer_trainer, "NEW_EVENTS", 3)
    monkeypatch.setattr("k4dnnreco.training.descent.CHECKPOINT_SECONDS", -1)
    sample, options = (
        replace(flow_sample, events=flow_sample.events[:2]),
        Options(steps=0, transformer_steps=8, transformer_learning_rate=3e-3),
    )

    def started(name):
        trainer = Trainer(sample, options, tmp_path / "unused", model)
        trainer.start = None  # so the transformer is a new one
        return transformer_trainer.TransformerTrainer(trainer, model.path, tmp_path / name, 1)

    def choice(trainer):
        return float(trainer.validate().split("choice ")[1].split(",")[0])

    whole = started("whole")
    before = choice(whole)
    whole.run()
    assert choice(whole) < 0.95 * before

    broken = started("broken")
    monkeypatch.setattr(broken, "validate", lambda: 1 / (broken.descent.step - 4))
    with pytest.raises(ZeroDivisionError):
        broken.run()
    resumed = started("broken")
    assert resumed.descent.step == 4
    resumed.run()
    if not torch.cuda.is_available():
        expected = whole.network.state_dict()
        torch.testing.assert_close(resumed.network.state_dict(), expected, rtol=0, atol=0)


def test_fine_tuning_starts_from_all_of_a_models_weights(cli, model, flow_ntuple, tmp_path):
    path, start = tmp_path / "tuned.onnx", ("--start-from", "ild_pflow", "--steps", 0)
    flags = ("--output", path, "--transformer-steps", 1, "--workers", 2)
    result = cli("train-pflow", flow_ntuple, *start, *flags)
    assert result.code == 0, result.err

    def sums(name, method):
        made = read(ILD, n=4).apply(GravNetPF(Model=name, Method=method))
        return ak.sum(made.arrays("GravNetPFOs").energy, axis=1)

    np.testing.assert_allclose(sums(path, "gravnet"), sums("ild_pflow", "gravnet"), 1e-5)
    np.testing.assert_allclose(sums(path, "transformer"), sums("ild_pflow", ""), 0.1)
    assert FlowModel(str(path)).card["started_from"]["training"] == model.card["training"]
    with pytest.raises(RecoError, match="ild_pflow is not of the network"):
        weights_of(model, transformer.Transformer(7), "recluster")
    cli("train-pflow", flow_ntuple, "--output", path, "--steps", 0).assert_refused("--start-from")


def test_the_parts_name_the_cause(model, flow_sample):
    """A photon that is truly 5 GeV harder shows in one part, and a lost shower in another."""
    flow, simulated = Flow(model, model.settings), flow_sample.events[0]
    true, labels = simulated.particles.copy(), simulated.hit_labels
    photon = np.argmax(true["visible"] * (true["code"] == 22) * np.isin(range(len(true)), labels))
    usual = parts.errors(flow, simulated)
    for key in ("energy", "visible"):
        true[key][photon] += 5
    change = parts.errors(flow, simulated._replace(particles=true)) - usual
    np.testing.assert_allclose(change, -5.0 * np.equal(parts.PARTS, "Photon energy"), atol=1e-4)
    hidden = simulated.where(labels != photon, np.ones(len(simulated.track_labels), bool))
    change = parts.errors(flow, hidden) - usual
    assert change[-1] == pytest.approx(-simulated.particles["visible"][photon], abs=0.3)
