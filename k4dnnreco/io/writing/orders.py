# SPDX-License-Identifier: Apache-2.0
"""The instructions for the ROOT process, and how they are carried out."""

import json
import re
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from k4dnnreco.edm.schema import Member, Struct
from k4dnnreco.errors import RecoError

_CPP_NAME = re.compile(r"[\w:<>, ]+", re.ASCII)


@dataclass
class Branch:
    """A new branch. Its entries are in a spool, or given as JSON values."""

    name: str
    type: str
    spool: str = ""
    values: list[Any] = field(default_factory=list)


@dataclass
class TableOrder:
    """A TTree or RNTuple of the output: the entries of `copied` without `dropped`, plus `added`."""

    name: str
    entries: int
    copied: list[tuple[str, int, int]] = field(default_factory=list)
    dropped: list[str] = field(default_factory=list)
    added: list[Branch] = field(default_factory=list)


@dataclass
class Orders:
    output: str
    is_rntuple: bool
    declarations: str
    tables: list[TableOrder]
    #: Objects that are not tables, by the file that they come from.
    others: dict[str, list[str]] = field(default_factory=dict)


def require_root() -> None:
    if find_spec("ROOT") is None:
        raise RecoError("writing needs ROOT with its Python bindings: pip install root==0.1a12")


def carry_out(orders: Orders, folder: Path, label: str) -> None:
    """ROOT gets a process of its own, so that no loaded dictionary clashes with the file's types."""
    path = folder / "orders.json"
    path.write_text(json.dumps(asdict(orders)))
    program = Path(__file__).with_name("root_process.py")
    result = subprocess.run(
        [sys.executable, "-P", program, path],
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
    )
    # ROOT reports a failed write or a bad basket on stderr, and carries on.
    faults = re.findall(r"^(?:SysError|Error|Fatal) in <.*?>: (.*)", result.stderr, re.MULTILINE)
    if faults or result.returncode:
        last_words = result.stderr.strip().splitlines() or [
            f"ROOT ended with status {result.returncode}"
        ]
        cause = (faults or last_words[-1:])[0].replace(orders.output, label)
        raise RecoError(f"cannot write {label}: {cause}")


def declarations(types: list[str], structs: Mapping[str, Struct]) -> str:
    """C++ for the structs in `types` and their members, with the checksums of the real classes."""
    declared: dict[str, str] = {}

    def declare(cpp_type: str) -> None:
        for name in re.findall(r"[\w:]+", cpp_type):
            if name in structs and name not in declared and "::" in name:
                for member in structs[name].members:
                    declare(member.type)
                declared[name] = _declaration(name, structs[name])

    for cpp_type in types:
        declare(cpp_type)
    return "\n".join(declared.values())


def _declaration(name: str, struct: Struct) -> str:
    namespace, _, short = name.rpartition("::")
    lines = list(map(_member, struct.members))
    if struct.version > 1:
        lines.append(f"static short Class_Version() {{ return {struct.version}; }}")
    return "\n".join([f"namespace {namespace} {{ struct {short} {{", *lines, "}; }"])


def _member(member: Member) -> str:
    """Names come from the file, so only what can be a C++ name reaches the interpreter."""
    if not _CPP_NAME.fullmatch(member.type + member.name):
        raise RecoError(
            f"the input describes a member that is not C++: {member.type} {member.name}"
        )
    cpp_type = f"std::array<{member.type}, {member.length}>" if member.length else member.type
    unit = re.match(r"\[[\w^/*. -]*\]", member.comment)
    return f"{cpp_type} {member.name};" + (f" // {unit[0]}" if unit else "")
