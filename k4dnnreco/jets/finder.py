# SPDX-License-Identifier: Apache-2.0
"""FastJet on flat arrays.

This calls the compiled core of FastJet's Python package. Its awkward front end costs over a
millisecond a call, and stops at an event with too few particles; its classic one is slower for each
particle. The tests compare the results with the classic one.
"""

from typing import Any, NamedTuple

import fastjet
import numpy as np
from fastjet._ext import interfacemulti

from k4dnnreco.edm.ragged import Array, lengths, offsets_of, owners, sums


class Assignment(NamedTuple):
    """Which jet each particle is in, counted over all events, or -1 for none."""

    jet: Array
    offsets: Array  #: of the jets, by event


def exclusive_by_count(p4: Array, offsets: Array, n_jets: int | Array) -> Assignment:
    """Durham jets. In an event with fewer particles than `n_jets`, each particle is a jet."""
    counts = np.minimum(lengths(offsets), n_jets)
    assignment = Assignment(np.full(len(p4), -1), offsets_of(counts))
    for count in np.unique(counts[counts > 0]).tolist():
        events = np.flatnonzero(counts == count)
        sequences = _cluster(p4, offsets, events, _DURHAM)
        lists, members, _ = sequences.to_numpy_exclusive_njet_with_constituents(count)
        jet = owners(lists)
        event = events[jet // count]
        assignment.jet[offsets[event] + members] = assignment.offsets[event] + jet % count
    return assignment


def exclusive_by_y(p4: Array, offsets: Array, y_cut: float) -> Assignment:
    """Durham jets, merged while y = 2 min(Ei, Ej)^2 (1 - cos theta_ij) / E_total^2 <= `y_cut`."""
    total = sums(p4[:, 3], offsets)
    events = np.flatnonzero(total > 0)
    counts = np.ones(len(total), np.int64)
    if len(events):
        scaled = p4 / np.where(total > 0, total, 1)[owners(offsets), None]  # so that d is y
        counts[events] = _cluster(scaled, offsets, events, _DURHAM).to_numpy_n_exclusive_jets(
            y_cut
        )[0]
    return exclusive_by_count(p4, offsets, np.maximum(counts, 1))


def inclusive_ee_kt(p4: Array, offsets: Array, radius: float, power: float) -> Assignment:
    """Every jet of the generalised ee-kt algorithm."""
    events = np.flatnonzero(lengths(offsets))
    jets, counts = np.full(len(p4), -1), np.zeros(len(offsets) - 1, np.int64)
    if len(events):
        definition = fastjet.JetDefinition(fastjet.ee_genkt_algorithm, radius, power)
        sequences = _cluster(p4, offsets, events, definition)
        lists, members, by_event = sequences.to_numpy_with_constituents(0.0)
        counts[events], jet = lengths(by_event), owners(lists)
        jets[offsets[events[owners(by_event)[jet]]] + members] = jet
    return Assignment(jets, offsets_of(counts))


_DURHAM = fastjet.JetDefinition0Param(fastjet.ee_kt_algorithm)


def _cluster(p4: Array, offsets: Array, events: Array, definition: Any) -> Any:
    return interfacemulti(
        *np.ascontiguousarray(p4.T), offsets[events], offsets[events + 1], definition
    )
