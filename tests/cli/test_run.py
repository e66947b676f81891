# SPDX-License-Identifier: Apache-2.0
import functools
import http.server
import os
import pty
import resource
import signal
import subprocess
import sys
import termios
import threading
import time

import numpy as np
import pytest
import uproot

from k4dnnreco import read

from helpers import CLIC, DEMO, ILD, NATIVE, assert_contains, damaged_demo, raw, scores

COMMAND = [sys.executable, "-m", "k4dnnreco", "run", "reco.py"]


def test_help_lists_every_property_without_an_input(cli):
    result = cli("run", "options/reco.py", "--help")
    assert result.code == 0
    for flag in ("--JetClustering.NJets", "--ParTTagger.Model", "--IOSvc.FirstEventEntry", "-n"):
        assert flag in result.out


def test_the_job_says_what_it_chose_and_did(reco):
    out = reco("--NJets.JetClustering=3", "--JetClustering.Output", "Three").out
    assert "Detector  IDEA" in out
    assert "ParTTagger: Three" in out
    assert "events with too few particles for the jets" in out
    assert "42 events" in out.splitlines()[-1]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--JetClustering.Njets", "3"], ["Did you mean --JetClustering.NJets"]),
        (["--JetClustering.NJets", "two"], ["--JetClustering.NJets", "two"]),
        (["--JetClustering.NJets", "0"], ["at least 1"]),
        (["--JetClustering.NJets", "9" * 20], ["at most"]),
        (["--JetClustering.YCut", "nan"], ["finite"]),
        (["--JetClustering.Algorithm", "Durham"], ["Did you mean durham"]),
        (["--JetClustering.Input", "RecoParticles"], ["Did you mean ReconstructedParticles"]),
        (["--JetClustering.Input", "EFlowTrack"], ["is edm4hep::TrackCollection"]),
        (["--JetClustering.Output", "Jet"], ["Jet already exists", "--JetClustering.Output"]),
        (["--JetClustering.Output", 'a"; b'], ["must be a letter"]),
        (["--ParTTagger.Vertex", "PrimaryVertices"], ["no collection 'PrimaryVertices'"]),
        (["--ParTTagger.Model", "idea_jet"], ["Did you mean idea_jets"]),
        (["--ParTTagger.Model", DEMO], ["not a readable ONNX model"]),
        (["--IOSvc.outputCommands", "drop", "Jet"], ["write each in quotes"]),
        (["--IOSvc.FirstEventEntry", "42"], ["has only 42"]),
        (["--detector", "IDAE"], ["Did you mean IDEA"]),
    ],
)
def test_a_bad_flag_gives_one_line_and_no_output(reco, output, flags, words):
    reco(*flags, check=False).assert_refused(*words)
    assert not list(output.parent.iterdir())


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda path: None, "does not exist"),
        (lambda path: path.write_bytes(b""), "empty, truncated or damaged"),
        (lambda path: path.write_text("text " * 200), "not a ROOT file"),
        (lambda path: path.write_bytes(DEMO.read_bytes()[:300_000]), "truncated"),
        (lambda path: path.write_bytes(DEMO.read_bytes()[:-20]), "truncated"),
        (lambda path: path.mkdir(), "Is a directory"),
        (lambda path: uproot.recreate(path).mktree("other", {"x": int}), "neither a podio nor"),
        (lambda path: uproot.recreate(path).mktree("events", {"x": int}), "not a podio file"),
        (lambda path: path.write_bytes(NATIVE.read_bytes()), "cannot share a job"),
    ],
)
def test_a_bad_input_gives_one_line_and_no_output(reco, output, tmp_path, make, words):
    make(path := tmp_path / "input.root")
    reco(inputs=[DEMO, path], check=False).assert_refused("input.root", words)
    assert not list(output.parent.iterdir())


def test_damage_in_a_column_that_the_job_reads(reco, output, tmp_path):
    path = damaged_demo(tmp_path)
    output.write_text("an earlier result")
    reco(inputs=[path], check=False).assert_refused("input.root", "damaged")
    assert [entry.read_text() for entry in output.parent.iterdir()] == ["an earlier result"]


def test_the_output_cannot_be_an_input_or_a_device(reco, tmp_path):
    (source := tmp_path / "input.root").write_bytes(DEMO.read_bytes())
    (link := tmp_path / "link.root").symlink_to(source)
    for name in (source, link):
        reco(inputs=[DEMO, source], to=name, check=False).assert_refused("also an input")
    assert source.read_bytes() == DEMO.read_bytes()
    os.mkfifo(pipe := tmp_path / "pipe")
    reco(to=pipe, check=False).assert_refused("not a regular file")


