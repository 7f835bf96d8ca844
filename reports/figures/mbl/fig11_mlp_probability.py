"""P(thermal) against disorder for the MLP, and for the same with its hidden layer left random."""

import xarray as xr
from matplotlib.figure import Figure

from phaselens.interpret import Estimate
from phaselens.reports import paper_figure
from phaselens.reports.figures.comparison import Claim, accuracy_claim, estimates
from phaselens.reports.figures.mbl import models, transition
from phaselens.reports.figures.simulations import Simulations

REVISION = 2
_PUBLISHED = {10: 0.988, 12: 0.995, 14: 0.998}


def compute(data: Simulations) -> xr.Dataset:
    sizes, familiar = models.diagram_sizes(data), {}
    for size in sizes:
        test = data[f"ising-{size}-test"]
        seen = test["energy_density"].isin(data[f"ising-{size}-train"]["energy_density"])
        familiar[size] = models.score(models.trained(data, size, "mlp"), test.isel(sample=seen))
    curves = [transition.curves_by_size(data, kind, sizes) for kind in models.NETWORKS]
    table = xr.concat(curves, xr.DataArray(list(models.NETWORKS), dims="network"))
    return table.assign(familiar=estimates(familiar, "size"))


def draw(result: xr.Dataset) -> Figure:
    figure, axes = paper_figure(1, 2, width=2, height=2.8)
    for ax, (kind, title) in zip(axes, models.NETWORKS.items(), strict=True):
        transition.draw_curves(result.sel(network=kind), ax)
        ax.set_title(title)
    return figure


def claims(result: xr.Dataset) -> list[Claim]:
    found = []
    for size in sorted(set(_PUBLISHED) & set(result["size"].to_numpy())):
        trained, frozen = (result.sel(size=size, network=kind) for kind in models.NETWORKS)
        why = (
            "Training ties the hidden units to the thermal states at the two ε that it sees, where "
            f"it scores {trained['familiar'].sel(estimate='value'):.1%}. Left random, they measure "
            f"the IPR and score {Estimate(*frozen['accuracy'].to_numpy()):.2%}. The paper does not "
            "give its starting weights or its optimiser, which decide how far they move."
        )
        subject, samples = f"MLP, L = {size}", trained["samples"].item()
        found.append(accuracy_claim(subject, _PUBLISHED[size], trained["accuracy"], samples, why))
    return found
