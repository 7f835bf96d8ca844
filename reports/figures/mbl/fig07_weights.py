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
    rule = (
        f"The weights must sum to zero (ours: {result['total']:.0e}), so at L = 12 a mean w_ii of"
        " 22.15 forces a mean w_ij of −1.1e-2. No correct fit gives both of the paper's means."
    )
    return [
        Claim(
            "mean w_ii",
            "22.15",
            f"{mean:.3g} ± {result['diagonal_std'] / states**0.5:.1g}, with γ²; "
            f"{4 * mean:.3g} per mirror pair",
            samples,
            abs(mean / 22.15 - 1) < 0.05,
            rule,
        ),
        Claim(
            "mean w_ij",
            "−1.8e-3",
            f"{off:.2e}, spread {result['off_diagonal_std']:.2g}",
            samples,
            abs(off / -1.8e-3 - 1) < 0.05,
            "See above.",
        ),
        Claim(
            "w_ii that are positive",
            "all",
            f"{result['diagonal_positive']:.1%}",
            samples,
            bool(result["diagonal_positive"] == 1),
            "Some basis states are in no localized support vector.",
        ),
    ]
