"""How often the 95% interval on an accuracy holds the exact value, and how wide it is.

    python benchmarks/intervals.py [TRIALS] [FIRST_SEED]

The model reads one site of a 3 x 3 field. That site is a shift, which depends on the parameter,
plus Gaussian noise of unit variance, so the exact accuracy is a mean of normal integrals.
"""

import sys
from typing import NamedTuple

import numpy as np
import xarray as xr
from scipy.signal import lfilter
from scipy.special import ndtr

from phaselens.interpret.models.preparation import prepare
from phaselens.interpret.split import checked_samples
from phaselens.physics import make_dataset


class Case(NamedTuple):
    """``chains`` of ``length`` at each of ``points`` parameter values in each phase.

    ``memory`` is the correlation of neighbouring samples in the ``slow`` share of the noise, and
    ``own`` the share that is fixed within a chain, as disorder is.
    """

    points: int
    chains: int
    length: int
    memory: float = 0.0
    shift: float = 1.3
    slow: float = 1.0
    own: float = 0.0
    grouped: bool = True


CASES = {
    "one chain, independent": Case(1, 1, 1000),
    "one chain, τ = 4.5": Case(1, 1, 1000, 0.8),
    "one chain, τ = 20": Case(1, 1, 2000, 0.95),
    "one chain, τ = 4.5, no groups given": Case(1, 1, 1000, 0.8, grouped=False),
    "one chain, half of the noise has τ = 50": Case(1, 1, 4000, 0.98, slow=0.5),
    "one chain, τ = 4.5, 99.4% right": Case(1, 1, 1000, 0.8, 2.5),
    "one chain at each of 8 values, independent": Case(8, 1, 200),
    "one chain at each of 8 values, τ = 4.5": Case(8, 1, 200, 0.8),
    "one chain at each of 8 values, τ = 33": Case(8, 1, 300, 0.97),
    "one chain at each of 2 values, τ = 10": Case(2, 1, 500, 0.9),
    "two chains, independent": Case(1, 2, 500),
    "two chains, τ = 4.5": Case(1, 2, 500, 0.8),
    "two chains, τ = 20": Case(1, 2, 1000, 0.95),
    "two chains, τ = 4.5, 99.4% right": Case(1, 2, 500, 0.8, 2.5),
    "two chains at each of 2 values, τ = 4.5": Case(2, 2, 300, 0.8),
    "two chains at each of 2 values, τ = 20": Case(2, 2, 400, 0.95),
    "two chains at each of 8 values, τ = 4.5": Case(8, 2, 100, 0.8),
    "4 chains at each of 3 values, τ = 4.5": Case(3, 4, 100, 0.8),
    "8 chains, τ = 4.5": Case(1, 8, 200, 0.8),
    "40 chains, independent": Case(1, 40, 40),
    "40 chains, τ = 100": Case(1, 40, 40, 0.99),
    "40 chains, τ = 100, 99.4% right": Case(1, 40, 40, 0.99, 2.5),
    "2 realizations that hold half of the noise": Case(1, 2, 200, own=0.5),
    "4 realizations that hold half of the noise": Case(1, 4, 100, own=0.5),
    "8 realizations that hold half of the noise": Case(1, 8, 100, own=0.5),
    "16 realizations that hold half of the noise": Case(1, 16, 50, own=0.5),
    "40 realizations that hold half of the noise": Case(1, 40, 40, own=0.5),
}


def drawn(case: Case, rng: np.random.Generator) -> tuple[xr.Dataset, float]:
    """A dataset, and the exact accuracy of a cut at 0 on its first site."""
    sizes = case.shift * (np.linspace(0.6, 1.4, case.points) if case.points > 1 else np.ones(1))
    shifts = np.r_[-sizes[::-1], sizes].repeat(case.chains)
    steps = rng.normal(size=(len(shifts), case.length))
    steps[:, 1:] *= np.sqrt(1 - case.memory**2)
    noise = np.sqrt(case.slow) * lfilter([1], [1, -case.memory], steps)
    noise += np.sqrt(1 - case.slow) * rng.normal(size=noise.shape)
    noise = np.sqrt(1 - case.own) * noise + np.sqrt(case.own) * rng.normal(size=(len(noise), 1))
    field, shift = rng.normal(size=(noise.size, 3, 3)), shifts.repeat(case.length)
    field[:, 0, 0] = shift + noise.ravel()
    dataset = make_dataset(
        field,
        np.where(shift > 0, "high", "low"),
        parameters={"h": shift},
        groups=np.arange(noise.size) // case.length if case.grouped else None,
        kind="snapshots",
    )
    return dataset, float(ndtr(sizes).mean())


def coverage(case: Case, seeds: range) -> tuple[float, float, float]:
    """The share of intervals that cover, their width over 3.92 times the scatter, and refusals."""
    found = []
    for seed in seeds:
        dataset, exact = drawn(case, np.random.default_rng(seed))
        samples = checked_samples(dataset)
        if samples.doubt is None:
            prepared = prepare(
                samples,
                lambda field: field[:, 0, 0],
                classes=["low", "high"],
                trained_on=None,
                tune=False,
                max_training_samples=None,
                seed=seed,
            )
            found.append(prepared.accuracy())
    value, low, high = np.transpose(found)
    width = np.mean(high - low) / (3.92 * np.sqrt(np.mean((value - exact) ** 2)))
    return np.mean((low <= exact) & (exact <= high)), width, 1 - len(found) / len(seeds)


if __name__ == "__main__":
    trials, first = (int(word) for word in [*sys.argv[1:], *["200", "0"][len(sys.argv) - 1 :]])
    print("| in each phase | covered | width | no claim |\n| --- | --- | --- | --- |")
    for name, case in CASES.items():
        covered, width, refused = coverage(case, range(first, first + trials))
        print(f"| {name} | {covered:.0%} | {width:.2f} | {refused:.0%} |", flush=True)
