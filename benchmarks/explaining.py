"""What the default model finds on each example, and what explain and compare cost.

    python benchmarks/explaining.py examples|timings

Each timing runs in a process of its own, so that its peak memory is its own.
"""

import resource
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import xarray as xr
from timing import header, row, timed

from phaselens import interpret, physics
from phaselens.reports.cli import main

SIZE, SEEDS = 18, range(3)
SYSTEMS = [("ising", {}), ("potts", {"q": 3}), ("potts", {"q": 4}), ("xy", {})]
SYSTEMS += [(name, {}) for name in ("honeycomb", "triangular", "j1j2", "gauge")]
JOBS = [
    ("explain", 1000, (40, 40), "ising"),
    ("explain", 10_000, (40, 40), "ising"),
    ("command", 1000, (40, 40), "ising"),
    ("command", 10_000, (40, 40), "ising"),
    ("explain", 200, (80, 80), "ising"),
    ("explain", 200, (256, 256), "ising"),
    ("explain", 200, (32, 32, 32), "ising"),
    ("explain", 200, (256, 256), "angle"),
    ("compare", 1000, (16, 16), "ising"),
    ("compare", 10_000, (16, 16), "ising"),
]


def as_atoms(dataset: xr.Dataset, seed: int) -> xr.Dataset:
    """The same shots as occupations at given positions, in a random order, with open edges."""
    positions = physics.Lattice.named(dataset.attrs["lattice"], SIZE).positions
    order = np.random.default_rng(seed).permutation(len(positions))
    shots = dataset.configuration.values.reshape(-1, len(positions))[:, order] > 0
    lattice = physics.Lattice.from_positions(positions[order])
    return physics.make_dataset(
        shots, dataset.phase, groups=dataset.group, lattice=lattice, site_type="occupation"
    )


def examples() -> None:
    header("example", "lowest accuracy", "leading term")
    cases = [(*each, False) for each in SYSTEMS] + [
        (n, {}, True) for n in ("honeycomb", "triangular")
    ]
    for name, options, atoms in cases:
        results = []
        for seed in SEEDS:
            dataset = physics.example(name, size=SIZE, seed=seed, **options)
            dataset = as_atoms(dataset, seed) if atoms else dataset
            results.append(
                interpret.explain(dataset.isel(sample=dataset.phase != ""), controls=False)
            )
        terms = sorted({f"{each.best_observable} ({each.verdict.status})" for each in results})
        label = name + "".join(f", {k} = {v}" for k, v in options.items()) + ", as atoms" * atoms
        row(label, f"{min(each.test_accuracy for each in results):.1%}", ", ".join(terms))


def cost(job: str, count: int, shape: tuple[int, ...], site_type: str) -> tuple[float, float]:
    """CPU seconds and peak GiB, on independent spins whose bias tells the phase."""
    rng, labels = np.random.default_rng(0), np.arange(count) % 2
    biases = (0.05 + 0.6 * labels + 0.03 * rng.normal(size=count)) * rng.choice([-1, 1], count)
    if site_type == "angle":
        spins = np.array([rng.vonmises(rng.uniform(-3, 3), 3 * abs(m), shape) for m in biases])
    else:
        spins = np.array([2 * (rng.random(shape) < (1 + m) / 2) - 1 for m in biases], np.int8)
    with tempfile.TemporaryDirectory() as folder:
        np.savez(Path(folder, "a.npz"), spins=spins, label=labels)
        calls = {
            "explain": lambda: interpret.explain(physics.make_dataset(spins, labels)),
            "compare": lambda: interpret.compare(
                physics.make_dataset(spins, labels), ["quadratic", "rbf"]
            ),
            "command": lambda: main(
                ["explain", f"{folder}/a.npz", "-o", f"{folder}/out"], standalone_mode=False
            ),
        }
        return timed(calls[job])[0], resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def timings() -> None:
    header("job", "samples", "sites", "site type", "CPU seconds", "peak GiB")
    for job, count, shape, site_type in JOBS:
        with ProcessPoolExecutor(1) as pool:
            measured = pool.submit(cost, job, count, shape, site_type).result()
        row(job, f"{count:,}", " x ".join(map(str, shape)), site_type, *measured)


if __name__ == "__main__":
    {"examples": examples, "timings": timings}[sys.argv[1]]()
