# SPDX-License-Identifier: Apache-2.0
import awkward as ak
import numpy as np
import pytest
import uproot

from k4dnnreco import RecoError, read
from k4dnnreco.edm import edm4hep
from k4dnnreco.edm.schema import Schema
from k4dnnreco.io.reader import open_source

from helpers import DEMO, NATIVE, WINTER

# Each public file with its detector, or with the cause for which it is refused.
PUBLIC = {
    "cld_fullsim_nunuHbb_rec_jettags_1ev.edm4hep.root": "CLD",
    "clic_fullsim_gamma10GeV_rec_legacy_3ev.edm4hep.root": None,
    "epic_electron_gun_reco_2026_5ev.edm4eic.root": "ePIC",
    "epic_no_events_tree.edm4eic.root": RecoError("without an 'events' category"),
    "example_prerelease_rntuple_root632.edm4hep.root": RecoError("before ROOT 6.34"),
    "example_schema2_ttree_3ev.edm4hep.root": None,
    "example_schema3_ttree_3ev.edm4hep.root": None,
    "example_schema6_rntuple_3ev.edm4hep.root": None,
    "example_schema6_ttree_3ev.edm4hep.root": None,
    "idea_delphes_winter2023_mumuH_100ev.edm4hep.root": "IDEA",
    "ild_mumuH_pfos_only_10ev.edm4hep.root": "ILD",
    "weaver_idea_7class.json": RecoError("not a ROOT file"),
}


@pytest.mark.parametrize(("name", "expected"), PUBLIC.items())
def test_each_public_file_is_read_or_refused_with_its_cause(shared, name, expected):
    path = shared / "public" / name
    if isinstance(expected, RecoError):
        with pytest.raises(RecoError, match=str(expected)):
            read(path)
        return
    events = read(path)
    assert (events.detector and events.detector.name) == expected
    particles = events.context.roles["particles"]
    with uproot.open(path) as file:
        stored = file["events"][particles].array()
    energy = stored[next(field for field in stored.fields if field.endswith("energy"))]
    assert events.arrays(particles).energy.to_list() == energy.to_list()


def test_every_schema_reads_the_same(shared):
    """These files hold the same artificial values, in four layouts."""
    names = ["schema6_ttree", "schema6_rntuple", "schema3_ttree", "schema2_ttree"]
    latest, *others = (read(shared / f"public/example_{name}_3ev.edm4hep.root") for name in names)
    for events in others:
        for name in ("RecoMCParticleLinkCollection", "ClusterCollection", "VertexCollection"):
            assert events.collections[name] == latest.collections[name]
            assert set(events.arrays(name).fields) == set(latest.arrays(name).fields)
        path = ("ReconstructedParticleCollection", "tracks", "trackStates")
        assert events.arrays(*path).to_list() == latest.arrays(*path).to_list()


def test_the_full_simulation_event_has_its_known_content(shared):
    events = read(shared / "public/cld_fullsim_nunuHbb_rec_jettags_1ev.edm4hep.root")
    assert ak.sum(events.arrays("PandoraPFOs").energy) == pytest.approx(114.14, abs=0.01)
    (batch,) = events.batches
    assert len(set(batch["PandoraClusters"].related("hits").references()["collectionID"])) > 2
    clusters, hits = events.arrays("PandoraClusters"), events.arrays("PandoraClusters", "hits")
    centre = ak.mean(hits.position.z, weight=hits.energy, axis=2)
    assert np.median(ak.flatten(abs(centre - clusters.position.z))) < 0.1


def test_the_lost_ids_of_a_trimmed_file_are_recovered(shared):
    events = read(shared / WINTER)
    particles = events.arrays("ReconstructedParticles")
    clusters = events.arrays("ReconstructedParticles", "clusters")
    neutral = particles.charge == 0
    assert ak.all(ak.sum(clusters.energy, axis=2)[neutral] == particles.energy[neutral])
    assert ak.all(ak.num(events.arrays("EFlowTrack_dNdx")) == ak.num(events.arrays("EFlowTrack")))
    assert ak.all(abs(events.arrays("Muon").mass - 0.10566) < 1e-4)


def test_old_particle_ids_point_at_their_particles(shared):
    (batch,) = read(shared / "public/ild_mumuH_pfos_only_10ev.edm4hep.root").batches
    pfos = batch["PandoraPFOs"]
    forward = pfos.related("particleIDs")
    assert len(forward) > 100
    expected = np.repeat(pfos["energy"], np.diff(forward.offsets))
    assert np.array_equal(forward.first("particle")["energy"], expected)


@pytest.mark.parametrize("twin", ["idea/twin_bb", "dis/twin_dis"])
def test_a_native_tree_reads_as_k4simdelphes_converts_it(shared, twin):
    ours, theirs = (read(shared / f"{twin}.{kind}.root") for kind in ("delphes", "edm4hep"))
    assert ours.detector == theirs.detector

    def compare(mine, reference, label):
        assert np.array_equal(mine.offsets, reference.offsets), label
        for member, values in mine.columns.items():
            if (label, member) != ("ReconstructedParticles", "energy"):  # theirs has the true mass
                wanted = reference.columns[member]
                np.testing.assert_allclose(values, wanted, 1e-6, 0, err_msg=f"{label}.{member}")
        for member, child in mine.children.items():
            compare(child, reference.children[member], f"{label}.{member}")

    names = ours.collections.keys() & theirs.collections.keys()
    assert names >= {"ReconstructedParticles", "EFlowTrack", "TrackerHits", "Particle", "Jet"}
    names -= {"Electron", "Muon"}  # the same objects, which their masses show, in another order
    if "dis" in twin:  # for this card k4SimDelphes happens to take the neutral hadrons first
        names &= {"EFlowTrack", "TrackerHits", "Particle"}
        mine, reference = (events.arrays("Jet", "particles") for events in (ours, theirs))
        assert mine[["momentum", "PDG"]].to_list() == reference[["momentum", "PDG"]].to_list()
    for name in names:
        compare(ours.batches[0].collections[name], theirs.batches[0].collections[name], name)


def test_our_table_of_types_is_edm4heps():
    source = open_source(str(DEMO))
    ours, real = Schema.of([edm4hep.DEFINITION]), Schema.of(source.definitions.values())
    for type_ in ours.datatypes:
        assert ours.layout(type_) == real.layout(type_), type_


@pytest.mark.parametrize("path", [DEMO, NATIVE])
def test_a_range_over_several_files(path):
    whole = read(path).arrays("ReconstructedParticles")
    part = read([path, path], first=len(whole) - 2, n=5).arrays("ReconstructedParticles")
    assert part.to_list() == [*whole[-2:].to_list(), *whole[:3].to_list()]


def test_arrays_have_their_fields_even_without_objects():
    events = read(DEMO, first=20, n=1)  # H -> uu, without muons
    assert events.arrays("Muon").energy.to_list() == [[]]
    assert events.arrays("Muon", "tracks", "trackStates").D0.to_list() == [[]]
