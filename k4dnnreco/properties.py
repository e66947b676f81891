# SPDX-License-Identifier: Apache-2.0
"""The properties of algorithms. Each is a `--Name.Property` flag under either host."""

import copy
import math
import numbers
import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self, overload

from k4dnnreco.errors import RecoError, suggest

if TYPE_CHECKING:
    from k4dnnreco.algorithm import Algorithm


class Property[T: (int, float, str)]:
    """A setting with the type of its default: int, float or str.

    There are no bools, since `k4run` reads `--Name.Flag False` as true. Use `choices`.
    """

    name: str

    def __init__(
        self,
        default: T,
        doc: str,
        *,
        choices: Sequence[str] = (),
        minimum: float = -math.inf,
        maximum: float = math.inf,
    ) -> None:
        if type(default) not in (int, float, str):
            raise TypeError(f"a property is an int, a float or a str, not {default!r}")
        self.default: T = default
        self.doc = f"{doc} ({', '.join(filter(None, choices))})" if choices else doc
        self.choices, self.minimum, self.maximum = choices, minimum, maximum

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    @overload
    def __get__(self, algorithm: None, owner: type) -> Self: ...
    @overload
    def __get__(self, algorithm: "Algorithm", owner: type) -> T: ...
    def __get__(self, algorithm: "Algorithm | None", owner: type) -> Any:
        return self if algorithm is None else self.value(algorithm)

    def __set__(self, algorithm: "Algorithm", value: Any) -> None:
        algorithm.settings[self.name] = self._checked(value, f"{algorithm.name}.{self.name}")

    def value(self, algorithm: "Algorithm") -> Any:
        return algorithm.settings.get(self.name, self.default)

    def _checked(self, value: Any, label: str) -> Any:
        if isinstance(self.default, str):
            if not isinstance(value, str | os.PathLike):
                raise RecoError(f"{label} must be text, not {value!r}")
            if self.choices and value not in self.choices:
                raise RecoError(f"{label} cannot be {value!r}. {suggest(str(value), self.choices)}")
            return os.fspath(value)
        is_int = isinstance(self.default, int)
        if not isinstance(value, numbers.Integral if is_int else numbers.Real):
            raise RecoError(f"{label} must be a {'whole ' * is_int}number, not {value!r}")
        if not (math.isfinite(value) and float(value) >= self.minimum):
            bound = f" and at least {self.minimum:g}" if math.isfinite(self.minimum) else ""
            raise RecoError(f"{label} must be finite{bound}, not {value}")
        if float(value) > self.maximum:
            raise RecoError(f"{label} must be at most {self.maximum:g}, not {value}")
        return int(value) if isinstance(value, numbers.Integral) and is_int else float(value)


class Input(Property[str]):
    """The name of a collection that an algorithm reads.

    Left empty, it is the latest collection of the job with this `role`, or the detector's.
    An `optional` one may be absent unless the user names it: test `name in batch`.
    """

    def __init__(
        self, type_: str, doc: str, *, default: str = "", role: str = "", optional: bool = False
    ) -> None:
        super().__init__(default, doc)
        self.type, self.role, self.optional = type_, role, optional

    def value(self, algorithm: "Algorithm") -> Any:
        return algorithm.resolved.get(self.name) or super().value(algorithm)


class Output(Property[str]):
    """The name of a collection that an algorithm makes. `parameters` is for a ParticleID.

    With `as_detector`, the detector's name for its `role` takes the place of the default.
    """

    def __init__(
        self,
        type_: str,
        doc: str,
        *,
        default: str,
        role: str = "",
        subset: bool = False,
        parameters: Sequence[str] = (),
        as_detector: bool = False,
    ) -> None:
        super().__init__(default, doc)
        self.as_detector = as_detector
        self.type, self.role, self.subset, self.parameters = type_, role, subset, parameters

    def value(self, algorithm: "Algorithm") -> Any:
        name = super().value(algorithm)
        if self.as_detector and name == self.default:
            name = algorithm.detectors_names.get(self.role) or name
        return OutputName(name, algorithm, self.name)

    def like(self, **changes: Any) -> Self:
        """A copy with another `type` or other `parameters`, for `Algorithm.declared_outputs`."""
        changed = copy.copy(self)
        vars(changed).update(changes)
        return changed


class OutputName(str):
    """Remembers whose output it is, so that `tags.Input = jets.Output` follows later flags."""

    __slots__ = ("algorithm", "property")
    algorithm: "Algorithm"
    property: str

    def __new__(cls, text: str, algorithm: "Algorithm", property_: str) -> Self:
        name = super().__new__(cls, text)
        name.algorithm, name.property = algorithm, property_
        return name

    def latest(self) -> str:
        return str(getattr(self.algorithm, self.property))
