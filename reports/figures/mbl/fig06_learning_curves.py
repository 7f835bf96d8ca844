"""Accuracy against the number of training samples, for the linear and quadratic kernels."""

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from phaselens.interpret import Estimate
from phaselens.reports import paper_figure, plot_accuracy
from phaselens.reports.figures.comparison import Claim, estimates
from phaselens.reports.figures.mbl import models
from phaselens.reports.figures.simulations import Simulations
from phaselens.reports.plots.style import MARKERS


def compute(data: Simulations) -> xr.Dataset:
    size = models.main_size(data)
    train, test = (data[f"ising-{size}-{name}"].compute() for name in ("train", "test"))
    order = np.random.default_rng(0).permutation(train.sizes["sample"])
    counts = len(order) * np.array([1, 2, 5, 10, 14, 18]) // 18
    curves = {
        name: estimates(
            {
                n: models.score(
                    models.fit(models.polynomial(degree), train.isel(sample=order[:n])), test
                )
                for n in counts
            },
            "training_samples",
        )
        for degree, name in enumerate(("linear", "quadratic"), 1)
    }
    return xr.Dataset(curves, attrs=models.sample_counts(data, size))


def draw(result: xr.Dataset) -> Figure:
    figure, ax = paper_figure()
    for marker, name in zip(MARKERS, ("linear", "quadratic"), strict=False):
        plot_accuracy(result[name], ax, marker=marker, label=name)
    ax.legend()
    ax.locator_params("x", nbins=5)
    return figure


def claims(result: xr.Dataset) -> list[Claim]:
    own = result["quadratic"].sel(training_samples=10_000, method="nearest")
    subject = f"quadratic kernel, {int(own['training_samples']):,} training samples"
    return [
        Claim(
            subject,
            "at least 91.7%",
            f"{Estimate(*own.to_numpy()):.2%}",
            result.attrs["samples"],
            bool(own.sel(estimate="high") >= 0.917),
        )
    ]
