# SPDX-License-Identifier: Apache-2.0
"""GravNetPF with the shipped model, on events that it was not trained on."""

import json
from dataclasses import replace

import awkward as ak
import numpy as np
import onnx
import pytest

from k4dnnreco import GravNetPF, ParticleTruthLinker, RecoError, read
from k4dnnreco.edm import Batch, create, subset
from k4dnnreco.edm.create import with_lists
from k4dnnreco.edm.edm4hep import CALORIMETER_HIT
from k4dnnreco.edm.ragged import offsets_of, owners
from k4dnnreco.models.model import SHIPPED
from k4dnnreco.pflow.event import ENTRY, HEADING, Event, off_track
from k4dnnreco.pflow.inputs import MOST_HITS
from k4dnnreco.pflow.metrics import thrust_axis

from helpers import ILD, assert_contains, edited, raw

pytestmark = pytest.mark.filterwarnings("ignore:the input does not name")
BARREL, TRACKS = "EcalBarrelCollectionRec", "MarlinTrkTracks"


@pytest.fixture(scope="module")
def events():
    """As in a file that does not name its geometry."""
    events = read(ILD)
    return replace(events, context=replace(events.context, geometry=""))


@pytest.fixture(scope="module")
def made(events):
    return events.apply(GravNetPF())


def hit_names(events):
    return [name for name, type_ in events.collections.items() if type_ == CALORIMETER_HIT]


def replaced(events, **collections):
    """None takes a collection away."""
    (batch,) = events.batches
    kept = {k: v for k, v in ({**batch.collections} | collections).items() if v is not None}
    context = events.context.copy()
    context.types = {name: collection.type for name, collection in kept.items()}
    return replace(events, batches=[Batch(batch.n_events, kept)], context=context)


def emptied(events, *names):
    none = np.zeros(len(events) + 1, int)
    whole = events.batches[0].collections
    return replaced(
        events,
        **{
            name: replace(
                whole[name],
                offsets=none,
                columns={k: v[:0] for k, v in whole[name].columns.items()},
            )
            for name in names
        },
    )


def with_states(events, choose):
    """`choose` turns the tracks' states into the places of the new ones, and changes to these."""
    tracks = events.batches[0][TRACKS]
    states = tracks.related("trackStates")
    places, changes = choose(states)
    columns = {key: states[key][places] for key in states.parts[0].collection.columns} | changes
    lists = offsets_of(np.bincount(owners(states.offsets)[places], minlength=len(tracks)))
    collection = with_lists(
        events.batches[0].collections[TRACKS], "trackStates", "", lists, columns
    )
    return replaced(events, **{TRACKS: collection})


def energies(events):
    return events.apply(GravNetPF()).arrays("GravNetPFOs").energy


def assert_alike(ours, expected, within=0.002):
    np.testing.assert_allclose(ak.sum(ours, axis=1), ak.sum(expected, axis=1), within)


def test_each_hit_and_track_is_used_once_and_the_numbers_add_up(events, made):
    (batch,) = made.batches
    particles, clusters = batch["GravNetPFOs"], batch["GravNetClusters"]
    hits, tracks = clusters.related("hits"), particles.related("tracks")
    assert len(hits) == sum(len(batch[name]) for name in hit_names(events))
    assert len(tracks) == len(batch[TRACKS])
    for objects in (hits, tracks, particles.related("clusters")):
        assert objects.present.all() and (objects.find(objects) == np.arange(len(objects))).all()
    assert len(particles.related("clusters")) == len(clusters)
    summed = ak.sum(made.arrays("GravNetClusters", "hits").energy, axis=2)
    parts = ak.sum(made.arrays("GravNetClusters", "subdetectorEnergies"), axis=2)
    for each in (summed, parts):
        np.testing.assert_allclose(ak.flatten(each), clusters["energy"], 1e-4)
    squared = (particles.xyz("momentum") ** 2).sum(axis=1) + particles["mass"] ** 2
    np.testing.assert_allclose(np.sqrt(squared), particles["energy"], 1e-5)


