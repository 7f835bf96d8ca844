"""How an SVM separates the phases: real fits to two features of real eigenstates."""

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from phaselens.interpret import DualSVM
from phaselens.reports import paper_figure
from phaselens.reports.figures.mbl import models
from phaselens.reports.figures.simulations import Simulations
from phaselens.reports.plots.style import MARKERS


def compute(data: Simulations) -> xr.Dataset:
    size = models.diagram_sizes(data)[1]
    states = data[f"ising-{size}-train"]
    states = states.isel(sample=np.random.default_rng(0).permutation(states.sizes["sample"])[:160])
    spins = (states["basis"].to_numpy()[:, None] >> np.arange(size) & 1) * 2 - 1
    planes = {
        "linear": np.column_stack(
            [states["participation_entropy"], states["entanglement_entropy"]]
        ),
        "quadratic": states["probability"].to_numpy() @ (spins[:, [0, -1]] * spins[:, [1, -2]]),
    }
    localized, panels = states["phase"].to_numpy() == "localized", []
    for degree, points in enumerate(planes.values(), 1):
        svm = DualSVM(kernel="poly", degree=degree, gamma=1.0, C=3.0).fit(points, localized)
        axes = np.linspace(points.min(axis=0) - 0.15, points.max(axis=0) + 0.15, 80)
        grid = np.stack(np.meshgrid(*axes.T), axis=-1).reshape(-1, 2)
        variables = {
            "point": (("state", "axis"), points),
            "alpha": ("state", svm.alpha_),
            "grid": (("step", "axis"), axes),
            "decision": (("row", "column"), svm.decision_function(grid).reshape(80, 80)),
        }
        panels.append(xr.Dataset(variables))
    return xr.concat(panels, xr.DataArray(list(planes), dims="kernel")).assign(
        localized=("state", localized)
    )


def draw(result: xr.Dataset) -> Figure:
    figure, axes = paper_figure(1, 2, width=2, height=2.8)
    labels = [
        ("participation entropy", "entanglement entropy"),
        (r"$\langle σ^z σ^z \rangle$, last bond", r"$\langle σ^z σ^z \rangle$, first bond"),
    ]
    for ax, kernel, (x, y) in zip(axes, result["kernel"].to_numpy(), labels, strict=True):
        own = result.sel(kernel=kernel)
        grid, points = own["grid"].to_numpy().T, own["point"].to_numpy()
        ax.contourf(*grid, own["decision"], [-1, 1], colors="0.9")
        ax.contour(*grid, own["decision"], [0], colors="k", linewidths=1)
        for index, phase in enumerate(("thermal", "localized")):
            ax.scatter(*points[own["localized"] == index].T, 8, marker=MARKERS[index], label=phase)
        ax.scatter(
            *points[own["alpha"] > 0].T,
            36,
            facecolors="none",
            edgecolors="k",
            linewidths=0.5,
            label="support vector",
        )
        ax.set(xlabel=x, ylabel=y, title=f"{kernel} kernel")
    axes[0].legend()
    return figure
