# SPDX-License-Identifier: Apache-2.0
"""Speed and memory of jet tagging without Key4hep, beside the peers' way.

usage: python benchmarks/standalone.py PEER.onnx FILE

FILE is an IDEA sample of some ten thousand events. PEER.onnx is made by benchmarks/peer.py.
"""

import os
import sys
import tempfile
from pathlib import Path

from measure import Figure, run, seconds
from peer import Peer

from k4dnnreco import JetClustering, ParTTagger, read

REPEATS = 5


def main(peer: Peer, sample: str, output: Path) -> None:
    events = read(sample)
    jets, tagger = events.apply(JetClustering()), ParTTagger()
    jets.apply(tagger)  # from here on, all columns are in memory
    n_jets = tagger.counts["jets"]
    theirs, ours, clustering = [], [], []
    for _ in range(REPEATS):
        theirs.append(peer.seconds_per_jet())
        ours.append(seconds(lambda: jets.apply(tagger)) / n_jets)
        clustering.append(seconds(lambda: events.apply(JetClustering())) / len(events))
    ratios = [a / b for a, b in zip(theirs, ours, strict=True)]
    print(f"{len(events)} events, {n_jets} jets")
    print(f"peer, inference            {Figure.of([1e3 * t for t in theirs]):.3f} ms a jet")
    print(f"features and inference     {Figure.of([1e3 * t for t in ours]):.3f} ms a jet")
    print(f"ratio                      {Figure.of(ratios):.1f}")
    print(f"clustering                 {Figure.of([1e3 * t for t in clustering]):.3f} ms an event")

    job = (sys.executable, "-m", "k4dnnreco", "run", "reco.py", "--IOSvc.Output", output)
    single = [run(*job, "--IOSvc.Input", sample, "-n", 1).seconds for _ in range(REPEATS)]
    print(f"job of one event           {Figure.of(single):.2f} s")
    os.environ["RESULTS"] = str(results := output.with_name("seconds"))
    job = (sys.executable, Path(__file__).with_name("timed_run.py"), *job[4:])
    for copies in (1, 10):
        usage = run(*job, "--IOSvc.Input", *[sample] * copies)
        print(
            f"job of {copies * len(events):7} events      {usage.seconds:.1f} s, "
            f"{usage.megabytes:.0f} MB; reading, writing and start-up are "
            f"{1 - float(results.read_text()) / usage.seconds:.0%} of it"
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Peer(Path(sys.argv[1])), sys.argv[2], Path(folder, "tagged.root"))
