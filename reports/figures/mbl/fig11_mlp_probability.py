"""The perceptron's P(thermal), and the search over the scale of its starting weights."""

import xarray as xr
from matplotlib.figure import Figure

from phaselens.reports import paper_figure
from phaselens.reports.figures.comparison import Claim, accuracy_claim
from phaselens.reports.figures.mbl import models, transition
from phaselens.reports.figures.simulations import Simulations

REVISION = 3
_PUBLISHED = {10: 0.988, 12: 0.995, 14: 0.998}


def compute(data: Simulations) -> xr.Dataset:
    curves = transition.curves_by_size(data, "mlp", models.diagram_sizes(data))
    return curves.assign(models.scale_search(data))


def draw(result: xr.Dataset) -> Figure:
    figure, axes = paper_figure(2, 2, width=2, height=3.2)
    for ax in axes[:, 0]:
        ax.remove()
    transition.draw_curves(result, figure.add_subplot(axes[0, 1].get_gridspec()[:, 0]))
    size = result["searched_size"].item()
    transition.draw_search(result, axes[:, 1], size, "scale of the starting weights")
    return figure


def claims(result: xr.Dataset) -> list[Claim]:
    sizes = sorted(set(_PUBLISHED) & set(result["size"].to_numpy()))
    best = result["validation"].sel(estimate="value").idxmax().item()
    search = transition.search_claim(
        f"δJ* at L = {result['searched_size'].item()}, for equally accurate scales of the weights",
        result,
    )
    if not sizes:
        return [search]
    own = result.sel(size=sizes)
    accuracy = accuracy_claim(
        f"perceptron with weights of scale {best:g}, L = {', '.join(map(str, sizes))}",
        [_PUBLISHED[size] for size in sizes],
        own["accuracy"],
        f"{own['samples'][-1].item()}, {models.SEEDS} seeds",
    )
    return [accuracy, search]
