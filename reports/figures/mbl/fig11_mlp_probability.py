"""P(thermal) against disorder for the MLP, with the finite-size inset."""

import xarray as xr

from phaselens.reports.figures.comparison import Claim, accuracy_claim, estimates
from phaselens.reports.figures.mbl import models, transition
from phaselens.reports.figures.simulations import Simulations

_PUBLISHED = {10: 0.988, 12: 0.995, 14: 0.998}


def compute(data: Simulations) -> xr.Dataset:
    sizes, familiar = models.diagram_sizes(data), {}
    for size in sizes:
        test = data[f"ising-{size}-test"]
        seen = test["energy_density"].isin(data[f"ising-{size}-train"]["energy_density"])
        familiar[size] = models.score(models.trained(data, size, "mlp"), test.isel(sample=seen))
    curves = transition.curves_by_size(data, "mlp", sizes)
    return curves.assign(familiar=estimates(familiar, "size"))


draw = transition.draw_curves


def claims(result: xr.Dataset) -> list[Claim]:
    familiar = result["familiar"].sel(estimate="value")
    return [
        accuracy_claim(
            f"MLP, L = {size}",
            value,
            result["accuracy"].sel(size=size),
            result["samples"].sel(size=size).item(),
            f"At the two trained energy densities it scores {familiar.sel(size=size):.1%}. It "
            "knows thermal states by where their weight lies, and misses those at other energies.",
        )
        for size, value in _PUBLISHED.items()
        if size in result["size"]
    ]
