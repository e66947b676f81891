# SPDX-License-Identifier: Apache-2.0
"""The Python side of the bridge: one event at a time from Gaudi's store, and back."""

import json
import logging
import traceback
from collections.abc import Callable
from functools import partial, wraps
from typing import Any, NamedTuple, Protocol

import numpy as np

from k4dnnreco.edm import PARTICLE, Batch, Collection
from k4dnnreco.edm.buffers import SUBSET, Buffer, Layout, unpack
from k4dnnreco.edm.collection import Lazy, collection_id
from k4dnnreco.edm.schema import Schema
from k4dnnreco.errors import NoModelError, RecoError
from k4dnnreco.hosts.gaudi.configurable import configured
from k4dnnreco.hosts.gaudi.shared import shared
from k4dnnreco.hosts.plan import counts_text, step_text
from k4dnnreco.io.metadata import parameter_kind
from k4dnnreco.products import Products

DEBUG, INFO, WARNING, ERROR = 2, 3, 4, 5  # Gaudi's message levels


class Description(NamedTuple):
    name: str
    type: str
    data_type: str
    version: int
    is_subset: bool


class Native(Protocol):
    """The functions of Native.cpp, bound to one Gaudi algorithm."""

    def fetch(self, name: str, /) -> tuple[str, bool, list[bytes]]:
        """A collection of the current event: its type, whether it is a subset, and its buffers."""

    def put(self, outputs: list[tuple[Description, list[bytes]]], /) -> None:
        """Add collections to the event."""

    def definition(self, type_: str, /) -> str:
        """The JSON definition of the datamodel that has this collection type."""

    def upstream(self) -> list[str]:
        """The outputs that the algorithms before this one declare."""

    def depend(self, name: str, writes: bool, /) -> None:
        """Tell the scheduler of an input or output."""

    def fault(self) -> str:
        """What has gone wrong elsewhere in the job without stopping it, if anything."""

    def fail(self) -> bool:
        """Set the exit status. Returns whether the job is threaded, and if so stops it."""

    def get_parameter(self, key: str, /) -> list[Any] | None: ...
    def put_parameter(self, key: str, kind: str, values: list[Any], /) -> None: ...
    def log(self, level: int, text: str, /) -> None: ...


def _reported(method: Callable[..., None]) -> Callable[..., bool]:
    """Log what goes wrong through Gaudi, and tell the bridge whether to go on."""

    @wraps(method)
    def guarded(self: "Adapter", *arguments: Any) -> bool:
        try:
            method(self, *arguments)
        except BaseException as error:  # even an exit() must not pass for success
            text = str(error) if isinstance(error, RecoError) else traceback.format_exc()
            self.native.log(ERROR, text.rstrip())
            shared.failed = True
            return False
        return True

    return guarded


