"""Shapley values, and the hidden channels of a network."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from phaselens.reports.plots.style import axes_or_new, label_of, literal


def plot_importance(values: xr.Dataset, ax: Axes | None = None) -> Axes:
    """Each player's mean |value| from ``shap_values``, with its error."""
    ax = axes_or_new(ax)
    players = values["player"].to_numpy()
    named = players.dtype.kind not in "iu"
    ax.bar(
        [*map(literal, players)] if named else players,
        values["importance"],
        yerr=values["importance_error"],
        error_kw={"linewidth": 0.6},
    )
    ax.set(
        xlabel="" if named else "player", ylabel=f"mean |Shapley value| ({values.attrs['unit']})"
    )
    return ax


def plot_hidden_channels(hidden: xr.Dataset, ax: Axes | None = None, score: str = "within") -> Axes:
    """Each channel's correlation with each observable, "within" the phases or "overall"."""
    ax = axes_or_new(ax)
    table = hidden[score].sel(estimate="value").transpose("observable", "unit")
    image = ax.imshow(table, cmap="RdBu_r", vmin=-1, vmax=1, aspect="auto", interpolation="none")
    where = "within the phases" if score == "within" else score
    ax.figure.colorbar(image, ax=ax, label=f"Spearman, {where}")
    ax.set_yticks(range(len(table)), map(label_of, table["observable"].to_numpy()))
    starts = np.flatnonzero(hidden["channel"] == 0)
    ax.set_xticks(starts - 0.5, map(literal, hidden["layer"].to_numpy()[starts]), ha="left")
    for start in starts[1:]:
        ax.axvline(start - 0.5, color="k", linewidth=0.8)
    ax.set_xlabel("hidden channel")
    return ax
