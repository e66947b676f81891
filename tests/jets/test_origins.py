# SPDX-License-Identifier: Apache-2.0
import numpy as np

from k4dnnreco import read
from k4dnnreco.jets.identification import true_particles, truth_links
from k4dnnreco.jets.origins import ORIGINS, origins

from helpers import CLD, DEMO, WINTER


def test_origins_agree_with_a_walk_up_the_record():
    (batch,) = read(DEMO).batches
    truth, particles = batch["Particle"], batch["ReconstructedParticles"]
    true = true_particles(particles, batch["MCRecoAssociations"])
    origin, vertex, hadron, species = origins(true, truth).T
    parent, code, place = truth.first("parents").find(truth), truth["PDG"], truth.xyz("vertex")
    start = place[truth["generatorStatus"] == 21][::2]
    own = true.find(truth)
    assert np.array_equal(species, np.abs(true["PDG"]))

    for i in np.flatnonzero(own >= 0):
        line = [own[i]]
        while np.linalg.norm(place[line[-1]] - start[truth.event[own[i]]]) > 1e-3:
            line.append(parent[line[-1]])
        digits = {
            str(abs(code[each]) % 10000).lstrip("0")[0] for each in line if abs(code[each]) > 99
        }
        heavy = "_from_".join(name for name, digit in ("c4", "b5") if digit in digits)
        assert ORIGINS[origin[i]] == ("primary" if len(line) == 1 else heavy or "other")
        assert hadron[i] == (line[-1] + 1 - truth.offsets[truth.event[own[i]]] if heavy else 0)
    assert set(origin) == set(range(1, len(ORIGINS)))

    displaced = np.flatnonzero(origin > ORIGINS.index("primary"))
    places = place[own[displaced]]
    together = (places[:, None] == places).all(axis=2)
    numbers = np.column_stack([true.event, vertex])[displaced]
    assert np.array_equal((numbers[:, None] == numbers).all(axis=2), together)
    assert vertex[displaced].all() and not np.delete(vertex, displaced).any()


def test_tracks_from_the_collision_are_primary_where_the_record_starts_at_the_origin(shared):
    events = read(shared / WINTER)
    (batch,) = events.batches
    particles = batch["ReconstructedParticles"]
    true = true_particles(particles, batch[truth_links(events.context)])
    origin = origins(true, batch["Particle"])[:, 0]
    from_z = (np.abs(true["PDG"]) == 13) & (particles["energy"] > 35)
    assert from_z.sum() > 100 and np.mean(origin[from_z] == ORIGINS.index("primary")) > 0.95


def test_marlins_packed_weights_give_the_tracks_own_true_particle(shared):
    events = read(shared / CLD)
    (batch,) = events.batches
    particles = batch["PandoraPFOs"].where(batch["PandoraPFOs"]["charge"] != 0)
    true = true_particles(particles, batch[truth_links(events.context)])
    links = batch["SiTracksMCTruthLink"]
    links = links.where(links["weight"] > 0.5)
    # The particles' tracks are refitted ones, with the same hits.
    hits = (each.last("trackerHits") for each in (particles.first("tracks"), links.first("from")))
    place = next(hits).find(next(hits))
    expected = links.first("to").find(batch["MCParticles"])[place]
    assert (place >= 0).sum() > 12
    assert np.array_equal(true.find(batch["MCParticles"])[place >= 0], expected[place >= 0])