class _Handler(logging.Handler):
    def __init__(self, native: Native) -> None:
        super().__init__()
        self._native = native

    def emit(self, record: logging.LogRecord) -> None:
        self._native.log(min(max(record.levelno // 10 + 1, DEBUG), ERROR), self.format(record))


class Adapter:
    def __init__(self, name: str, native: Native) -> None:
        self.name, self.native = name, native
        self._products: Products | None = None
        self._outputs: list[Description] = []
        self._layouts: dict[str, Layout] = {}
        self._fetchers: dict[str, Callable[[], Collection]] = {}
        self._expired: dict[str, Callable[[], Collection]] = {}
        self._names: dict[int, str] = {}

    @_reported
    def initialize(self) -> None:
        self._check_input()
        algorithm, context = configured(self.name), shared.context
        algorithm.log = logging.Logger(self.name)  # Gaudi's OutputLevel does the filtering
        algorithm.log.addHandler(_Handler(self.native))
        context.lookup = self.native.get_parameter
        for name in self.native.upstream():
            context.types.setdefault(name, "")
        try:
            metadata = algorithm.prepare(context)
        except NoModelError as error:
            if not shared.skip:
                raise
            algorithm.log.warning("left out: %s", error)
            return
        self._products = Products(algorithm, metadata, self._layout)
        for key, values in metadata.items():
            self.native.put_parameter(key, parameter_kind(values), values)
        for name in set(algorithm.inputs) - algorithm.absent:
            self.native.depend(name, False)
        for name, output in algorithm.outputs.items():
            self.native.depend(name, True)
            stored = self._schema(output.type).datatype(output.type)
            self._outputs.append(
                Description(name, output.type, stored.data, stored.version, output.subset)
            )
        algorithm.log.info("%s", step_text(algorithm))
        for note in algorithm.notes:
            algorithm.log.warning("%s", note)

    def execute(self, names: list[str] | None) -> bool:
        """`names` lists the event's collections, unless they are those of the event before."""
        if names is not None:
            self._fetchers = {name: partial(self._fetch, name) for name in names}
            self._expired = dict.fromkeys(names, _too_late)
            self._names = {collection_id(name): name for name in names}
        if not shared.failed and self._process():
            return True
        # A failed event makes k4FWCore crash on the others in flight. So a threaded job is stopped
        # in order, and its last events get empty collections.
        return self.native.fail() and self._put_nothing()

    @_reported
    def finalize(self) -> None:
        if shared.failed:
            return
        self._check_job()
        if self._products:
            algorithm = self._products.algorithm
            algorithm.finalize()
            if text := counts_text(algorithm):
                algorithm.log.info("%s", text)

    @_reported
    def _process(self) -> None:
        self._check_job()
        if self._products:
            fetchers = dict(self._fetchers)
            made = self._products.make(Batch(1, Lazy(fetchers), self._names))
            fetchers |= self._expired
            self.native.put(
                [
                    (o, [part.records.tobytes() for part in made[o.name].values()])
                    for o in self._outputs
                ]
            )

    @_reported
    def _put_nothing(self) -> None:
        layouts = (SUBSET if o.is_subset else self._layout(o.type) for o in self._outputs)
        empty = ([b""] * len(layout.dtypes) for layout in layouts)
        self.native.put(list(zip(self._outputs, empty, strict=True)))

    def _check_job(self) -> None:
        if shared.interruption and (cause := shared.interruption() or self.native.fault()):
            raise RecoError(cause)

    def _check_input(self) -> None:
        """The Reader declares the collections that podio gives it, and passes over the others."""
        needed, shared.must_read = shared.must_read, set()
        if lost := sorted(needed.difference(self.native.upstream())):
            raise RecoError(
                f"this podio cannot read {', '.join(lost)}, so the output would lack them: use "
                "`k4dnnreco run`, or drop them with --IOSvc.outputCommands"
            )

    def _fetch(self, name: str) -> Collection:
        type_, is_subset, raw = self.native.fetch(name)
        dtypes = (SUBSET if is_subset else self._layout(type_)).dtypes
        makers = {
            key: partial(_one_event, content, dtype)
            for (key, dtype), content in zip(dtypes.items(), raw, strict=True)
        }
        return unpack(type_, Lazy(makers), is_subset)

    def _layout(self, type_: str) -> Layout:
        if type_ not in self._layouts:
            self._layouts[type_] = self._schema(type_).layout(type_)
        return self._layouts[type_]

    def _schema(self, type_: str) -> Schema:
        """Other datamodels build on EDM4hep's components. podio's own types need no definition."""
        types = (PARTICLE,) if type_.startswith("podio::") else (PARTICLE, type_)
        return Schema.of(filter(None, (json.loads(self.native.definition(t)) for t in types)))


def _too_late() -> Collection:
    raise RecoError("an earlier event's objects cannot be read any more: keep their arrays instead")


def _one_event(content: bytes, dtype: np.dtype[Any]) -> Buffer:
    records = np.frombuffer(content, dtype)
    return Buffer(np.array((0, len(records))), records)
