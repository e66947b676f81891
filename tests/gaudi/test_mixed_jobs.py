# SPDX-License-Identifier: Apache-2.0
"""Python algorithms among C++ ones."""

import re
from importlib.util import find_spec

import awkward as ak
import numpy as np
import pytest

from k4dnnreco import JetClustering, ParTTagger, read
from k4dnnreco.edm.collection import REFERENCES

from helpers import DEMO, REPOSITORY, needs, podio_dump, scores
from stack import RECO, TWO_THREADS, k4run, needs_bridge

pytestmark = needs_bridge
needs_test_algorithms = needs(find_spec("K4DNNRecoTestAlgorithms"), "the build tree's test plugin")

MIXED = """
from Configurables import K4DNNRecoTestCopier, K4DNNRecoTestTagReader
from k4dnnreco import JetClustering, Job, ParTTagger

Job().schedule([
    K4DNNRecoTestCopier(),
    JetClustering(Input="CopiedParticles"),
    ParTTagger(Particles="CopiedParticles", DNdx="CopiedDNdx"),
    JetClustering("FourJets", NJets=4, Output="Four", Isolated="Aside"),
    K4DNNRecoTestTagReader(),
])
"""


def in_input_order(events, values):
    """The threaded scheduler writes events as they finish."""
    key = ak.sum(events.arrays("ReconstructedParticles").energy, axis=1)
    return values[np.argsort(key.to_numpy(), kind="stable")]


@needs_test_algorithms
@pytest.mark.parametrize("scheduler", ["", TWO_THREADS], ids=["serial", "two threads"])
def test_cpp_feeds_python_feeds_python_feeds_cpp(output, scheduler):
    inputs = [DEMO] * 5
    k4run(scheduler + MIXED, output, inputs=inputs)
    events, expected = read(output), read(inputs).apply(JetClustering(), ParTTagger())
    assert events.arrays("BScores").to_list() == events.arrays("JetTags").b.to_list()
    for flavour in ("b", "s", "g"):
        ours, theirs = (in_input_order(e, e.arrays("JetTags")[flavour]) for e in (events, expected))
        assert ak.max(abs(ours - theirs)) < 1e-5

    (batch,) = events.batches
    for name, collection in batch.collections.items():
        assert not batch[name].dangling, name
        for relation, child in collection.children.items():
            if child.type == REFERENCES:
                assert not batch[name].related(relation).dangling, (name, relation)
    tracks = batch["DurhamJets"].related("particles").related("tracks")
    assert [part.name for part in tracks.parts] == ["CopiedTracks"]
    assert podio_dump(output)["pid"][0] == "ParTTagger"


def test_two_threads_give_the_serial_result(output, tagged):
    k4run(TWO_THREADS + RECO.read_text(), output)
    events, expected = read(output), read(tagged)
    for name, member in (("DurhamJets", "energy"), ("JetTags", "c"), ("IsolatedParticles", "mass")):
        ours, theirs = (in_input_order(e, e.arrays(name)[member]) for e in (events, expected))
        assert ak.max(abs(ours - theirs)) < 1e-5


@needs_test_algorithms
def test_a_collection_from_a_data_handle(output):
    options = """
from Configurables import K4DNNRecoTestHandleWriter
from k4dnnreco import JetClustering, Job
Job().schedule([K4DNNRecoTestHandleWriter(), JetClustering(Input="HandleParticles")])
"""
    k4run(options, output, "-n", 2)
    assert read(output).arrays("DurhamJets", "particles").energy.to_list() == [[[5], [3]]] * 2


def test_the_documented_lines_in_a_steering_file_without_a_job(output, tagged):
    (lines,) = re.findall(
        r"```python\n(from k4dnnreco.configurables.*?)```",
        (REPOSITORY / "docs/key4hep.md").read_text(),
        re.DOTALL,
    )
    options = f"""
from Configurables import EventDataSvc
from k4FWCore import ApplicationMgr, IOSvc
IOSvc("IOSvc")
algList = []
{lines}
ApplicationMgr(TopAlg=algList, EvtSel="NONE", EvtMax=-1, ExtSvc=[EventDataSvc("EventDataSvc")])
"""
    flags = ("--detector", "IDEA", "--ParTTagger.Model", "idea_jets")
    log = k4run(options, output, *flags).stdout
    assert re.search(r"^ParTTagger +INFO jets: ", log, re.MULTILINE)
    np.testing.assert_allclose(scores(read(output)), scores(read(tagged)), atol=1e-5)
    assert (
        "no model for CLICdet"
        in k4run(
            options,
            output,
            "--detector",
            "CLICdet",
            "--JetClustering.Input",
            "ReconstructedParticles",
            check=False,
        ).stdout
    )
