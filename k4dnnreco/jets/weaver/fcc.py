# SPDX-License-Identifier: Apache-2.0
"""The conventions of FCCAnalyses, for Delphes files, and of k4MLJetTagger, for CLD."""

from functools import cached_property

import numpy as np

from k4dnnreco.edm.collection import VALUE
from k4dnnreco.edm.particles import ELECTRON_MASS, MUON_MASS, PION_MASS
from k4dnnreco.edm.ragged import Array, sums
from k4dnnreco.jets.labels import collisions
from k4dnnreco.jets.weaver.candidates import (
    COVARIANCES,
    IMPACTS,
    KINEMATIC,
    Candidates,
    Variable,
    constant,
    of_track,
    polar,
    prefixed,
)

LIGHT_SPEED = 2.99792458e11  #: mm / s
_P = {"p": Variable(lambda c: np.linalg.norm(c.momentum, axis=1))}


class FCCAnalyses(Candidates):
    """It reads the true vertex, and the true masses that Delphes leaves in the energies."""

    variables = prefixed(
        "pfcand_",
        {
            **KINEMATIC,
            **_P,
            **of_track("truth", "field"),
            "theta": Variable(lambda c: polar(c.momentum)[0]),
            "phi": Variable(lambda c: polar(c.momentum)[1]),
            "erel": Variable(lambda c: c.energy / c.jet_p4[:, 3]),
            "phi0": Variable(lambda c: c.of_tracks(c.shifted.phi), ("truth", "field")),
            "isEl": Variable(lambda c: c.has_mass(ELECTRON_MASS, 1e-5)),
            "isMu": Variable(lambda c: c.has_mass(MUON_MASS, 1e-3)),
            "isChargedHad": Variable(lambda c: c.has_mass(PION_MASS, 1e-3)),
            "isGamma": Variable(lambda c: c.particles["PDG"] == 22),
            "isNeutralHad": Variable(lambda c: c.particles["PDG"] == 130),
            "dndx": Variable(lambda c: c.dqdx() / 1000 * c.has_mass(PION_MASS, 1e-3), ("dndx",)),
            "mtof": Variable(lambda c: c.mass_from_time(), ("truth", "lengths")),
        },
    )

    @cached_property
    def jet_p4(self) -> Array:
        parts = (sums(part, self.particles.offsets) for part in (*self.momentum.T, self.energy))
        return np.column_stack(list(parts))[self.jet]

    @cached_property
    def collision(self) -> Array:
        return collisions(self.batch[self.sources["truth"]])[self.particles.event]

    @cached_property
    def vertex(self) -> Array:
        return self.collision[:, :3]

    def has_mass(self, mass: float, within: float) -> Array:
        found: Array = (self.particles["charge"] != 0) & (
            abs(self.particles["mass"] - mass) < within
        )
        return found

    def mass_from_time(self) -> Array:
        """Times are in seconds. The tracks' lengths are a list beside the tracks."""
        stored, places = self.batch[self.sources["lengths"]], self.tracks.references()["index"]
        place = np.where(self.has_track, stored.offsets[self.particles.event] + places, -1)
        length = np.append(stored[VALUE], 0)[np.minimum(place, len(stored))]
        time = self.tracks.last("trackerHits")["time"] - self.collision[:, 3]
        beta = length / (time * LIGHT_SPEED)
        mass = np.linalg.norm(self.momentum, axis=1) * np.sqrt(1 / beta**2 - 1)
        charged = np.where((beta > 0) & (beta < 1), mass, PION_MASS)
        charged[self.has_mass(ELECTRON_MASS, 1e-5)] = ELECTRON_MASS
        charged[self.has_mass(MUON_MASS, 1e-3)] = MUON_MASS

        hits = self.particles.first("clusters").first("hits")
        flight = np.linalg.norm(hits.xyz("position") - self.vertex, axis=1)
        beta = flight / (hits["time"].astype(float) * LIGHT_SPEED)
        neutral = np.where((beta > 0) & (beta < 1), self.energy * np.sqrt(1 - beta**2), 9)
        return np.where(self.has_track, charged, neutral * (self.particles["PDG"] == 130))


def _ml_jet_tagger() -> dict[str, Variable]:
    """It reads FCCAnalyses' names. Its training files have its own, which count as well."""

    def is_(*codes: int) -> Variable:
        return Variable(lambda c: np.isin(np.abs(c.particles["PDG"]), codes))

    hadron = Variable(lambda c: ~is_(11, 13, 22).value(c))
    variables = {
        **KINEMATIC,
        **_P,
        **of_track(),
        **{"isEl": is_(11), "isMu": is_(13), "isGamma": is_(22)},
        "isChargedHad": Variable(lambda c: hadron.value(c) & c.has_track),
        "isNeutralHad": Variable(lambda c: hadron.value(c) & ~c.has_track),
        **dict.fromkeys(("dndx", "mtof"), constant(0)),
    }
    pairs = (
        *(
            "d0d0",
            "phid0",
            "phiphi",
            "d0omega",
            "phiomega",
            "omegaomega",
            "d0z0",
            "phiz0",
            "omegaz0",
        ),
        *(
            "z0z0",
            "d0tanLambda",
            "phitanLambda",
            "omegatanLambda",
            "tanLambdaz0",
            "tanLambdatanLambda",
        ),
    )
    own = {f"cov_{pair}": name for pair, name in zip(pairs, COVARIANCES, strict=True)}
    own |= {name: f"btag{name}" for name in IMPACTS} | {"d0": "dxy", "z0": "dz", "tof": "mtof"}
    return prefixed("pfcand_", variables | {name: variables[usual] for name, usual in own.items()})


class MLJetTagger(Candidates):
    variables = _ml_jet_tagger()
    neutral_significance, bad_significance, field = -200.0, -999.0, 2.0

    def limited(self, sine: Array) -> Array:
        """Beyond 1 it takes the sign bit."""
        return np.where(np.abs(sine) > 1, sine < 0, sine)
