# SPDX-License-Identifier: Apache-2.0
"""The species of charged particles, from a ParticleID collection."""

from collections.abc import Sequence

import numpy as np

from k4dnnreco.algorithm import Context
from k4dnnreco.edm import PARTICLE_ID, Objects
from k4dnnreco.edm.collection import VALUE
from k4dnnreco.edm.edm4hep import PARTICLE_LINK
from k4dnnreco.edm.ragged import Array, lengths
from k4dnnreco.errors import RecoError, suggest

SPECIES = {"electron": 11, "muon": 13, "pion": 211, "kaon": 321, "proton": 2212}
#: The parameters of their probabilities: in ILD's CPID, and in its dEdxPID and LikelihoodPID.
SCHEMES = (
    tuple(f"{code}-ness" for code in SPECIES.values()),
    tuple(f"{name}Probability" for name in SPECIES),
)


def named_parameters(context: Context, first: str = "") -> dict[str, tuple[str, int]]:
    """Each parameter's ParticleID collection and place. Of several collections, `first` wins."""
    names = [name for name, type_ in context.types.items() if type_ == PARTICLE_ID]
    return {
        parameter: (name, place)
        for name in [*reversed(names), *filter(None, [first])]
        for place, parameter in enumerate(context.collection_metadata(name, "ParameterNames") or ())
    }


def parameters_of(particles: Objects, identities: Objects, places: Sequence[int]) -> Array:
    """Shape [particles, places], or NaN."""
    own = _place(particles, identities.first("particle"))
    parameters = identities.related("parameters")
    complete = np.append(lengths(parameters.offsets) > max(places), False)[own]
    where = np.where(complete[:, None], parameters.offsets[own, None] + np.array(places), -1)
    values: Array = np.append(parameters[VALUE].astype(np.float64), np.nan)[where]
    return values


def truth_links(context: Context) -> str:
    """The collection that links particles to the truth, or an empty name."""
    names = [name for name, type_ in context.types.items() if type_ == PARTICLE_LINK]
    # Marlin's other one, MCTruthRecoLink, has the shares of the true particle.
    return min(names, key=lambda name: not name.startswith("Reco"), default="")


def true_particles(particles: Objects, links: Objects) -> Objects:
    """For each charged particle, that of its heaviest link, or an absent one.

    Marlin's weight is the track's share in thousandths, plus 10,000 times the cluster's.
    """
    links = links.take(np.argsort(-(links["weight"] % 10_000), kind="stable"), links.offsets)
    return links.first("to").take(_place(particles, links.first("from")), particles.offsets)


class Species:
    """Reads each particle's probabilities. `chosen` is a collection, none, truth, or empty."""

    def __init__(self, context: Context, chosen: str, owner: str) -> None:
        self.collections: list[str] = []
        self._places: list[int] = []
        if chosen == "truth":
            if not (links := truth_links(context)):
                raise RecoError(f"{owner}.PID is truth, and the input links no particles to it")
            self.collections = [links]
        elif chosen != "none":
            offered = _offered(context)
            if chosen and chosen not in offered:
                raise RecoError(
                    f"{owner}.PID: the input has no collection {chosen!r} with parameters "
                    f"such as {SCHEMES[0][3]} or {SCHEMES[1][3]}. {suggest(chosen, offered)}"
                )
            if name := chosen or next(iter(offered), ""):
                self.collections, self._places = [name], offered[name]

    def of(self, particles: Objects) -> Array:
        """Shape [particles, SPECIES]. Each row sums to 1, or is NaN."""
        source = particles.batch[self.collections[0]]
        if self._places:
            values = parameters_of(particles, source, self._places)
        else:
            code = true_particles(particles, source)["PDG"]
            values = (np.abs(code)[:, None] == list(SPECIES.values())).astype(np.float64)
        total = values.sum(axis=1, keepdims=True)
        sound = (values >= 0).all(axis=1, keepdims=True) & (total > 0) & (total < np.inf)
        chances: Array = values / np.where(sound, total, np.nan)
        return chances


def _offered(context: Context) -> dict[str, list[int]]:
    """The collections that have a scheme's parameters, the better first, with their places."""
    offered: dict[str, list[int]] = {}
    for scheme in SCHEMES:
        for name in sorted(context.types, key=lambda name: "dEdxPID" not in name):
            known = context.collection_metadata(name, "ParameterNames") or []
            if context.types[name] == PARTICLE_ID and set(scheme) <= set(known):
                offered.setdefault(name, list(map(known.index, scheme)))
    return offered


def _place(particles: Objects, others: Objects) -> Array:
    """That of each particle among `others`, or else that of one with the same track, or -1."""
    own = particles.find(others)
    if np.count_nonzero(own < 0):
        own = np.where(own >= 0, own, particles.first("tracks").find(others.first("tracks")))
    return own
