# SPDX-License-Identifier: Apache-2.0
"""The flavour classes, and the truth labels of training."""

import numpy as np

from k4dnnreco.edm import Objects
from k4dnnreco.edm.ragged import Array

CLASSES = {"b": 5, "c": 4, "s": 3, "u": 2, "d": 1, "g": 21, "tau": 15}  #: with their PDG codes
HIGGS = 25


def higgs_decays(truth: Objects) -> Array:
    """For each event, the PDG code of the class that its Higgs boson decays to, or 0 for none."""
    daughters = truth.where(truth["PDG"] == HIGGS).related("daughters")
    pdg = np.abs(daughters["PDG"])
    decayed = ~np.isin(pdg, (HIGGS, 22))  # not a later copy of the boson, or its radiation
    lowest, highest = np.full(truth.batch.n_events, 10**9), np.zeros(truth.batch.n_events, np.int64)
    np.minimum.at(lowest, daughters.event[decayed], pdg[decayed])
    np.maximum.at(highest, daughters.event[decayed], pdg[decayed])
    return np.where((lowest == highest) & np.isin(lowest, list(CLASSES.values())), lowest, 0)
