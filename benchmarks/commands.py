"""Wall time and peak memory of whole commands, at a usual size and at ten times that.

Usage: python benchmarks/commands.py [GROUP ...], on an idle machine.
"""

import os
import shlex
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
from timing import header, row

WINDOWS = "--disorder thermal=0.1:0.2 --disorder localized=8:10"
BOSONS = "simulate bosons --size 12 --beta 50 --t 0.0378 --mu 0.384 --slices 64"
GROUPS = {
    "demos": ["--help", "demo -o a", "demo --system bosons -o b"],
    "files": ["explain 10000.npz -o c", "explain 10000.csv -o d", "explain 100000.npz -o e"],
    "workers": [
        f"simulate ising --size 12 {WINDOWS} --realizations 1000 --workers 1 -o f",
        f"simulate ising --size 12 {WINDOWS} --realizations 1000 --workers 2 -o g",
        *(
            f"{BOSONS} --samples {samples} --workers {workers} -o h{samples}-{workers}"
            for samples in (12000, 48000)
            for workers in (1, 2)
        ),
    ],
    "stores": [
        f"simulate ising --size 10 {WINDOWS} --count 10 --realizations 1000 -o j",
        f"simulate ising --size 10 {WINDOWS} --count 10 --realizations 10000 -o k",
        "explain j -o l",
        "explain k -o m",
        f"{BOSONS} --samples 2000 -o n",
        f"{BOSONS} --samples 20000 -o o",
    ],
    "scans": [
        line
        for n in (1, 10)
        for line in (
            f"simulate ising --size 8 {WINDOWS} --scan 0:5:20 --count 4 --realizations {250 * n} "
            f"--scan-realizations {25 * n} -o q{n}",
            f"scan q{n} -o r{n}",
            "simulate bosons --size 9 --beta 18 --mu 0.384 --t mott=0.025 --t superfluid=0.05 "
            f"--slices 32 --samples {2000 * n} -o s{n}",
            f"explain s{n} -o t{n}",
        )
    ],
    "sizes": [
        f"simulate ising --size {size} --scan 2 --scan-realizations 1 -o p{size}"
        for size in (16, 18)
    ],
}


def write_snapshots(path: Path) -> None:
    """40 x 40 spins whose bias, of either sign, is weak in one phase and strong in the other."""
    rng, count = np.random.default_rng(0), int(path.stem)
    labels = np.arange(count) % 2
    bias = rng.choice([-1, 1], count) * rng.uniform(0, 0.3, count) * (1 + 2 * labels)
    bias += 0.1 * np.sign(bias) * labels
    spins = np.array([np.where(rng.uniform(-1, 1, 1600) < b, 1, -1) for b in bias], np.int8)
    if path.suffix == ".csv":
        pd.DataFrame(spins).add_prefix("s").assign(label=labels).to_csv(path, index=False)
    else:
        np.savez(path, spins=spins.reshape(-1, 40, 40), label=labels)


def measure(arguments: list[str], folder: str) -> tuple[float, float]:
    """Seconds, and the peak memory in GB of the largest process."""
    start = time.perf_counter()
    process = subprocess.Popen(["phaselens", *arguments], cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{arguments} failed.")
    return time.perf_counter() - start, usage.ru_maxrss / 2**20


if __name__ == "__main__":
    header("phaselens", "seconds", "GiB")
    with tempfile.TemporaryDirectory() as folder:
        for line in (line for group in sys.argv[1:] or GROUPS for line in GROUPS[group]):
            arguments = shlex.split(line)
            for name in arguments:
                if name.endswith((".npz", ".csv")):
                    # A command's peak memory starts from this process's, so keep that small.
                    with ProcessPoolExecutor(1) as pool:
                        pool.submit(write_snapshots, Path(folder, name)).result()
            row(f"`{line.rpartition(' -o')[0] or line}`", *measure(arguments, folder))
