# SPDX-License-Identifier: Apache-2.0
"""k4dnnreco generate FOLDER --card CARD --events N --seed S"""

import os
from pathlib import Path

from k4dnnreco.hosts.flags import Parser, above_zero, positive
from k4dnnreco.training.samples.chunks import Range
from k4dnnreco.training.samples.higgs import DECAYS, HiggsSample


def add_sample_flags(
    parser: Parser, program: str, chunk_events: int, flag: str = "delphes"
) -> None:
    add = parser.add_argument
    add("folder", type=Path)
    add("--events", type=positive, required=True, help="of each process")
    add("--seed", type=int, required=True, help="samples with different seeds are independent")
    add("--workers", type=positive, default=len(os.sched_getaffinity(0)), help="[one a core]")
    add("--chunk-events", type=positive, default=chunk_events, help="in each file [%(default)s]")
    add(f"--{flag}", default=program, help="the program [%(default)s]")


def energies(text: str) -> Range:
    """A flag's type: a number, or a range such as 5:18."""
    limits = [above_zero(part) for part in text.split(":", 1)]
    return min(limits), max(limits)


def main(argv: list[str]) -> None:
    parser = Parser(
        prog="k4dnnreco generate",
        description="Generate ZH -> nunu + jets at 240 GeV. Run it again to resume or to extend.",
        add_help=True,
    )
    add_sample_flags(parser, "DelphesPythia8", 1000)
    add = parser.add_argument
    add("--card", type=Path, required=True, help="such as Delphes' cards/delphes_card_IDEA.tcl")
    add(
        "--decays", nargs="+", choices=DECAYS, default=list(DECAYS), help="of the Higgs boson [all]"
    )
    flags = parser.parse_args(argv)
    sample = HiggsSample(flags.folder, flags.card, flags.seed, flags.delphes)
    decays = list(dict.fromkeys(flags.decays))
    sample.run(decays, flags.events, flags.chunk_events, flags.workers)
