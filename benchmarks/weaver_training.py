# SPDX-License-Identifier: Apache-2.0
"""weaver-core's ParT, trained on our ntuples for some CPU time, beside a model of ours.

usage: python benchmarks/weaver_training.py MODEL.onnx SECONDS 'TRAIN*.root' 'TEST*.root'

SECONDS is the CPU time that train-jets took for the model, on the same TRAIN. weaver gets our
features of the particles, bfloat16 and a network small enough for a CPU, all of which favour it.
The batches, the optimiser and its schedule are its defaults.
"""

import sys
import time

import numpy as np
import torch
from torch.nn.functional import cross_entropy
from weaver.nn.model.ParticleTransformer import ParticleTransformer
from weaver.utils.nn.optimizer.ranger import Ranger

from k4dnnreco.io.locations import expand
from k4dnnreco.jets.features import GEOMETRY, NAMES
from k4dnnreco.jets.labels import CLASSES
from k4dnnreco.jets.metrics import acceptances
from k4dnnreco.jets.tagger import TaggerModel
from k4dnnreco.ntuples.jets import Jets
from k4dnnreco.reports.jet_inputs import of_jets

RATE, BATCH = 5e-3, 128
SHAPE = {"embed_dims": (64, 128, 64), "pair_embed_dims": (16, 16), "num_heads": 4, "num_layers": 3}
COLUMNS = [i for i, name in enumerate(NAMES) if name not in GEOMETRY]


class Peer:
    def __init__(self, jets: Jets) -> None:
        torch.manual_seed(0)
        self.network = ParticleTransformer(
            len(COLUMNS), len(CLASSES), "ee", num_cls_layers=1, **SHAPE
        )
        self.log_shares = torch.tensor(np.bincount(jets.classes, minlength=len(CLASSES)) + 1).log()

    def logits(self, jets: Jets, batch: np.ndarray) -> torch.Tensor:
        counts = np.diff(jets.offsets)[batch, None]
        mask = np.arange(counts.max()) < counts
        rows = jets.values[(jets.offsets[batch, None] + np.arange(counts.max())) * mask]
        block = torch.from_numpy(rows * mask[..., None]).transpose(1, 2)
        plus, minus, x, y = block[:, NAMES.index("plus") :][:, :4].unbind(1)
        vectors = torch.stack([x, y, (plus - minus) / 2, (plus + minus) / 2], 1)
        with torch.autocast("cpu", torch.bfloat16):
            return self.network(block[:, COLUMNS], vectors, torch.from_numpy(mask[:, None])).float()

    def train(self, jets: Jets, seconds: float) -> int:
        """Returns how many jets it saw."""
        optimiser, start = Ranger(self.network.parameters(), lr=RATE), time.process_time()
        random, seen = np.random.default_rng(0), 0
        while True:
            for batch in np.array_split(random.permutation(len(jets)), len(jets) // BATCH):
                if (done := (time.process_time() - start) / seconds) >= 1:
                    return seen
                logits = self.logits(jets, batch) + self.log_shares
                optimiser.zero_grad()
                cross_entropy(logits, torch.from_numpy(jets.classes[batch])).backward()
                optimiser.param_groups[0]["lr"] = RATE * 0.01 ** max((done - 0.7) / 0.3, 0)
                optimiser.step()
                seen += len(batch)

    @torch.no_grad()
    def scores(self, jets: Jets) -> np.ndarray:
        self.network.eval()
        scores = np.empty((len(jets), len(CLASSES)))
        for group in jets.groups(np.arange(len(jets)), BATCH):
            scores[group] = self.logits(jets, group).double().softmax(-1)
        return scores


def main(model: str, seconds: str, train: str, test: str) -> None:
    torch.set_num_threads(1)
    peer = Peer(jets := Jets.load(expand([train])))
    seen = peer.train(jets, float(seconds))
    size = sum(each.numel() for each in peer.network.parameters())
    print(f"weaver's ParT of {size} parameters made {seen / len(jets):.1f} epochs")
    jets = Jets.load(expand([test]))
    both = (peer.scores(jets), of_jets(jets, TaggerModel(model)).scores)
    for theirs, ours in zip(*(acceptances(each, jets.classes) for each in both), strict=True):
        print(f"weaver  {theirs}\nours    {ours}")


if __name__ == "__main__":
    main(*sys.argv[1:])
