"""Accuracy and the fraction of support vectors by kernel, with the search over C and γ."""

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from phaselens.interpret import Estimate
from phaselens.reports import paper_figure, plot_accuracy
from phaselens.reports.figures.comparison import Claim, accuracy_claim, estimates
from phaselens.reports.figures.mbl import models
from phaselens.reports.figures.simulations import Simulations

REVISION = 2


def compute(data: Simulations) -> xr.Dataset:
    size = models.main_size(data)
    train, test = (data[f"ising-{size}-{name}"].compute() for name in ("train", "test"))
    kernels = {str(degree): models.polynomial(degree) for degree in range(1, 7)} | {
        "RBF": models.rbf(size)
    }
    scores, fractions = {}, []
    for name, svm in kernels.items():
        scores[name] = models.score(models.fit(svm, train), test)
        fractions.append(len(svm.support_) / train.sizes["sample"])
    by_c = {
        C: models.score(models.fit(models.polynomial(2, C), train), test)
        for C in np.logspace(-4, 4, 5)
    }
    by_gamma, support_by_gamma = {}, []
    for factor in (*np.logspace(-4, 0, 5), models.NARROWER, 10):
        svm = models.fit(models.rbf(size, factor), train)
        by_gamma[factor] = models.score(svm, test)
        support_by_gamma.append(len(svm.support_) / train.sizes["sample"])
    variables = {
        "accuracy": estimates(scores, "kernel"),
        "support_fraction": ("kernel", fractions),
        "support_error": (
            "kernel",
            np.sqrt(np.multiply(fractions, np.subtract(1, fractions)) / train.sizes["sample"]),
        ),
        "by_c": estimates(by_c, "C"),
        "by_gamma": estimates(by_gamma, "gamma_factor"),
        "support_by_gamma": ("gamma_factor", support_by_gamma),
    }
    return xr.Dataset(variables, attrs=models.sample_counts(data, size))


def draw(result: xr.Dataset) -> Figure:
    figure, (a, b, c, d) = paper_figure(1, 4, width=2, height=1.9, width_ratios=(5, 5, 4, 4))
    plot_accuracy(result["accuracy"], a, linestyle="").set(xlabel="degree", ylabel="accuracy")
    b.errorbar(result["kernel"], result["support_fraction"], result["support_error"], fmt="sC1")
    b.set(xlabel="degree", ylabel="support vectors / samples", ylim=(-0.04, 1))
    plot_accuracy(result["by_c"], c).set(xscale="log", xlabel="C, degree 2", ylabel="accuracy")
    plot_accuracy(result["by_gamma"], d).set(
        xscale="log", xlabel="γ / paper's γ, RBF", ylabel="accuracy"
    )
    return figure


def claims(result: xr.Dataset) -> list[Claim]:
    accuracy, samples = result["accuracy"], result.attrs["samples"]
    value = accuracy.sel(estimate="value")
    worst = str(value.sel(kernel=list("23456")).idxmin().item())
    support = result.sel(kernel="RBF")
    over_c = result["by_c"].sel(C=slice(9e-3, 101), estimate="value")
    scaling = "It depends on how the features are scaled, which the paper does not state."
    return [
        accuracy_claim(
            "linear kernel", 0.475, accuracy.sel(kernel="1"), samples, f"Both fail. {scaling}"
        ),
        accuracy_claim(
            f"worst polynomial kernel (ours: degree {worst})",
            0.968,
            accuracy.sel(kernel=worst),
            samples,
            "See the next row. At degree 2, neither C nor an overall scale changes the result.",
        ),
        Claim(
            "accuracy from degree 2 to 6",
            "rises",
            f"{value.sel(kernel='2'):.2%} to {value.sel(kernel='6'):.2%}",
            samples,
            bool(value.sel(kernel="6") > value.sel(kernel="2")),
            "A higher degree makes the kernel between two localized states vanish faster, so it"
            " needs more samples. We have found no scaling of the features under which it rises.",
        ),
        Claim(
            "RBF kernel",
            "near 100%",
            f"{Estimate(*accuracy.sel(kernel='RBF').to_numpy()):.2%}",
            samples,
            bool(value.sel(kernel="RBF") > 0.995),
        ),
        Claim(
            "RBF support vectors",
            "10.2%",
            f"{support['support_fraction']:.2%} ± {support['support_error']:.2%}",
            samples,
            bool(abs(support["support_fraction"] - 0.102) < 3 * support["support_error"]),
            f"{scaling} With features {models.NARROWER**0.5:.1f} times larger it is "
            f"{result['support_by_gamma'].sel(gamma_factor=models.NARROWER):.1%}.",
        ),
        Claim(
            "degree 2, C from 0.01 to 100",
            "above 96%",
            f"at least {over_c.min():.2%}",
            samples,
            bool(over_c.min() > 0.96),
            scaling,
        ),
    ]
