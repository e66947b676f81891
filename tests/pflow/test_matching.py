# SPDX-License-Identifier: Apache-2.0
import json

import awkward as ak
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from k4dnnreco import ParticleTruthLinker, RecoError, read
from k4dnnreco.pflow.metrics import mean_and_rms90, resolution_ratio
from k4dnnreco.pflow.truth import oldest_marked


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ("uds91_*", [98.1, 79.8, 86.5, 94.8, 97.9, 92.4]),
        ("tau_rec*", [97.8, 92.3, 87.8, 98.1, 99.0, 98.2]),
    ],
)
def test_the_report_finds_pandoras_known_figures(cli, shared, tmp_path, files, expected):
    """They stand in the files' README, and were measured by another program."""
    result = cli("report", shared / "ild" / files, "--output", tmp_path / "flow.html")
    assert result.code == 0, result.err
    figures = json.loads((tmp_path / "flow.json").read_text())
    flow = figures["flows"]["PandoraPFOs"]
    measured = [
        100 * flow["clustering"][species][key]["value"]
        for species in ("electron", "pion", "photon")
        for key in ("efficiency", "purity")
    ]
    assert measured == pytest.approx(expected, abs=0.051)
    assert flow["identification"]["photon"]["photon"]["value"] > 0.8
    assert "Jet energy resolution" in (tmp_path / "flow.html").read_text()
    if "uds" in files:
        central = figures["energy_sums"]["PandoraPFOs"]["central"]
        assert central["events"] == 234
        assert central["resolution"] == pytest.approx({"value": 0.0363, "error": 0.0024}, abs=1e-4)
        assert central["mean90"]["value"] == pytest.approx(91.4, abs=0.05)
        perfect = figures["energy_sums"]["perfect clustering"]["central"]
        assert perfect["resolution"]["value"] < central["resolution"]["value"]


def test_what_the_report_needs(cli, shared, tmp_path):
    flags = ("--output", tmp_path / "flow.html")
    sample = shared / "ild/tau_2ev_rec.edm4hep.root"
    cli("report", sample, "--particles", "PFOs", *flags).assert_refused("PandoraPFOs")
    cli("report", shared / "ild/tau_2ev_sim.edm4hep.root", *flags).assert_refused("no particles")
    cli("report", sample, "--q2-min", 1, *flags).assert_refused("no meaning for particle flow")
    assert not list(tmp_path.iterdir())


def test_linked_particles_are_like_their_true_ones(shared):
    with pytest.warns(UserWarning, match="taken as ILD_l5_v02"):
        events = read(shared / "ild/tau_rec.edm4hep.root").apply(ParticleTruthLinker())
    found, true = (
        ak.flatten(events.arrays("ParticleTruthLinks", side), axis=1)[:, 0]
        for side in ("from", "to")
    )
    assert len(found) > 0.99 * ak.sum(ak.num(events.arrays("PandoraPFOs")))
    ratios = found.momentum.z / true.momentum.z
    for chosen, limit in (
        (found.charge != 0, 0.01),
        ((found.PDG == 22) & (found.energy > 1), 0.15),
    ):
        assert np.median(np.abs(ratios[chosen] - 1)) < limit
    assert ak.mean((found.charge == true.charge)[found.charge != 0]) > 0.99


@given(st.lists(st.floats(1, 200), min_size=10, max_size=40))
def test_rms90_is_the_narrowest_run(values):
    ordered, size = sorted(values), int(np.ceil(0.9 * len(values)))
    narrowest = min(np.std(ordered[i : i + size]) for i in range(len(values) - size + 1))
    assert mean_and_rms90(np.array(values))[1] == pytest.approx(narrowest, abs=1e-4)


def test_the_oldest_marked_ancestor():
    parent, marked = np.array([-1, 0, 1, 2, 0]), np.array([0, 1, 0, 1, 0], bool)
    assert oldest_marked(parent, marked).tolist() == [-1, 1, 1, 1, -1]
    with pytest.raises(RecoError, match="damaged"):
        oldest_marked(np.array([1, 0]), np.zeros(2, bool))


def test_the_paired_bootstrap_gives_the_ratios_true_spread():
    random = np.random.default_rng(0)

    def pair():
        common, own = random.normal(size=(2, 300))
        return 91 + 2 * common, 91 + 2.2 * common + 0.7 * own

    ratios = [np.divide(*(mean_and_rms90(each)[1] for each in pair())) for _ in range(300)]
    found = resolution_ratio(*pair())
    assert found.error == pytest.approx(np.std(ratios), rel=0.3)
    assert abs(found.value - np.mean(ratios)) < 3 * found.error
