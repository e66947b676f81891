# SPDX-License-Identifier: Apache-2.0
"""The four ways in which k4run alone loses data. Each test first shows that the hazard is real."""

import subprocess

import pytest

from k4dnnreco.io.rootfile import RootFile

from helpers import DEMO, NATIVE, WINTER, assert_contains, damaged_demo, podio_dump, raw
from stack import RECO, TWO_THREADS, k4run, needs_bridge

pytestmark = needs_bridge

PLAIN = """
from Configurables import EventDataSvc
from k4FWCore import ApplicationMgr, IOSvc
IOSvc("IOSvc")
ApplicationMgr(TopAlg=[], EvtSel="NONE", EvtMax=-1, ExtSvc=[EventDataSvc("EventDataSvc")])
"""

FAILING = """
from k4dnnreco import Algorithm

class Failing(Algorithm):
    def execute(self, batch):
        self.counts["events"] += 1
        1 / (5 - self.counts["events"])
        return {}
"""


def test_the_input_is_not_overwritten(output):
    output.write_bytes(DEMO.read_bytes())
    assert "is also an input" in k4run(RECO, output, inputs=[output], check=False).stdout
    assert output.read_bytes() == DEMO.read_bytes()


def test_an_old_files_collections_are_not_dropped(output, shared):
    old = shared / "public/ild_mumuH_pfos_only_10ev.edm4hep.root"
    k4run(PLAIN, output, inputs=[old])
    assert "PandoraPFOs" not in RootFile(str(output)).table("events").types
    output.unlink()
    for source in (
        old,
        shared / WINTER,
        NATIVE,
        shared / "public/example_schema3_ttree_3ev.edm4hep.root",
    ):
        assert "use `k4dnnreco run`" in k4run(RECO, output, inputs=[source], check=False).stdout
    assert not list(output.parent.iterdir())


def test_a_type_that_podio_no_longer_has_is_not_dropped(output, shared):
    inputs = [shared / "public/example_schema2_ttree_3ev.edm4hep.root"]
    log = k4run(RECO, output, inputs=inputs, check=False).stdout
    assert "cannot read GeneratorEventParametersCollection" in log
    assert not list(output.parent.iterdir())


@pytest.mark.parametrize("backend", ["ROOT", "RNTuple"])
def test_other_categories_are_carried_over(output, tmp_path, backend):
    source = tmp_path / "with_runs.root"
    script = f"""
import edm4hep, podio
from podio import root_io
writer = root_io.{"Writer" if backend == "ROOT" else "RNTupleWriter"}({str(source)!r})
for frame in podio.reading.get_reader({str(DEMO)!r}).get("events"):
    writer.write_frame(frame, "events")
for number in (7, 8):
    run, header = podio.Frame(), edm4hep.EventHeaderCollection()
    header.create().setRunNumber(number)
    run.put(header, "RunHeader")
    run.put_parameter("tune", f"tune {{number}}")
    writer.write_frame(run, "runs")
    writer.write_frame(run, "metadata", [])
"""
    subprocess.run(["python3", "-c", script], check=True, capture_output=True)
    k4run(PLAIN, output, inputs=[source])
    assert "runs" not in RootFile(str(output)).table_names

    k4run(RECO, output, inputs=[source, source])
    assert_contains(raw(output, "runs"), raw(source, "runs"), [0, 1, 0, 1])
    seen = podio_dump(output)
    assert seen["categories"] == {
        "events": 84,
        "runs": 4,
        "metadata": 4,
        "configuration_metadata": 1,
    }
    assert seen["pid"][0] == "ParTTagger"


def test_an_exception_stops_the_job_with_its_traceback_and_no_file(output):
    bare = "from k4dnnreco.configurables import configurable\n" + PLAIN
    k4run(
        FAILING + bare.replace("TopAlg=[]", "TopAlg=[configurable(Failing)()]"), output, check=False
    )
    assert RootFile(str(output)).table("events").n_entries == 4
    output.write_text("an earlier result")

    job = FAILING + "from k4dnnreco import Job\nJob().schedule([Failing()])"
    log = k4run(job, output, check=False).stdout
    assert '1 / (5 - self.counts["events"])' in log
    assert "ZeroDivisionError" in log
    assert [entry.read_text() for entry in output.parent.iterdir()] == ["an earlier result"]


JOB = "from k4dnnreco import JetClustering, Job\nJob().schedule([Failing(), JetClustering()])"


@pytest.mark.parametrize("events", [5, 42], ids=["in the last event", "with others in flight"])
def test_an_exception_in_a_threaded_job(output, events):
    result = k4run(
        TWO_THREADS + FAILING + JOB, output, "--IOSvc.FirstEventEntry", 42 - events, check=False
    )
    assert (result.returncode, result.stdout.count("ZeroDivisionError")) == (3, 1)
    assert "INFO jets:" not in result.stdout  # nothing is finalised
    assert not list(output.parent.iterdir())


@pytest.mark.parametrize(
    ("scheduler", "name"), [("", "SIGINT"), ("", "SIGTERM"), (TWO_THREADS, "SIGTERM")], ids=range(3)
)
def test_an_interrupted_job_leaves_no_file(output, scheduler, name):
    killing = FAILING.replace(
        '1 / (5 - self.counts["events"])', f"signal.raise_signal(signal.{name})"
    )
    log = k4run(f"import signal\n{scheduler}{killing}{JOB}", output, check=False).stdout
    assert f"stopped by {name}" in log
    assert not list(output.parent.iterdir())


def test_a_damaged_basket_is_not_read_as_zeros(output, tmp_path):
    log = k4run(RECO, output, inputs=[damaged_demo(tmp_path)], check=False).stdout
    assert "the input is damaged" in log
    assert not list(output.parent.iterdir())


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--IOSvc.OutputType", "RNTuple"], "metadata cannot be carried"),
        (["--detect", "ILD"], "in full"),
        (["-n", "0"], "without events"),
    ],
)
def test_what_would_go_wrong_later_is_refused_at_the_start(output, flags, message):
    log = k4run(RECO, output, *flags, check=False).stdout
    assert message in log
    assert "Initialized" not in log
