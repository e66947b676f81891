# SPDX-License-Identifier: Apache-2.0
"""The particle-flow paper's network on torch_geometric, and the time stored with Pandora's result.

The network is timed without its inputs, the clustering or any energy. Its own search for
neighbours is in pyg-lib, which PyPI lacks, so it gets ours.
"""

from importlib import import_module
from pathlib import Path

import numpy as np
import torch
from measure import seconds

from k4dnnreco import GravNetPF, read
from k4dnnreco.pflow.event import Event
from k4dnnreco.pflow.flow import Flow, paper_features
from k4dnnreco.pflow.neighbours import nearest
from k4dnnreco.training.pflow import paper
from k4dnnreco.training.pflow.recipes import RECIPES, Network

EVENTS = 50
PAPER = RECIPES["paper"]


def knn(points, queries, _, __, k, *___):
    found = torch.from_numpy(nearest(points.numpy(), queries.numpy(), k)).long()
    return torch.stack([torch.arange(len(found)).repeat_interleave(found.shape[1]), found.ravel()])


class Layer(torch.nn.Module):
    """torch_geometric's layer in the place of ours."""

    def __init__(self, inputs: int) -> None:
        super().__init__()
        torch.jit.script = lambda code: code  # torch_geometric calls it, and torch has dropped it
        peer = import_module("torch_geometric")
        peer.typing.WITH_KNN, torch.ops.pyg.knn = True, knn
        self.layer = peer.nn.GravNetConv(inputs, paper.WIDTH, 4, 22, PAPER.settings.k)

    def forward(self, nodes, *_):
        return self.layer(nodes)


class Peer:
    def __init__(self, sample: Path) -> None:
        torch.set_num_threads(1)
        self._network = Network(PAPER, 4).eval()
        self._blocks = [self._network[f"block{i}"] for i in range(PAPER.settings.blocks)]
        for block in self._blocks:
            block.gravnet = Layer(block.width)
        events, algorithm = read(sample, n=EVENTS), GravNetPF()
        events.apply(algorithm)
        flow, self._features = Flow(self._network, PAPER.settings), []
        for hits, tracks in (e for batch in events.batches for e in algorithm.read(batch).events()):
            in_time, stiff = PAPER.settings.cuts(Event(hits, tracks))
            nodes = flow.nodes(Event(hits[in_time], tracks[stiff]))
            self._features.append(torch.from_numpy(paper_features(nodes)))
        self._stored = {}
        if "PandoraCpuSeconds" in events.collections:
            self._stored["Pandora"] = float(np.mean(read(sample).arrays("PandoraCpuSeconds")))
        self._run()

    def seconds_per_event(self, _batched: bool) -> dict[str, float]:
        return {"torch_geometric": seconds(self._run) / len(self._features)} | self._stored

    @torch.inference_mode()
    def _run(self) -> None:
        torch.set_flush_denormal(True)
        for features in self._features:
            state, _ = self._network["embed"](features)
            for block in self._blocks:
                state, _ = block(state, None, None)
        torch.set_flush_denormal(False)
