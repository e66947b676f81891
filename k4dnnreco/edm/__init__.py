# SPDX-License-Identifier: Apache-2.0
"""The event model: podio's layout as flat numpy arrays, with today's EDM4hep names."""

from k4dnnreco.edm.batch import Batch, Objects
from k4dnnreco.edm.collection import Collection
from k4dnnreco.edm.create import create, subset
from k4dnnreco.edm.edm4hep import MC_PARTICLE, PARTICLE, PARTICLE_ID, REC_DQDX, VERTEX
from k4dnnreco.edm.ragged import sums

__all__ = [
    "MC_PARTICLE",
    "PARTICLE",
    "PARTICLE_ID",
    "REC_DQDX",
    "VERTEX",
    "Batch",
    "Collection",
    "Objects",
    "create",
    "subset",
    "sums",
]
