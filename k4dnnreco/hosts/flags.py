# SPDX-License-Identifier: Apache-2.0
"""The flags of `k4dnnreco run`. They are spelt as those of `k4run`."""

import argparse
import math
import sys
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from k4dnnreco.algorithm import Algorithm
from k4dnnreco.errors import RecoError, suggest


class Parser(argparse.ArgumentParser):
    """Reports a mistake in one line."""

    def __init__(self, add_help: bool = False, **options: Any) -> None:
        super().__init__(add_help=add_help, allow_abbrev=False, **options)
        self.flags: list[str] = []

    def error(self, message: str) -> NoReturn:
        raise RecoError(message)

    def add_property(self, group: Any, owner: str, name: str, **options: Any) -> None:
        """`--Owner.Name`, and the unlisted `--Name.Owner`."""
        self.flags.append(flag := f"--{owner}.{name}")
        options.setdefault("dest", flag)
        group.add_argument(flag, **options)
        hidden = {"help": argparse.SUPPRESS, "default": argparse.SUPPRESS}
        group.add_argument(f"--{name}.{owner}", **(options | hidden))


def positive(text: str) -> int:
    """A flag's type."""
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be at least 1, not {text}")
    return int(text)


def above_zero(text: str) -> float:
    """A flag's type."""
    if not 0 < float(text) < math.inf:
        raise argparse.ArgumentTypeError(f"must be above 0, not {text}")
    return float(text)


def ending(*suffixes: str) -> Callable[[str], str]:
    """An output flag's type. The ending keeps `--output *.root` from writing over an input."""

    def path(text: str) -> str:
        if not text.lower().endswith(suffixes):
            raise argparse.ArgumentTypeError(f"must end in {suffixes[0]}, unlike {text}")
        return text

    return path


html_path, model_path = ending(".html", ".htm"), ending(".onnx")


def add_file_flags(parser: Parser) -> Any:
    group = parser.add_argument_group("job")
    inputs = "files, globs or URLs, read in this order"
    parser.add_property(
        group, "IOSvc", "Input", dest="inputs", nargs="+", metavar="FILE", help=inputs
    )
    output = "appears only if the job succeeds"
    parser.add_property(group, "IOSvc", "Output", dest="output", metavar="FILE", help=output)
    add_detector_flag(group)
    parser.flags.append("--detector")
    return group


def add_detector_flag(group: Any) -> None:
    group.add_argument(
        "--detector", metavar="D", help="a name or a TOML file; by default told from the input"
    )


def apply_flags(
    program: str, algorithms: Sequence[Algorithm], argv: list[str]
) -> argparse.Namespace:
    """Set the algorithms' properties from the command line, and return the job's own flags."""
    parser = Parser(
        prog=program,
        usage="%(prog)s --IOSvc.Input FILE [FILE ...] --IOSvc.Output FILE [flags]",
        add_help=True,
        formatter_class=lambda prog: argparse.HelpFormatter(prog, max_help_position=42),
    )
    _add_job_flags(parser)
    for algorithm in algorithms:
        group = parser.add_argument_group(
            algorithm.name, (algorithm.__doc__ or "").partition("\n")[0]
        )
        for name, declared in algorithm.properties().items():
            value, kind = getattr(algorithm, name), type(declared.default)
            text = declared.doc + (f" [{value}]" if value != "" else "")
            options = {"type": kind, "metavar": {int: "N", float: "X", str: "NAME"}[kind]}
            parser.add_property(
                group, algorithm.name, name, help=text.replace("%", "%%"), **options
            )
    flags, unknown = parser.parse_known_args(argv)
    for word in unknown:
        if not word.startswith("-"):
            raise RecoError(f"unexpected argument {word!r}: input files follow --IOSvc.Input")
        flag = word.partition("=")[0]
        raise RecoError(f"there is no flag {flag}. {suggest(flag, parser.flags)}")
    for algorithm in algorithms:
        for name in algorithm.properties():
            if (value := getattr(flags, f"--{algorithm.name}.{name}")) is not None:
                setattr(algorithm, name, value)
    if flags.first < 0 or flags.num_events < -1 or flags.batch_size < 0:
        raise RecoError("-n, --IOSvc.FirstEventEntry and --batch-size cannot be negative")
    if flags.num_events == -1:
        flags.num_events = sys.maxsize
    return flags


def _add_job_flags(parser: Parser) -> None:
    group = add_file_flags(parser)
    number = {"type": int, "metavar": "N"}
    group.add_argument("-n", "--num-events", default=-1, help="events to process [all]", **number)
    first = "events to skip, counted over all inputs [0]"
    parser.add_property(
        group, "IOSvc", "FirstEventEntry", dest="first", default=0, help=first, **number
    )
    parser.add_property(
        group,
        "IOSvc",
        "outputCommands",
        dest="commands",
        nargs="+",
        default=[],
        metavar="CMD",
        help="such as 'drop *' 'keep Durham*' 'keep type T'; the last match wins [keep *]",
    )
    group.add_argument("--batch-size", default=0, help="events at a time [by their size]", **number)
    group.add_argument(
        "--summary", type=ending(".json"), metavar="FILE.json", help="the job's counts"
    )
    parser.flags += ["--num-events", "--batch-size", "--summary"]
