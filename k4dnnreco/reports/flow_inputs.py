# SPDX-License-Identifier: Apache-2.0
"""What the particle-flow report keeps of each event and particle."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from k4dnnreco.algorithm import Context
from k4dnnreco.edm import PARTICLE, Batch, Objects, sums
from k4dnnreco.edm.ancestry import oldest_marked
from k4dnnreco.edm.helix import GEV_PER_TESLA_MM, OMEGA, TAN_LAMBDA, Helices
from k4dnnreco.edm.particles import PION_MASS, Kinematics
from k4dnnreco.edm.ragged import Array
from k4dnnreco.errors import RecoError, suggest
from k4dnnreco.pflow import metrics
from k4dnnreco.pflow.gravnet import GravNetPF
from k4dnnreco.pflow.matching import Labelled, LabellingAlgorithm, match
from k4dnnreco.pflow.truth import finite_energy

Table = dict[str, Array]


def flow_collections(context: Context, chosen: Sequence[str]) -> list[str]:
    """By default, ours and the detector's particles."""
    known = [name for name, type_ in context.types.items() if type_ == PARTICLE]
    usual = [GravNetPF.Output.default, context.roles["particles"]]
    names = list(dict.fromkeys(chosen or [name for name in usual if name in known] or usual[:1]))
    for name in names:
        if name not in known:
            raise RecoError(f"the input has no particles {name!r}. {suggest(name, known)}")
    return names


def flow_tables(
    batches: Iterable[Batch], context: Context, names: Sequence[str]
) -> tuple[Table, dict[str, Table], list[str]]:
    """The columns of the truth, those of each particle flow, and warnings."""
    labeller = LabellingAlgorithm("report")
    for role in ("truth", "hit_links"):
        if (name := context.roles.get(role, "")) not in context.types:
            raise RecoError(f"the report needs the truth and its links, and lacks {name or role}")
    labeller.prepare(context)
    pieces: dict[str, list[Table]] = defaultdict(list)
    for batch in batches:
        labelled = labeller.label(batch)
        deposited = metrics.deposits(labelled)
        pieces[""].append(_truth(labelled, deposited, labeller.simulation.field))
        for name in names:
            pieces[name].append(_flow(batch[name], labelled, deposited))
    if not pieces:
        raise RecoError("there are no events to report on")
    tables = {
        name: {key: np.concatenate([piece[key] for piece in own]) for key in own[0]}
        for name, own in pieces.items()
    }
    if not tables[""]["linked_hits"].any():
        raise RecoError(f"{labeller.HitLinks} links no hit of these events to the truth")
    return tables.pop(""), tables, labeller.notes


def _truth(labelled: Labelled, deposited: Array, field: float) -> Table:
    truth = labelled.truth
    visible = metrics.visible_energies(truth, truth.xyz("momentum"))
    return {
        "code": np.abs(truth["PDG"])[deposited > metrics.LEAST_DEPOSIT],
        "visible_energy": sums(visible, truth.offsets),
        "linked_hits": sums(labelled.hit_labels >= 0, labelled.hits.offsets),
        "cosine": metrics.thrust_cosines(truth),
        "perfect_energy": sums(_perfect(labelled, deposited, field), truth.offsets),
    }


def _perfect(labelled: Labelled, deposited: Array, field: float) -> Array:
    """Each true particle's energy without confusion. A track stands for all its descendants."""
    helices = Helices.of(labelled.tracks)
    known = helices.usable & (labelled.track_labels >= 0) & (helices.values[:, OMEGA] != 0)
    omega, slope = helices.values[known][:, [OMEGA, TAN_LAMBDA]].T
    by_track = np.zeros(len(deposited))
    momentum = field * GEV_PER_TESLA_MM / np.abs(omega) * np.hypot(1, slope)
    np.maximum.at(by_track, labelled.track_labels[known], np.hypot(momentum, PION_MASS))
    oldest = oldest_marked(labelled.truth.first("parents").find(labelled.truth), by_track > 0)
    return np.where(oldest < 0, deposited, by_track * (oldest == np.arange(len(oldest))))


def _flow(particles: Objects, labelled: Labelled, deposited: Array) -> Table:
    """A true particle's own reconstructed one has its track, or else the most energy."""
    by_cluster, true, _ = match(particles, labelled)
    efficiency, purity = metrics.efficiency_and_purity(by_cluster, deposited)
    kinematics = Kinematics.of(particles)
    energy = finite_energy(particles)
    order = np.lexsort((energy, kinematics.charge != 0))
    own = np.full(len(deposited) + 1, -1)
    own[true[order]] = order
    is_fake = (true < 0) | (own[true] != np.arange(len(true)))
    counted = deposited > metrics.LEAST_DEPOSIT
    return {
        "efficiency": efficiency[counted],
        "purity": purity[counted],
        "true_kind": metrics.true_kinds(labelled.truth)[counted],
        "found_kind": np.append(kinematics.kind, -1)[own[:-1]][counted],
        "energy": sums(energy, particles.offsets),
        "fakes": sums(is_fake, particles.offsets),
        "fake_energy": sums(energy * is_fake, particles.offsets),
    }
