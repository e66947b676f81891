# SPDX-License-Identifier: Apache-2.0
"""Where each particle truly comes from. The tagger learns this beside the flavour."""

import numpy as np

from k4dnnreco.edm import Objects
from k4dnnreco.edm.ancestry import oldest_marked
from k4dnnreco.edm.ragged import Array
from k4dnnreco.jets.labels import collisions, heaviest_quark

#: Its place in ORIGINS; numbers within the event that the particles of one displaced vertex share,
#: and those from one b or c hadron, or else 0; and its PDG code without the sign, or 0 if unknown.
TARGETS = ("origin", "vertex", "hadron", "species")
ORIGINS = ("unknown", "primary", "b", "c_from_b", "c", "other")
SAME_PLACE = 1e-3  #: mm


def origins(true: Objects, truth: Objects) -> Array:
    """Shape [particles, TARGETS], for the particles `true` of the whole record `truth`."""
    targets = np.zeros((len(true), len(TARGETS)), np.int32)
    flight = truth.xyz("vertex") - collisions(truth)[truth.event, :3]
    displaced = np.linalg.norm(flight, axis=1) > SAME_PLACE
    parent = np.where(displaced, truth.first("parents").find(truth), -1)
    quark, own = heaviest_quark(truth["PDG"]), true.find(truth)
    known = own >= 0
    own = own[known]
    hadron, charm = (oldest_marked(parent, mask)[own] for mask in (quark >= 4, quark == 4))
    cases = {
        "primary": ~displaced[own],
        "unknown": parent[own] < 0,
        "other": hadron < 0,
        "b": charm < 0,
        "c": charm == hadron,
    }
    origin = np.select(
        list(cases.values()), list(map(ORIGINS.index, cases)), ORIGINS.index("c_from_b")
    )
    event = truth.event[own]
    places, vertex = np.unique(np.column_stack([event, flight[own]]), axis=0, return_inverse=True)
    vertex = vertex.ravel() - places[:, 0].searchsorted(event)
    hadron = (hadron + 1 - truth.offsets[event]) * (hadron >= 0)
    columns = (origin, (vertex + 1) * displaced[own], hadron, np.abs(truth["PDG"][own]))
    targets[known] = np.column_stack(columns)
    return targets
