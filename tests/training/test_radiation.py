# SPDX-License-Identifier: Apache-2.0
import shutil

import numpy as np
import pytest

pytest.importorskip("pythia8mc", reason="needs pythia8mc, of the extra [train-dis]")

from k4dnnreco import read
from k4dnnreco.dis.truth import true_kinematics
from k4dnnreco.edm import MC_PARTICLE, Batch, create
from k4dnnreco.edm.particles import minkowski
from k4dnnreco.edm.ragged import offsets_of
from k4dnnreco.training.samples import radiation
from k4dnnreco.training.samples.born import born_events
from k4dnnreco.training.samples.chunks import CARDS, Chunk
from k4dnnreco.training.samples.dis import DISSample


def born_sample(lepton_energy, events):
    settings = f"Beams:idB = 11\nBeams:eB = {lepton_energy}\nBeams:eA = 275\nRandom:seed = 5\n"
    return born_events(settings + "PhaseSpace:Q2Min = 200", events)


def radiated(born):
    rng = np.random.default_rng(1)
    return radiation.radiate(born.beam, born.target, born.lepton, born.hadrons, born.event, rng)


def test_radiation_conserves_momentum_masses_x_and_q2():
    born = born_sample(18, 2000)
    after = radiated(born)
    kept = after.accepted
    hadrons = np.stack([np.bincount(born.event, part) for part in after.hadrons.T], axis=1)
    leptonic = after.lepton + after.initial_photon + after.final_photon
    assert np.abs(hadrons + leptonic - born.beam - born.target)[kept].max() < 1e-4
    assert np.abs(minkowski(after.lepton, after.lepton))[kept].max() < 1e-4
    masses = minkowski(after.hadrons, after.hadrons) - born.mass**2
    assert np.abs(masses[kept[born.event]]).max() < 1e-4
    old, new = (born.beam - born.lepton)[kept], (born.beam - leptonic)[kept]
    assert minkowski(new, new) == pytest.approx(minkowski(old, old), rel=1e-6)
    assert minkowski(new, born.target) == pytest.approx(minkowski(old, born.target), rel=1e-6)
    angles = np.arccos(-after.initial_photon[:, 2] / np.maximum(after.initial_photon[:, 3], 1e-9))
    emitted = angles[kept & (after.initial_photon[:, 3] > 0)]
    assert 0.2 < np.mean(emitted > 0.037) < 0.42  # ln(1 / 0.037) of ln(1 / 2.8e-5)


def test_the_photon_spectrum_is_the_structure_function():
    b = (np.log(400 / 0.000511**2) - 1) / (137.036 * np.pi)
    fractions = radiation.photon_fraction(np.full(400_000, 400.0), np.random.default_rng(2))
    for least in (0.001, 0.01, 0.1, 0.5):
        integral = (1 + 0.75 * b) * (1 - least**b) - b / 2 * (2 * (1 - least) - (1 - least**2) / 2)
        assert np.mean(fractions > least) == pytest.approx(integral, rel=0.03)


def test_isr_of_a_fixed_energy_is_a_lower_beam_energy(monkeypatch):
    fractions = iter((0.4, 0.0))
    monkeypatch.setattr(radiation, "photon_fraction", lambda q2, _: q2 * 0 + next(fractions))
    monkeypatch.setattr(radiation, "_spread", lambda _, opening, __: opening * 0)
    after, direct = radiated(born_sample(18, 6000)), born_sample(10.8, 5000)
    for ours, theirs in zip(after.lepton[after.accepted].T[2:], direct.lepton.T[2:], strict=True):
        assert ours.mean() == pytest.approx(theirs.mean(), abs=4 * theirs.std() / 50)


def sample(folder, shower="pythia"):
    card = CARDS / "epic.tcl"
    return DISSample(folder, card, 1, "", -11, (5, 5), (41, 41), -0.025, (1.0,), shower)


@pytest.mark.parametrize("shower", ["pythia", "vincia"])
def test_the_events_that_delphes_is_given(tmp_path, shower):
    sample(tmp_path, shower).prepare(Chunk("dis", 0, 500), 7, tmp_path)
    blocks = (tmp_path / "events.lhe").read_text().split("<event>\n")[1:]
    events = [np.loadtxt(block.splitlines()[1:-1]) for block in blocks]
    rows, offsets = np.concatenate(events), offsets_of(np.array(list(map(len, events))))
    assert len(events) == 500
    for event in events:
        assert event[2:, 6:10].sum(axis=0) == pytest.approx(event[:2, 6:10].sum(axis=0), abs=1e-3)
    assert np.arctan2(rows[0, 6], rows[0, 8]) == pytest.approx(-0.025, abs=1e-4)

    columns = {"PDG": rows[:, 0], "generatorStatus": rows[:, 1], "mass": rows[:, 10]}
    columns |= {f"momentum.{axis}": rows[:, 6 + i] for i, axis in enumerate("xyz")}
    own = Batch(500, {"Truth": create(MC_PARTICLE, offsets, columns)})["Truth"]
    has_parent = rows[:, 2] > 0
    parents = own.take(
        (offsets[own.event] + rows[:, 2].astype(int) - 1)[has_parent], offsets_of(has_parent)
    )
    family = create(MC_PARTICLE, offsets, columns, many={"parents": parents})
    truth = true_kinematics(Batch(500, {"Truth": family})["Truth"], np.ones((500, 3)))
    assert 0.999 < truth["Q2"].min() < 1.02
    s = 2 * 5 * 41 * (1 + np.cos(0.025)) * (1 - truth["pz_bal"])
    assert truth["Q2"] == pytest.approx(s * truth["x"] * truth["y"], rel=1e-3)
    assert 0.07 < np.mean(truth["class"] == 1) < 0.18
    assert 0.07 < np.mean(truth["class"] == 2) < 0.18


def test_mistakes_in_the_command(cli, tmp_path):
    flags = (tmp_path, "--events", 5, "--seed", 1, "--lepton-energy", 5, "--q2-min", 1)
    cli("generate-dis", *flags, "--detector", "H1", "--hadron-energy", 9).assert_refused("--lepton")
    cli("generate-dis", *flags, "--detector", "IDEA", "--hadron-energy", 9).assert_refused("--card")
    cli("generate-dis", *flags, "--detector", "H1", "--hadron-energy", 0).assert_refused("above 0")


@pytest.mark.skipif(not shutil.which("DelphesLHEF"), reason="needs Delphes' DelphesLHEF")
@pytest.mark.parametrize("detector", ["ATHENA", "H1", "ePIC"])
def test_each_card_is_seeded_and_recognised(cli, tmp_path, detector):
    flags = ("--lepton", "e-", "--lepton-energy", 18, "--hadron-energy", 275, "--q2-min", 10)
    for name in "ab":
        options = ("--detector", detector, "--events", 40, "--seed", 3, "--chunk-events", 20)
        assert cli("generate-dis", tmp_path / name, *flags, *options).code == 0
    first, second = (read(tmp_path / name / "*.root") for name in "ab")
    assert (len(first), first.detector.name) == (40, detector)
    assert first.arrays("Tower").energy.to_list() == second.arrays("Tower").energy.to_list()