def test_a_charged_particle_has_its_tracks_momentum_and_a_fitting_code(made):
    particles = ak.flatten(made.arrays("GravNetPFOs"))
    states = ak.flatten(made.arrays("GravNetPFOs", "tracks", "trackStates"))
    assert ak.all((ak.num(states) > 0) == (particles.charge != 0))
    assert ak.max(ak.num(states)) > 1, "a kink"
    state, single = states[ak.num(states) > 0][:, 0, 0], particles[ak.num(states) > 0]
    p = np.sqrt(single.momentum.x**2 + single.momentum.y**2 + single.momentum.z**2)
    expected = 2.99792e-4 * 3.5 / state.omega * np.hypot(1, state.tanLambda)
    np.testing.assert_allclose(single.charge * p, expected, 1e-4)
    assert np.median(np.abs(np.arctan2(single.momentum.y, single.momentum.x) - state.phi)) < 1e-6
    charges = {211: 1, -211: -1, 11: -1, -11: 1, 13: -1, -13: 1, 22: 0, 2112: 0}
    assert [charges[code] for code in particles.PDG] == particles.charge.to_list()
    pid = ak.flatten(made.arrays("GravNetPID"))
    total = pid.charged_hadron + pid.electron + pid.muon + pid.neutral_hadron + pid.photon
    np.testing.assert_allclose(total, 1, 1e-5)
    assert ak.all((pid.photon > 0.5) == (particles.PDG == 22))


def test_no_truth_is_read_and_batches_do_not_matter(reco, output, events, made):
    blind = replaced(
        events, MCParticles=None, CalohitMCTruthLink=None, MarlinTrkTracksMCTruthLink=None
    )
    expected = made.arrays("GravNetPFOs").to_list()
    assert blind.apply(GravNetPF()).arrays("GravNetPFOs").to_list() == expected
    assert "JetClustering: GravNetPFOs" in reco("--batch-size", 3, inputs=[ILD]).out
    assert read(output).arrays("GravNetPFOs").to_list() == expected
    assert_contains(raw(output), raw(ILD))


def test_a_mirrored_event_gives_the_same(events, made):
    for name in hit_names(events):
        events = edited(events, name, position__y=np.negative)
    members = dict.fromkeys(("phi", "omega", "D0", "referencePoint__y"), np.negative)
    events = edited(events, TRACKS, "trackStates", **members)
    # Cells lie on a grid, so a mirror changes which of equally near hits are linked.
    assert_alike(energies(events), made.arrays("GravNetPFOs").energy, 0.01)


def test_no_hits_no_tracks_or_neither(events):
    without_hits = emptied(events, *hit_names(events)).apply(GravNetPF())
    assert len(without_hits.batches[0]["GravNetPFOs"].related("tracks")) == len(
        events.batches[0][TRACKS]
    )
    assert not ak.any(ak.num(without_hits.arrays("GravNetClusters")))
    with pytest.warns(UserWarning, match="has no tracks"):
        neutral = replaced(events, **{TRACKS: None}).apply(GravNetPF()).arrays("GravNetPFOs")
    assert not ak.any(neutral.charge) and 60 < np.median(ak.sum(neutral.energy, axis=1)) < 100
    assert not ak.any(ak.num(energies(emptied(events, TRACKS, *hit_names(events)))))


def test_missing_and_renamed_collections(events, made):
    with pytest.warns(UserWarning, match="lacks MUON, LCAL"):
        fewer = energies(replaced(events, MUON=None, LCAL=None))
    assert_alike(fewer, made.arrays("GravNetPFOs").energy, 0.1)
    renamed = replaced(events, **{TRACKS: None, "Mine": events.batches[0].collections[TRACKS]})
    with pytest.raises(RecoError, match=r"name one of Mine with --GravNetPF\.Tracks"):
        energies(renamed)
    with pytest.raises(RecoError, match=f"Did you mean {BARREL}"):
        events.apply(GravNetPF(Input="EcalBarrelCollection, MUON"))
    outer_only = replaced(events, **{name: None for name in hit_names(events) if name != "MUON"})
    with pytest.raises(RecoError, match="none of the hits"):
        energies(outer_only)


