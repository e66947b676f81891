# SPDX-License-Identifier: Apache-2.0
"""Running the real k4run, and comparing its output with the standalone runner's."""

import os
import subprocess
import sys
from importlib.util import find_spec

import numpy as np

from k4dnnreco import read
from k4dnnreco.edm.collection import REFERENCES

from helpers import DEMO, REPOSITORY, needs

needs_bridge = needs(
    find_spec("k4FWCore") and find_spec("K4DNNRecoBridge"), "k4FWCore and our Gaudi plugin"
)
RECO = REPOSITORY / "options/reco.py"

TWO_THREADS = """
from Configurables import AvalancheSchedulerSvc, HiveSlimEventLoopMgr, HiveWhiteBoard
from k4FWCore import ApplicationMgr

AvalancheSchedulerSvc(ThreadPoolSize=2)
ApplicationMgr(
    ExtSvc=[HiveWhiteBoard("EventDataSvc", EventSlots=3, ForceLeaves=True)],
    EventLoop=HiveSlimEventLoopMgr(SchedulerName="AvalancheSchedulerSvc"),
    MessageSvcType="InertMessageSvc",
)
"""


def k4run(options, output, *flags, inputs=(DEMO,), check=True):
    """`options` is a path, or the text of a file. The log is in `stdout`."""
    if isinstance(options, str):
        text, options = options, output.parent.parent / "options.py"
        options.write_text(text)
    command = ["k4run", options, "--IOSvc.Input", *inputs, "--IOSvc.Output", output, *flags]
    result = subprocess.run(
        list(map(str, command)),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
        timeout=600,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
    )
    assert (result.returncode == 0) == check, result.stdout[-4000:]
    return result


def assert_same_collections(path, reference):
    """Integers and relations are equal, and floats agree to 1e-5. So does the metadata."""
    ours, theirs = read(path), read(reference)
    assert ours.collections == theirs.collections
    assert len(ours) == len(theirs)
    for name in ours.collections:
        _compare(ours.batches[0].collections[name], theirs.batches[0].collections[name], name)
    kept = tuple(f"{name}__" for name in ours.collections)
    mine, wanted = (events.context.metadata.items() for events in (ours, theirs))
    assert {k: v for k, v in mine if k.startswith(kept)} == {
        k: v for k, v in wanted if k.startswith(kept)
    }


def _compare(ours, theirs, label):
    assert np.array_equal(ours.offsets, theirs.offsets), label
    for member in ours.columns.keys() & theirs.columns.keys():  # k4run upgrades old schemas
        mine, wanted = ours.columns[member], theirs.columns[member]
        if ours.type == REFERENCES and member == "collectionID":  # which is void where unset
            mine, wanted = (values[ours.columns["index"] >= 0] for values in (mine, wanted))
        tolerance = 1e-5 if mine.dtype.kind == "f" else 0
        np.testing.assert_allclose(mine, wanted, tolerance, tolerance, err_msg=f"{label}.{member}")
    assert ours.children.keys() == theirs.children.keys(), label
    for member, child in ours.children.items():
        _compare(child, theirs.children[member], f"{label}.{member}")
