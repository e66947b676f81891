# SPDX-License-Identifier: Apache-2.0
"""The convention of LCFIPlus: charged and neutral particles in lists of their own."""

from functools import cached_property

import numpy as np

from k4dnnreco.edm import Objects
from k4dnnreco.edm.collection import VALUE
from k4dnnreco.edm.ragged import Array, lengths, owners
from k4dnnreco.jets.identification import SCHEMES, SPECIES, parameters_of
from k4dnnreco.jets.weaver.candidates import (
    COVARIANCES,
    KINEMATIC,
    NONE,
    Candidates,
    Perigee,
    Variable,
    constant,
    of_track,
    polar,
    prefixed,
)

CPID = SCHEMES[0]


def _parameter(name: str, less: str = "") -> Variable:
    if less:
        return Variable(lambda c: c.parameter(name) - c.parameter(less), (name, less))
    return Variable(lambda c: c.parameter(name), (name,))


def _likeliest(*places: int) -> Variable:
    return Variable(
        lambda c: np.isin(np.argmax(list(map(c.parameter, CPID)), axis=0), places), CPID
    )


def _momentum(axis: int) -> Variable:
    return Variable(lambda c: c.momentum[:, axis])


def _variables() -> dict[str, Variable]:
    both = KINEMATIC | {f"p{letter}": _momentum(axis) for axis, letter in enumerate("xyz")}
    both |= {
        "efrac": Variable(lambda c: c.energy / c.jet_p4[:, 3]),
        "thetarel_ilc": Variable(lambda c: polar(c.momentum)[0] - polar(c.jet_p4)[0]),
        "phirel_ilc": Variable(
            lambda c: (polar(c.momentum)[1] - polar(c.jet_p4)[1] + np.pi) % (2 * np.pi) - np.pi
        ),
        "Ktype": Variable(lambda c: np.isin(np.abs(c.particles["PDG"]), (321, 310))),
    }
    short = ("El", "Mu", "Pion", "Kaon", "Proton")
    charged = both | of_track("vertex") | dict.fromkeys(("isGamma", "isNeutralHad"), constant(0))
    charged["isChargedHad"] = _likeliest(2, 3, 4)
    for place, (name, species) in enumerate(zip(short, SPECIES, strict=True)):
        charged[f"is{name}"], charged[f"is{species}prob"] = (
            _likeliest(place),
            _parameter(CPID[place]),
        )
        charged[f"is{species}like"] = _parameter(f"{species}Likelihood")
        charged[f"dEdx{name}"] = _parameter(f"{species}_dEdxdistance")
        if species in ("pion", "proton"):
            charged[f"{species}_K"] = _parameter(CPID[place], CPID[3])
            charged[f"{species}_Klike"] = _parameter(f"{species}Likelihood", "kaonLikelihood")
    raw = {
        "d0": Variable(lambda c: c.stored.d0),
        "z0": Variable(lambda c: c.stored.z0),
        "ip3d": Variable(lambda c: np.hypot(*c.stored[:2])),
        "d0sig": Variable(lambda c: c.stored.d0 / c.error("dxydxy")),
        "z0sig": Variable(lambda c: c.stored.z0 / c.error("dzdz")),
        "ip3dsig": Variable(
            lambda c: np.hypot(*c.stored[:2]) / c.error("dxydxy", "dzdz", "dxydz", "dxydz")
        ),
    }
    neutral = both | dict.fromkeys(of_track(), constant(NONE))
    neutral |= dict.fromkeys((*(f"is{name}" for name in short), "isChargedHad"), constant(0))
    neutral |= {"isGamma": Variable(lambda c: c.ecal_share() > 0.98), "isNeutralHad": constant(1)}
    return {
        **prefixed("pfcand_", charged),
        **raw,
        "dEdx": Variable(lambda c: c.dqdx(), ("dndx",)),
        **prefixed("neu_pfcand_", neutral),
        **prefixed("neu_", dict.fromkeys(raw, constant(0))),
    }


class LCFIPlus(Candidates):
    variables = _variables()
    bad_significance, field = np.nan, 3.5

    @staticmethod
    def list_of(variable: str) -> str:
        return "neutral" if variable.startswith("neu_") else "charged"

    @staticmethod
    def members(particles: Objects, list_: str) -> Objects:
        """By falling energy."""
        chosen = particles.where((particles["charge"] != 0) == (list_ == "charged"))
        return chosen.take(np.lexsort((-chosen["energy"], owners(chosen.offsets))), chosen.offsets)

    @property
    def for_signs(self) -> Perigee:
        return self.stored

    @cached_property
    def _identified(self) -> dict[str, Array]:
        return {}

    def parameter(self, name: str) -> Array:
        """0 for a particle that has none."""
        if name not in self._identified:
            collection, place = self.sources[name]
            values = parameters_of(self.particles, self.batch[collection], [place])
            self._identified[name] = np.nan_to_num(values[:, 0])
        return self._identified[name]

    def error(self, *terms: str) -> Array:
        root: Array = np.sqrt(self.covariances[:, list(map(COVARIANCES.index, terms))].sum(axis=1))
        return root

    def ecal_share(self) -> Array:
        """Of the energy in the ECAL and the HCAL."""
        clusters = self.particles.related("clusters")
        parts = clusters.related("subdetectorEnergies")
        cluster = owners(parts.offsets)
        detector = np.arange(len(parts)) - parts.offsets[cluster]
        particle = np.arange(len(self.particles)).repeat(lengths(clusters.offsets))[cluster]
        ecal, hcal = (
            np.bincount(particle, parts[VALUE] * (detector == i), len(self.particles))
            for i in (0, 1)
        )
        share: Array = ecal / (ecal + hcal)
        return share
