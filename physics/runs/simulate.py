"""Run a plan, into memory or into a store."""

import shutil
import sys
import uuid
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from dask.task_spec import Task, TaskRef
from threadpoolctl import threadpool_limits

from phaselens.physics.checks import format_bytes, require_memory, whole_number
from phaselens.physics.dataset import Columns, build_dataset
from phaselens.physics.files import open_dataset
from phaselens.physics.progress import progress_bar
from phaselens.physics.runs.arrays import Span
from phaselens.physics.runs.execute import available_cores, run_tasks
from phaselens.physics.runs.plan import Plan
from phaselens.physics.runs.store import Store, chunk_spans, phase_column

_MAX_CHUNKS = 1_000_000
_START_UP = 4.0  # seconds of work below which new processes cost more than they save


def simulate(
    plan: Plan,
    store: str | Path | None = None,
    *,
    workers: int | None = None,
    scheduler: Any = None,
    chunk: int | None = None,
    progress: bool = False,
) -> xr.Dataset:
    """Make a dataset. The samples do not depend on the workers, the chunks or any interruption.

    Parameters
    ----------
    plan
        A :class:`SpinEnsemble` or a :class:`BosonEnsemble`.
    store
        A folder to write to. The same call resumes it, and a call for more samples extends it.
        Without one the dataset is built in memory.
    workers
        Cores to use on this machine; by default all.
    scheduler
        The address of a Dask scheduler, or a ``Client``. Its workers must see the store's path.
    chunk
        Realizations, or samples of one chain, per chunk of a new store.
    progress
        Print the expected time and size, and show a progress bar.
    """
    workers = available_cores() if workers is None else whole_number("workers", workers, 1)
    chunk_rows = (
        plan.chunk_rows if chunk is None else whole_number("chunk", chunk, 1) * plan.row_step
    )
    rows = sum(plan.lengths)
    if rows > _MAX_CHUNKS * chunk_rows:
        raise ValueError(
            f"{rows:,} samples would take more than the limit of {_MAX_CHUNKS:,} chunks."
        )
    if store is None:
        require_memory(
            2 * rows * plan.row_bytes, f"Holding {rows:,} samples", "Write them to a store."
        )
    plan.prepare()
    if store is None:
        spans = chunk_spans(plan.lengths, chunk_rows)
        parts = [columns for columns, _ in _run(plan, spans, None, workers, scheduler, progress)]
        columns = {
            name: np.concatenate([part.pop(name) for part in parts]) for name in plan.variables
        }
        columns["phase"] = phase_column(plan.phases, spans)
        return build_dataset(columns, plan.attrs, basis=plan.basis)
    folder = Store(store)
    with folder.claimed(plan, chunk_rows):
        if spans := folder.remaining():
            _run(plan, spans, folder, workers, scheduler, progress)
    return open_dataset(store)


def _run(
    plan: Plan, spans: list[Span], store: Store | None, workers: int, scheduler: Any, progress: bool
) -> list[Any]:
    rows = sum(span.stop - span.start for span in spans)
    workers = min(workers, len({span.stream for span in spans}) if plan.sequential else len(spans))
    if store or progress or not plan.sequential:
        workers = _budget(plan, rows, store, workers, scheduler is None, progress)
    run = uuid.uuid4().hex
    tasks = []
    for index, span in enumerate(spans):
        follows = plan.sequential and index > 0 and spans[index - 1].stream == span.stream
        previous = TaskRef((run, index - 1)) if follows else None
        tasks.append(Task((run, index), _Job(plan, span, store), previous))
    with progress_bar(progress, total=rows, unit=" samples", smoothing=0) as bar:
        return run_tasks(
            tasks,
            workers=workers,
            threads=plan.sequential,
            scheduler=scheduler,
            done=lambda key: bar.update(spans[key[1]].stop - spans[key[1]].start),
        )


class _Job:
    """One span's task. A store's chain takes its state from the store, and so survives a retry."""

    def __init__(self, plan: Plan, span: Span, store: Store | None) -> None:
        self.plan, self.span, self.store = plan, span, store

    def __call__(self, previous: tuple[Columns, bytes] | None) -> tuple[Columns, bytes] | None:
        if self.store is None:
            return self.plan.compute(*self.span, previous[1] if previous else b"", lambda _: None)
        self.store.fill(self.plan, self.span)
        return None


def _budget(
    plan: Plan, rows: int, store: Store | None, workers: int, local: bool, announce: bool
) -> int:
    """Refuse what cannot fit, say what the rest will cost, and choose the number of workers."""
    with threadpool_limits(1):
        cost = plan.cost()
    seconds, size = rows * cost.seconds, rows * cost.stored_bytes
    if store and size > (free := shutil.disk_usage(store.path).free):
        raise OSError(
            f"{rows:,} samples need about {format_bytes(size)} of disk, "
            f"and {format_bytes(free)} is free at {store.path}."
        )
    if seconds < _START_UP and not plan.sequential:
        workers = 1
    if local:
        require_memory(workers * cost.memory, f"Running {workers} workers", "Use fewer workers.")
    if announce:
        time = (
            f"{duration(seconds / workers)} on {workers} core{'s' * (workers > 1)}"
            if local
            else f"{duration(seconds)} of CPU time"
        )
        disk = f" and {format_bytes(size)} of disk" if store else ""
        print(f"Computing {rows:,} samples: expect about {time}{disk}.", file=sys.stderr)
    return workers


def duration(seconds: float) -> str:
    """A time in the unit that suits it."""
    for unit, length in (("days", 86_400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:,.0f} {unit}"
    return f"{max(seconds, 1):.0f} s"
