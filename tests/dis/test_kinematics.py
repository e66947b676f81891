# SPDX-License-Identifier: Apache-2.0
import subprocess
import sys
from dataclasses import replace

import awkward as ak
import numpy as np
import pytest
import uproot
from hypothesis import given
from hypothesis import strategies as st

from k4dnnreco import DISKinematics, RecoError, read
from k4dnnreco.dis.measuring import EIC_PARTICLE
from k4dnnreco.dis.methods import METHODS
from k4dnnreco.dis.truth import true_kinematics
from k4dnnreco.edm import Batch, create

from born import Born, answered, apply, collection, kinematics
from helpers import ATHENA, EICRECON, EPIC, assert_contains, edited, needs_eic, raw

BORN = Born()
ELECTRON, QUARK = BORN.particles()
GIVEN = {"LeptonEnergy": 18, "HadronEnergy": 275}
FLAGS = ("--DISKinematics.LeptonEnergy", 18, "--DISKinematics.HadronEnergy", 275)


def on_athena(*events):
    return kinematics(events, detector="ATHENA", **GIVEN)


def stored(events, method="DNN"):
    return ak.firsts(events.arrays(f"DISKinematics{method}"))


def all_parameters(events):
    names = [name for name in events.collections if name.startswith("DISKinematics")]
    return {name: events.arrays(name, "parameters").to_list() for name in names}


def truth_of(events):
    pieces = [true_kinematics(b["Particle"], np.ones((b.n_events, 3))) for b in events.batches]
    return {name: np.concatenate([piece[name] for piece in pieces]) for name in pieces[0]}


def test_what_each_incomplete_event_gets():
    answers = on_athena([ELECTRON, QUARK], [QUARK], [ELECTRON], [])
    assert [answered(answers, event) for event in range(4)] == [
        {"DNN", *METHODS},
        {"JB"},
        {"Electron"},
        set(),
    ]


def test_an_electron_without_its_track_is_no_hadron():
    answers = on_athena([(*ELECTRON[:3], 22, 0), QUARK])
    assert answered(answers) == {"JB"}
    assert answers["JB"][0, :3] == pytest.approx((BORN.x, BORN.Q2, BORN.y))


def test_the_electron_is_isolated_and_of_the_right_charge():
    def near(particle, scale, pdg, charge):
        return (particle[0] * scale, particle[1] * scale + 0.1, particle[2] * scale, pdg, charge)

    in_jet = [near(QUARK, 2, 11, -1), QUARK]
    assert on_athena([ELECTRON, *in_jet])["Electron"][0, 1] == pytest.approx(BORN.Q2)
    for event in (in_jet, BORN.particles(-11), [near(ELECTRON, 1, 13, -1), QUARK]):
        assert "Electron" not in answered(on_athena(event))
    with_photon = on_athena([ELECTRON, near(ELECTRON, 0.5, 22, 0), QUARK])
    assert with_photon["JB"][0, 2] == pytest.approx(BORN.y)


numbers = st.one_of(st.floats(-300, 300), st.sampled_from([0, 1e-30, 1e11, np.nan, np.inf]))
kinds = st.sampled_from([(11, -1), (0, -1), (0, 1), (22, 0), (130, 0), (0, 0)])
any_particle = st.builds(lambda *p: (*p[:3], *p[3]), numbers, numbers, numbers, kinds)


@given(st.lists(st.lists(any_particle, max_size=14), min_size=1, max_size=4), st.booleans())
def test_nothing_unphysical_is_written(events, with_electron):
    events = [event + [ELECTRON] * with_electron for event in events]
    batch = Batch(len(events), {"Particles": collection(EIC_PARTICLE, events, ("PDG", "charge"))})
    answers, result = apply(batch, "ePIC", **GIVEN)
    for name, by_event in answers.items():
        values = by_event[result[f"DISKinematics{name}"].event]
        assert np.isfinite(values).all()
        assert (values >= 0).all()
        assert (values[:, [0, 2]] <= 1).all()


def test_the_model_keeps_to_its_range():
    q2s = [5, 50, 150, 230, 2000]
    events = [Born(x=q2 / (19800 * 0.3)).particles() for q2 in q2s]
    answers = on_athena(*events)
    assert np.isfinite(answers["DNN"][:, 0]).tolist() == [q2 > 200 for q2 in q2s]
    assert answers["DA"][:, 1] == pytest.approx(q2s)
    assert answered(on_athena(Born(x=0.02, y=0.998).particles())) == set(METHODS)
    for born in (Born(10, 275), Born(18, 250), Born(angle=-0.025)):
        answers = kinematics([born.particles()], detector="ATHENA", **born.given())
        assert answered(answers) == set(METHODS)


