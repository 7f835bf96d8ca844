"""Regression on the squared winding number, beside a direct estimate from the same frames."""

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from phaselens.interpret import CNNRegressor
from phaselens.physics import batches, estimate_winding
from phaselens.reports import paper_figure
from phaselens.reports.figures.comparison import Claim
from phaselens.reports.figures.qmc import models
from phaselens.reports.figures.qmc.plans import SCALES
from phaselens.reports.figures.simulations import Simulations
from phaselens.reports.plots.style import MARKERS

_LARGEST = 7  # the paper keeps small winding numbers only


def _mean_and_error(values: np.ndarray, groups: np.ndarray) -> tuple[float, float]:
    """The mean, and its error from the scatter between chains."""
    sums = np.bincount(groups, values - values.mean())
    return float(values.mean()), float(np.linalg.norm(sums) / len(values))


def compute(data: Simulations) -> xr.Dataset:
    tables, sizes = [], SCALES[data.scale].slices
    for slices in sizes:
        run = models.frames(data, "mott", slices)
        train, test = models.split(
            run.isel(sample=(run["winding_squared"] <= _LARGEST) & (run["t"] >= 0.037))
        )
        truth, groups = test["winding_squared"].to_numpy(), test["group"].to_numpy()
        first, second = np.concatenate(
            [estimate_winding(block) for block in batches(test["frames"].data)]
        ).T
        guesses = {
            "CNN": (
                CNNRegressor()
                .fit(train["frames"], train["winding_squared"])
                .predict(test["frames"])
            ),
            "direct estimate": first**2 + first * second + second**2,
            "constant": np.full(len(truth), float(train["winding_squared"].median())),
        }
        exact = np.unique(truth)
        variables = {
            "deviation": (
                ("estimator", "moment"),
                [_mean_and_error(abs(guess - truth), groups) for guess in guesses.values()],
            ),
            "guess": (
                ("estimator", "exact"),
                [[guess[truth == w].mean() for w in exact] for guess in guesses.values()],
            ),
            "spread": (
                ("estimator", "exact"),
                [[guess[truth == w].std() for w in exact] for guess in guesses.values()],
            ),
        }
        tables.append(
            xr.Dataset(
                variables, {"estimator": list(guesses), "exact": exact, "moment": ["mean", "error"]}
            )
        )
    samples = (
        f"L = {run.attrs['size']}, β = {run.attrs['beta']:g}; {train.sizes['sample']:,} train,"
        f" {len(truth):,} test"
    )
    return xr.concat(tables, xr.DataArray(list(sizes), dims="slices")).assign_attrs(samples=samples)


def draw(result: xr.Dataset) -> Figure:
    figure, (left, right) = paper_figure(1, 2, width=2)
    finest = result["slices"].max().item()
    shown = [("CNN", 8, "oC5"), ("CNN", 64, "oC0"), ("direct estimate", finest, "sC1")]
    for shift, (method, slices, style) in zip((-0.12, 0, 0.12), shown, strict=True):
        own = result.sel(estimator=method, slices=slices)
        left.errorbar(
            own["exact"] + shift,
            own["guess"],
            own["spread"],
            fmt=style,
            label=f"{method}, N = {slices}",
        )
    left.plot(result["exact"], result["exact"], "k.--", linewidth=0.6, label="exact")
    left.set(xlabel="W²", ylabel="estimate of W², with its spread")
    for marker, method in zip(MARKERS, result["estimator"].to_numpy(), strict=False):
        right.errorbar(
            1 / result["slices"],
            *result["deviation"].sel(estimator=method).to_numpy().T,
            marker=marker,
            label=method,
        )
    right.set(xlabel="1/N", ylabel="mean |Δ|", xlim=0, ylim=0)
    left.legend(loc="upper left")
    right.legend(loc="lower right")
    return figure


def claims(result: xr.Dataset) -> list[Claim]:
    samples, each = (
        result.attrs["samples"],
        f"N = {', '.join(map(str, result['slices'].to_numpy()))}",
    )
    cnn, direct, constant = (
        result["deviation"].sel(estimator=name).to_numpy()
        for name in ("CNN", "direct estimate", "constant")
    )

    def listed(rows: np.ndarray) -> str:
        return ", ".join(f"{mean:.2f} ± {error:.2f}" for mean, error in rows)

    why = (
        "Winding is a signed sum of hops over all time channels, and a first layer that mixes the"
        " channels into 16 cannot count them."
    )
    return [
        Claim(
            f"the CNN's mean error in W², {each}",
            "falls with N",
            listed(cnn),
            samples,
            bool(cnn[0, 0] - cnn[-1, 0] > 2 * np.hypot(cnn[0, 1], cnn[-1, 1])),
            why,
        ),
        Claim(
            "the same at the largest N, against a constant guess",
            "tends to 0",
            f"{listed(cnn[-1:])} against {listed(constant[-1:])}",
            samples,
            bool(cnn[-1, 0] < constant[-1, 0] / 4),
            "See above.",
        ),
        Claim(
            f"the direct estimate's error, {each}",
            "the frames keep the winding",
            listed(direct),
            samples,
            bool(direct[-1, 0] < constant[-1, 0] / 4),
            "Too many bosons move between two slices to pair them up, until these are less than "
            "about 1/U apart in imaginary time.",
        ),
    ]
