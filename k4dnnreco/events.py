# SPDX-License-Identifier: Apache-2.0
"""The interface for notebooks: read, apply, and get arrays."""

import sys
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import awkward as ak
import numpy as np

from k4dnnreco.algorithm import Algorithm, Context
from k4dnnreco.chain import Chain
from k4dnnreco.detectors import Detector
from k4dnnreco.edm import Batch, Objects
from k4dnnreco.edm.buffers import Columns
from k4dnnreco.edm.collection import VALUE
from k4dnnreco.edm.ragged import Array, lengths
from k4dnnreco.edm.schema import Schema
from k4dnnreco.errors import RecoError
from k4dnnreco.hosts.plan import summary
from k4dnnreco.io.inputs import open_first, plan_spans, read_span
from k4dnnreco.io.locations import Location, expand
from k4dnnreco.io.reader import open_source
from k4dnnreco.io.survey import Survey


@dataclass(frozen=True, repr=False)
class Events:
    """Events in memory. Columns are read from their files when they are first used."""

    batches: list[Batch]
    context: Context
    schema: Schema
    summary: str = ""  #: what the algorithms so far have counted

    def __len__(self) -> int:
        return sum(batch.n_events for batch in self.batches)

    def __repr__(self) -> str:
        detector = self.detector.name if self.detector else "an unknown detector"
        title = f"{len(self)} events from {detector}, with {', '.join(self.collections)}"
        return f"{title}\n{self.summary}".strip()

    @property
    def detector(self) -> Detector | None:
        return self.context.detector

    @property
    def collections(self) -> dict[str, str]:
        """The type of each collection."""
        return dict(self.context.types)

    def apply(self, *algorithms: Algorithm) -> "Events":
        """These events with the algorithms' collections added."""
        context = self.context.copy()
        chain = Chain(algorithms, context, self.schema, skip=False)
        for note in (note for algorithm in algorithms for note in algorithm.notes):
            warnings.warn(note, stacklevel=2)
        batches = list(map(chain.run, self.batches))
        for algorithm in algorithms:
            algorithm.finalize()
        text = "\n".join([self.summary, *summary(algorithms)]).strip()
        return replace(self, batches=batches, context=context, summary=text)

    def arrays(self, collection: str, *relations: str) -> ak.Array:
        """A list of records for each event. Each of `relations` adds a level of lists.

        A ParticleID's named parameters are fields of its record.
        """
        names = [] if relations else self.context.collection_metadata(collection, "ParameterNames")
        pieces = []
        for batch in self.batches:
            levels = [batch[collection]]
            for relation in relations:
                levels.append(levels[-1].related(relation))
            if levels[-1].dangling:
                raise RecoError(f"the input lacks objects that {collection} points at")
            if levels[-1].parts:
                piece = _records(levels[-1], names)
            else:
                piece = ak.pad_none(
                    self._no_records(collection, relations), len(levels[-1]), axis=0
                )
            for level in reversed(levels):
                piece = ak.unflatten(piece, lengths(level.offsets))
            pieces.append(piece)
        return ak.concatenate(pieces)

    def _no_records(self, collection: str, relations: Sequence[str]) -> ak.Array:
        """Where no object is there to show the fields, they come from the datamodel."""
        type_ = self.context.types[collection]
        for relation in relations:
            layout = self.schema.layout(type_)
            if relation in layout.vectors:
                return _as_array(Columns(np.empty(0, layout.vectors[relation])))
            if not (targets := layout.relations.get(relation)):
                return ak.Array([])
            type_ = targets[0]
        return _as_array(Columns(np.empty(0, self.schema.layout(type_).data)))


def read(
    files: Location | Sequence[Location], first: int = 0, n: int | None = None, detector: str = ""
) -> Events:
    """`n` events from the `first` on, of paths, globs or URLs. `detector` is a name or a file."""
    locations = expand(files)
    if not locations or first < 0 or (n or 0) < 0:
        raise RecoError("read() needs a file, and neither first nor n can be negative")
    source = open_first(locations)
    spans = plan_spans(source, locations, first, sys.maxsize if n is None else n, bool(detector))
    batches = [
        batch
        for span in spans
        for batch in read_span(
            source if span.location == source.location else open_source(span.location), span
        )
    ]
    return Events(
        batches or [source.read(0, 0)], Survey.of(source, detector).context(), source.schema
    )


def _records(objects: Objects, parameter_names: Sequence[str] | None) -> ak.Array:
    members = objects.parts[0].collection.columns
    columns: dict[str, Any] = {member: objects[member] for member in members}
    if parameter_names:
        parameters = objects.related("parameters")
        if (lengths(parameters.offsets) >= len(parameter_names)).all():
            values, starts = parameters[VALUE], parameters.offsets[:-1]
            columns = {n: values[starts + i] for i, n in enumerate(parameter_names)} | columns
    records = _as_array(columns)
    present = objects.present
    return records if present.all() else ak.mask(records, present)


def _as_array(columns: Mapping[str, Array]) -> ak.Array:
    if list(columns) == [VALUE]:
        return ak.Array(columns[VALUE])
    return _nested({k: v for k, v in columns.items() if not k.endswith(("_begin", "_end"))})


def _nested(columns: Mapping[str, Array]) -> ak.Array:
    """The column "momentum.x" becomes the field x of the field momentum."""
    fields = {}
    for name in dict.fromkeys(key.partition(".")[0] for key in columns):
        inner = {
            k.removeprefix(f"{name}."): v for k, v in columns.items() if k.startswith(f"{name}.")
        }
        fields[name] = _nested(inner) if inner else columns[name]
    return ak.zip(fields, depth_limit=1)
