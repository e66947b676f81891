# SPDX-License-Identifier: Apache-2.0
"""The instructions for the ROOT process, and how they are carried out."""

import json
import re
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import fsspec

from k4dnnreco.edm.collection import collection_id
from k4dnnreco.edm.schema import Member, Struct
from k4dnnreco.errors import RecoError
from k4dnnreco.io.locations import is_url
from k4dnnreco.io.staging import Staging

_CPP_NAME = re.compile(r"[\w:<>, ]+", re.ASCII)


@dataclass
class Branch:
    """A new branch. Its entries are in a spool, or given as JSON values."""

    name: str
    type: str
    spool: str = ""
    values: list[Any] = field(default_factory=list)
    parse_as: str = ""  #: another type with the same memory layout, which `values` are given in


@dataclass
class TableOrder:
    """A TTree or RNTuple of the output: the entries of `copied` without `dropped`, plus `added`."""

    name: str
    entries: int
    copied: list[tuple[str, int, int]] = field(default_factory=list)
    dropped: list[str] = field(default_factory=list)
    added: list[Branch] = field(default_factory=list)

    def append(self, path: str, start: int, stop: int) -> None:
        self.copied.append((path, start, stop))
        self.entries += stop - start

    def replace(self, branches: list[Branch]) -> None:
        """Add branches, in the place of any that have their names."""
        self.dropped += [branch.name for branch in branches]
        self.added += branches


@dataclass
class Orders:
    is_rntuple: bool
    declarations: str
    tables: list[TableOrder]
    #: Objects that are not categories, and the files that have them.
    others: list[str] = field(default_factory=list)
    others_from: list[str] = field(default_factory=list)
    update: bool = False  #: whether the tables go into an output that exists


def require_root() -> None:
    if find_spec("ROOT") is None:
        raise RecoError("writing needs ROOT with its Python bindings: pip install root==0.1a12")


def local_copy(location: str, folder: Path) -> str:
    """A remote input is fetched first, since ROOT's builds differ in the protocols they have."""
    if not is_url(location):
        return str(Path(location).resolve())
    copy = folder / f"input-{collection_id(location)}.root"
    if not copy.exists():
        system, path = fsspec.url_to_fs(location)
        system.get_file(path, str(copy))
    return str(copy)


def carry_out(orders: Orders, staging: Staging) -> None:
    """ROOT gets a process of its own, so no loaded dictionary clashes with the file's types."""
    result = subprocess.run(
        [sys.executable, "-P", Path(__file__).with_name("root_process.py"), staging.file],
        input=json.dumps(orders, default=vars),
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
    )
    # ROOT reports a failed write or a bad basket on stderr, and carries on.
    faults = re.findall(r"^(?:SysError|Error|Fatal) in <.*?>: (.*)", result.stderr, re.MULTILINE)
    if faults or result.returncode:
        faults += re.findall(r"^k4dnnreco: (.*)", result.stderr, re.MULTILINE)
        faults.append(f"ROOT ended with status {result.returncode}")
        is_short = faults[0].startswith("error writing all requested bytes")
        cause = "the disk or the quota is full" if is_short else faults[0]
        raise RecoError(f"cannot write {staging.output}: {cause}")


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
