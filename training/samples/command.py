# SPDX-License-Identifier: Apache-2.0
"""k4dnnreco generate FOLDER --card CARD --events N --seed S"""

import os
from pathlib import Path

from k4dnnreco.hosts.flags import Parser, positive
from k4dnnreco.training.samples.cards import DECAYS
from k4dnnreco.training.samples.generate import Generator


def main(argv: list[str]) -> None:
    parser = Parser(
        prog="k4dnnreco generate",
        description="Generate ZH -> nunu + jets at 240 GeV. Run it again to resume or to extend.",
        add_help=True,
    )
    add = parser.add_argument
    add("folder", type=Path)
    add("--card", type=Path, required=True, help="such as Delphes' cards/delphes_card_IDEA.tcl")
    add("--events", type=positive, required=True, help="for each decay")
    add("--seed", type=int, required=True, help="samples with different seeds are independent")
    add(
        "--decays", nargs="+", choices=DECAYS, default=list(DECAYS), help="of the Higgs boson [all]"
    )
    add("--workers", type=positive, default=len(os.sched_getaffinity(0)), help="[one a core]")
    add("--chunk-events", type=positive, default=1000, help="in each file [%(default)s]")
    add("--delphes", default=Generator.program, help="the program [%(default)s]")
    flags = parser.parse_args(argv)
    generator = Generator(flags.folder, flags.card, flags.seed, flags.delphes)
    decays = list(dict.fromkeys(flags.decays))
    files = generator.run(decays, flags.events, flags.chunk_events, flags.workers)
    print(f"{flags.folder} holds {flags.events} events of each decay, in {len(files)} files")
