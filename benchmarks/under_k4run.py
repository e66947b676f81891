# SPDX-License-Identifier: Apache-2.0
"""Speed and memory under k4run, beside the peers' way.

usage: python benchmarks/under_k4run.py PEER.onnx FILE [EVENTS]

FILE is read as often as it takes to reach EVENTS, which is 100,000 by default. For DIS or
particle flow, which have no peer under k4run, give - for PEER.onnx.
"""

import json
import os
import sys
import tempfile
from pathlib import Path

from measure import Figure, run
from peer import Peer

from k4dnnreco import read

JETS_PER_EVENT = 2


def main(peer: Peer | None, sample: str, events: int, folder: Path) -> None:
    os.environ["RESULTS"] = str(results := folder / "results.json")
    os.environ["BLOCK"] = str(events // 20)
    inputs = [sample] * -(-events // len(read(sample)))
    files = ("--IOSvc.Input", *inputs, "--IOSvc.Output", folder / "out.root")
    theirs = [peer.seconds_per_jet() for _ in range(3) if peer]
    run("k4run", Path(__file__).with_name("timed_options.py"), "-n", events, *files)
    theirs += [peer.seconds_per_jet() for _ in range(3) if peer]

    blocks = json.loads(results.read_text())
    times = {name: Figure.of([1e3 * t for t, _ in rows[1:]]) for name, rows in blocks.items()}
    if peer:
        times["peer, inference"] = Figure.of([1e3 * JETS_PER_EVENT * t for t in theirs])
    for name, figure in times.items():
        label = "k4run's reading and writing" if name == "rest" else name
        print(f"{label:28}{figure:.3f} ms an event")
    if peer:
        ratio = times["peer, inference"].mean / times["tagging"].mean
        print(f"{'peer over tagging':28}{ratio:.1f}")
    memory = [megabytes for _, megabytes in blocks["rest"]]
    tenths = memory[len(memory) // 10 - 1 :: max(len(memory) // 10, 1)]
    print("MB after each tenth of the events:", *(f"{megabytes:.0f}" for megabytes in tenths))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        n_events = int(sys.argv[3]) if len(sys.argv) > 3 else 100_000
        main(
            None if sys.argv[1] == "-" else Peer(Path(sys.argv[1])),
            sys.argv[2],
            n_events,
            Path(scratch),
        )
