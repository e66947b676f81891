# SPDX-License-Identifier: Apache-2.0
"""The JSON file that weaver writes beside a model."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from k4dnnreco.edm.ragged import Array
from k4dnnreco.errors import RecoError

LONGEST = 10_000  #: of a padded list
_DEFAULTS = {"replace_inf_value": 0, "lower_bound": -5, "upper_bound": 5, "pad": 0}


@dataclass(frozen=True)
class Tensor:
    """One input of the network, of shape [jets, variables, particles]."""

    variables: tuple[str, ...]
    shortest: int
    longest: int
    constants: dict[str, Array]  #: by the keys of `var_infos`, for each variable

    @classmethod
    def of(cls, entry: dict[str, Any]) -> "Tensor":
        variables = tuple(map(str, entry["var_names"]))
        keys = ("var_length",) * 2 if "var_length" in entry else ("min_length", "max_length")
        shortest, longest = (int(entry[key]) for key in keys)
        if not (variables and 0 <= shortest <= longest <= LONGEST and longest):
            raise ValueError(f"an input needs variables, and a length from 1 to {LONGEST}")
        infos = [_DEFAULTS | entry["var_infos"][name] for name in variables]
        constants = {
            key: np.array([float(info[key]) for info in infos], np.float32)
            for key in ("median", "norm_factor", *_DEFAULTS)
        }
        return cls(variables, shortest, longest, constants)

    def scaled(self, columns: list[Array]) -> Array:
        """A row for each particle, and then one of padding."""
        constants = self.constants
        with np.errstate(over="ignore", invalid="ignore"):
            values = np.column_stack(columns).astype(np.float32)
            values = np.where(np.isfinite(values), values, constants["replace_inf_value"])
            values = (values - constants["median"]) * constants["norm_factor"]
        values = values.clip(constants["lower_bound"], constants["upper_bound"])
        return np.vstack([values, constants["pad"]])


def read_preprocessing(path: Path) -> tuple[list[str], dict[str, Tensor]]:
    """The classes, and the inputs by name."""
    try:
        table = json.loads(path.read_bytes())
        tensors = {name: Tensor.of(table[name]) for name in table["input_names"]}
        return list(map(str, table["output_names"])), tensors
    except KeyError as error:
        raise RecoError(f"{path} is no preprocessing file of weaver: it lacks {error}") from error
    except (ValueError, TypeError) as error:
        raise RecoError(f"{path} is no preprocessing file of weaver: {error}") from error