@pytest.mark.parametrize(("path", "s"), [(ATHENA, 19800), (EPIC, 2000 * (1 + np.cos(0.025)))])
def test_the_network_on_simulated_events(path, s):
    events = read(path).apply(DISKinematics())
    answers, truth = stored(events), truth_of(events)
    found = ~ak.is_none(answers).to_numpy()
    answers = ak.drop_none(answers)
    assert found.mean() > 0.85
    assert np.allclose(answers.Q2, s * (1 - answers.pz_bal) * answers.x * answers.y, rtol=1e-4)
    assert np.allclose(answers.p_NoR + answers.p_ISR + answers.p_FSR, 1, atol=1e-5)
    misses = {
        method: np.median(np.abs(ak.fill_none(stored(events, method).x, 0) / truth["x"] - 1))
        for method in ("DNN", *METHODS)
    }
    assert min(misses, key=misses.get) == "DNN"
    for name in ("x", "Q2", "y"):
        covered = np.abs(answers[name] - truth[name][found]) < answers[f"sigma_{name}"]
        assert 0.53 < np.mean(covered) < 0.83  # three standard deviations for 100 events


@pytest.mark.parametrize("path", [ATHENA, EPIC])
def test_batches_change_nothing(reco, output, path):
    reco("--batch-size", 1, inputs=[path])
    expected = read(path).apply(DISKinematics())
    for name, values in all_parameters(read(output)).items():
        assert ak.almost_equal(values, all_parameters(expected)[name], rtol=1e-4, atol=1e-6), name


def test_truth_and_leaked_energies_change_nothing():
    events = read(ATHENA)
    expected = all_parameters(events.apply(DISKinematics()))
    (batch,) = events.batches
    kept = {name: batch.collections[name] for name in batch.collections if name != "Particle"}
    blind = replace(events, batches=[Batch(batch.n_events, kept)], context=events.context.copy())
    del blind.context.types["Particle"]
    charged = batch["ReconstructedParticles"]["charge"] != 0
    blind = edited(blind, "ReconstructedParticles", energy=lambda energy: energy + charged)
    assert all_parameters(blind.apply(DISKinematics(**GIVEN))) == all_parameters(
        events.apply(DISKinematics(**GIVEN))
    )
    assert ak.almost_equal(
        all_parameters(blind.apply(DISKinematics(**GIVEN)))["DISKinematicsJB"],
        expected["DISKinematicsJB"],
    )
    with pytest.raises(RecoError, match="does not tell its beams"):
        blind.apply(DISKinematics())


def test_eicrecons_layout_gives_the_same_as_its_delphes_stand_in():
    """There each neutral has PDG 0 and a cluster, and a track has one cluster or none."""
    events = read(EPIC)
    (batch,) = events.batches
    expected = events.apply(DISKinematics())
    particles, towers = batch["ReconstructedParticles"], batch["Tower"]
    charged = particles["charge"] != 0
    impact = particles.first("tracks").last("trackerHits").xyz("position")
    position = np.where(charged[:, None], impact, particles.xyz("momentum"))

    def near(others, their_event):
        (eta, phi), (other_eta, other_phi) = (
            (np.arcsinh(z / np.hypot(x, y)), np.arctan2(y, x)) for x, y, z in (position.T, others.T)
        )
        turn = np.angle(np.exp(1j * (phi[:, None] - other_phi)))
        apart = np.hypot(eta[:, None] - other_eta, turn)
        return (apart < 0.15) & (particles.event[:, None] == their_event)

    neutral = particles["energy"] * ~charged
    own = near(towers.xyz("position"), towers.event) @ towers["energy"]
    energy = np.where(charged, own - near(position, particles.event) @ neutral, neutral)
    has_cluster = energy > 0.05
    columns = {f"position.{axis}": position[has_cluster, i] for i, axis in enumerate("xyz")}
    columns["energy"] = energy[has_cluster]
    clusters = create("edm4eic::ClusterCollection", particles.where(has_cluster).offsets, columns)
    related = Batch(batch.n_events, {"Clusters": clusters})["Clusters"]
    related.offsets = np.append(0, has_cluster.cumsum())
    members = ("momentum.x", "momentum.y", "momentum.z", "energy", "mass", "charge")
    columns = {name: particles[name] for name in members} | {"PDG": particles["PDG"] * 0}
    eic = create(EIC_PARTICLE, particles.offsets, columns, many={"clusters": related})
    collections = {"Particles": eic, "Clusters": clusters, "Truth": batch.collections["Particle"]}
    answers, result = apply(Batch(batch.n_events, collections), "ePIC")

    delphes = ak.fill_none(stored(expected).x, np.nan).to_numpy()
    assert np.isclose(answers["DNN"][:, 0], delphes, rtol=5e-3, equal_nan=True).mean() > 0.93
    inclusive = result["DISInclusiveKinematicsDNN"]
    assert inclusive["nu"] == pytest.approx(answers["DNN"][inclusive.event, 4])
    assert (inclusive.first("scat")["charge"] == -1).all()

    def with_clusters_in(n_events):
        kept = np.flatnonzero(particles.event[has_cluster] < n_events)
        fewer = related.take(kept, np.minimum(related.offsets, len(kept)))
        eic = create(EIC_PARTICLE, particles.offsets, columns, many={"clusters": fewer})
        return apply(Batch(batch.n_events, collections | {"Particles": eic}), "ePIC")[0]["DNN"]

    np.testing.assert_array_equal(with_clusters_in(3)[3:], with_clusters_in(0)[3:])


