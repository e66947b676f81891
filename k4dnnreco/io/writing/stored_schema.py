# SPDX-License-Identifier: Apache-2.0
"""The types as one file stores them, which new branches in it must match."""

from k4dnnreco.edm import PARTICLE_ID, edm4hep
from k4dnnreco.edm.schema import Datatype, Schema
from k4dnnreco.io.legacy import numbered_relations
from k4dnnreco.io.podio import PodioSource
from k4dnnreco.io.writing import bookkeeping


def stored_schema(source: PodioSource) -> Schema:
    """Structs that the file has written come first, then its definitions, then our own table."""
    schema = Schema.of(
        [edm4hep.DEFINITION, *([] if source.is_old else source.definitions.values())]
    )
    written = source.file.structs()
    versions = [struct.version for name, struct in written.items() if name.startswith("edm4hep::")]
    if versions and (source.is_old or "edm4hep" not in source.definitions):
        for name, struct in schema.structs.items():
            if name.startswith("edm4hep::"):
                schema.structs[name] = struct._replace(version=max(versions))
    schema.structs |= bookkeeping.STRUCTS | written
    if source.numbered:
        schema.datatypes = _numbered_datatypes(source)
    return schema


def _numbered_datatypes(source: PodioSource) -> dict[str, Datatype]:
    """Only the types in the file are known, and ParticleID, whose struct has never changed."""
    datatypes = {PARTICLE_ID: Datatype("edm4hep::ParticleIDData", {}, {"parameters": "float"})}
    for stored in source.stored.values():
        data = source.events.item_type(stored.branch)
        if data.endswith("Data") and stored.type != PARTICLE_ID:
            relations = dict.fromkeys(numbered_relations(stored.type), "")
            vectors = {
                child: source.events.item_type(branch)
                for child, branch in stored.children.items()
                if child not in relations
            }
            datatypes[stored.type] = Datatype(data, relations, vectors)
    return datatypes
