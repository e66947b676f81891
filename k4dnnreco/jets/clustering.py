# SPDX-License-Identifier: Apache-2.0
"""The JetClustering algorithm."""

from collections.abc import Mapping

import numpy as np

from k4dnnreco import properties
from k4dnnreco.algorithm import Algorithm, Context
from k4dnnreco.edm import PARTICLE, Batch, Collection, Objects, create, subset
from k4dnnreco.edm.particles import Kinematics
from k4dnnreco.edm.ragged import Array, lengths, offsets_of, owners
from k4dnnreco.errors import RecoError
from k4dnnreco.jets import finder
from k4dnnreco.jets.isolation import find_isolated
from k4dnnreco.properties import Property

MAX_PARTICLES = 20_000  #: in an event; the time to cluster grows with the square


class JetClustering(Algorithm):
    """Clusters particles into jets with FastJet, after setting isolated ones aside."""

    Input = properties.Input(PARTICLE, "particles; by default the detector's", role="particles")
    Output = properties.Output(
        PARTICLE, "jets, by falling energy", default="DurhamJets", role="jets"
    )
    Isolated = properties.Output(
        PARTICLE, "the particles set aside", default="IsolatedParticles", subset=True
    )
    Algorithm = Property("durham", "the distance measure", choices=("durham", "ee-genkt"))
    NJets = Property(2, "durham: the number of jets", minimum=1, maximum=MAX_PARTICLES)
    YCut = Property(0.0, "durham: if above 0, cluster up to this y and ignore NJets", minimum=0)
    R = Property(1.5, "ee-genkt: the radius in rad", minimum=1e-3, maximum=10)
    P = Property(
        -1.0,
        "ee-genkt: the power of the energy; 1 is like kt, -1 like anti-kt",
        minimum=-10,
        maximum=10,
    )
    MinJetEnergy = Property(0.0, "leave out jets below this energy in GeV", minimum=0)
    Isolation = Property(
        "cone", "how to find isolated leptons and photons", choices=("cone", "none")
    )
    IsolationEnergy = Property(10.0, "the least energy of an isolated particle in GeV", minimum=0)
    IsolationAngle = Property(0.25, "the half-angle of the isolation cone in rad", minimum=0)
    IsolationFraction = Property(0.1, "the most energy in the cone, over the particle's", minimum=0)

    def initialize(self, context: Context) -> None:
        unused = ("R", "P") if self.Algorithm == "durham" else ("NJets", "YCut")
        for key in unused:
            if getattr(self, key) != self.properties()[key].default:
                raise RecoError(
                    f"{self.name}.{key} has no meaning for the {self.Algorithm} algorithm"
                )

    def execute(self, batch: Batch) -> Mapping[str, Collection]:
        particles = batch[self.Input]
        if particles.dangling:
            raise RecoError(f"{self.Input} is a subset of a collection that the input lacks")
        if (most := lengths(particles.offsets).max(initial=0)) > MAX_PARTICLES:
            raise RecoError(f"an event has {most} particles, and the limit is {MAX_PARTICLES}")
        kinematics = Kinematics.of(particles)
        isolated = self._isolated(particles, kinematics)
        used = kinematics.finite & ~isolated
        jets = self._jets(particles.where(used), kinematics.p4[used], kinematics.charge[used])

        self.counts["jets"] += len(jets)
        self.counts["isolated leptons and photons"] += int(isolated.sum())
        self.counts["non-finite particles left out"] += int((~kinematics.finite).sum())
        empty = lengths(particles.offsets) == 0
        self.counts["events without particles"] += int(empty.sum())
        if self.Algorithm == "durham" and not self.YCut:
            too_few = ~empty & (lengths(offsets_of(used)[particles.offsets]) < self.NJets)
            self.counts["events with too few particles for the jets"] += int(too_few.sum())
        return {self.Output: jets, self.Isolated: subset(PARTICLE, particles.where(isolated))}

    def _isolated(self, particles: Objects, kinematics: Kinematics) -> Array:
        if self.Isolation == "none":
            return np.zeros(len(particles), bool)
        p4 = np.where(kinematics.finite[:, None], kinematics.p4, 0.0)
        cuts = (self.IsolationEnergy, self.IsolationAngle, self.IsolationFraction)
        isolated: Array = find_isolated(particles.offsets, p4, kinematics.kind, *cuts)
        return isolated

    def _assign(self, p4: Array, offsets: Array) -> finder.Assignment:
        if self.Algorithm == "ee-genkt":
            return finder.inclusive_ee_kt(p4, offsets, self.R, self.P)
        if self.YCut:
            return finder.exclusive_by_y(p4, offsets, self.YCut)
        return finder.exclusive_by_count(p4, offsets, self.NJets)

    def _jets(self, particles: Objects, p4: Array, charges: Array) -> Collection:
        jet, offsets = self._assign(p4, particles.offsets)
        px, py, pz, energy, charge = (
            np.bincount(jet, part, offsets[-1]) for part in (*p4.T, charges)
        )
        order = np.lexsort((-energy, owners(offsets)))
        kept = (
            energy[order] >= self.MinJetEnergy if self.MinJetEnergy else np.ones(len(order), bool)
        )
        order, offsets = order[kept], offsets_of(kept)[offsets]

        rank = np.full(len(energy), len(order))
        rank[order] = np.arange(len(order))
        lists = offsets_of(np.bincount(rank[jet], minlength=len(order) + 1)[:-1])
        constituents = particles.take(np.argsort(rank[jet], kind="stable")[: lists[-1]], lists)
        mass = np.sqrt(np.maximum(energy**2 - px**2 - py**2 - pz**2, 0))
        columns = {"momentum.x": px, "momentum.y": py, "momentum.z": pz}
        columns |= {"energy": energy, "mass": mass, "charge": charge}
        return create(
            PARTICLE,
            offsets,
            {name: values[order] for name, values in columns.items()},
            many={"particles": constituents},
        )
