# SPDX-License-Identifier: Apache-2.0
"""Keep and drop commands, with the meaning that they have in k4FWCore."""

from collections.abc import Iterable
from fnmatch import fnmatchcase

from k4dnnreco.errors import RecoError


class Selection:
    """The default is to keep, and the last command that matches wins."""

    def __init__(self, commands: Iterable[str]) -> None:
        self._rules: list[tuple[bool, bool, str]] = []
        for command in commands:
            match command.split():
                case ["keep" | "drop" as verb, pattern]:
                    self._rules.append((verb == "keep", False, pattern.replace("[", "[[]")))
                case ["keep" | "drop" as verb, "type", type_]:
                    self._rules.append((verb == "keep", True, type_))
                case _:
                    raise RecoError(
                        f"{command!r} is not an output command: write each in quotes, as "
                        "'keep PATTERN', 'drop PATTERN', 'keep type TYPE' or 'drop type TYPE'"
                    )

    def keeps(self, name: str, type_: str) -> bool:
        for keep, by_type, pattern in reversed(self._rules):
            if type_ == pattern if by_type else fnmatchcase(name, pattern):
                return keep
        return True
