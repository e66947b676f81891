# SPDX-License-Identifier: Apache-2.0
"""k4dnnreco evaluate-jets NTUPLE... [--model MODEL]"""

import numpy as np

from k4dnnreco.errors import RecoError
from k4dnnreco.hosts.flags import Parser
from k4dnnreco.io.locations import expand
from k4dnnreco.jets.labels import CLASSES
from k4dnnreco.jets.metrics import acceptances
from k4dnnreco.jets.tagger import TaggerModel
from k4dnnreco.training.jets.data import Jets


def main(argv: list[str]) -> None:
    parser = Parser(
        prog="k4dnnreco evaluate-jets",
        description="Print a tagger's background acceptance at the usual working points.",
        add_help=True,
    )
    parser.add_argument("ntuples", nargs="+", help="files or globs from dump_jets.py")
    parser.add_argument("--model", default="idea_jets", help="a name or a file [%(default)s]")
    flags = parser.parse_args(argv)
    model, jets = TaggerModel(flags.model), Jets.load(expand(flags.ntuples))
    scores = np.zeros((len(jets), len(CLASSES)), np.float32)
    columns = [list(CLASSES).index(flavour) for flavour in model.card["classes"]]
    scores[:, columns] = model.probabilities(jets.offsets, jets.values)
    results = acceptances(scores, jets.classes)
    if not results:
        raise RecoError("the ntuples need a signal and a background, such as b and c jets")
    print(*results, sep="\n")
