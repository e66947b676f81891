# SPDX-License-Identifier: Apache-2.0
"""What particle flow takes from a track's states."""

import numpy as np

from k4dnnreco.detectors.simulation import Simulation
from k4dnnreco.edm import Objects
from k4dnnreco.edm.edm4hep import AT_CALORIMETER, AT_FIRST_HIT, AT_IP, AT_LAST_HIT
from k4dnnreco.edm.helix import (
    D0,
    GEV_PER_TESLA_MM,
    OMEGA,
    PHI,
    TAN_LAMBDA,
    VAR_OMEGA,
    Z0,
    Helices,
    X,
    Y,
    Z,
    at_origin,
    at_prism,
)
from k4dnnreco.edm.ragged import Array, owners
from k4dnnreco.pflow.broken_tracks import mended
from k4dnnreco.pflow.event import depths

LARGEST_ERROR = 0.15  #: of a good track's momentum, as a share of it
LARGEST_IMPACT = 600.0  #: mm
USUAL_GAP = 50.0  #: mm from a last hit to the calorimeter
#: mm. A stored state so far from where the last hit leads is the helix's other crossing of the
#: calorimeter's face, which CLD's track fit sometimes gives.
OTHER_CROSSING = 300.0
MOMENTA = (0.02, 1e4)  #: GeV
LATE_START, DISPLACED = 100.0, 2.0  #: mm; beyond both, a track is a decay's or a conversion's


def track_rows(tracks: Objects, simulation: Simulation) -> tuple[Array, Array]:
    """Rows of TRACK_COLUMNS, and which tracks are good. A missing state follows from the others."""
    face = simulation.tracker.face
    start, first, last, entry = _states(tracks, face)
    if np.count_nonzero(tracks["tracks_end"] > tracks["tracks_begin"]):  # a curler's last turn
        _, _, later_last, later_entry = _states(tracks.last("tracks"), face)
        last, entry = _either(later_last, last), _either(later_entry, entry)
    has_no_end = np.isnan(last[:, 0])
    start = _either(start, first, last, entry)
    first, last = _either(first, start), _either(last, first, start)
    start, first, last, entry = map(_on_reference, (start, first, last, entry))
    reached = at_prism(last, *face)
    miss = np.linalg.norm(entry[:, X : Z + 1] - reached[:, X : Z + 1], axis=1)
    entry[~has_no_end & (miss > OTHER_CROSSING)] = np.nan
    entry = _either(entry, reached)
    # Its start would say that it ends early, and so that its shower is another particle's.
    last[has_no_end, X : Z + 1] = (entry[:, X : Z + 1] - USUAL_GAP * _heading(entry))[has_no_end]
    perigee = at_origin(start)
    with np.errstate(all="ignore"):
        omega = start[:, OMEGA]
        p = (
            abs(simulation.field)
            * GEV_PER_TESLA_MM
            * np.hypot(1, start[:, TAN_LAMBDA])
            / abs(omega)
        )
        error = np.sqrt(np.maximum(start[:, VAR_OMEGA], 0)) / abs(omega)
        is_secondary = np.hypot(first[:, X], first[:, Y]) > LATE_START
        is_secondary &= abs(perigee[:, D0]) > DISPLACED
        momentum = _heading(np.where(is_secondary[:, None], first, perigee)) * p[:, None]
        vectors = (entry[:, X : Z + 1], _heading(entry), first[:, X : Z + 1], last[:, X : Z + 1])
        charge, impact = np.sign(omega * simulation.field), perigee[:, [D0, Z0]]
        rows = np.column_stack([*vectors, momentum, entry[:, OMEGA], charge, p, error, impact])
    good = (np.abs(rows) < 1e6).all(axis=1) & (error < LARGEST_ERROR)
    good &= (p > MOMENTA[0]) & (p < MOMENTA[1]) & (np.abs(impact) < LARGEST_IMPACT).all(axis=1)
    sound = np.flatnonzero(good)
    rows[sound], good[sound] = mended(rows[sound], first[sound], tracks.event[sound])
    return np.where(good[:, None], rows, 0).astype(np.float32), good


def _states(tracks: Objects, face: tuple[float, int, float]) -> Array:
    """Helices [4, tracks] from the interaction point to the calorimeter, or NaN.

    Of two at the calorimeter, the track reaches first the one that is nearer along the beam. One
    that lies well inside the tracker marks an extrapolation that failed.
    """
    states = tracks.related("trackStates")
    values, location = Helices.of_states(states).values, states["location"]
    sound = np.isfinite(values[:, : Z + 1]).all(axis=1) & (values[:, OMEGA] != 0)
    sound &= (location != AT_CALORIMETER) | (depths(values[:, X:].copy(), *face) > -0.1 * face[0])
    sound &= np.isin(location, (AT_IP, AT_FIRST_HIT, AT_LAST_HIT, AT_CALORIMETER))
    chosen = np.flatnonzero(sound)
    chosen = chosen[np.argsort(-np.abs(values[chosen, Z]), kind="stable")]
    helices = np.full((4, len(tracks), values.shape[1]), np.nan)
    helices[location[chosen] - AT_IP, owners(states.offsets)[chosen]] = values[chosen]
    return helices


def _either(wanted: Array, *others: Array) -> Array:
    for other in others:
        wanted = np.where(np.isnan(wanted[:, :1]), other, wanted)
    return wanted


def _on_reference(helices: Array) -> Array:
    """The same helices, with a reference point that they pass through."""
    moved, phi = helices.copy(), helices[:, PHI]
    moved[:, X] -= helices[:, D0] * np.sin(phi)
    moved[:, Y] += helices[:, D0] * np.cos(phi)
    moved[:, Z] += helices[:, Z0]
    moved[:, [D0, Z0]] *= 0
    return moved


def _heading(helices: Array) -> Array:
    phi, slope = helices[:, PHI], helices[:, TAN_LAMBDA]
    heading: Array = (
        np.column_stack([np.cos(phi), np.sin(phi), slope]) / np.hypot(1, slope)[:, None]
    )
    return heading
