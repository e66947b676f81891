# SPDX-License-Identifier: Apache-2.0
"""The CalorimeterDigitiser algorithm."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from k4dnnreco import properties
from k4dnnreco.algorithm import Algorithm, Context
from k4dnnreco.detectors.simulation import Calorimeter
from k4dnnreco.edm import Batch, Collection, Objects, create, sums
from k4dnnreco.edm.cell_id import BitField
from k4dnnreco.edm.compiled import compiled
from k4dnnreco.edm.edm4hep import CALORIMETER_HIT, HIT_LINK
from k4dnnreco.edm.joining import joined
from k4dnnreco.edm.ragged import Array, event_seeds, lengths, offsets_of, owners
from k4dnnreco.errors import RecoError
from k4dnnreco.pflow.event import light_times
from k4dnnreco.pflow.simulated import simulation_of

LAYER_IN_TYPE = 10_000
LINEAR_ABOVE = 0.95  #: the share of fired pixels beyond which saturation is undone along a line
_HITS = properties.Output(CALORIMETER_HIT, "named by the detector file", default="")
_HITS.name = "Prefix"


class _Shares(NamedTuple):
    """What each deposit of the kept hits adds to its hit."""

    hit: Array
    particles: Objects
    energy: Array


class CalorimeterDigitiser(Algorithm):
    """Turns DDSim's calorimeter deposits into calibrated hits, by the detector file."""

    Prefix = properties.Property("", "of the hit collections' names, to run beside real ones")
    Links = properties.Output(
        HIT_LINK,
        "in GeV, to the true particles",
        default="CalohitMCTruthLink",
        role="hit_links",
        as_detector=True,
    )

    _calorimeters: tuple[Calorimeter, ...] = ()

    def declared_outputs(self) -> Iterator[tuple[str, properties.Output]]:
        yield from ((self.Prefix + calorimeter.name, _HITS) for calorimeter in self._calorimeters)
        yield from super().declared_outputs()

    def initialize(self, context: Context) -> None:
        calorimeters = simulation_of(context, self.notes).calorimeters
        self._layers: dict[str, BitField] = {}
        for calorimeter in calorimeters:
            for source in filter(context.types.__contains__, calorimeter.sources):
                encoding = context.collection_metadata(source, "CellIDEncoding") or [""]
                self._layers[source] = BitField.of(encoding[0], "layer", source)
                self.metadata.setdefault(
                    self.Prefix + calorimeter.name, {"CellIDEncoding": encoding}
                )
        if not self._layers:
            raise RecoError(f"{self.name}: the input has none of the detector's simulated hits")
        if lacking := [s for each in calorimeters for s in each.sources if s not in self._layers]:
            self.notes.append(f"the input lacks {', '.join(lacking)}, so these give no hits")
        if context.roles.get("truth") not in context.types:
            self.notes.append(f"the input lacks the true particles, so {self.Links} stays empty")
        self.resolved |= {source: source for source in self._layers}
        self._calorimeters = calorimeters

    def execute(self, batch: Batch) -> Mapping[str, Collection]:
        made, hits, particles, weights = {}, [], [], []
        for calorimeter in self._calorimeters:
            name = self.Prefix + calorimeter.name
            made[name], shares = self._digitise(batch, calorimeter)
            by_event = shares.hit.searchsorted(made[name].offsets)
            hits.append(batch.listed(name, made[name]).take(shares.hit, by_event))
            particles.append(shares.particles)
            weights.append(shares.energy)
        from_, order = joined(batch, hits)
        one = {"from": from_, "to": joined(batch, particles)[0]}
        columns = {"weight": np.concatenate(weights)[order]}
        return made | {self.Links: create(HIT_LINK, from_.offsets, columns, one=one)}

    def _digitise(self, batch: Batch, calorimeter: Calorimeter) -> tuple[Collection, _Shares]:
        sources = [name for name in calorimeter.sources if name in self._layers]
        cells = joined(batch, [batch[name] for name in sources])[0]
        layer, kind = np.zeros((2, len(cells)), np.int64)
        for part in cells.parts:
            layer[part.where] = self._layers[part.name].read(cells["cellID"][part.where])
            kind[part.where] = calorimeter.sources[part.name]
        deposits = cells.related("contributions")
        if deposits.dangling or (lengths(deposits.offsets) == 0).any():
            raise RecoError(f"the input lacks the contributions of {' or '.join(sources)}")

        times, (early, late) = deposits["time"].astype(np.float64), calorimeter.window
        if calorimeter.after_light:
            times -= light_times(cells.xyz("position"))[owners(deposits.offsets)]
        energies = deposits["energy"] / calorimeter.mip
        counted = (times > early) & (times < late)
        if calorimeter.first_counts:
            counted[deposits.offsets[:-1]] = sums(counted.astype(float), deposits.offsets) > 0
        energies = np.where(counted & (energies > 0) & (energies < np.inf), energies, 0.0)
        deposited = sums(energies, deposits.offsets)
        signal = _respond(
            deposited,
            np.array(cells.offsets),
            event_seeds(deposited, cells.offsets),
            calorimeter.mip / calorimeter.pair_energy if calorimeter.pair_energy else 0.0,
            float(calorimeter.photoelectrons),
            calorimeter.pixels,
            float(calorimeter.threshold),
        )
        group = np.searchsorted(calorimeter.group_starts, layer, side="right")
        energy = np.minimum(signal, calorimeter.ceiling) * np.take(calorimeter.calibration, group)
        kept = signal > 0
        level = calorimeter.threshold * calorimeter.time_at_threshold
        columns = {"energy": energy, "type": kind + LAYER_IN_TYPE * layer}
        columns["time"] = _times(times, energies, deposits.offsets, kept, float(level))
        columns |= {m: cells[m] for m in ("cellID", "position.x", "position.y", "position.z")}
        hits = {member: values[kept] for member, values in columns.items()}
        with np.errstate(divide="ignore", invalid="ignore"):
            shares = _shares(deposits, energies, kept, energy / deposited)
        return create(CALORIMETER_HIT, offsets_of(kept)[cells.offsets], hits), shares


