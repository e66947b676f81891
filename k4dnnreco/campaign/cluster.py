# SPDX-License-Identifier: Apache-2.0
"""Where tasks run: on this machine, on a batch farm, or with a scheduler that is running."""

import argparse
import logging
import os
import shlex
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from k4dnnreco.campaign import tls
from k4dnnreco.errors import RecoError
from k4dnnreco.hosts.flags import Parser, positive

PYTHON = (sys.executable, "-P")  #: or a clone in the working folder would hide what is installed
PATIENCE = 30  #: seconds
CLUSTERS = {"local": "", "slurm": "SLURMCluster", "htcondor": "HTCondorCluster"}
#: Of each batch job, which runs one task at a time.
JOB = {"slurm": {"walltime": "04:00:00"}, "htcondor": {"disk": "10GB"}}
_SETTINGS = {
    "distributed.scheduler.allowed-failures": 10,  # workers that may die under one task
    "distributed.worker.profile.enabled": False,
    "distributed.worker.memory.terminate": False,
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
}


def add_cluster_flags(parser: Parser) -> None:
    add = parser.add_argument_group("where it runs").add_argument
    add("--workers", type=positive, default=len(os.sched_getaffinity(0)), help="[one a core here]")
    add("--cluster", choices=CLUSTERS, default="local", help="[%(default)s]")
    text = "for dask-jobqueue, such as queue=short or memory=4GB; repeat it for more"
    add(
        "--cluster-option",
        type=_option,
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help=text,
    )
    add("--scheduler", metavar="ADDRESS", help="of a running Dask scheduler")


def completed[T](
    work: Callable[[T], Any], tasks: Sequence[T], flags: argparse.Namespace, folder: Path
) -> Iterator[tuple[T, Any]]:
    """Each task as it ends, with its result or its exception. All workers must see `folder`."""
    if flags.scheduler and flags.cluster != "local":
        raise RecoError("give --scheduler or --cluster, not both")
    if flags.cluster_option and flags.cluster == "local":
        raise RecoError("--cluster-option is for --cluster slurm or htcondor")
    if not tasks:
        return
    from distributed import as_completed  # noqa: PLC0415

    with _client(flags, min(flags.workers, len(tasks)), folder) as client:
        futures = client.map(work, tasks, pure=False)
        waiting = {future.key: task for future, task in zip(futures, tasks, strict=True)}
        ending = as_completed(futures)
        del futures  # or Dask would repeat finished tasks whose worker dies
        for future in ending:
            try:
                result = future.result()
            except Exception as error:  # the task's own, or the death of its workers
                result = error
            future.release()
            yield waiting.pop(future.key), result


@contextmanager
def _client(flags: argparse.Namespace, workers: int, folder: Path) -> Iterator[Any]:
    import dask  # noqa: PLC0415
    from distributed import Client, LocalCluster  # noqa: PLC0415

    for name in ("distributed", "tornado.application"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    with ExitStack() as stack:
        stack.enter_context(dask.config.set(_SETTINGS))
        if flags.scheduler:
            cluster = flags.scheduler
        elif flags.cluster == "local":
            cluster = LocalCluster(
                n_workers=workers,
                threads_per_worker=1,
                host="127.0.0.1",
                dashboard_address="127.0.0.1:0",
                scheduler_kwargs={"dashboard": False},
                memory_limit=0,
                silence_logs=logging.CRITICAL,
            )
            stack.enter_context(cluster)
        else:
            cluster = stack.enter_context(_farm(flags, folder))
            cluster.sync(_submit_first, cluster)
            cluster.adapt(minimum_jobs=1, maximum_jobs=workers)  # it replaces jobs that end
        try:
            client = stack.enter_context(Client(cluster))
        except (OSError, ValueError) as error:
            raise RecoError(f"cannot reach the scheduler {flags.scheduler}: {error}") from error
        try:
            client.wait_for_workers(1, PATIENCE)
        except TimeoutError:
            print(f"No worker has joined in {PATIENCE} s. Still waiting.", flush=True)
        yield client


def _farm(flags: argparse.Namespace, folder: Path) -> Any:
    """Its scheduler is open to the farm's network, so only holders of fresh keys may join."""
    import dask.config  # noqa: PLC0415
    import dask_jobqueue  # noqa: PLC0415

    kind = getattr(dask_jobqueue, CLUSTERS[flags.cluster])
    options: dict[str, Any] = {"cores": 1, "processes": 1, "memory": "2GB"}
    configured = dask.config.get(f"jobqueue.{flags.cluster}")
    options["python"] = configured.get("python") or shlex.join(PYTHON)
    options |= {"worker_extra_args": configured.get("worker-extra-args"), **JOB[flags.cluster]}
    options |= {"log_directory": str(folder.absolute() / "logs"), **dict(flags.cluster_option)}
    tls.dask_setup()
    preload = f"--preload {tls.__name__} --preload-nanny {tls.__name__}"
    options["worker_extra_args"] = [*(options["worker_extra_args"] or ()), preload]
    keys = str(folder.absolute())  # they are hidden files, which only their owner can read
    scheduler = {"dashboard_address": "127.0.0.1:0", "dashboard": False}
    if host := options.pop("host", None):
        scheduler["host"] = host
    try:
        return kind(
            security=True, shared_temp_directory=keys, scheduler_options=scheduler, **options
        )
    except (RuntimeError, TypeError, ValueError) as error:
        raise RecoError(f"cannot start a {flags.cluster} cluster: {error}") from error


async def _submit_first(cluster: Any) -> None:
    """Dask submits in the background, where a refusal would go unseen."""
    cluster.scale(jobs=1)
    try:
        await cluster
        for job in cluster.workers.values():
            await job
    except (OSError, RuntimeError) as error:
        cause = str(error).rpartition("stderr:")[2].strip()
        raise RecoError(f"cannot submit a batch job: {cause}") from error


def _option(text: str) -> tuple[str, Any]:
    key, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"must be KEY=VALUE, not {text}")
    is_list = key in ("job_extra_directives", "job_script_prologue", "worker_extra_args")
    return key, [value] if is_list else value
