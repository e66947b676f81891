# SPDX-License-Identifier: Apache-2.0
"""Checking what a TOML or JSON file holds against type annotations."""

import dataclasses
import types
import typing
from typing import Any

from k4dnnreco.errors import suggest


def typed(value: Any, wanted: Any, key: str) -> Any:
    """`value` as the type `wanted`, or a ValueError that names its `key`."""
    origin, arguments = typing.get_origin(wanted), typing.get_args(wanted)
    if origin in (types.UnionType, typing.Union):
        return typed(value, arguments[0], key)
    if dataclasses.is_dataclass(wanted) and isinstance(wanted, type) and isinstance(value, dict):
        fields = {entry.name: entry for entry in dataclasses.fields(wanted)}
        for name in value.keys() - fields.keys():
            raise ValueError(f"unknown key {name!r}. {suggest(name, fields)}")
        for name, entry in fields.items():
            if name not in value and entry.default is entry.default_factory:
                raise ValueError(f"{key} needs the key {name!r}")
        return wanted(
            **{name: typed(item, fields[name].type, name) for name, item in value.items()}
        )
    if origin is tuple and isinstance(value, list):
        if arguments[-1] is ... or len(value) == len(arguments):
            return tuple(typed(item, arguments[0], key) for item in value)
        raise ValueError(f"{key} needs {len(arguments)} values")
    if origin is dict and isinstance(value, dict):
        return {name: typed(item, arguments[1], name) for name, item in value.items()}
    if origin is typing.Literal and value not in arguments:
        raise ValueError(f"{key} cannot be {value!r}. {suggest(str(value), arguments)}")
    if origin is typing.Literal or type(value) is wanted or (wanted, type(value)) == (float, int):
        return value
    raise ValueError(f"{key} cannot be {value!r}")
