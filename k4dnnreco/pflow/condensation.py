# SPDX-License-Identifier: Apache-2.0
"""From each node's beta and coordinates to clusters."""

import numpy as np

from k4dnnreco.edm.ragged import Array
from k4dnnreco.pflow.neighbours import gather, nearest


def condense(beta: Array, points: Array, n_tracks: int, t_beta: float, t_d: float) -> Array:
    """The node that leads each node's cluster. The first `n_tracks` nodes are tracks.

    Tracks and nodes with beta > t_beta are seeds, and a node joins the nearest seed within t_d.
    Of the rest, the one of highest beta takes all within t_d, and so on.
    """
    is_seed = beta > t_beta
    is_seed[:n_tracks] = True
    seeds = np.flatnonzero(is_seed)
    leader = np.append(seeds, -1)[nearest(points[seeds], points, 1)[:, 0]]
    leader[((points - points[leader]) ** 2).sum(axis=1) >= t_d**2] = -1
    leader[seeds] = seeds
    rest = np.flatnonzero(leader < 0)
    leader[rest] = rest[gather(points[rest], np.argsort(-beta[rest], kind="stable"), t_d)]
    return leader


def renumbered(labels: Array) -> Array:
    """The same clusters in the same order, numbered from 0 without gaps."""
    numbers: Array = (np.bincount(labels) > 0).cumsum()[labels] - 1
    return numbers
