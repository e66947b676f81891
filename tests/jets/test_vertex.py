# SPDX-License-Identifier: Apache-2.0
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from k4dnnreco import read
from k4dnnreco.edm import VERTEX, Batch, create, helix
from k4dnnreco.edm.helix import Helices
from k4dnnreco.edm.ragged import offsets_of
from k4dnnreco.jets.vertex import fit_vertices, stored_vertices

from helpers import DEMO


def tracks_from(point, n, random, sigma=0.003):
    values = np.zeros((n, 16))
    phi, slope = random.uniform(-np.pi, np.pi, n), random.normal(0, 1, n)
    x, y, z = point
    values[:, helix.PHI], values[:, helix.TAN_LAMBDA] = phi, slope
    values[:, helix.D0] = y * np.cos(phi) - x * np.sin(phi) + random.normal(0, sigma, n)
    values[:, helix.Z0] = (
        z - slope * (x * np.cos(phi) + y * np.sin(phi)) + random.normal(0, sigma, n)
    )
    values[:, [helix.VAR_D0, helix.VAR_Z0]] = sigma**2
    return values


@given(st.integers(0, 10**6), st.floats(-2.5, 2.5))
def test_tracks_from_a_decay_do_not_pull_the_vertex(seed, z):
    random, vertex = np.random.default_rng(seed), (1.004, -2.003, z)
    tracks = np.vstack([tracks_from(vertex, 8, random), tracks_from((3, -1, z + 2), 12, random)])
    beam_spot = np.array([1.0, -2.0, 0.0]), np.array([0.01, 0.01, 0.65])
    fitted = fit_vertices(np.array([0, 20, 20]), tracks, np.ones(20, bool), *beam_spot)
    assert fitted[0] == pytest.approx(vertex, abs=0.012)
    assert fitted[1].tolist() == [1, -2, 0]


def test_simulated_vertices_are_found():
    (batch,) = read(DEMO, n=36).batches  # all but the taus, which leave no track at the vertex
    tracks, truth = batch["EFlowTrack"], batch["Particle"]
    helices = Helices.of(tracks)
    size = np.array([9.8e-3, 25.4e-6, 0.646])
    fitted = fit_vertices(tracks.offsets, helices.values, helices.usable, np.zeros(3), size)
    error = np.abs(fitted - truth.xyz("vertex")[truth.offsets[:-1]])
    assert np.median(error[:, 2]) < 0.004
    assert error.max() < 0.05


def test_the_files_primary_vertex_is_chosen_by_its_flag():
    columns = {"type": np.array([4, 2, 0, 4])} | {f"position.{a}": np.arange(4.0) for a in "xyz"}
    batch = Batch(4, {"V": create(VERTEX, offsets_of(np.array([2, 0, 1, 1])), columns)})
    np.testing.assert_array_equal(stored_vertices(batch["V"])[:, 0], [1, np.nan, 2, np.nan])
