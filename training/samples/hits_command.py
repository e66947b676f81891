# SPDX-License-Identifier: Apache-2.0
"""k4dnnreco generate-hits FOLDER --compact XML --steering PY --process P --energy E ..."""

from pathlib import Path

from k4dnnreco.hosts.flags import Parser
from k4dnnreco.training.samples.command import add_sample_flags, energies
from k4dnnreco.training.samples.hits import PROCESSES, HitSample


def main(argv: list[str]) -> None:
    parser = Parser(
        prog="k4dnnreco generate-hits",
        description="Simulate e+e- events with DDSim. Run it again to resume or to extend.",
        add_help=True,
    )
    add_sample_flags(parser, "ddsim", 50, "ddsim")
    add = parser.add_argument
    add("--compact", type=Path, required=True, help="the geometry, such as k4geo's ILD_l5_v02.xml")
    add("--steering", type=Path, required=True, help="such as ILDConfig's ddsim_steer.py")
    add("--process", choices=PROCESSES, required=True, help="quark pairs, or ten of a particle")
    text = "GeV of the collision, or of each particle's momentum; or a range such as 30:200"
    add("--energy", type=energies, required=True, help=text)
    add("--boost", type=float, default=0.0, help="half the crossing angle, such as 0.007 [0]")
    add("--central", action="store_true", help="only events that count for the resolution")
    flags = parser.parse_args(argv)
    if not abs(flags.boost) < 0.1:
        parser.error(f"--boost is in radians, such as 0.007, not {flags.boost}")
    sample = HitSample(
        flags.folder,
        flags.compact,
        flags.seed,
        flags.ddsim,
        flags.steering.absolute(),
        flags.energy,
        flags.boost,
        flags.central,
    )
    sample.run([flags.process], flags.events, flags.chunk_events, flags)
