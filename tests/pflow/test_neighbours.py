# SPDX-License-Identifier: Apache-2.0
"""The tree's searches and the condensation, against plain loops over all pairs."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from k4dnnreco.pflow.condensation import condense
from k4dnnreco.pflow.neighbours import nearest

seeds, dimensions = st.integers(0, 10**6), st.integers(1, 6)


def cloud(seed, size, dimension, on_grid=False):
    points = np.random.default_rng(seed).normal(size=(size, dimension))
    return (points.round() if on_grid else points).astype(np.float32)


@given(seeds, st.integers(0, 300), dimensions, st.integers(1, 40), st.booleans())
def test_nearest_finds_the_least_distances_even_among_ties(seed, size, dimension, k, on_grid):
    points, queries = cloud(seed, size, dimension, on_grid), cloud(seed + 1, 25, dimension, on_grid)
    found = nearest(points, queries, k)
    distances = np.linalg.norm(queries[:, None] - points, axis=2)
    assert (found[:, size:] == -1).all()
    assert all(len(set(row)) == min(k, size) for row in found[:, :size].tolist())
    ours = np.take_along_axis(distances, found[:, :size], 1)
    np.testing.assert_allclose(ours, np.sort(distances)[:, :k], rtol=1e-5)


@given(
    seeds, st.integers(1, 200), dimensions, st.integers(0, 5), st.floats(0.5, 1), st.floats(0.1, 2)
)
def test_condensation_follows_its_definition(seed, size, dimension, n_tracks, t_beta, t_d):
    points, beta = cloud(seed, size, dimension), np.random.default_rng(seed).random(size)
    distance = np.linalg.norm(points[:, None] - points, axis=2)
    leaders = [i for i in range(size) if i < n_tracks or beta[i] > t_beta]
    expected = {i: i for i in leaders}
    for i in range(size):
        if near := [j for j in leaders if distance[i, j] < t_d]:
            expected.setdefault(i, min(near, key=distance[i].__getitem__))
    for i in sorted(range(size), key=lambda i: -beta[i]):
        if i not in expected:
            expected |= {j: i for j in range(size) if j not in expected and distance[i, j] < t_d}
    assert dict(enumerate(condense(beta, points, n_tracks, t_beta, t_d))) == expected
