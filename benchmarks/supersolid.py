"""Find the supersolid of hard-core bosons: ρ_s and S(Q) both survive extrapolation in 1/L.

Usage: python benchmarks/supersolid.py. It resumes from runs/.
"""

import numpy as np
import xarray as xr
from timing import header, row

from phaselens.physics import BosonEnsemble, simulate, summarize

SIZES = np.array([9, 12, 15, 18])
POINTS = [("", t, 3.0) for t in (0.08, 0.10, 0.14, 0.20)] + [("", 0.08, 4.5)]

if __name__ == "__main__":
    summaries = []
    for size in SIZES:
        plan = BosonEnsemble(
            POINTS,
            size=size,
            beta=50,
            V=1,
            max_occupation=1,
            slices=1,
            chains=2,
            samples=600,
            thinning=10,
            thermalisation=2000,
        )
        summaries.append(summarize(simulate(plan, f"runs/supersolid-{size}", workers=1)))
    table = xr.concat(summaries, "size")
    header("t/V", "μ/V", "quantity", *(f"L = {size}" for size in SIZES), "1/L → 0")
    for index, (_, t, mu) in enumerate(POINTS):
        for name in ("superfluid_density", "structure_factor"):
            series = table.isel(point=index).sel(quantity=name)
            # A solid never winds, and its error of zero would weigh infinitely.
            mean, error = series["mean"].values, series["error"].values.clip(min=1e-6)
            fit, covariance = np.polyfit(1 / SIZES, mean, 1, w=1 / error, cov="unscaled")
            cells = zip([*mean, fit[1]], [*error, covariance[1, 1] ** 0.5], strict=True)
            row(t, mu, name, *(f"{m:.4f} ± {e:.4f}" for m, e in cells))