@pytest.mark.parametrize("room", [4_000, 300_000], ids=["while spooling", "while ROOT writes"])
def test_a_full_disk(output, tagged, room):
    def limit():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    flags = ["--IOSvc.Input", DEMO, "--IOSvc.Output", output]
    result = subprocess.run(
        COMMAND + flags, preexec_fn=limit, capture_output=True, text=True, check=False
    )
    assert result.returncode == 1
    assert result.stderr.startswith(f"k4dnnreco: error: cannot write {output}: ")
    assert result.stderr.count("\n") == 1
    assert "File too large" in result.stderr or "disk" in result.stderr
    assert not list(output.parent.iterdir())


def test_a_terminal_gets_a_progress_bar_and_a_kill_leaves_nothing(output):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 80))
    flags = ["--IOSvc.Input", *[DEMO] * 30, "--IOSvc.Output", output, "--batch-size", "1"]
    with subprocess.Popen(COMMAND + flags, stderr=theirs, stdout=subprocess.DEVNULL) as job:
        os.close(theirs)
        shown, deadline = b"", time.monotonic() + 120
        while b"/1260" not in shown and time.monotonic() < deadline:
            shown += os.read(ours, 1000)
        job.terminate()
    os.close(ours)
    assert job.returncode not in (0, -signal.SIGTERM)
    assert not list(output.parent.iterdir())


def test_globs_and_awkward_names(reco, tmp_path):
    for name in ("b: [2].root", "a é.root"):
        (tmp_path / name).write_bytes(DEMO.read_bytes())
    target = tmp_path / "new folder" / "out:$x 'é'.root"
    out = reco(inputs=[tmp_path / "*.root", tmp_path / "b: [2].root"], to=target).out
    assert "a é.root and 2 more: 126 events" in out
    assert len(read(target).arrays("JetTags")) == 126


class RangeHandler(http.server.SimpleHTTPRequestHandler):
    def do_GET(self):
        if "Range" not in self.headers or not os.path.exists(self.translate_path(self.path)):
            return super().do_GET()
        first, last = map(int, self.headers["Range"].removeprefix("bytes=").split("-"))
        part = DEMO.read_bytes()[first : last + 1]
        self.send_response(206)
        self.send_header("Content-Length", str(len(part)))
        self.end_headers()
        return self.wfile.write(part)

    def log_message(self, *arguments):
        pass


class Server(http.server.ThreadingHTTPServer):
    request_queue_size = 256  # uproot asks for many baskets at once


def test_a_url(reco, output, tagged):
    handler = functools.partial(RangeHandler, directory=DEMO.parent)
    with Server(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        folder = f"http://127.0.0.1:{server.server_port}"
        reco(inputs=[f"{folder}/{DEMO.name}"])
        missing = reco(inputs=[f"{folder}/missing.root"], check=False)
        server.shutdown()
    missing.assert_refused("missing.root")
    assert_contains(raw(output), raw(DEMO))
    assert np.array_equal(scores(read(output)), scores(read(tagged)))


def test_without_a_model_the_job_runs_what_it_can(reco, output, shared):
    out = reco("--detector", "CLICdet", inputs=[shared / CLIC]).out
    assert "Left out  ParTTagger: there is no model for CLICdet" in out
    assert {"DurhamJets", "JetTags"} & read(output).collections.keys() == {"DurhamJets"}


def test_it_fails_if_nothing_can_run(reco, shared):
    hits = shared / "ild/tau_2ev_sim.edm4hep.root"
    reco("--detector", "CLICdet", inputs=[hits], check=False).assert_refused("nothing can run")


def test_an_options_file_with_its_own_files_and_instances(cli, output, tmp_path):
    options = tmp_path / "mine.py"
    options.write_text(f"""
from k4dnnreco import JetClustering, Job, ParTTagger
four = JetClustering("Four", NJets=4, Output="Old", Isolated="Aside")
tags = ParTTagger(Input=four.Output)
Job({str(DEMO)!r}, {str(output)!r}).schedule([four, JetClustering(), tags])
""")
    result = cli("run", options, "--Four.Output", "New", "-n", "3")
    assert result.code == 0, result.err
    assert len(scores(read(output))) == 12
    options.write_text("from k4dnnreco import JetClustering\nJetClustering().njets = 4")
    cli("run", options).assert_refused("Did you mean NJets")


def test_a_job_works_on_one_thread(output):
    script = (
        "import sys, time; from k4dnnreco.cli.main import main; assert not main(sys.argv[1:]); "
        "print(time.thread_time() / time.process_time())"
    )
    files = ["--IOSvc.Input", ILD, "--IOSvc.Output", output]
    printed = subprocess.check_output([sys.executable, "-c", script, "run", "reco.py", *files])
    assert float(printed.split()[-1]) > 0.98
