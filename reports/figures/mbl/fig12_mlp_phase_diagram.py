"""The MLP's phase diagram, beside the SVM's."""

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from phaselens.reports import paper_figure
from phaselens.reports.figures.comparison import Claim
from phaselens.reports.figures.mbl import transition
from phaselens.reports.figures.simulations import Simulations


def compute(data: Simulations) -> xr.Dataset:
    svm = transition.phase_diagram(data, "rbf")
    return transition.phase_diagram(data, "mlp").assign(
        svm_limit=svm["limit"], svm_error=svm["limit_error"], svm_fit=svm["fit"]
    )


def draw(result: xr.Dataset) -> Figure:
    figure, ax = paper_figure(height=2.8)
    ax.plot(result["svm_fit"], result["energy_density"], ":", color="0.4", label="SVM")
    transition.draw_diagram(result, ax)
    ax.legend(loc="center right", bbox_to_anchor=(1, 0.7))
    return figure


def claims(result: xr.Dataset) -> list[Claim]:
    apart = (
        abs(result["limit"] - result["svm_limit"])
        / np.hypot(result["limit_error"], result["svm_error"])
    ).dropna("energy_density")
    ours = f"within two errors at {int((apart < 2).sum())} of {len(apart)} energy densities"
    counts = ", ".join(
        f"{count:.0f}" for count in result["count"].max(["disorder", "energy_density"]).to_numpy()
    )
    why = "Our MLP does not carry over to new energies; see figure 11."
    return [
        Claim(
            "the MLP's boundary against the SVM's",
            "the same, within errors",
            ours,
            f"{counts} realizations per point",
            bool((apart < 2).mean() >= 0.8),
            why,
        )
    ]
