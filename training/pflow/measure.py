# SPDX-License-Identifier: Apache-2.0
"""How well a network does on dumped events, by the report's definitions."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from k4dnnreco.figure import Figure, mean_of
from k4dnnreco.pflow import metrics
from k4dnnreco.pflow.assembly import Particles
from k4dnnreco.pflow.event import ENERGY
from k4dnnreco.pflow.flow import Flow
from k4dnnreco.pflow.truth import Shares
from k4dnnreco.training.pflow.data import Simulated


class Measured(NamedTuple):
    clustering: dict[str, tuple[Figure, Figure]]  #: efficiency and purity
    group_purity: Figure  #: the share of an event's energy that is in its group's main particle
    resolution: Figure  #: of the summed over the true visible energy
    response: Figure

    def lines(self) -> list[str]:
        pairs = (
            f"{name} {efficiency.percent(1)} / {purity.percent(1)}"
            for name, (efficiency, purity) in self.clustering.items()
        )
        return [
            f"efficiency / purity, %: {', '.join(pairs)}",
            f"summed energy, %: resolution {self.resolution.percent()}, mean90 "
            f"{self.response.percent()}; purity of the groups {self.group_purity.percent()}",
        ]


def measure(flow: Flow, events: Iterable[Simulated]) -> Measured:
    rows, ratios, group_purities = [np.empty((0, 3))], [], []
    for simulated in events:
        (hits, tracks), true, labels = simulated.event, simulated.particles, simulated.hit_labels
        nodes, clusters = flow.clusters(simulated.event)
        verdicts = flow.stages.array(clusters.verdicts)
        found = Particles.of(tracks, nodes.parents, clusters.showers.shapes, verdicts)
        of_hit = clusters.showers.of_hit
        held = np.where(found.of_cluster[of_hit] >= 0, of_hit, -1)
        by_group = Shares.of(nodes.showers.of_hit, labels, hits[:, ENERGY])
        deposits = np.bincount(by_group.particle, by_group.value, len(true))
        figures = metrics.efficiency_and_purity(Shares.of(held, labels, hits[:, ENERGY]), deposits)
        rows.append(np.column_stack([true["code"], *figures])[deposits > metrics.LEAST_DEPOSIT])
        group_purities.append(by_group.largest(len(nodes.showers.shapes))[1].sum() / deposits.sum())
        if visible := true["visible"].sum():
            ratios.append(found.p4[:, 3].sum() / visible)
    clustering = metrics.by_species(*np.concatenate(rows).T)
    energy = metrics.jet_energy_resolution(np.array(ratios))
    return Measured(clustering, mean_of(np.array(group_purities)), *energy)
