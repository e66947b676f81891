# SPDX-License-Identifier: Apache-2.0
"""Old EDM4hep collections as today's, where more than a name has changed."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from k4dnnreco.edm import edm4hep
from k4dnnreco.edm.batch import Batch
from k4dnnreco.edm.collection import COLLECTION_ID, INDEX, REFERENCES, UNSET, Collection, Lazy
from k4dnnreco.edm.create import create, with_lists
from k4dnnreco.edm.ragged import Array, offsets_of, owners
from k4dnnreco.io.legacy import PARTICLE_REF, current_name, current_type


def upgrade(stored: Collection, name: str, batch: Batch, types: Mapping[str, str]) -> Collection:
    """`stored`, the collection `name` of `batch`, with the types and members of EDM4hep 1.0."""
    if stored.type == PARTICLE_REF:
        return replace(stored.children["particle"], type=edm4hep.PARTICLE, is_subset=True)
    columns = _renamed(stored.columns, stored.type)
    children = _renamed(stored.children, stored.type)
    if "trackStates" in children:
        children["trackStates"] = lambda: _track_states(stored.children["trackStates"])
    if stored.type == edm4hep.VERTEX and "primary" in columns:
        columns["type"] = lambda: np.where(stored.columns["primary"], edm4hep.PRIMARY_VERTEX, 0)
    if stored.type == edm4hep.PARTICLE_ID and not stored.is_subset and "particle" not in children:
        particles = [other for other, type_ in types.items() if type_ == edm4hep.PARTICLE]
        children["particle"] = partial(_identified_particles, name, particles, batch)
    return Collection(
        current_type(stored.type), stored.offsets, Lazy(columns), Lazy(children), stored.is_subset
    )


def dqdx_of(tracks: str, batch: Batch) -> Collection:
    """The `dxQuantities` of old tracks as a RecDqdx collection."""
    owner = batch[tracks]
    quantities = owner.related("dxQuantities")
    return create(
        edm4hep.REC_DQDX,
        quantities.offsets[owner.offsets],
        {f"dQdx.{member}": quantities[member] for member in ("type", "value", "error")},
        one={"track": owner.take(owners(quantities.offsets), quantities.offsets[owner.offsets])},
    )


def with_particle_ids(name: str, identifications: Iterable[str], batch: Batch) -> Collection:
    """The particles `name`, pointing at their ParticleIDs as they did before EDM4hep 0.99."""
    particles = batch[name]
    places, references = [np.empty(0, np.int64)], [particles.where(~particles.present).references()]
    for identification in identifications:
        ids = batch[identification]
        place = ids.first("particle").find(particles)
        places.append(place[place >= 0])
        references.append(ids.where(place >= 0).references())
    owner = np.concatenate(places)
    order = np.argsort(owner, kind="stable")
    columns = {key: np.concatenate([r[key] for r in references])[order] for key in references[0]}
    lists = offsets_of(np.bincount(owner, minlength=len(particles)))
    return with_lists(batch.collections[name], "particleIDs", REFERENCES, lists, columns)


def _renamed[T](members: Mapping[str, T], type_: str) -> dict[str, Callable[[], T]]:
    return {current_name(type_, name): partial(members.__getitem__, name) for name in members}


def _track_states(states: Collection) -> Collection:
    columns = _renamed(states.columns, "edm4hep::TrackState")
    stored = columns["covMatrix.values"]

    def with_time() -> Array:
        covariance = stored()
        missing = 21 - covariance.shape[1]
        return np.pad(covariance, ((0, 0), (0, missing))) if missing else covariance

    return replace(states, columns=Lazy(columns | {"covMatrix.values": with_time}))


def _identified_particles(name: str, particle_names: list[str], batch: Batch) -> Collection:
    """ParticleID.particle, from the relation that used to run the other way."""
    ids = batch[name]
    columns = {INDEX: np.full(len(ids), UNSET, np.int32), COLLECTION_ID: np.zeros(len(ids), "u4")}
    for particle_name in reversed(particle_names):
        if "particleIDs" in batch.collections[particle_name].children:
            particles = batch[particle_name]
            used = particles.related("particleIDs")
            place = ids.find(used)
            owner = owners(used.offsets)[place[place >= 0]]
            for key, values in particles.references().items():
                columns[key][place >= 0] = values[owner]
    return Collection(REFERENCES, ids.offsets, columns)
