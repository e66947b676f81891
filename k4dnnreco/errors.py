# SPDX-License-Identifier: Apache-2.0
"""The errors that users are meant to read."""

import difflib
import sys
from collections.abc import Iterable


class RecoError(Exception):
    """A fault in the input or the configuration. The command line prints it as one line."""


class NoModelError(RecoError):
    """No model is valid for this input. A Job goes on without the algorithm, and says so."""


def report(message: str) -> None:
    print(f"k4dnnreco: error: {' '.join(message.splitlines())}", file=sys.stderr)


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence with the nearest spellings of `name`, or with what there is when none is near."""
    spellings = sorted(known)
    folded = [spelling.lower() for spelling in spellings]
    near = dict.fromkeys(difflib.get_close_matches(name.lower(), folded, n=3))
    matches = [spelling for low in near for spelling in spellings if spelling.lower() == low]
    if matches:
        return f"Did you mean {' or '.join(matches)}?"
    if not spellings:
        return "There is none to choose from."
    more = f" and {len(spellings) - 12} more" if len(spellings) > 12 else ""
    return f"Choose from: {', '.join(spellings[:12])}{more}."
