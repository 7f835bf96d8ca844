"""The distributions of w_ij and w_ii for the quadratic kernel, with mirror pairs folded."""

import xarray as xr
from matplotlib.figure import Figure

from phaselens.interpret import quadratic_form, weight_statistics
from phaselens.reports import paper_figure, plot_weight_histogram
from phaselens.reports.figures.comparison import Claim
from phaselens.reports.figures.mbl import models
from phaselens.reports.figures.simulations import Simulations


def compute(data: Simulations) -> xr.Dataset:
    size = models.main_size(data)
    form = quadratic_form(models.trained(data, size, "quadratic"), positive="localized")
    return (
        weight_statistics(form)
        .drop_dims(["row", "column"])
        .assign_attrs(models.sample_counts(data, size))
    )


def draw(result: xr.Dataset) -> Figure:
    figure, axes = paper_figure(1, 2, height=1.9)
    for ax, part, label in zip(
        axes, ("off_diagonal", "diagonal"), ("$w_{ij}$, $i < j$", "$w_{ii}$"), strict=True
    ):
        plot_weight_histogram(result, (part,), ax).set_xlabel(label)
        ax.get_legend().remove()
    axes[0].set_yscale("log")
    return figure


def claims(result: xr.Dataset) -> list[Claim]:
    samples, states = result.attrs["samples"], result.sizes["basis"]
    mean, off = float(result["diagonal_mean"]), float(result["off_diagonal_mean"])
    # The weights sum to zero, and there are (D − 1)/2 times as many off the diagonal as on it.
    forced = -22.15 * 2 / (2**12 - 1)
    return [
        Claim(
            "mean w_ii and mean w_ij",
            "22.15 and −1.8e-3",
            f"{mean:.3g} ± {result['diagonal_std'] / states**0.5:.1g} and {off:.2e}, with γ²;"
            f" w_ii is {4 * mean:.3g} per mirror pair",
            samples,
            abs(mean / 22.15 - 1) < 0.05 and abs(off / -1.8e-3 - 1) < 0.05,
            f"The weights must sum to zero (ours: {result['total']:.0e}), so at L = 12 the paper's"
            f" w_ii forces a mean w_ij of {forced:.1e}.",
        ),
        Claim(
            "w_ii that are positive",
            "all",
            f"{result['diagonal_positive']:.1%}",
            samples,
            bool(result["diagonal_positive"] == 1),
            guess="some basis states are in no localized support vector.",
        ),
    ]
