# SPDX-License-Identifier: Apache-2.0
"""Keep and drop commands, with the meaning that they have in k4FWCore."""

from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from typing import NamedTuple

from k4dnnreco.errors import RecoError, suggest


class Rule(NamedTuple):
    keep: bool
    by_type: bool
    pattern: str

    def matches(self, name: str, type_: str) -> bool:
        if self.by_type:
            return type_ == self.pattern
        return fnmatchcase(name, self.pattern.replace("[", "[[]"))


class Selection:
    """The default is to keep, and the last command that matches wins."""

    def __init__(self, commands: Iterable[str]) -> None:
        self._rules = [Rule(True, False, "*")]
        for command in commands:
            match command.split():
                case ["keep" | "drop" as verb, pattern]:
                    self._rules.append(Rule(verb == "keep", False, pattern))
                case ["keep" | "drop" as verb, "type", type_]:
                    self._rules.append(Rule(verb == "keep", True, type_))
                case _:
                    raise RecoError(
                        f"{command!r} is not an output command: write each in quotes, as "
                        "'keep PATTERN', 'drop PATTERN', 'keep type TYPE' or 'drop type TYPE'"
                    )

    def keeps(self, name: str, type_: str) -> bool:
        return self._deciding(name, type_).keep

    def asks_for(self, name: str, type_: str) -> bool:
        """Whether a collection is kept by more than `keep *`."""
        rule = self._deciding(name, type_)
        return rule.keep and rule.pattern != "*"

    def warnings(self, types: Mapping[str, str]) -> list[str]:
        """One for each command that matches none of these collections."""
        return [
            f"Warning   no collection matches the output command on {rule.pattern!r}. "
            + suggest(rule.pattern, set(types.values()) if rule.by_type else types)
            for rule in self._rules
            if not any(rule.matches(*item) for item in types.items())
        ]

    def _deciding(self, name: str, type_: str) -> Rule:
        return next(rule for rule in reversed(self._rules) if rule.matches(name, type_))
