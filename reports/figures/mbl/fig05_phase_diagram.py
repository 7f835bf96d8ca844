"""The SVM's phase diagram, and the control that trains at one energy density."""

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from phaselens.interpret.estimates import with_error
from phaselens.reports import paper_figure
from phaselens.reports.figures.comparison import Claim, estimates, falls, listed
from phaselens.reports.figures.mbl import models, transition
from phaselens.reports.figures.mbl.plans import MIDDLE
from phaselens.reports.figures.simulations import Simulations

REVISION = 3


def compute(data: Simulations) -> xr.Dataset:
    size = models.main_size(data)
    train, test, scan = (data[f"ising-{size}-{name}"] for name in ("train", "test", "scan"))
    controls, scores = [], {}
    for energy in (19 / 60, MIDDLE):
        own = train.isel(sample=np.isclose(train["energy_density"], energy)).compute()
        svm = models.fit(models.rbf(size), own)
        controls.append(models.thermal_probability(svm, scan))
        scores[energy] = models.score(svm, test)
    control = xr.concat(controls, xr.DataArray(list(scores), dims="trained_at"))
    return (
        transition.phase_diagram(data, "rbf")
        .assign(
            control=control["crossing"],
            control_error=control["crossing_error"],
            control_accuracy=estimates(scores, "trained_at"),
        )
        .assign_attrs(models.sample_counts(data, size))
    )


def draw(result: xr.Dataset) -> Figure:
    figure, (left, right) = paper_figure(1, 2, width=2, height=2.8, sharey=True)
    transition.draw_diagram(result, left)
    own = result.sel(size=result.attrs["size"])
    right.errorbar(
        own["crossing"], own["energy_density"], xerr=own["crossing_error"], fmt="s-C1", label="both"
    )
    for style, energy in zip(("v-C3", "P-C5"), own["trained_at"].to_numpy(), strict=True):
        one = own.sel(trained_at=energy)
        right.errorbar(
            one["control"],
            own["energy_density"],
            xerr=one["control_error"],
            fmt=style,
            label=f"{60 * energy:.0f}/60",
        )
    right.errorbar(own["peak"], own["energy_density"], xerr=own["peak_error"], **transition.PEAK)
    right.set(xlabel="disorder δJ", xlim=(0, 5))
    right.legend(title=f"L = {result.attrs['size']}, trained at ε =")
    return figure


def claims(result: xr.Dataset) -> list[Claim]:
    own, samples = result.sel(size=result.attrs["size"]), result.attrs["samples"]
    rise, error = transition.rise(own)
    alone = [transition.rise(own.sel(trained_at=energy), "control") for energy in own["trained_at"]]
    best = float(own["control_accuracy"].sel(estimate="value").max())
    return [
        Claim(
            "δJ* from the lowest ε to the highest",
            "rises: a mobility edge",
            f"by {with_error(rise, error)}; the variance's peak by"
            f" {with_error(*transition.rise(own, 'peak'))}",
            samples,
            falls(
                -own["crossing"].dropna("energy_density"),
                own["crossing_error"].dropna("energy_density"),
            ),
            f"It is highest at ε = {own['crossing'].idxmax():.2f}, and"
            f" {own['crossing'].max() - own['crossing'][-1]:.2f} lower at the last ε.",
        ),
        transition.boundary_claim("the SVM's boundary against the variance's peak", result, "peak"),
        Claim(
            "trained at ε = 19/60 or 59/60 alone",
            "a nearly flat boundary, and below 95%",
            f"it rises by {listed(*np.transpose(alone))}, and scores up to {best:.2%}",
            samples,
            best < 0.95 and all(abs(value) < rise / 2 for value, _ in alone),
            guess="our kernel is wide enough to measure the IPR, which works at any ε.",
        ),
    ]
