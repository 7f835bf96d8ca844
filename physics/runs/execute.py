"""Run a graph of tasks on Dask: on this machine, or on a cluster."""

import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import dask.threaded
import loky
import psutil
from dask.callbacks import Callback
from dask.task_spec import Task
from threadpoolctl import threadpool_limits

_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
_KEPT = "Finished chunks of a store are kept: run the same command to carry on."


def available_cores() -> int:
    """The cores that this process may use, within a batch system's or a container's limits."""
    return int(loky.cpu_count())


def run_tasks(
    tasks: Sequence[Task],
    *,
    workers: int,
    threads: bool,
    scheduler: Any,
    done: Callable[[Any], object],
) -> list[Any]:
    """Compute the tasks, and call ``done`` with each one's key as it finishes."""
    if scheduler is not None:
        return _run_on_cluster(tasks, scheduler, done)
    graph, keys = {task.key: task for task in tasks}, [task.key for task in tasks]
    report = Callback(posttask=lambda key, *_: done(key))
    with threadpool_limits(1), report:
        if workers == 1:
            return list(dask.get(graph, keys))
        with _pool(workers, threads) as pool:
            return list(dask.local.get_async(pool.submit, workers, graph, keys, chunksize=1))


@contextmanager
def _pool(workers: int, threads: bool) -> Iterator[Any]:
    # loky's processes, unlike the standard library's, need no __main__ guard in a user's script.
    pool = (
        ThreadPoolExecutor(workers)
        if threads
        else loky.ProcessPoolExecutor(
            workers, env=_ONE_THREAD, initializer=_die_with, initargs=(os.getpid(),)
        )
    )
    try:
        yield pool
    except BrokenExecutor as error:
        raise OSError(
            f"A worker process was killed, perhaps for lack of memory. {_KEPT}"
        ) from error
    finally:
        pool.shutdown(wait=False, **{"cancel_futures" if threads else "kill_workers": True})


def _die_with(driver: int) -> None:
    """Leave no worker running after the driver is killed."""

    def watch() -> None:
        while psutil.Process().ppid() == driver:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _on_one_thread(function: Callable[..., Any], *arguments: Any) -> Any:
    # Set by each task, since a batch system's workers join at any time.
    threadpool_limits(1)
    return function(*arguments)


def _run_on_cluster(
    tasks: Sequence[Task], scheduler: Any, done: Callable[[Any], object]
) -> list[Any]:
    from distributed import Client, KilledWorker, as_completed

    graph = {task.key: Task(task.key, _on_one_thread, task.func, *task.args) for task in tasks}

    client = (
        scheduler
        if isinstance(scheduler, Client)
        else Client(scheduler, timeout=10, set_as_default=False)
    )
    try:
        futures = client.get(graph, list(graph), sync=False)
        for future, _ in as_completed(futures, with_results=True, loop=client.loop):
            done(future.key)
        return list(client.gather(futures))
    except KilledWorker as error:
        raise OSError(
            f"Every worker that took up one chunk died, {error.allowed_failures + 1} in all,"
            f" perhaps for lack of memory or time. Give them more. {_KEPT}"
        ) from error
    finally:
        if client is not scheduler:
            client.close()
