# SPDX-License-Identifier: Apache-2.0
import fastjet
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from k4dnnreco import JetClustering, RecoError
from k4dnnreco.algorithm import Context
from k4dnnreco.chain import Chain
from k4dnnreco.edm import PARTICLE, edm4hep
from k4dnnreco.edm.schema import Schema

from helpers import particles


def cluster(events, **properties):
    """For each event its jets as lists of particle numbers, and its isolated particles."""
    algorithm = JetClustering(Input="Particles", **properties)
    context = Context(None, {"Particles": PARTICLE}, {})
    chain = Chain([algorithm], context, Schema.of([edm4hep.DEFINITION]), skip=False)
    batch = chain.run(particles(events))
    jets, isolated = batch["DurhamJets"], batch["IsolatedParticles"]
    members = jets.related("particles")
    lists = np.split(members.references()["index"], members.offsets[1:-1])[: len(jets)]
    by_event = [
        [m.tolist() for m in lists[a:b]]
        for a, b in zip(jets.offsets, jets.offsets[1:], strict=False)
    ]
    aside = [
        part.tolist() for part in np.split(isolated.references()["index"], isolated.offsets[1:-1])
    ]
    return by_event, aside, algorithm.counts, jets


@st.composite
def hadronic_events(draw):
    random = np.random.default_rng(draw(st.integers(0, 10**6)))
    sizes = draw(st.lists(st.integers(0, 25), min_size=1, max_size=4))
    return [[(*random.normal(0, 5, 3), 211) for _ in range(size)] for size in sizes]


def classic(event, definition, choose):
    inputs = []
    for number, (*momentum, _) in enumerate(event):
        inputs.append(fastjet.PseudoJet(*momentum, float(np.linalg.norm(momentum))))
        inputs[-1].set_user_index(number)
    if not inputs:
        return []
    sequence = fastjet.ClusterSequence(inputs, definition)
    jets = sorted(choose(sequence), key=lambda jet: -jet.E())
    return [sorted(part.user_index() for part in jet.constituents()) for jet in jets]


DURHAM = fastjet.JetDefinition0Param(fastjet.ee_kt_algorithm)


@given(hadronic_events(), st.integers(1, 6))
def test_exclusive_by_count(events, n):
    jets, _, counts, _ = cluster(events, NJets=n)
    assert jets == [classic(event, DURHAM, lambda s: s.exclusive_jets_up_to(n)) for event in events]
    assert counts["events without particles"] == sum(not event for event in events)
    assert counts["events with too few particles for the jets"] == sum(
        0 < len(e) < n for e in events
    )


@given(hadronic_events(), st.floats(1e-4, 0.9))
def test_exclusive_by_y(events, y):
    expected = [classic(event, DURHAM, lambda s: s.exclusive_jets_ycut(y)) for event in events]
    assert cluster(events, YCut=y)[0] == expected


@given(hadronic_events(), st.floats(0.2, 3), st.sampled_from([-1.0, 0.0, 1.0]), st.floats(0, 20))
def test_generalised_ee_kt(events, radius, power, least):
    definition = fastjet.JetDefinition(fastjet.ee_genkt_algorithm, radius, power)

    def energetic(sequence):
        return [jet for jet in sequence.inclusive_jets() if jet.E() >= least]

    jets = cluster(events, Algorithm="ee-genkt", R=radius, P=power, MinJetEnergy=least)[0]
    assert jets == [classic(event, definition, energetic) for event in events]


def test_a_jet_is_the_sum_of_its_particles():
    jets = cluster([[(3, 0, 4, 211), (3, 0, -4, 211)]], NJets=1)[3]
    assert [jets[m][0] for m in ("energy", "momentum.x", "mass", "charge")] == [10, 6, 8, 2]


def test_isolated_leptons_and_photons_are_set_aside():
    event = [
        (40, 0, 0, 13),  # 0: isolated, although it has radiated
        (9, 0.2, 0, 22),  # 1: its radiation
        (0, 30, 0, 11),  # 2: inside a jet
        (2, 20, 0, 211),
        (0, -15, 0, 22),  # 4: isolated
        (0, 0, 5, 13),  # 5: too soft
        (0, 0, -30, 211),  # 6: a hadron
    ]
    jets, aside, _, _ = cluster([event])
    assert aside == [[0, 1, 4]]
    assert sorted(number for jet in jets[0] for number in jet) == [2, 3, 5, 6]
    assert cluster([event], Isolation="none")[1] == [[]]


def test_non_finite_particles_are_left_out_and_counted():
    jets, _, counts, _ = cluster(
        [[(np.nan, 0, 1, 211), (1, 0, 0, 211), (0, np.inf, 0, 22), (0, 0, 0, 22)]]
    )
    assert jets == [[[1], [3]]]
    assert counts["non-finite particles left out"] == 2


def test_an_event_past_the_limit_is_refused():
    with pytest.raises(RecoError, match="20001 particles"):
        cluster([[(1, 0, 0, 211)] * 20_001])


def test_a_setting_of_the_other_algorithm_is_refused():
    with pytest.raises(RecoError, match="R has no meaning"):
        cluster([[]], R=0.4)