def test_methods_and_names_can_be_chosen():
    algorithm = DISKinematics(Methods="DA, DNN", Output="My", ElectronOutput="Scattered")
    events = read(ATHENA).apply(algorithm)
    assert list(events.collections)[-3:] == ["Scattered", "MyDA", "MyDNN"]
    assert events.arrays("MyDA", "particle").energy[0, 0] == events.arrays("Scattered").energy[0]
    with pytest.raises(RecoError, match="Did you mean ESigma"):
        events.apply(DISKinematics(Methods="eSigma"))


def test_without_a_model_the_classical_methods_run(reco, output, tmp_path):
    (detector := tmp_path / "mine.toml").write_text(
        'format_version = 1\nname = "M"\ncollisions = "ep"'
    )
    assert "DISKinematicsDNN stays empty" in reco("--detector", detector, inputs=[ATHENA]).out
    events = read(output)
    assert ak.sum(ak.num(events.arrays("DISKinematicsDNN"))) == 0
    assert ak.sum(ak.num(events.arrays("DISKinematicsDA"))) > 110


def test_an_unknown_detectors_ep_events_are_told_by_their_beams(reco, output, tmp_path):
    reco(
        "--IOSvc.outputCommands", "drop DIS*", "drop *Hits", inputs=[ATHENA], to=tmp_path / "a.root"
    )
    printed = reco(inputs=[tmp_path / "a.root"]).out
    assert "not recognised" in printed and "DISKinematicsDA" in printed


def test_beams_that_contradict_the_record_are_counted(reco):
    printed = reco("--DISKinematics.CrossingAngle", 0.025, inputs=[EPIC]).out
    assert "contradicts the given CrossingAngle: 120" in printed
    assert "at -0.025 rad: " in printed
    reco(FLAGS[0], 18000, inputs=[EPIC], check=False).assert_refused("at most")


def test_k4simdelphes_files_without_towers(shared):
    """The reference is the generator's own lepton, read with uproot."""
    path = shared / "dis/athena_dis_18x275.edm4hep.root"
    tree = uproot.open(path)["events"]
    code, status, px, py, pz = (
        tree[f"Particle.{name}"].array()
        for name in ("PDG", "generatorStatus", "momentum.x", "momentum.y", "momentum.z")
    )
    px, py, pz = (p[(code == 11) & (status == 1)][:, 0].to_numpy() for p in (px, py, pz))
    energy = np.sqrt(px**2 + py**2 + pz**2)
    q2, y = 36 * (energy + pz), 1 - (energy - pz) / 36
    events = read(path).apply(DISKinematics())
    assert truth_of(events)["y"] == pytest.approx(y, rel=1e-3)
    assert not truth_of(events)["class"].any()
    ratios = ak.drop_none(stored(events).x / (q2 / (19800 * y))).to_numpy()
    assert len(ratios) >= 490
    assert abs(np.median(ratios) - 1) < 0.01
    assert np.quantile(np.abs(ratios - 1), 0.68) < 0.03


def test_native_and_edm4hep_twins_agree(shared):
    native, twin = (
        read(shared / f"dis/twin_dis.{kind}.root").apply(DISKinematics())
        for kind in ("delphes", "edm4hep")
    )
    for method in ("Electron", "DA", "JB"):
        close = np.isclose(stored(native, method).x, stored(twin, method).x, rtol=1e-3)
        assert ak.sum(close) >= 97


def test_an_eicrecon_file(reco, shared, output):
    path = shared / EICRECON
    reco(inputs=[path], check=False).assert_refused("does not tell its beams")
    reco(*FLAGS, inputs=[path])
    assert_contains(raw(output), raw(path))
    events = read(output)
    assert (
        events.collections["DISInclusiveKinematicsJB"] == "edm4eic::InclusiveKinematicsCollection"
    )
    assert len(ak.flatten(events.arrays("DISInclusiveKinematicsJB"))) == 5
    assert (
        events.arrays("DISInclusiveKinematicsJB").y.to_list()
        == events.arrays("DISKinematicsJB").y.to_list()
    )


@needs_eic
def test_podio_reads_the_edm4eic_output(reco, shared, output):
    reco(*FLAGS, inputs=[shared / EICRECON])
    code = (
        "import sys, podio.reading\n"
        "frame = podio.reading.get_reader(sys.argv[1]).get('events')[0]\n"
        "print(frame.get('DISInclusiveKinematicsJB')[0].getQ2())"
    )
    printed = subprocess.check_output([sys.executable, "-c", code, output], text=True)
    assert float(printed.split()[-1]) == read(output).arrays("DISKinematicsJB").Q2[0, 0]
