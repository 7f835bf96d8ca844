"""How often are the verdicts, critical points and diagrams right, on models whose answer is known?

Usage: python benchmarks/transitions.py [PART ...]. It takes about 20 minutes on one core. The part
"bosons" reads, or else simulates, the map of figure 3 in runs/qmc/simulations/map.
"""

import sys
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr
from scipy.ndimage import maximum_filter, minimum_filter
from scipy.signal import lfilter
from timing import header, row, timed

from phaselens.interpret import finite_size_scaling, phase_diagram, scan
from phaselens.physics import example, make_dataset, simulate, summarize
from phaselens.reports.figures.qmc.plans import plans

ISING, POTTS = 2 / np.log(1 + np.sqrt(2)), 1 / np.log(1 + np.sqrt(3))


def scaled(name: str, sizes: Sequence[int], span: tuple[float, float, int], **options: Any) -> Any:
    options = {"temperatures": np.linspace(*span), "thinning": 1, "labelled": False} | options
    return finite_size_scaling([example(name, size=size, **options) for size in sizes])


def score(name: str, estimates: Sequence[Any], exact: float, seeds: int) -> None:
    """A seed with no estimate counts as a miss."""
    value, low, high = np.transpose([each for each in estimates if each])
    row(
        name,
        f"{exact:.4g}",
        f"{value.mean():.4g}",
        f"{np.abs(value / exact - 1).max():.2%}",
        f"{np.sum((low <= exact) & (exact <= high))} of {seeds}",
        f"{np.mean(high - low) / (3.92 * value.std(ddof=1)):.1f}",
    )


def scores_header() -> None:
    header("quantity", "exact", "mean", "worst miss", "covered", "width over scatter")


def exponents() -> None:
    scores_header()
    for name, span, exact in (
        ("ising", (2.05, 2.55, 13), (ISING, 1, 1 / 8)),
        ("potts", (0.94, 1.07, 13), (POTTS, 5 / 6, 2 / 15)),
    ):
        found = [scaled(name, (8, 12, 16, 24, 32), span, samples=2400, seed=s) for s in range(20)]
        for quantity, value in zip(("critical_point", "nu", "beta_over_nu"), exact, strict=True):
            score(f"{name}, {quantity}", [getattr(each, quantity) for each in found], value, 20)


def verdicts(name: str, found: Sequence[Any]) -> None:
    counts = Counter(each.kind or each.transition for each in found)
    row(name, ", ".join(f"{count} {verdict}" for verdict, count in counts.most_common()))


def classes() -> None:
    xy = [scaled("xy", (8, 16, 32), (0.62, 1.22, 13), samples=800, seed=s) for s in range(20)]
    potts = [
        scaled("potts", (8, 12, 16), (0.672, 0.76, 12), q=10, samples=400, thinning=8, seed=s)
        for s in range(20)
    ]
    header("model", "verdicts")
    verdicts("XY", xy)
    verdicts("ten-state Potts", potts)
    scores_header()
    score("XY", [each.critical_point for each in xy], 0.893, 20)
    score("ten-state Potts", [each.critical_point for each in potts], 1 / np.log(1 + 10**0.5), 20)


def none() -> None:
    header("model", "verdicts")
    seeds, fields = range(100), (0.02, 0.05, 0.1, 0.3)
    verdicts("chain", [scaled("chain", (16, 32, 64), (0.35, 2.5, 12), seed=s) for s in seeds])
    verdicts("paramagnet", [scaled("paramagnet", (6, 12, 24), (0.3, 3, 10), seed=s) for s in seeds])
    verdicts(
        "Ising in a field",
        [scaled("ising", (6, 12, 24), (1.8, 4, 12), field=fields[s % 4], seed=s) for s in seeds],
    )


def crossings() -> None:
    levels = np.linspace(1.8, 2.8, 21)
    temperature, windows = np.repeat(levels, 300), {"ordered": "T<2.17", "disordered": "T>2.38"}

    def short_chains(seed: int) -> xr.Dataset:
        noise = np.random.default_rng(seed).normal(size=(21, 800, 9))
        values = lfilter([np.sqrt(1 - 0.97**2)], [1, -0.97], noise, axis=1)[:, 500:].reshape(-1, 9)
        values[:, 0] += 8 * (2.275 - temperature)
        options = {"parameters": {"T": temperature}, "windows": windows, "lattice": "3x3"}
        return make_dataset(values, groups=temperature, **options)

    scores_header()
    short = [scan(short_chains(s), lambda x: x[:, 0, 0], seed=s) for s in range(100)]
    retrained = [scan(example("ising", size=8, seed=s), controls=False, seed=s) for s in range(60)]
    for name, scans, exact in (("short chains", short, 2.275), ("retrained", retrained, None)):
        found = [(c.value, *c.interval) for each in scans for c in each.crossings.values()]
        # A retrained model's crossing has no exact value, so its mean over the seeds stands in.
        score(f"crossing, {name}", found, exact or np.mean(found, axis=0)[0], len(found))


def diagrams() -> None:
    temperatures, couplings = (
        np.linspace(0.4, 3.1, 10).round(3),
        np.linspace(0.03, 1.02, 10).round(3),
    )
    peaks = [example("j1j2", j2=j2, samples=1).critical_temperature for j2 in couplings]
    truth = np.where(temperatures[:, None] < peaks, 1 + (couplings > 0.5), 0)
    inner = (maximum_filter(truth, 3) == minimum_filter(truth, 3)).ravel()
    expected = np.array(["paramagnet", "ferromagnet", "stripes"])[truth].ravel()
    options: dict[str, Any] = {"size": 16, "thinning": 1, "labelled": False}
    header("J1-J2, L = 16", "phases", "right away from the boundaries", "seconds")
    for seed in range(5):
        data = example("j1j2", temperatures=temperatures, j2=couplings, seed=seed, **options)
        seconds, found = timed(phase_diagram, data, "T", "j2")
        right = np.sum((found.points["phase"] == expected).to_numpy()[inner])
        row(f"seed {seed}", ", ".join(found.phases), f"{right} of {inner.sum()}", seconds)
    for name, span, j2 in (
        ("ferromagnet", (0.4, 1.4, 10), (0, 0.2, 10)),
        ("stripes", (0.4, 1.45, 10), (0.8, 1.2, 10)),
        ("paramagnet", (2.5, 5, 10), (0, 1, 10)),
    ):
        grid = {"temperatures": np.linspace(*span), "j2": np.linspace(*j2), "samples": 100}
        seconds, found = timed(phase_diagram, example("j1j2", **grid, **options))
        row(f"inside the {name}", ", ".join(found.phases), "", seconds)


def bosons() -> None:
    run = simulate(plans("gallery")["map"], "runs/qmc/simulations/map", workers=1)
    seconds, found = timed(phase_diagram, run, "t", "mu")
    points = found.points.set_index(point=["t", "mu"])
    means = summarize(run)["mean"].set_index(point=["t", "mu"]).sel(point=points["point"].values)
    solid, flows = (
        means.sel(quantity=name).values for name in ("structure_factor", "superfluid_density")
    )
    both, named = (solid > 0.02) & (flows > 0.005), points["phase"].values == "supersolid"
    header("phases", "supersolid points found", "others called supersolid", "seconds")
    counts = (f"{np.sum(named & among)} of {among.sum()}" for among in (both, ~both))
    row(", ".join(found.phases), *counts, seconds)


if __name__ == "__main__":
    parts = {
        part.__name__: part for part in (exponents, classes, none, crossings, diagrams, bosons)
    }
    for part in sys.argv[1:] or parts:
        parts[part]()
