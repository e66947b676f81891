# SPDX-License-Identifier: Apache-2.0
"""The base of all algorithms. They know no file, no Gaudi and no ROOT."""

import json
import logging
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from k4dnnreco import __version__
from k4dnnreco.detectors import Detector
from k4dnnreco.edm import PARTICLE_ID, Batch, Collection
from k4dnnreco.edm.collection import collection_id
from k4dnnreco.errors import NoModelError, RecoError, suggest
from k4dnnreco.properties import Input, Output, OutputName, Property


@dataclass
class Context:
    """What an algorithm can know at start-up, of the input and of the algorithms before it."""

    detector: Detector | None
    types: dict[str, str]  #: of the collections so far; empty where a C++ algorithm does not say
    roles: dict[str, str]  #: the collection to use as "particles", "jets" and so on
    metadata: dict[str, list[Any]] = field(default_factory=dict)
    output_file: Path | None = None  #: for an algorithm that writes the job's output itself
    #: False if algorithms that do not declare their outputs may add collections.
    complete: bool = True
    lookup: Callable[[str], list[Any] | None] | None = None  #: finds what C++ algorithms have set
    geometry: str = ""  #: the exact detector model, where the input names it
    unmade: dict[str, str] = field(default_factory=dict)  #: by role, who was left out

    def collection_metadata(self, collection: str, key: str) -> list[Any] | None:
        """Such as a collection's "CellIDEncoding" or "ParameterNames". Always a list, or None."""
        name = f"{collection}__{key}"
        return self.lookup(name) if self.lookup else self.metadata.get(name)

    def required_detector(self) -> Detector:
        if self.detector is None:
            raise NoModelError(
                "the detector was not recognised: give its name or file with --detector"
            )
        return self.detector

    def default_model(self, task: str, owner: str, manual: str) -> str:
        """The detector's model. `manual` is the page on training one for the algorithm `owner`."""
        detector = self.required_detector()
        if not (name := detector.models.get(task)):
            raise NoModelError(
                f"there is no model for {detector.name}: train one (see {manual}) and give it "
                f"with --{owner}.Model"
            )
        return name

    def own_output(self, owner: str) -> Path:
        """The job's output file, for the algorithm `owner` to write."""
        if self.output_file is None:
            raise RecoError(f"{owner} writes the job's output: schedule it with write_events=False")
        return self.output_file

    def copy(self) -> "Context":
        tables = ("types", "roles", "metadata", "unmade")
        return replace(self, **{name: getattr(self, name).copy() for name in tables})


