# SPDX-License-Identifier: Apache-2.0
"""Speed of particle flow on one thread, beside the paper's network on torch_geometric.

usage: python benchmarks/particle_flow.py FILE...

The files hold Z -> uds events with hits and tracks. It needs torch_cluster, for GravNetConv.
"""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
from measure import Figure, run, seconds
from torch_geometric.nn import GravNetConv

from k4dnnreco import GravNetPF, read
from k4dnnreco.pflow.event import Event
from k4dnnreco.pflow.flow import Flow, paper_features
from k4dnnreco.training.pflow import paper
from k4dnnreco.training.pflow.recipes import RECIPES, Network

REPEATS, PEER_EVENTS = 3, 100
PAPER = RECIPES["paper"]


class Peer(torch.nn.Module):
    """torch_geometric's layer in the place of ours. It searches its own neighbours."""

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.layer = GravNetConv(inputs, paper.WIDTH, 4, 22, PAPER.settings.k)

    def forward(self, nodes, *_):
        return self.layer(nodes)


def peer_seconds(events: list[Event]) -> list[float]:
    """Of the network alone, without its inputs, the clustering or any energy."""
    network = Network(PAPER, 4).eval()
    blocks = [network[f"block{i}"] for i in range(PAPER.settings.blocks)]
    for block in blocks:
        block.gravnet = Peer(block.width)
    flow, times = Flow(network, PAPER.settings), []
    for hits, tracks in events:
        in_time, stiff = PAPER.settings.cuts(Event(hits, tracks))
        features = torch.from_numpy(paper_features(flow.nodes(Event(hits[in_time], tracks[stiff]))))

        @torch.inference_mode()
        def forward(features=features):
            state, _ = network["embed"](features)
            for block in blocks:
                state, _ = block(state, None, None)

        times.append(seconds(forward))
    return times


def main(files: list[str], output: Path) -> None:
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    sample, algorithm = read(files, n=PEER_EVENTS), GravNetPF()
    sample.apply(algorithm)  # from here on, all columns are in memory
    events = [event for batch in sample.batches for event in algorithm.read(batch).events()]
    start = [seconds(lambda: read(files, n=0).apply(GravNetPF())) for _ in range(2)]
    peer_seconds(events[:3])
    ours, theirs = [], []
    for _ in range(REPEATS):
        theirs.append(1e3 * np.mean(peer_seconds(events)))
        ours.append(
            1e3 * seconds(lambda: [algorithm.execute(b) for b in sample.batches]) / len(events)
        )
    hits = np.mean([len(event.hits) for event in events])
    print(f"{len(events)} events of {hits:.0f} hits, ms each")
    print(f"GravNetPF            {Figure.of(ours):.2f}, after a start of {1e3 * min(start):.0f}")
    ratio = Figure.of([a / b for a, b in zip(theirs, ours, strict=True)])
    print(f"the paper's network  {Figure.of(theirs):.1f}, ratio {ratio:.2f}")
    if "PandoraCpuSeconds" in sample.collections:
        stored = 1e3 * np.mean(sample.arrays("PandoraCpuSeconds"))
        print(
            f"Pandora, as stored   {stored:.0f}, ratio {Figure.of([stored / t for t in ours]):.1f}"
        )

    job = (sys.executable, "-m", "k4dnnreco", "run", "reco.py", "--IOSvc.Output", output)
    single = [run(*job, "--IOSvc.Input", files[0], "-n", 1).seconds for _ in range(3)]
    usage = run(*job, "--IOSvc.Input", *files)
    print(f"job of one event     {Figure.of(single):.2f} s")
    print(f"job of {len(read(files))} events    {usage.seconds:.1f} s, {usage.megabytes:.0f} MB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(sys.argv[1:], Path(folder, "particles.root"))