def test_states_are_chosen_by_location_and_may_be_missing_or_doubled(events, made):
    def doubled(states):
        """In reverse, with a second and later state at the calorimeter."""
        places = np.repeat(np.arange(len(states)), 1 + (states["location"] == 4))
        is_extra = np.append(False, places[1:] == places[:-1])
        order = np.lexsort((-np.arange(len(places)), owners(states.offsets)[places]))
        z = states["referencePoint.z"][places]
        return places[order], {"referencePoint.z": (z + 300 * np.sign(z) * is_extra)[order]}

    expected = made.arrays("GravNetPFOs").energy
    assert energies(with_states(events, doubled)).to_list() == expected.to_list()
    before = with_states(events, lambda states: (np.flatnonzero(states["location"] < 4), {}))
    assert_alike(energies(before), expected)
    at_ip = with_states(events, lambda states: (np.flatnonzero(states["location"] == 1), {}))
    more = ak.sum(energies(at_ip), axis=1) - ak.sum(expected, axis=1)  # kinks now count twice
    assert ak.min(more) > -3 and np.median(more) < 4
    stateless = with_states(events, lambda states: (np.zeros(0, int), {})).apply(GravNetPF())
    assert (
        f"poor tracks left to the calorimeter: {len(events.batches[0][TRACKS])}"
        in stateless.summary
    )


@pytest.mark.parametrize("member", ["energy", "time", "position__x"])
def test_non_finite_hits_are_dropped_and_counted(events, member):
    def spoil(values):
        values[[3, 50, 700]] = np.nan, np.inf, -np.inf
        return values

    made = edited(events, BARREL, **{member: spoil}).apply(GravNetPF())
    assert "not finite dropped: 3" in made.summary
    assert ak.all(np.isfinite(made.arrays("GravNetPFOs").energy))


def test_other_geometries_and_too_many_hits_are_refused(events):
    smaller = dict.fromkeys(("position__x", "position__y"), lambda values: 0.81 * values)
    larger = events
    for name in hit_names(events):
        larger = edited(larger, name, **{f"position__{a}": lambda v: 1.02 * v for a in "xyz"})
    with pytest.raises(RecoError, match="mm behind its face in ILD_l5_v02"):
        energies(larger)
    with pytest.raises(RecoError, match="outside the ECAL of ILD_l5_v02"):
        energies(edited(events, BARREL, **smaller))
    with pytest.raises(RecoError, match="no constants for ILD_s5_v02"):
        energies(replace(events, context=replace(events.context, geometry="ILD_s5_v02")))
    with pytest.raises(RecoError, match=f"{BARREL} have a type"):
        energies(edited(events, BARREL, type=np.zeros_like))
    offsets = np.append(0, np.full(len(events), MOST_HITS + 1))
    with pytest.raises(RecoError, match=f"takes {MOST_HITS}"):
        energies(replaced(events, MUON=create(CALORIMETER_HIT, offsets, {})))


def test_subsets_count_once_and_need_their_parents(events, made):
    events = replaced(events, Again=subset(CALORIMETER_HIT, events.batches[0][BARREL]))
    twice = events.apply(GravNetPF(Input=",".join([*hit_names(made), "Again"])))
    once = events.apply(GravNetPF(Input=",".join(hit_names(made))))
    assert twice.arrays("GravNetPFOs").to_list() == once.arrays("GravNetPFOs").to_list()
    with pytest.raises(RecoError, match="Again is a subset of a collection that the input lacks"):
        replaced(events, **{BARREL: None}).apply(GravNetPF(Input="Again"))


def test_particles_without_any_tracks_are_linked_to_the_truth(events):
    events = replaced(events, **{TRACKS: None, f"{TRACKS}MCTruthLink": None})
    with pytest.warns(UserWarning, match="has no tracks"):
        (batch,) = events.apply(GravNetPF(), ParticleTruthLinker()).batches
    assert len(batch["ParticleTruthLinks"]) == len(batch["GravNetPFOs"]) > 100


@pytest.mark.parametrize(
    "change", [{}, {"blocks": 3}, {"k": 12.0}, {"t_d": "1"}, {"refinements": -1}]
)
def test_a_card_may_be_sorted_but_not_damaged(events, made, tmp_path, change):
    model = onnx.load(SHIPPED / "ild_pflow.onnx")
    card = json.loads(model.metadata_props[0].value)
    card["settings"] |= change
    model.metadata_props[0].value = json.dumps(card, sort_keys=True)
    onnx.save(model, path := tmp_path / "model.onnx")
    if change:
        with pytest.raises(RecoError, match="the card of"):
            events.apply(GravNetPF(Model=path))
    else:
        assert_alike(
            events.apply(GravNetPF(Model=path)).arrays("GravNetPFOs").energy,
            made.arrays("GravNetPFOs").energy,
            0,
        )


