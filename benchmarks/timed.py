# SPDX-License-Identifier: Apache-2.0
"""The job of run.py, as an options file or, with an input as its argument, as a Python script.

It runs the algorithms named in $ALGORITHMS, and writes each call's events and seconds to $TIMES.
Reading the file does not count towards these. Under k4run, the Python side of the bridge does.
"""

import json
import os
import sys
import time
from collections import defaultdict
from pathlib import Path

import numpy as np

import k4dnnreco
from k4dnnreco.edm import PARTICLE, PARTICLE_ID, create
from k4dnnreco.io.rootfile import Tree
from k4dnnreco.products import Products

calls, counted = defaultdict(list), [0.0]


class PassThrough(k4dnnreco.Algorithm):
    """No physics: takes all particles across the bridge, and sends back an object for each."""

    Particles = k4dnnreco.Input(PARTICLE, "what to take", role="particles")
    Result = k4dnnreco.Output(PARTICLE_ID, "what to send back", default="Passed")

    def execute(self, batch):
        particles = batch[self.Particles]
        columns, links = {"likelihood": particles["energy"]}, {"particle": particles}
        vectors = {"parameters": np.zeros((len(particles), 7))}
        made = create(PARTICLE_ID, particles.offsets, columns, one=links, vectors=vectors)
        return {self.Result: made}


class Nothing(k4dnnreco.Algorithm):
    """For a job that only copies its input."""

    def execute(self, batch):
        return {}


def clock(owner, method, note=lambda *_: None):
    """`note` gets a call's seconds, less those of clocked calls within it, and its arguments."""
    work = getattr(owner, method)

    def timed(*arguments):
        started, before = time.perf_counter(), counted[0]
        result = work(*arguments)
        spent = time.perf_counter() - started - (counted[0] - before)
        counted[0] += spent
        note(spent, *arguments)
        return result

    setattr(owner, method, timed)


if "k4FWCore.parseArgs" in sys.modules:
    from k4dnnreco.hosts.gaudi.adapter import Adapter

    clock(Adapter, "execute", lambda spent, own, _: calls[own.name].append((1, spent)))
else:
    clock(Tree, "read")
    clock(Tree, "_read_leaf")
    clock(Products, "make", lambda t, own, b: calls[own.algorithm.name].append((b.n_events, t)))
names = os.environ["ALGORITHMS"].split()
kinds = [globals().get(name) or getattr(k4dnnreco, name) for name in names]
clock(kinds[-1], "finalize", lambda *_: Path(os.environ["TIMES"]).write_text(json.dumps(calls)))
algorithms = [kind() for kind in kinds]
if len(sys.argv) == 2:
    events = k4dnnreco.read(sys.argv[1]).apply(*algorithms)
    events.arrays(next(iter(algorithms[-1].outputs)))
else:
    k4dnnreco.Job().schedule(algorithms, write_events=not any("Dump" in name for name in names))
