# SPDX-License-Identifier: Apache-2.0
"""k4dnnreco evaluate-jets NTUPLE... [--model MODEL]"""

from k4dnnreco.errors import RecoError
from k4dnnreco.hosts.flags import Parser
from k4dnnreco.io.locations import expand
from k4dnnreco.jets.metrics import acceptances
from k4dnnreco.reports.jet_inputs import of_ntuples


def main(argv: list[str]) -> None:
    parser = Parser(
        prog="k4dnnreco evaluate-jets",
        description="Print a tagger's background acceptance at the usual working points.",
        add_help=True,
    )
    parser.add_argument("ntuples", nargs="+", help="files or globs from dump_jets.py")
    parser.add_argument("--model", default="", help="a name or a file [the detector's]")
    flags = parser.parse_args(argv)
    (tagged,) = of_ntuples(expand(flags.ntuples), [flags.model]).values()
    results = acceptances(tagged.scores, tagged.classes)
    if not results:
        raise RecoError("the ntuples need a signal and a background, such as b and c jets")
    print(*results, sep="\n")
