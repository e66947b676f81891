# SPDX-License-Identifier: Apache-2.0
import argparse
import json
import os
import shutil
import signal
import socket
import ssl
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import dask
import numpy as np
import psutil
import pytest

from k4dnnreco import read
from k4dnnreco.campaign import tls
from k4dnnreco.campaign.cluster import _farm
from k4dnnreco.campaign.record import Unit
from k4dnnreco.campaign.task import Task
from k4dnnreco.campaign.units import listed

from helpers import DEMO, assert_contains, damaged_demo, raw, scores


def record(folder):
    """The latest line of each job."""
    lines = (folder / "campaign.jsonl").read_text().split("\n")[1:-1]
    return {unit["output"]: unit for unit in map(json.loads, lines)}


def wait_until(condition):
    deadline = time.monotonic() + 300
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return result


def test_it_survives_a_bad_file_a_killed_worker_and_a_killed_driver(cli, reco, tagged, tmp_path):
    inputs, folder = tmp_path / "in put", tmp_path / "done"
    for name in ("a/same.root", "b/same.root", "a/one more.root", "b/last.root"):
        (inputs / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(DEMO, inputs / name)
    bad = damaged_demo(inputs)
    flags = ("-n", 0, "--IOSvc.outputCommands", "drop Durham*", "drop Isolated*", "drop JetTags")
    reco(*flags, to=inputs / "empty.root")
    arguments = ["campaign", "reco.py", "--inputs", f"{inputs}/**/*.root", "--output-dir", folder]
    arguments += ["--workers", "2", "--retries", "0"]
    driver = psutil.Popen(
        [sys.executable, "-m", "k4dnnreco", *arguments], stdout=subprocess.DEVNULL
    )

    def jobs():
        return [each for each in driver.children(recursive=True) if each.name() == "timeout"]

    job = wait_until(jobs)[0]
    family = [driver, *driver.children(recursive=True)]
    sockets = [s for each in family for s in each.net_connections() if s.status == "LISTEN"]
    assert {each.laddr.ip for each in sockets} == {"127.0.0.1"}
    cli(*arguments).assert_refused("another campaign is running")
    job.parent().kill()
    job.children()[0].kill()
    wait_until(lambda: sum(unit["status"] == "done" for unit in record(folder).values()) >= 2)
    family = driver.children(recursive=True)
    driver.send_signal(signal.SIGKILL)
    driver.wait()
    wait_until(lambda: not any(p.is_running() and p.status() != "zombie" for p in family))
    with (folder / "campaign.jsonl").open("a") as file:
        file.write('{"input": "half a li')

    result = cli(*arguments)
    result.assert_refused("1 of 6 jobs failed", str(bad))
    assert f"Failed    {bad}" in result.out and "Wrote 168 events in 5 files" in result.out
    assert "6 of 6 jobs to run" not in result.out
    units = {name: unit for name, unit in record(folder).items() if unit["status"] == "done"}
    assert set(os.listdir(folder)) == {*units, "campaign.jsonl"}
    assert len({unit["input"] for unit in units.values()}) == 5
    for name in units.keys() - {"empty.root"}:
        assert_contains(raw(folder / name), raw(tagged))
        assert len(units[name]["models"]["ParTTagger.model"]) == 64

    cli(*arguments, "--JetClustering.NJets", 3).assert_refused("campaign with other flags")
    shutil.copy(DEMO, bad)
    (folder / "last.root").unlink()
    result = cli(*arguments)
    assert result.code == 0 and "2 of 6 jobs to run" in result.out and "210 events" in result.out
    bad.write_bytes(b"other")
    cli(*arguments).assert_refused(f"{bad} has changed")
    inputs.rename(moved := tmp_path / "moved")
    cli(*arguments, "--inputs", f"{moved}/b/*.root").assert_refused("looks like", "which is done")


def test_one_file_is_split_for_the_workers_of_a_running_scheduler(
    cli, tagged, tmp_path, monkeypatch
):
    from distributed import LocalCluster  # noqa: PLC0415

    monkeypatch.setattr("k4dnnreco.campaign.units.FEWEST_EVENTS", 20)
    where = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp"}
    with LocalCluster(n_workers=1, threads_per_worker=2, processes=False, **where) as cluster:
        flags = ("--scheduler", cluster.scheduler_address, "--workers", 3, "--output-dir", tmp_path)
        result = cli("campaign", "reco.py", "--inputs", DEMO, DEMO, *flags)
    assert result.code == 0, result.err
    parts = sorted(tmp_path.glob("*.root"))
    assert [path.name.split(".")[-2] for path in parts] == ["0-20", "21-41"]
    np.testing.assert_allclose(scores(read(parts)), scores(read(tagged)), atol=1e-5)


def test_it_starts_past_a_damaged_first_file_and_resumes_with_a_glob_over_its_outputs(
    cli, tmp_path
):
    bad = damaged_demo(tmp_path, "tracks_begin")
    shutil.copy(DEMO, tmp_path / "sound.root")
    flags = ("--inputs", f"{tmp_path}/**/*.root", "--output-dir", tmp_path / "done", "--retries", 0)
    for to_run in (2, 1):
        result = cli("campaign", "dump_jets.py", *flags)
        result.assert_refused("1 of 2 jobs failed", str(bad))
        assert f"{to_run} of 2 jobs to run" in result.out and "Wrote 42 events" in result.out


def test_a_job_that_ignores_its_time_limit_is_killed(tmp_path, monkeypatch):
    monkeypatch.setattr("k4dnnreco.campaign.task.GRACE", 0.2)
    (options := tmp_path / "stuck.py").write_text(
        "import signal, time\nsignal.signal(signal.SIGTERM, signal.SIG_IGN)\ntime.sleep(600)\n"
    )
    task = Task(str(options), (), tmp_path, str(tmp_path), {}, retries=0, hours=4 / 3600)
    assert "ran out of time" in task(Unit(str(DEMO), "out.root")).error


def test_a_clone_in_the_working_folder_does_not_hide_the_installed_package(tmp_path):
    (tmp_path / "k4dnnreco.py").write_text("raise SystemExit('hidden')")
    task = Task("dump_jets.py", (), tmp_path, str(tmp_path), {}, retries=0, hours=1)
    assert task(Unit(str(DEMO), "out.root")).events == 42


def test_the_end_of_one_tls_connection_leaves_another_alone(monkeypatch):
    from distributed.security import Security  # noqa: PLC0415

    monkeypatch.setattr(ssl.SSLContext, "sslsocket_class", ssl.SSLSocket)  # to be put back
    tls.dask_setup()
    keys = Security.temporary()
    server = keys.get_listen_args("scheduler")["ssl_context"]
    client = keys.get_connection_args("worker")["ssl_context"]

    def connected():
        near, far = socket.socketpair()
        with ThreadPoolExecutor() as pool:
            served = pool.submit(server.wrap_socket, near, server_side=True)
            far, near = client.wrap_socket(far), served.result()
        near.send(b"x")
        assert far.recv(1) == b"x"
        return near, far

    (ending, peer), (other, _peer) = connected(), connected()
    other.setblocking(False)
    peer.close()
    with suppress(OSError):
        ending.recv(1)
    with pytest.raises(ssl.SSLWantReadError):
        other.recv(1)


def test_a_users_dask_settings_reach_the_batch_jobs(tmp_path):
    settings = {"python": "/my/python", "worker-extra-args": ["--lifetime 1h"]}
    flags = argparse.Namespace(cluster="slurm", cluster_option=[("host", "127.0.0.1")])
    settings = {f"jobqueue.slurm.{key}": value for key, value in settings.items()}
    with dask.config.set(settings), _farm(flags, tmp_path) as cluster:
        script = cluster.job_script()
    assert "/my/python -m" in script and "--lifetime 1h" in script and tls.__name__ in script


def test_a_file_list_as_other_editors_save_it(tmp_path):
    text = "# mine\r\n\r\n  a b.root \r\n/data/c.root\r\nroot://host//d.root"
    (path := tmp_path / "list.txt").write_text(text, "utf-8-sig")
    assert listed(path) == [str(tmp_path / "a b.root"), "/data/c.root", "root://host//d.root"]
    path.write_text("l*.txt")
    assert listed(path) == [str(path)]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--JetClustering.Njets", 3], "Did you mean --JetClustering.NJets"),
        (["-n", 5], "sets each job's"),
        (["--IOSvc.Output", "x.root"], "sets each job's"),
    ],
)
def test_mistakes_show_before_anything_runs(cli, tmp_path, flags, words):
    cli("campaign", "reco.py", "--inputs", DEMO, "--output-dir", tmp_path, *flags).assert_refused(
        words
    )
    assert not list(tmp_path.iterdir())


def test_it_writes_over_no_file_of_others(cli, tmp_path):
    (tmp_path / DEMO.name).write_text("precious")
    cli("campaign", "reco.py", "--inputs", DEMO, "--output-dir", tmp_path).assert_refused(
        "is taken"
    )
    assert (tmp_path / DEMO.name).read_text() == "precious"


@pytest.mark.skipif("K4DNNRECO_SLURM" not in os.environ, reason="needs a one-node Slurm")
def test_on_slurm(cli, tagged, tmp_path):
    arguments = ["campaign", "reco.py", "--inputs", DEMO, "--output-dir", tmp_path]
    local = "worker_extra_args=--host 127.0.0.1 --dashboard-address 127.0.0.1:0"
    arguments += ["--cluster", "slurm", "--cluster-option", "host=127.0.0.1"]
    arguments += ["--cluster-option", local]
    cli(*arguments, "--cluster-option", "queue=typo").assert_refused("invalid partition")
    result = cli(*arguments)
    assert result.code == 0, result.err
    assert_contains(raw(tmp_path / DEMO.name), raw(tagged))
