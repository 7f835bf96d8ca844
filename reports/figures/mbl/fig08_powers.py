"""Linear SVMs on the q-th power of the probabilities, beside the RBF kernel."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.figure import Figure
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from phaselens.interpret import DualSVM
from phaselens.interpret.estimates import above_threshold
from phaselens.physics import ipr
from phaselens.reports import paper_figure, plot_phase_probability
from phaselens.reports.figures.comparison import Claim, accuracy_claim, estimates, listed
from phaselens.reports.figures.mbl import models
from phaselens.reports.figures.simulations import Simulations
from phaselens.reports.plots.style import MARKERS

_POWERS = (2, 3, 4)
_PUBLISHED: dict[str, tuple[Any, float, float]] = {
    "q = 2": (0.9990, 1.85, 0.62),
    "q = 3": (0.9975, 1.89, 0.65),
    "q = 4": (0.9969, 1.95, 0.70),
    "RBF": (None, 1.88, 0.47),
}


def compute(data: Simulations) -> xr.Dataset:
    size = models.main_size(data)
    train, test, scan = (
        data[f"ising-{size}-train"].compute(),
        data[f"ising-{size}-test"],
        models.middle_states(data, size).compute(),
    )
    trained = {
        f"q = {q}": models.fit(
            make_pipeline(
                FunctionTransformer(lambda x, q=q: (2**size * x) ** q), DualSVM(kernel="linear")
            ),
            train,
        )
        for q in _POWERS
    } | {"RBF": models.trained(data, size, "rbf", 1.0)}
    curves = [
        models.thermal_probability(model, scan).squeeze("energy_density")
        for model in trained.values()
    ]
    scores = estimates(
        {name: models.score(model, test) for name, model in trained.items()}, "model"
    )
    # Two checks on where the mistakes come from: by phase, and with all the weights made equal.
    seen, unseen = (states["phase"].to_numpy() == "localized" for states in (train, test))
    checks = {}
    for q in _POWERS:
        known, new = (ipr(states["probability"], q).to_numpy() for states in (train, test))
        checks[f"q = {q}"] = {
            "on_thermal": models.score(trained[f"q = {q}"], test.isel(sample=~unseen)).value,
            "equal_weights": np.mean(above_threshold(known, seen, new) == unseen),
        }
    by_model = pd.DataFrame(checks).T.rename_axis("model").to_xarray()
    return (
        xr.concat(curves, scores["model"])
        .assign(accuracy=scores)
        .assign(by_model)
        .assign_attrs(models.sample_counts(data, size))
    )


def draw(result: xr.Dataset) -> Figure:
    figure, ax = paper_figure()
    for marker, name in zip(MARKERS, _PUBLISHED, strict=False):
        plot_phase_probability(result.sel(model=name), ax=ax, marker=marker, label=name)
    ax.set_xlabel("disorder δJ")
    ax.legend()
    return figure


def claims(result: xr.Dataset) -> list[Claim]:
    own = result.sel(model=[f"q = {q}" for q in _POWERS])
    subject = f"linear on x^q, q = {', '.join(map(str, _POWERS))}"
    why = (
        f"At its worst q, it gets {own['on_thermal'].min():.1%} of the thermal states right, and"
        f" scores {own['equal_weights'].min():.2%} with equal weights on all basis states."
    )

    def crossings(subject: str, names: list[str], guess: str = "") -> Claim:
        ours = result.sel(model=names)
        places, widths = np.transpose([_PUBLISHED[name][1:] for name in names])
        return Claim(
            f"δJ* at ε = 59/60, {subject}",
            ", ".join(f"{place} ± {width}" for place, width in zip(places, widths, strict=True)),
            listed(ours["crossing"], ours["crossing_error"]),
            f"{ours['count'].max():.0f} realizations per point",
            bool(np.all(abs(ours["crossing"] - places) <= widths + 2 * ours["crossing_error"])),
            guess=guess,
        )

    names = own["model"].to_numpy().tolist()
    published = [_PUBLISHED[name][0] for name in names]
    return [
        accuracy_claim(subject, published, own["accuracy"], result.attrs["samples"], why=why),
        crossings(
            subject, names, "localized states on basis states of small weight pass for thermal."
        ),
        crossings("RBF", ["RBF"]),
    ]
