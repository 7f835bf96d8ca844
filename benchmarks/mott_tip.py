"""Locate the tip of the Mott lobe from the crossing of L·ρ_s, at β = 4 L and μ/U = 0.384.

Usage: python benchmarks/mott_tip.py. It resumes from runs/.
"""

from itertools import combinations

import numpy as np
from timing import header, row

from phaselens.physics import BosonEnsemble, simulate, summarize

SIZES, HOPPINGS = (8, 12, 16), np.array([0.0366, 0.0372, 0.0378, 0.0384, 0.0390])

if __name__ == "__main__":
    rng, fits = np.random.default_rng(0), {}
    header("L", *(f"t = {t}" for t in HOPPINGS), "density at 0.0378")
    for size in SIZES:
        plan = BosonEnsemble(
            [("", t, 0.384) for t in HOPPINGS],
            size=size,
            beta=4 * size,
            samples=6000,
            slices=1,
            chains=2,
        )
        summary = summarize(simulate(plan, f"runs/tip-{size}", workers=1))
        stiffness, density = (
            summary.sel(quantity=name) for name in ("superfluid_density", "density")
        )
        mean, error = size * stiffness["mean"].values, size * stiffness["error"].values
        cells = (f"{m:.3f} ± {e:.3f}" for m, e in zip(mean, error, strict=True))
        row(size, *cells, f"{density['mean'].values[2]:.5f} ± {density['error'].values[2]:.5f}")
        redrawn = rng.normal(mean, error, (2000, len(mean)))
        fits[size] = np.polyfit(HOPPINGS, redrawn.T, 1, w=1 / error)
    header("sizes", "crossing t/U")
    for small, large in combinations(SIZES, 2):
        slope, intercept = fits[large] - fits[small]
        row(
            f"{small}, {large}",
            f"{np.mean(-intercept / slope):.5f} ± {np.std(intercept / slope):.5f}",
        )