def _shares(deposits: Objects, energies: Array, kept: Array, scale: Array) -> _Shares:
    """One for each hit and true particle."""
    cell = owners(deposits.offsets)
    chosen = np.flatnonzero(kept[cell] & (energies > 0))
    particles = deposits.take(chosen, np.array([0, len(chosen)])).first("particle")
    index = np.where(particles.present, particles.references()["index"], -1)
    known = np.flatnonzero(index >= 0)
    keys = cell[chosen[known]] << 32 | index[known]
    pairs, first, pair = np.unique(keys, return_index=True, return_inverse=True)
    energy = np.bincount(pair, energies[chosen[known]], len(pairs)) * scale[pairs >> 32]
    hit = offsets_of(kept)[pairs >> 32]
    return _Shares(hit, particles.take(known[first], np.array([0, len(first)])), energy)


@compiled
def _respond(
    deposited: Array,
    offsets: Array,
    seeds: Array,
    pairs: float,
    photoelectrons: float,
    pixels: int,
    threshold: float,
) -> Array:
    """Each cell's signal in MIPs, or 0 below the threshold."""
    signal = deposited.copy()
    for event, seed in enumerate(seeds):
        np.random.seed(seed)  # noqa: NPY002
        for i in range(offsets[event], offsets[event + 1]):
            if pairs > 0:
                signal[i] = np.random.poisson(min(deposited[i] * pairs, 1e15)) / pairs  # noqa: NPY002
            if pixels > 0:
                chance = -np.expm1(-deposited[i] * photoelectrons / pixels)
                signal[i] = np.random.binomial(pixels, chance) / photoelectrons  # noqa: NPY002
            if not signal[i] > threshold:
                signal[i] = 0
            elif pixels > 0:
                fired = signal[i] * photoelectrons / pixels
                beyond = max(fired - LINEAR_ABOVE, 0) / (1 - LINEAR_ABOVE)
                signal[i] = (beyond - np.log1p(-min(fired, LINEAR_ABOVE))) * pixels / photoelectrons
    return signal


@compiled
def _times(times: Array, energies: Array, offsets: Array, kept: Array, level: float) -> Array:
    """When each kept cell's running sum first passes `level`."""
    result = np.zeros(len(kept))
    for cell in np.flatnonzero(kept):
        first, total = offsets[cell], 0.0
        for i in first + np.argsort(times[first : offsets[cell + 1]]):
            total += energies[i]
            result[cell] = times[i]
            if total > level:
                break
    return result
