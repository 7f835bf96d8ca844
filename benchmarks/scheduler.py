"""The CPU time that a Dask scheduler and the driver spend on each task.

Usage: python benchmarks/scheduler.py
"""

import tempfile

from distributed import Client
from timing import header, row, timed

from phaselens.physics import SpinEnsemble, simulate

if __name__ == "__main__":
    header("tasks", "ms per task")
    # The scheduler runs in this process, and the workers in their own.
    with Client(n_workers=2, threads_per_worker=1, dashboard_address=None) as client:
        for tasks in (10, 150, 1500):
            plan = SpinEnsemble("ising", size=4, scan=[1], scan_realizations=tasks)
            with tempfile.TemporaryDirectory() as folder:
                seconds, _ = timed(simulate, plan, folder, scheduler=client, chunk=1)
            if tasks > 10:
                row(tasks, 1e3 * seconds / tasks)
