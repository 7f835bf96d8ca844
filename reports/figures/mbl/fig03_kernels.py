"""Accuracy and the fraction of support vectors by kernel, with the search over C and γ."""

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from phaselens.interpret import Estimate
from phaselens.reports import paper_figure, plot_accuracy
from phaselens.reports.figures.comparison import Claim, accuracy_claim, estimates, falls
from phaselens.reports.figures.mbl import models
from phaselens.reports.figures.simulations import Simulations

REVISION = 3


def compute(data: Simulations) -> xr.Dataset:
    size = models.main_size(data)
    train, validation, test = (
        data[f"ising-{size}-{name}"].compute() for name in ("train", "validation", "test")
    )
    quadratic = models.trained(data, size, "quadratic")
    scores, fractions = {}, []
    for name in (*"123456", "RBF"):
        if name == "RBF":
            svm = models.trained(data, size, "rbf", 1.0)
        else:
            svm = quadratic if name == "2" else models.fit(models.polynomial(int(name)), train)
        scores[name] = models.score(svm, test)
        fractions.append(len(svm.support_) / train.sizes["sample"])
    by_c = {
        C: models.score(
            quadratic if C == 1 else models.fit(models.polynomial(2, C), train), validation
        )
        for C in (1e-4, 1e-2, 1.0, 1e2, 1e4)
    }
    search = models.gamma_search(data)
    variables = {
        "accuracy": estimates(scores, "kernel"),
        "support_fraction": ("kernel", fractions),
        "support_error": (
            "kernel",
            np.sqrt(np.multiply(fractions, np.subtract(1, fractions)) / train.sizes["sample"]),
        ),
        "by_c": estimates(by_c, "C"),
        "by_gamma": search["validation"],
        "support_by_gamma": search["support_by_gamma"],
    }
    return xr.Dataset(variables, attrs=models.sample_counts(data, size))


def draw(result: xr.Dataset) -> Figure:
    figure, (a, b, c, d) = paper_figure(1, 4, width=2, height=1.9, width_ratios=(5, 5, 4, 4))
    plot_accuracy(result["accuracy"], a, linestyle="").set(xlabel="degree", ylabel="accuracy")
    b.errorbar(result["kernel"], result["support_fraction"], result["support_error"], fmt="sC1")
    b.set(xlabel="degree", ylabel="support vectors / samples", ylim=(-0.04, 1))
    plot_accuracy(result["by_c"], c).set(
        xscale="log", xlabel="C, degree 2", ylabel="validation accuracy"
    )
    plot_accuracy(result["by_gamma"], d).set(
        xscale="log", xlabel="γ / paper's γ, RBF", ylabel="validation accuracy"
    )
    return figure


def claims(result: xr.Dataset) -> list[Claim]:
    accuracy, samples = result["accuracy"], result.attrs["samples"]
    value, low, high = accuracy.sel(kernel=list("23456")).transpose("estimate", ...).to_numpy()
    support, rbf = result.sel(kernel="RBF"), Estimate(*accuracy.sel(kernel="RBF").to_numpy())
    over_c = result["by_c"].sel(C=slice(9e-3, 101), estimate="value")
    scaling = "the paper scales its features in another way, which it does not state."
    return [
        accuracy_claim("linear kernel", 0.475, accuracy.sel(kernel="1"), samples, guess=scaling),
        Claim(
            "polynomial kernels of degree 2 to 6",
            "96.8% or more, and rising",
            ", ".join(f"{each:.2%}" for each in value),
            samples,
            bool(high.min() >= 0.968 and falls(-value, (high - low) / 4)),
            guess="a higher degree makes the kernel between two localized states vanish faster,"
            " so it needs more samples.",
        ),
        Claim(
            "degree 2, C from 0.01 to 100",
            "above 96% on validation states",
            f"at least {over_c.min():.2%}",
            samples,
            bool(over_c.min() > 0.96),
            guess=scaling,
        ),
        Claim("RBF kernel", "near 100%", f"{rbf:.2%}", samples, bool(rbf.value > 0.995)),
        Claim(
            "RBF support vectors",
            "10.2%",
            f"{support['support_fraction']:.2%} ± {support['support_error']:.2%}",
            samples,
            bool(abs(support["support_fraction"] - 0.102) < 3 * support["support_error"]),
            f"With features {models.NARROWER**0.5:.1f} times larger it is "
            f"{result['support_by_gamma'].sel(gamma_factor=models.NARROWER):.1%}.",
            scaling,
        ),
    ]
