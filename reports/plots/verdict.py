"""A model's output against the candidate observables."""

import textwrap
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from phaselens.reports.plots.style import GUIDE, MARKERS, axes_or_new, bars, label_of, literal


def plot_ranking(ranking: xr.Dataset, ax: Axes | None = None) -> Axes:
    """The share of the output that each observable of a ``Verdict.ranking`` explains."""
    ax = axes_or_new(ax)
    places = np.arange(ranking.sizes["observable"])
    for name, label, shift in (("within", "within the phases", -0.2), ("overall", "overall", 0.2)):
        value, lengths = bars(ranking[name].clip(0, 1))
        ax.barh(places + shift, value, 0.4, xerr=lengths, label=label, error_kw={"linewidth": 0.6})
    names = ranking.coords.get("words", ranking["observable"]).to_numpy()
    ax.set_yticks(places, [textwrap.shorten(label_of(name), 36, placeholder="…") for name in names])
    ax.set(xlim=(0, 1), ylim=(len(places) - 0.4, -0.6), xlabel="variance of the output explained")
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.legend(ncols=2, loc="lower right", bbox_to_anchor=(1, 1), borderaxespad=0)
    return ax


def plot_decision(
    points: xr.Dataset,
    observable: str | None = None,
    ax: Axes | None = None,
    phase: str | None = None,
) -> Axes:
    """``Contrast.points``: the output against an observable (by default the leader).

    With ``phase``, only the samples of that phase are shown.
    """
    ax = axes_or_new(ax)
    observable, phases = observable or points.attrs["leader"], points["phase"].to_numpy()
    for index, name in enumerate((points.attrs["negative"], points.attrs["positive"])):
        if phase in (None, name):
            own = points.isel(sample=phases == name)
            style: dict[str, Any] = {
                "marker": MARKERS[index],
                "linewidths": 0,
                "alpha": 0.5,
                "color": f"C{index}",
            }
            ax.scatter(
                own[observable], own["decision"], 5, label=literal(name), rasterized=True, **style
            )
    if phase is None:
        ax.axhline(0, **GUIDE)
    ax.set(
        xlabel=label_of(observable), ylabel=f"output (above 0: {literal(points.attrs['positive'])})"
    )
    ax.locator_params("x", nbins=5)
    ax.legend(markerscale=2)
    return ax


def plot_experiments(experiments: xr.Dataset, ax: Axes | None = None) -> Axes:
    """``Contrast.experiments``: the output against the formula, on real and perturbed samples.

    If the model computes the formula, all the points lie on one curve.
    """
    ax, real = axes_or_new(ax), (experiments["made"] == "real").to_numpy()
    groups = {"perturbed": (~real, "0.6")} | {
        literal(name): (real & (experiments["phase"] == name).to_numpy(), f"C{index}")
        for index, name in enumerate((experiments.attrs["negative"], experiments.attrs["positive"]))
    }
    for label, (among, colour) in groups.items():
        x, y = (experiments[name].to_numpy()[among] for name in ("formula", "decision"))
        ax.scatter(x, y, 5, colour, label=label, linewidths=0, alpha=0.5, rasterized=True)
    ax.axhline(0, **GUIDE)
    ax.set(
        xlabel="the formula $f$",
        ylabel=f"output (above 0: {literal(experiments.attrs['positive'])})",
    )
    ax.locator_params("x", nbins=5)
    ax.legend(markerscale=2)
    return ax
