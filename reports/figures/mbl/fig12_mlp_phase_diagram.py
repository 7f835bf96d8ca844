"""The phase diagrams of those two networks, beside the SVM's."""

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from phaselens.reports import paper_figure
from phaselens.reports.figures.comparison import Claim
from phaselens.reports.figures.mbl import models, transition
from phaselens.reports.figures.simulations import Simulations

REVISION = 2


def compute(data: Simulations) -> xr.Dataset:
    svm = transition.phase_diagram(data, "rbf")
    diagrams = [transition.phase_diagram(data, kind) for kind in models.NETWORKS]
    return xr.concat(diagrams, xr.DataArray(list(models.NETWORKS), dims="network")).assign(
        svm_limit=svm["limit"], svm_error=svm["limit_error"], svm_fit=svm["fit"]
    )


def draw(result: xr.Dataset) -> Figure:
    figure, axes = paper_figure(1, 2, width=2, height=2.8, sharey=True)
    for ax, (kind, title) in zip(axes, models.NETWORKS.items(), strict=True):
        ax.plot(result["svm_fit"], result["energy_density"], ":", color="0.4", label="SVM")
        transition.draw_diagram(result.sel(network=kind), ax)
        ax.set_title(title)
    axes[1].get_legend().remove()
    return figure


def claims(result: xr.Dataset) -> list[Claim]:
    apart = abs(result["limit"] - result["svm_limit"]) / np.hypot(
        result["limit_error"], result["svm_error"]
    )
    close, known = (apart < 2).sum("energy_density"), result["svm_limit"].count().item()
    trained, frozen = (close.sel(network=kind).item() for kind in models.NETWORKS)
    counts = result["count"].max(["network", "disorder", "energy_density"]).to_numpy()
    return [
        Claim(
            "the MLP's boundary against the SVM's",
            "the same, within errors",
            f"within two errors at {trained} of {known} energy densities",
            f"{', '.join(f'{count:.0f}' for count in counts)} realizations per point",
            trained >= 0.8 * known,
            f"See figure 11. With the hidden layer left random it agrees at {frozen} of {known}. "
            "Labels from deep in the phases do not fix where a model crosses between them.",
        )
    ]