class Algorithm:
    """Maps a Batch of any number of events to new collections.

    A subclass declares Property, Input and Output attributes, and implements `execute`.
    """

    def __init__(self, name: str | None = None, **properties: Any) -> None:
        self.name = name or type(self).__name__
        self.settings: dict[str, Any] = {}  #: the properties that were set
        self.resolved: dict[str, str] = {}  #: the inputs of the current job
        self.detectors_names: dict[str, str] = {}  #: of its collections, by role
        self.absent: set[str] = set()  #: optional ones that were not there at start-up
        self.counts: Counter[str] = Counter()  #: shown in the job's summary
        self.provenance: dict[str, str] = {}  #: added to the job's record
        self.notes: list[str] = []  #: warnings that the job prints at start-up
        #: To store with each output, as lists of str, int or float. Add to it in `initialize`.
        self.metadata: dict[str, dict[str, list[Any]]] = {}
        self.log = logging.getLogger(self.name)  #: under k4run, this writes through Gaudi
        self.log.setLevel(logging.INFO)
        for key, value in properties.items():
            self._check_property(key)
            setattr(self, key, value)

    def __setattr__(self, key: str, value: Any) -> None:
        if key[0].isupper() or key.lower() in map(str.lower, self.properties()):
            self._check_property(key)
        super().__setattr__(key, value)

    def initialize(self, context: Context) -> None:
        """Runs once before the first event. Input names are known by now."""

    def execute(self, batch: Batch) -> Mapping[str, Collection]:
        """The new collections by name. No result may depend on how events are batched."""
        raise NotImplementedError

    def finalize(self) -> None:
        """Runs once after the last event of a job that succeeds."""

    @classmethod
    def properties(cls) -> dict[str, Property[Any]]:
        members = {
            name: value for base in reversed(cls.__mro__) for name, value in vars(base).items()
        }
        return {name: value for name, value in members.items() if isinstance(value, Property)}

    @property
    def inputs(self) -> list[str]:
        """The collections that it reads by name, once prepared. Optional ones may be absent."""
        return list(dict.fromkeys(filter(None, self.resolved.values())))

    @property
    def outputs(self) -> dict[str, Output]:
        return {str(name): declared for name, declared in self.declared_outputs()}

    def declared_outputs(self) -> Iterator[tuple[str, Output]]:
        """Each output's name and kind. Override it where these depend on the job."""
        for key, declared in self.properties().items():
            if isinstance(declared, Output):
                yield getattr(self, key), declared

    def prepare(self, context: Context) -> dict[str, list[Any]]:
        """Check the configuration, initialise, and add the outputs to `context`.

        Returns the metadata to store with the outputs.
        """
        self.counts.clear()
        self.notes.clear()
        self.resolved, self.absent = {}, set()
        self.detectors_names = vars(context.detector.collections) if context.detector else {}
        try:
            self.resolved = {
                key: self._resolve(declared, context)
                for key, declared in self.properties().items()
                if isinstance(declared, Input)
            }
            self.metadata = {name: {} for name in self.outputs}
            self.initialize(context)
        except NoModelError:
            context.unmade |= {each.role: self.name for each in self.outputs.values() if each.role}
            raise
        metadata: dict[str, list[Any]] = {}
        for name, declared in self.declared_outputs():
            self._claim(str(name), declared, context)
            own = {"k4dnnreco": [self.record(context)]}
            if declared.type == PARTICLE_ID and not declared.subset:
                own |= self._pid_metadata(name, declared, context, metadata)
            own |= self.metadata.get(name, {})
            metadata |= {f"{name}__{key}": list(values) for key, values in own.items()}
        context.metadata |= metadata
        return metadata

    def record(self, context: Context) -> str:
        """How this algorithm's outputs were made, as JSON."""
        record = {
            "version": __version__,
            "algorithm": type(self).__name__,
            "name": self.name,
            "detector": context.detector.name if context.detector else None,
            "properties": {key: getattr(self, key) for key in self.properties()},
        }
        return json.dumps(record | self.provenance)

    def _check_property(self, key: str) -> None:
        if key not in self.properties():
            raise RecoError(
                f"{self.name} has no property {key!r}. {suggest(key, self.properties())}"
            )

    def _resolve(self, declared: Input, context: Context) -> str:
        given = declared.value(self)
        name: str = given.latest() if isinstance(given, OutputName) else given
        name = name or context.roles.get(declared.role, "")
        if given and declared.role and context.roles.get(declared.role) not in context.types:
            context.roles[declared.role] = name  # later algorithms need not be told again
        flag = f"{self.name}.{declared.name}"
        if name in context.types:
            if declared.type and context.types[name] not in (declared.type, ""):
                raise RecoError(
                    f"{flag} needs {declared.type}, but {name} is {context.types[name]}"
                )
        elif declared.optional and not given:
            self.absent.add(name)
        elif not given and declared.role in context.unmade:
            raise NoModelError(f"it needs the {declared.role} of {context.unmade[declared.role]}")
        elif context.complete or not name:
            fitting = [n for n, type_ in context.types.items() if declared.type in (type_, "")]
            cause = f"the input has no collection {name!r}" if name else "it has no default here"
            raise RecoError(f"{flag}: {cause}. {suggest(name, fitting)}")
        return name

    def _claim(self, name: str, declared: Output, context: Context) -> None:
        flag = f"{self.name}.{declared.name}"
        if not re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII):
            raise RecoError(f"{flag} must be a letter, then letters, digits and _, not {name!r}")
        if name in context.types:
            raise RecoError(f"the collection {name} already exists: choose another with --{flag}")
        context.types[name] = declared.type
        if declared.role:
            context.roles[declared.role] = name

    def _pid_metadata(
        self, name: str, declared: Output, context: Context, pending: dict[str, list[Any]]
    ) -> dict[str, list[Any]]:
        """EDM4hep's PIDHandler refuses two collections with one algorithm name."""
        known = context.metadata | pending
        taken = [known.get(f"{other}__AlgoName") for other in context.types if other != name]
        algorithm = f"{self.name}_{name}" if [self.name] in taken else self.name
        signed_hash = (collection_id(algorithm) + 2**31) % 2**32 - 2**31
        return {
            "AlgoName": [algorithm],
            "AlgoType": [signed_hash],
            "ParameterNames": list(declared.parameters),
        }