def test_the_thresholds_act(events):
    def count(**properties):
        return len(
            events.apply(GravNetPF(Refinements=0, **properties)).batches[0]["GravNetClusters"]
        )

    assert count(t_d=0.1) > count() > count(t_d=2.0)
    assert count(t_beta=0.01) > count()


def test_gravnet_alone_is_there_by_name(events, made):
    def particles(**properties):
        return events.apply(GravNetPF(**properties)).arrays("GravNetPFOs").energy

    usual, alone = made.arrays("GravNetPFOs").energy, particles(Method="gravnet")
    assert particles(Method="transformer").to_list() == usual.to_list() != alone.to_list()
    assert_alike(alone, usual, 0.06)
    with pytest.raises(RecoError, match="a refinement to make"):
        particles(Method="transformer", Refinements=0)


def test_the_course_in_the_calorimeter_is_that_of_the_helix():
    track, omega, slope = np.zeros((1, 21), np.float32), 1 / 2000, 0.7
    track[0, ENTRY : ENTRY + 3], track[0, 15] = (1800, 0, 0), omega
    track[0, HEADING : HEADING + 3] = np.array([1, 0, slope]) / np.hypot(1, slope)
    turn = omega * 400
    on_helix = (1800 + np.sin(turn) / omega, (np.cos(turn) - 1) / omega, 400 * slope)
    assert abs(on_helix[1]) > 35 and off_track(track, 0, on_helix)[0] < 3**2


def figures(cli, reco, output, inputs, *names):
    reco("--IOSvc.outputCommands", "drop *Contributions", inputs=inputs)
    flags = [word for name in names for word in ("--particles", name)]
    assert cli("report", output, *flags, "--output", output.with_suffix(".html")).code == 0
    return json.loads(output.with_suffix(".json").read_text())


def quality(report, name, species):
    each = report["flows"][name]["clustering"][species]
    return each["efficiency"]["value"] * each["purity"]["value"]


def test_it_finds_the_particles_of_our_own_events(cli, reco, output):
    report = figures(cli, reco, output, [ILD], "GravNetPFOs")
    assert quality(report, "GravNetPFOs", "pion") > 0.85
    assert quality(report, "GravNetPFOs", "photon") > 0.9
    total = ak.sum(read(output).arrays("GravNetPFOs").energy, axis=1)
    assert abs(np.median(total) / 91.2 - 1) < 0.04


@pytest.mark.parametrize("files", ["uds91_*_rec*.root", "tau_rec*.root"])
def test_it_beats_pandora_on_the_same_events(cli, reco, output, shared, files):
    report = figures(cli, reco, output, [shared / "ild" / files], "GravNetPFOs", "PandoraPFOs")
    for species in ("electron", "pion", "photon"):
        lead = 0.06 * (species == "pion" and "uds" in files)
        ours, theirs = (quality(report, name, species) for name in ("GravNetPFOs", "PandoraPFOs"))
        assert ours >= theirs + lead, species
    if "uds" in files:
        ours, theirs = (report["energy_sums"][n]["central"] for n in ("GravNetPFOs", "PandoraPFOs"))
        assert abs(ours["mean90"]["value"] / 91.2 - 1) < 0.01
        ratio = ours["resolution"]["value"] / theirs["resolution"]["value"]
        assert theirs["first_over_this"]["value"] == pytest.approx(ratio) and ratio < 0.85


def test_the_hemispheres_hardly_affect_each_other(events):
    """As they would for a network that had learnt the event's total energy."""
    algorithm, changes = GravNetPF(), []
    algorithm.prepare(events.context.copy())
    for event in algorithm.read(events.batches[0]).events():
        whole = algorithm._reconstruct(event).p4
        axis = thrust_axis(whole[:, :3])
        halves = ([each[(each[:, :3] @ axis > 0) == side] for each in event] for side in (0, 1))
        apart = sum(algorithm._reconstruct(Event(*half)).p4[:, 3].sum() for half in halves)
        changes.append(apart - whole[:, 3].sum())
    assert np.median(np.abs(changes)) < 0.7
