"""P(superfluid) across the Mott transition for each N, with its variance."""

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from phaselens.interpret import accuracy, crossing, phase_probability, scan
from phaselens.interpret.estimates import above_threshold, with_error
from phaselens.reports import paper_figure, plot_phase_probability
from phaselens.reports.figures.comparison import Claim, estimates
from phaselens.reports.figures.qmc import models
from phaselens.reports.figures.qmc.plans import SCALES
from phaselens.reports.figures.simulations import Simulations
from phaselens.reports.plots.style import GUIDE, MARKERS

REVISION = 2
_PHASES = ("mott", "superfluid")


def _mean(name: str, values: np.ndarray, test: xr.Dataset) -> xr.Dataset:
    curve = phase_probability(values, {"t": test["t"]}, test["group"])
    return xr.Dataset({name: curve["probability"], f"{name}_error": curve["error"]})


def _by_counting(train: xr.Dataset, test: xr.Dataset) -> np.ndarray:
    """The votes of a plain threshold on the number of changes, as a baseline for the network."""
    seen, unseen = (
        abs(run["frames"][:, 1:]).sum(("channel", "y", "x")).to_numpy() for run in (train, test)
    )
    return above_threshold(seen, train["phase"].to_numpy() == "superfluid", unseen)


def compute(data: Simulations) -> xr.Dataset:
    curves, scores = [], {}
    for slices in SCALES[data.scale].slices:
        train, test = models.split(models.frames(data, "mott", slices), _PHASES)
        network = models.classifier(train)
        output, deep = (
            models.probability(network, test, "superfluid"),
            test["phase"].isin(_PHASES).to_numpy(),
        )
        curve = phase_probability(output, {"t": test["t"]}, test["group"])
        found = crossing(curve)
        curve = curve.drop_dims("replica")
        others = {
            "variance": (output - curve["probability"].sel(t=test["t"]).to_numpy()) ** 2,
            "votes": output > 0.5,
            "counted": _by_counting(train, test),
        }
        for name, values in others.items():
            curve = curve.assign(_mean(name, values, test))
        curves.append(curve.assign(crossing=found.value, crossing_error=found.error))
        scores[slices] = accuracy(
            ((output > 0.5) == (test["phase"] == "superfluid").to_numpy())[deep],
            test["group"].to_numpy()[deep],
        )
        if slices == 64:
            shares = models.attribution(network, train, test.isel(sample=deep))
    by_slices = estimates(scores, "slices")
    control = scan(models.frames(data, "mott", 64), "cnn").window_control
    if control is None:
        raise ValueError("The training windows have too few points to be halved.")
    samples = (
        f"L = {train.attrs['size']}, β = {train.attrs['beta']:g}; {train.sizes['sample']:,} train,"
        f" {deep.sum():,} test"
    )
    return (
        xr.concat(curves, by_slices["slices"])
        .assign(accuracy=by_slices)
        .assign(shares)
        .assign(control.rename(crossing="control", error="control_error"))
        .assign_attrs(phase="superfluid", samples=samples, outcome=control.attrs["outcome"])
    )


def draw(result: xr.Dataset) -> Figure:
    figure, ax = paper_figure(height=2.8)
    inset = ax.inset_axes((0.12, 0.6, 0.27, 0.3))
    for marker, slices in zip(MARKERS, result["slices"].to_numpy(), strict=False):
        own = result.sel(slices=slices)
        plot_phase_probability(own, ax=ax, marker=marker, label=f"N = {slices}")
        inset.errorbar(own["t"], own["variance"], own["variance_error"])
    inset.set(title="variance", xticks=(0.032, 0.042))
    ax.axvline(0.0378, **GUIDE)
    ax.set_xlabel("t/U")
    ax.locator_params("x", nbins=6)
    ax.legend(loc="lower right")
    return figure


def claims(result: xr.Dataset) -> list[Claim]:
    samples, slices = result.attrs["samples"], result["slices"].to_numpy()
    each = f"N = {', '.join(map(str, slices))}"
    value = result["accuracy"].sel(estimate="value").to_numpy()

    def falling(subject: str, height: xr.DataArray, spread: xr.DataArray, why: str = "") -> Claim:
        step = 1e3 * float(np.diff(result["t"]).mean())
        area = step * height.sum("t").to_numpy()
        error = step * np.sqrt((spread**2).sum("t").to_numpy())
        ours = ", ".join(map(with_error, area, error))
        falls = area[0] - area[-1] > 2 * np.hypot(error[0], error[-1])
        return Claim(subject, "falls with N", ours, samples, bool(falls), why)

    def steepening(subject: str, p: xr.DataArray, spread: xr.DataArray, why: str = "") -> Claim:
        # The area under 4 P (1 − P) is the width of a logistic step.
        return falling(subject, 4 * p * (1 - p), 4 * (1 - 2 * p) * spread, why)

    own = result.sel(slices=64)
    moved = " and ".join(
        f"{at:.4f} for a midpoint of {middle:.4f}"
        for at, middle in zip(
            result["control"].to_numpy(), result["midpoint"].to_numpy(), strict=True
        )
    )
    return [
        Claim(
            f"accuracy deep in the phases, {each}",
            "near 100%",
            ", ".join(f"{v:.1%}" for v in value),
            samples,
            bool(value[-1] >= 0.99),
            "On a small lattice the windows overlap in every observable.",
        ),
        steepening(
            f"width of the step in 10⁻³ t/U, {each}",
            result["probability"],
            result["error"],
            "The training windows are told apart without error at every N, so nothing drives the "
            "network to sharpen its output. The next rows show what the finer slices hold.",
        ),
        steepening(
            "the same for its hard votes", result["votes"], result["votes_error"], "See above."
        ),
        steepening(
            "the same for a threshold on the number of changes",
            result["counted"],
            result["counted_error"],
        ),
        falling(
            f"area under the output's variance in 10⁻³ t/U, {each}",
            result["variance"],
            result["variance_error"],
            "See the width of the step.",
        ),
        Claim(
            "crossing, N = 64",
            "near 0.0378",
            f"{own['crossing']:.5f} ± {own['crossing_error']:.5f}",
            samples,
            bool(abs(own["crossing"] / 0.0378 - 1) < 0.02),
            "The crossing follows the training windows; see the next row.",
        ),
        Claim(
            "crossing, trained on half of each window",
            "marks t_c, so should stay put",
            f"{moved}: a drift of {result['drift']:.2f} ± {result['drift_error']:.2f}",
            samples,
            result.attrs["outcome"] == "stays put",
            "The network reads a quantity that varies smoothly through t_c, so its crossing "
            "moves with the windows.",
        ),
        Claim(
            "what it reads, in logits",
            "not tested; we expected the differences",
            models.attribution_in_words(result),
            samples,
            bool(result["importance"][1] > 2 * result["importance"][0]),
        ),
    ]
