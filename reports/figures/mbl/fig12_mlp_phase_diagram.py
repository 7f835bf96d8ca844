"""The perceptron's phase diagram, beside the SVM's and the peak of the variance."""

import xarray as xr
from matplotlib.figure import Figure

from phaselens.reports import paper_figure
from phaselens.reports.figures.comparison import Claim
from phaselens.reports.figures.mbl import transition
from phaselens.reports.figures.simulations import Simulations

REVISION = 3


def compute(data: Simulations) -> xr.Dataset:
    svm = transition.phase_diagram(data, "rbf")
    return transition.phase_diagram(data, "mlp").assign(
        svm=svm["crossing"], svm_error=svm["crossing_error"]
    )


def draw(result: xr.Dataset) -> Figure:
    figure, ax = paper_figure(height=3.4)
    largest = result.isel(size=-1)
    ax.plot(
        largest["svm"], result["energy_density"], ":C3", label=f"SVM, L = {largest['size'].item()}"
    )
    transition.draw_diagram(result, ax)
    ax.get_legend().remove()
    ax.set_xlim(0, 6.5)
    figure.legend(loc="outside lower center", ncols=2)
    return figure


def claims(result: xr.Dataset) -> list[Claim]:
    return [
        transition.boundary_claim(f"the perceptron's boundary against {words}", result, name)
        for name, words in (("svm", "the SVM's"), ("peak", "the variance's peak"))
    ]
