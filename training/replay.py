# SPDX-License-Identifier: Apache-2.0
"""CUDA graphs. A small network keeps a GPU busy only if Python does not launch each kernel."""

from collections.abc import Callable

import torch
from torch import Tensor


class Replayed:
    """`work` on the GPU, recorded once for each shape of its inputs.

    It must act only by changing tensors in place, and those must stay where they are.
    """

    def __init__(self, work: Callable[..., None]) -> None:
        self._work, self._pool = work, torch.cuda.graph_pool_handle()
        self._stream = torch.cuda.Stream()
        self._graphs: dict[tuple[torch.Size, ...], tuple[torch.cuda.CUDAGraph, list[Tensor]]] = {}

    def __call__(self, *inputs: Tensor) -> None:
        shapes = tuple(each.shape for each in inputs)
        if shapes in self._graphs:
            graph, places = self._graphs[shapes]
            for place, each in zip(places, inputs, strict=True):
                place.copy_(each, non_blocking=True)
            graph.replay()
            return
        graph, places = torch.cuda.CUDAGraph(), [each.cuda() for each in inputs]
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            self._work(*places)  # recording does not run it
        torch.cuda.current_stream().wait_stream(self._stream)
        # Other threads allocate pinned memory meanwhile.
        with torch.cuda.graph(graph, self._pool, self._stream, capture_error_mode="thread_local"):
            self._work(*places)
        self._graphs[shapes] = graph, places
