# SPDX-License-Identifier: Apache-2.0
"""Python algorithms as Gaudi configurables."""

from functools import cache
from typing import Any, cast

from k4dnnreco.algorithm import Algorithm
from k4dnnreco.errors import RecoError

try:
    from Configurables import K4DNNRecoPythonBridge as Bridge
except ImportError as error:
    raise RecoError(
        "k4run cannot find k4dnnreco's Gaudi plugin: build and install it with CMake "
        "(docs/key4hep.md), or use `k4dnnreco run`"
    ) from error

_algorithms: dict[str, Algorithm] = {}  # the one behind each configurable
_initial: dict[str, dict[str, Any]] = {}  # the values that each configurable started with


@cache
def configurable(algorithm_class: Any) -> Any:
    """The configurable class of a Python algorithm, with a flag for each of its properties."""
    declared = algorithm_class.properties()
    if clashes := declared.keys() & Bridge.getDefaultProperties().keys():
        raise RecoError(f"Gaudi has its own property {clashes.pop()}: choose another name")

    def __init__(self: Any, name: str = algorithm_class.__name__, **properties: Any) -> None:
        if name not in _algorithms:
            _algorithms[name] = algorithm_class(name)
        _initial[name] = _values(_algorithms[name])
        Bridge.__init__(self, name, **(_initial[name] | properties))

    members = {
        "__doc__": algorithm_class.__doc__,
        "__init__": __init__,
        "__slots__": {name: entry.default for name, entry in declared.items()},
        "_propertyDocDct": {name: entry.doc or name for name, entry in declared.items()},
    }
    return type(Bridge)(algorithm_class.__name__, (Bridge,), members)


def wrap(algorithm: Algorithm) -> Any:
    """The configurable that runs this very algorithm."""
    if algorithm.name in _algorithms:
        raise RecoError(f"two algorithms are called {algorithm.name}: give each its own name")
    _algorithms[algorithm.name] = algorithm
    return configurable(cast(Any, type(algorithm)))(algorithm.name)


def configured(name: str) -> Algorithm:
    """The algorithm of that name, with what the options file and the flags have set since."""
    algorithm, options = _algorithms[name], Bridge.allConfigurables[name]
    for key, value in _initial[name].items():
        if getattr(options, key) != value:
            setattr(algorithm, key, getattr(options, key))
    return algorithm


def _values(algorithm: Algorithm) -> dict[str, Any]:
    declared = algorithm.properties().items()
    return {key: type(entry.default)(getattr(algorithm, key)) for key, entry in declared}
