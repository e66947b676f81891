# SPDX-License-Identifier: Apache-2.0
"""Training particle flow: the loss and the layer against others' code, and the whole way."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

torch = pytest.importorskip("torch")

from k4dnnreco import GravNetPF, read  # noqa: E402
from k4dnnreco.pflow.event import ENERGY  # noqa: E402
from k4dnnreco.pflow.flow import Flow  # noqa: E402
from k4dnnreco.pflow.model import FlowModel  # noqa: E402
from k4dnnreco.pflow.neighbours import nearest  # noqa: E402
from k4dnnreco.training.pflow.condensation import condensation  # noqa: E402
from k4dnnreco.training.pflow.layers import GravNet  # noqa: E402
from k4dnnreco.training.pflow.measure import measure  # noqa: E402
from k4dnnreco.training.pflow.overlay import Overlay  # noqa: E402
from k4dnnreco.training.pflow.recipes import RECIPES, Network  # noqa: E402
from k4dnnreco.training.pflow.targets import counted_energies  # noqa: E402
from k4dnnreco.training.pflow.trainer import Options, Trainer  # noqa: E402

from helpers import DEMO, ILD  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore:the input does not name")


@given(st.integers(0, 10**6), st.integers(10, 80), st.floats(0.1, 1))
def test_the_loss_is_that_of_object_condensation(seed, size, q_min):
    theirs = pytest.importorskip("object_condensation.pytorch.losses").condensation_loss_tiger
    random = np.random.default_rng(seed)
    beta, weights = torch.tensor(random.uniform(0.01, 0.99, (2, size)), requires_grad=True)
    points = torch.tensor(random.normal(0, 0.5, (size, 3)), requires_grad=True)
    particle = torch.tensor(random.integers(1, 6, size))
    expected = theirs(beta=beta, x=points, object_id=particle, weights=weights, q_min=q_min)
    expected = [expected[key] for key in ("attractive", "repulsive", "coward")]
    potentials = (lambda squared: squared, lambda squared: (1 - (squared + 1e-30).sqrt()).relu())
    ours = condensation(beta, points, particle, particle < 0, weights, q_min, *potentials)
    torch.testing.assert_close(list(ours), expected, rtol=1e-5, atol=1e-7)
    gradients = [
        torch.autograd.grad(sum(each), points, retain_graph=True) for each in (ours, expected)
    ]
    torch.testing.assert_close(*gradients, rtol=1e-4, atol=1e-6)


def test_a_track_is_its_particles_point_and_hits_without_truth_take_no_part():
    beta, points = torch.tensor([0.1, 0.9, 0.5, 0.7]), torch.tensor([[0.0], [1.0], [2.0], [0.1]])
    particle, is_track = torch.tensor([3, 3, 5, -1]), torch.arange(4) == 0
    terms = condensation(beta, points, particle, is_track, torch.ones(4), 1.0)
    q = np.arctanh([0.1, 0.9, 0.5]) ** 2 + 1
    attraction = q[0] * q[1] * (5**0.5 - 1) / 2 / 2
    repulsion = q[0] * q[2] * np.exp(-16) + q[2] * (q[0] * np.exp(-16) + q[1] * np.exp(-4)) / 2
    np.testing.assert_allclose(terms, [attraction / 2, repulsion / 2, 0.7], 1e-5)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_the_layer_is_torch_geometrics(monkeypatch):
    monkeypatch.setattr(torch.jit, "script", lambda code: code, raising=False)  # gone from torch
    module = pytest.importorskip("torch_geometric.nn.conv.gravnet_conv")

    def knn(points, queries, _, __, k, *___):
        found = torch.cdist(queries, points).topk(k, largest=False).indices
        return torch.stack([torch.arange(len(queries)).repeat_interleave(k), found.flatten()])

    # Its search is in pyg-lib, which PyPI lacks.
    monkeypatch.setattr("torch_geometric.typing.WITH_KNN", True)
    monkeypatch.setattr(torch.ops.pyg, "knn", knn, raising=False)
    torch.manual_seed(1)
    ours, theirs, nodes = GravNet(7, 9), module.GravNetConv(7, 9, 4, 22, 12), torch.randn(90, 7)
    pairs = {"space": "lin_s", "shared": "lin_h", "own": "lin_out1", "gathered": "lin_out2"}
    for own, other in pairs.items():
        getattr(ours, own).load_state_dict(getattr(theirs, other).state_dict())
    space = ours.space(nodes)
    neighbours = nearest(space.detach().numpy(), space.detach().numpy(), 12)
    torch.testing.assert_close(ours(nodes, space, torch.from_numpy(neighbours)), theirs(nodes))


def test_the_papers_network_has_its_size():
    network = Network(RECIPES["paper"], 4)
    del network["judge"]
    assert sum(p.numel() for p in network.parameters()) == pytest.approx(424_000, rel=0.005)


def test_no_energy_counts_twice():
    rows = {  # parent, GeV, by a track
        "a kinked pion": (-1, 5, 5),
        "its muon": (0, 4, 4),
        "an electron": (-1, 10, 7),
        "its early photon": (2, 3, 0),
        "its late photon": (2, 2, 0),
        "a photon": (-1, 6, 0),
        "its electron": (5, 4, 4),
        "its positron, without a track": (5, 2, 0),
    }
    parent, energy, by_track = np.array(list(rows.values())).T
    particles = dict.fromkeys(("px", "py", "mass"), 0 * energy) | {"pz": energy, "parent": parent}
    particles |= {"generatorStatus": parent < 0, "time": np.arange(8), "shower": np.arange(8)}
    energy, share, family = counted_energies(particles, by_track.astype(float))
    np.testing.assert_allclose(energy * share, [5, 0, 7, 3, 0, 0, 4, 2], atol=1e-6)
    assert family.tolist() == [0, 0, 2, 2, 2, 5, 5, 5]


def test_a_nucleus_that_was_knocked_out_takes_only_its_kinetic_energy():
    mass, pz, parent = np.array([[0.498, 11.2, 0.94], [30, 0.1, 1], [-1, 0, 0]])
    particles = {"px": 0 * pz, "py": 0 * pz, "pz": pz, "mass": mass, "parent": parent.astype(int)}
    particles |= {"generatorStatus": parent < 0, "time": np.arange(3), "shower": np.arange(3)}
    energy, share, _ = counted_energies(particles, np.zeros(3))
    np.testing.assert_allclose(energy * share, [29.57, 0, 0.43], atol=0.01)


def test_overlaid_events_keep_their_truth_and_look_real(flow_sample):
    overlay, random = Overlay(flow_sample.events, 8), np.random.default_rng(0)
    events = [overlay.draw(random) for _ in range(40)]
    assert len({len(each.event.hits) for each in events}) > 30
    for each in events:
        summed = np.bincount(each.shares.owner, each.shares.value)
        np.testing.assert_allclose(summed, each.event.hits[:, ENERGY], 1e-4)
    model = FlowModel("ild_pflow")
    result = measure(Flow(model, model.settings), events)
    assert abs(result.response.value - 1) < 0.04 and result.clustering["pion"][0].value > 0.88
    assert result.group_purity.value > 0.99


def test_it_learns_and_a_resumed_run_ends_as_an_unbroken_one(flow_sample, tmp_path, monkeypatch):
    def loss(trainer):
        random = np.random.default_rng(0)
        return sum(
            trainer.losses(each, random)["likeness"].item() for each in flow_sample.events[:3]
        )

    options = Options(steps=8)
    whole = Trainer(flow_sample, options, tmp_path / "whole")
    whole._start()
    before = loss(whole)
    whole = Trainer(flow_sample, options, tmp_path / "whole")
    whole.run()
    assert loss(whole) < 0.9 * before

    broken, losses = Trainer(flow_sample, options, tmp_path / "broken"), Trainer.losses

    def until_killed(self, *arguments):
        if self.descent.step == 5:
            raise KeyboardInterrupt
        return losses(self, *arguments)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Trainer, "losses", until_killed)
        patch.setattr("k4dnnreco.training.descent.CHECKPOINT_SECONDS", -1)
        broken.run()
    resumed = Trainer(flow_sample, options, tmp_path / "broken")
    assert resumed.descent.step == 5
    resumed.run()
    if not torch.cuda.is_available():
        torch.testing.assert_close(
            resumed.network.state_dict(), whole.network.state_dict(), rtol=0, atol=0
        )


def test_the_papers_configuration_from_ntuple_to_particles(cli, flow_ntuple, tmp_path):
    model = tmp_path / "paper.onnx"
    result = cli(
        "train-pflow", flow_ntuple, "--output", model, "--configuration", "paper", "--steps", 2
    )
    assert result.code == 0, result.err
    made = read(ILD, n=2).apply(GravNetPF(Model=model))
    charged = made.arrays("GravNetPFOs")
    charged = charged[charged.charge != 0]
    assert 0.3 < np.min(np.hypot(charged.momentum.x, charged.momentum.y)) < 1


def test_the_scan_trains_for_each_number_of_coordinates(cli, flow_ntuple, tmp_path):
    training = ("--coordinates", 5, "--train-on", flow_ntuple, "--steps", 2, "--folder", tmp_path)
    training += ("--transformer-steps", 0)
    thresholds = ("--t-beta", 0.9, "--t-d", 0.2, 1, "--refinements", 0)
    result = cli("scan-pflow", flow_ntuple, "--model", "ild_pflow", *training, *thresholds)
    assert result.code == 0, result.err
    rows = [line.split(" | ") for line in result.out.splitlines()[-4:]]
    assert [(row[1], row[3]) for row in rows] == [(n, t) for n in "45" for t in ("0.2", "1.0")]
    tight, loose = (float(row[5].split()[0]) for row in rows[:2])
    assert tight < loose, "the pions' efficiency"
    split = cli("scan-pflow", flow_ntuple, "--model", "ild_pflow", "--parts", "--method", "gravnet")
    assert "| ild_pflow | Lost neutrals |" in split.out
    cli("scan-pflow", DEMO, "--model", "ild_pflow").assert_refused("no ntuple of dump_pflow.py")
    cli("scan-pflow", flow_ntuple).assert_refused("give --model")
