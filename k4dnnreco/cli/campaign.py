# SPDX-License-Identifier: Apache-2.0
"""k4dnnreco campaign OPTIONS --inputs GLOB --output-dir DIR [flags]"""

from pathlib import Path

from k4dnnreco.campaign import driver
from k4dnnreco.campaign.cluster import add_cluster_flags
from k4dnnreco.hosts.flags import Parser, above_zero


def main(argv: list[str]) -> None:
    parser = Parser(
        prog="k4dnnreco campaign",
        description="Run an options file on each input. Run it again to resume.",
        epilog="Other flags, such as --JetClustering.NJets 4, go to every job.",
        add_help=True,
    )
    add = parser.add_argument
    add("options", help="such as reco.py")
    add("--inputs", nargs="+", default=[], metavar="FILE", help="files, globs or URLs")
    add("--input-list", type=Path, action="append", default=[], metavar="FILE", help="one a line")
    add("--output-dir", type=Path, required=True, metavar="DIR", help="for outputs and the record")
    add("--retries", type=int, choices=range(10), default=2, metavar="N", help="[%(default)s]")
    add("--hours", type=above_zero, default=24, help="after which a job fails [%(default)s]")
    add_cluster_flags(parser)
    driver.run(*parser.parse_known_args(argv))
