"""P(thermal) against disorder for the MLP, with the finite-size inset."""

import xarray as xr

from phaselens.reports.figures.comparison import Claim, accuracy_claim
from phaselens.reports.figures.mbl import models, transition
from phaselens.reports.figures.simulations import Simulations

_PUBLISHED = {10: 0.988, 12: 0.995, 14: 0.998}


def compute(data: Simulations) -> xr.Dataset:
    return transition.curves_by_size(data, "mlp", models.diagram_sizes(data))


draw = transition.draw_curves


def claims(result: xr.Dataset) -> list[Claim]:
    why = "The paper does not give its scaling of the inputs; ours have unit variance."
    return [
        accuracy_claim(
            f"MLP, L = {size}",
            value,
            result["accuracy"].sel(size=size),
            result["samples"].sel(size=size).item(),
            why,
        )
        for size, value in _PUBLISHED.items()
        if size in result["size"]
    ]
