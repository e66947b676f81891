# SPDX-License-Identifier: Apache-2.0
"""How good a particle flow is."""

import math
from collections.abc import Mapping

import numpy as np

from k4dnnreco.edm import Objects
from k4dnnreco.edm.edm4hep import STABLE
from k4dnnreco.edm.particles import CHARGED_HADRON, ELECTRON, MUON, NEUTRAL_HADRON, PHOTON
from k4dnnreco.edm.ragged import Array
from k4dnnreco.figure import FEWEST, Figure, mean_of
from k4dnnreco.pflow.matching import Labelled
from k4dnnreco.pflow.truth import Shares, finite_energy

LEAST_DEPOSIT = 1.0  #: GeV of hits, for a true particle's efficiency and purity
CENTRAL_COSINE = 0.7
BOOTSTRAPS = 200
NEUTRINOS = (12, 14, 16)
SPECIES = {"electron": (11,), "pion": (211,), "photon": (22,), "neutron or K0L": (2112, 130)}


def visible_energies(truth: Objects | Mapping[str, Array], momentum: Array) -> Array:
    """Those of the stable particles that are no neutrinos, and 0 for the rest."""
    visible = (truth["generatorStatus"] == STABLE) & ~np.isin(np.abs(truth["PDG"]), NEUTRINOS)
    energy: Array = np.hypot(np.linalg.norm(momentum, axis=1), truth["mass"]) * visible
    return energy


def true_kinds(truth: Objects | Mapping[str, Array]) -> Array:
    code = np.abs(truth["PDG"])
    hadron = np.where(truth["charge"] != 0, CHARGED_HADRON, NEUTRAL_HADRON)
    return np.select([code == 11, code == 13, code == 22], [ELECTRON, MUON, PHOTON], hadron)


def deposits(labelled: Labelled) -> Array:
    """The energy of each true particle's hits."""
    known = labelled.hit_labels >= 0
    energy = finite_energy(labelled.hits)[known]
    return np.bincount(labelled.hit_labels[known], energy, len(labelled.truth))


def efficiency_and_purity(by_cluster: Shares, deposited: Array) -> tuple[Array, Array]:
    """For each true particle, with the cluster that shares the most energy with it.

    A particle in no cluster has an efficiency of 0, and NaN for its purity.
    """
    cluster, shared = by_cluster.swapped().largest(len(deposited))
    sizes = np.append(np.bincount(by_cluster.owner, by_cluster.value), np.nan)
    with np.errstate(invalid="ignore", divide="ignore"):
        return shared / deposited, shared / sizes[cluster]


def by_species(code: Array, efficiency: Array, purity: Array) -> dict[str, tuple[Figure, Figure]]:
    """The means of both, for particles with these absolute PDG codes."""
    masks = {name: np.isin(code, codes) for name, codes in SPECIES.items()}
    return {
        name: (mean_of(efficiency[mask]), mean_of(purity[mask & ~np.isnan(purity)]))
        for name, mask in masks.items()
    }


def thrust_cosines(truth: Objects) -> Array:
    """|cos theta| of the thrust axis of each event's stable particles, or NaN without any."""
    stable = truth.where(truth["generatorStatus"] == STABLE)
    finite = np.nan_to_num(stable.xyz("momentum"), posinf=0, neginf=0)
    spans = zip(stable.offsets[:-1], stable.offsets[1:], strict=True)
    return np.array([abs(thrust_axis(finite[start:stop])[2]) for start, stop in spans])


def thrust_axis(momenta: Array) -> Array:
    """A unit vector, or NaN."""
    if not momenta.any():
        return np.full(3, np.nan)
    axes = momenta[np.argsort(-np.linalg.norm(momenta, axis=1))[:20]]
    for _ in range(10):  # each start climbs to a local maximum
        axes = np.sign(axes @ momenta.T) @ momenta
    sizes = np.linalg.norm(axes, axis=1)
    axis: Array = axes[sizes.argmax()] / sizes.max()
    return axis


def mean_and_rms90(values: Array) -> tuple[float, float]:
    """Of the run of 90 % of the sorted values that has the smallest RMS."""
    ordered, size = np.sort(values) - np.median(values), math.ceil(0.9 * len(values))
    first, second = (np.append(0, np.cumsum(ordered**power)) for power in (1, 2))
    means = (first[size:] - first[:-size]) / size
    variances = (second[size:] - second[:-size]) / size - means**2
    best = variances.argmin()
    return float(means[best] + np.median(values)), math.sqrt(max(variances[best], 0))


def jet_energy_resolution(sums: Array) -> tuple[Figure, Figure]:
    """sqrt(2) rms90 / mean90 of two-jet events' energy sums, and mean90, with bootstrap errors."""
    resolution, mean90 = map(_figure, _bootstrapped(sums))
    return resolution, mean90


def resolution_ratio(sums: Array, others: Array) -> Figure:
    """Of two reconstructions of the same events. The bootstrap draws the same events for both."""
    with np.errstate(invalid="ignore", divide="ignore"):
        return _figure(_bootstrapped(sums)[0] / _bootstrapped(others)[0])


def _bootstrapped(sums: Array) -> Array:
    """The resolution and mean90 of the events, and then of each of a fixed series of draws."""
    if len(sums) < FEWEST or not np.median(sums) > 0:
        return np.full((2, 1 + BOOTSTRAPS), np.nan)
    rng = np.random.default_rng(0)
    samples = [sums, *(rng.choice(sums, len(sums)) for _ in range(BOOTSTRAPS))]
    mean, rms = np.transpose([mean_and_rms90(sample) for sample in samples])
    return np.array([math.sqrt(2) * rms / mean, mean])


def _figure(values: Array) -> Figure:
    return Figure(values[0], values[1:].std()) if np.isfinite(values).all() else Figure()
