"""P(superfluid) across the Mott transition, for each N and three architectures."""

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from phaselens.interpret import CNNClassifier, crossing, phase_probability
from phaselens.interpret.estimates import above_threshold, with_error
from phaselens.reports import paper_figure, plot_phase_probability
from phaselens.reports.figures.comparison import Claim, falls, listed, over_seeds, stacked, vanishes
from phaselens.reports.figures.qmc import models
from phaselens.reports.figures.qmc.plans import SCALES
from phaselens.reports.figures.simulations import Simulations
from phaselens.reports.plots.style import GUIDE, MARKERS

REVISION = 3
_PHASES = ("mott", "superfluid")
_CRITICAL = 0.0378


def _curve(values: np.ndarray, run: xr.Dataset) -> xr.Dataset:
    return phase_probability(values, {"t": run["t"]}, run["group"])


def _area(name: str, curve: xr.Dataset, step: bool = True) -> dict[str, float]:
    """The area under a curve, in 10⁻³ t/U. For a step, that under 4 P (1 − P) is its width."""
    value, replicas = (
        1e3 * (4 * p * (1 - p) if step else p).integrate("t")
        for p in (curve["probability"], curve["replicas"])
    )
    return {name: float(value), f"{name}_error": float(replicas.std())}


def _by_counting(train: xr.Dataset, test: xr.Dataset) -> np.ndarray:
    """The votes of a plain threshold on the number of changes, as a baseline for the network."""
    seen, unseen = (
        abs(run["frames"][:, 1:]).sum(("channel", "y", "x")).to_numpy() for run in (train, test)
    )
    return above_threshold(seen, train["phase"].to_numpy() == "superfluid", unseen)


def _measured(network: CNNClassifier, validation: xr.Dataset, test: xr.Dataset) -> xr.Dataset:
    trial, output = (models.probability(network, run, "superfluid") for run in (validation, test))
    curve = _curve(output, test)
    found, deep = crossing(curve), test["phase"].isin(_PHASES).to_numpy()
    scatter = (output - curve["probability"].sel(t=test["t"]).to_numpy()) ** 2
    right = ((output > 0.5) == (test["phase"] == "superfluid").to_numpy())[deep]
    return curve[["probability", "error", "variance"]].assign(
        _area("width", curve)
        | _area("votes", _curve(output > 0.5, test))
        | _area("validation", _curve(trial > 0.5, validation))
        | _area("scatter", _curve(scatter, test), step=False)
        | {"crossing": found.value, "crossing_error": found.error, "accuracy": right.mean()}
    )


def _drift(data: Simulations, train: xr.Dataset, test: xr.Dataset) -> xr.Dataset:
    """The crossing's shift over the windows', from their lower halves to their upper ones."""
    middle = train["t"].groupby("phase").mean().sel(phase=train["phase"]).to_numpy()
    halves = [train.isel(sample=(train["t"] > middle) == upper) for upper in (False, True)]
    shift = float(halves[1]["t"].mean() - halves[0]["t"].mean())
    drifts = {}
    for seed, pair in enumerate(
        zip(*(models.classifiers(data, half).values() for half in halves), strict=True)
    ):
        low, high = (
            crossing(_curve(models.probability(network, test, "superfluid"), test))
            for network in pair
        )
        drift, error = high.value - low.value, np.hypot(low.error, high.error)
        drifts[seed] = xr.Dataset({"drift": drift / shift, "drift_error": error / shift})
    return over_seeds(stacked(drifts, "seed"), "drift")


def compute(data: Simulations) -> xr.Dataset:
    tables = {}
    for slices in SCALES[data.scale].slices:
        run = models.frames(data, "mott", slices)
        chain, labelled = run["group"] % 4, run["phase"].isin(_PHASES)
        test, validation = run.isel(sample=chain == 0), run.isel(sample=chain == 1)
        train, own = run.isel(sample=(chain > 1) & labelled), {}
        for architecture in models.ARCHITECTURES:
            networks = models.classifiers(data, train, architecture)
            seeds = {seed: _measured(net, validation, test) for seed, net in networks.items()}
            names = "probability", "width", "votes", "validation", "scatter", "crossing"
            own[architecture] = over_seeds(stacked(seeds, "seed"), *names)
            if (slices, architecture) == (64, models.DEFAULT):
                deep = test.isel(sample=test["phase"].isin(_PHASES))
                controls = models.attribution(networks, train, deep).assign(
                    _drift(data, train, test)
                )
        counted = _area("counted", _curve(_by_counting(train, test), test))
        tables[slices] = stacked(own, "architecture").assign(counted)
    samples = (
        f"{models.setting(run)}; {train.sizes['sample']:,} train, {test.sizes['sample']:,} test,"
        f" {len(networks)} seeds"
    )
    return (
        stacked(tables, "slices").assign(controls).assign_attrs(phase="superfluid", samples=samples)
    )


def draw(result: xr.Dataset) -> Figure:
    figure, axes = paper_figure(2, 2, width=2, height=4.8)
    *panels, widths = axes.flat
    sizes = result["slices"].to_numpy()
    for ax, style, (name, title) in zip(
        panels, MARKERS, models.ARCHITECTURES.items(), strict=False
    ):
        network, inset = result.sel(architecture=name), ax.inset_axes((0.13, 0.58, 0.27, 0.3))
        for marker, slices in zip(MARKERS, sizes, strict=False):
            own = network.sel(slices=slices)
            plot_phase_probability(own, ax=ax, marker=marker, label=f"N = {slices}")
            inset.plot(own["t"], own["variance"])
        inset.set(title="variance", xticks=(0.032, 0.042))
        ax.axvline(_CRITICAL, **GUIDE)
        ax.set(xlabel="t/U", title=f"{title} network")
        ax.locator_params("x", nbins=6)
        widths.errorbar(sizes, network["votes"], network["votes_error"], marker=style, label=title)
    panels[0].legend(loc="lower right")
    widths.errorbar(
        sizes, result["counted"], result["counted_error"], fmt="k--", label="count of changes"
    )
    widths.set_xscale("log", base=2)
    widths.set_xticks(sizes, sizes)
    widths.set(xlabel="N", ylabel="width of the votes' step, $10^{-3}$ t/U", ylim=0)
    widths.legend()
    return figure


def claims(result: xr.Dataset) -> list[Claim]:
    samples, default = result.attrs["samples"], result.sel(architecture=models.DEFAULT)
    each = f"N = {', '.join(map(str, result['slices'].to_numpy()))}"

    def sharpening(architecture: str) -> Claim:
        own = result.sel(architecture=architecture)
        series = {
            words: (own[name], own[f"{name}_error"])
            for name, words in (("width", "width"), ("scatter", "area under the variance"))
        }
        failing = [words for words, pair in series.items() if not falls(*pair)]
        return Claim(
            f"{models.ARCHITECTURES[architecture]} network, {each}, in 10⁻³ t/U",
            "the step's width and the variance fall with N",
            "; ".join(f"{words} {listed(*pair)}" for words, pair in series.items()),
            samples,
            not failing,
            f"There is no steady fall in the {' or the '.join(failing)}.",
            ""
            if architecture == models.DEFAULT
            else "weights of its own for each difference add noise as N grows.",
        )

    trial = result[["validation", "validation_error"]].mean("slices")
    behind = default["votes"] - result["counted"]
    worse = behind > 2 * np.hypot(default["votes_error"], result["counted_error"])
    at = default.sel(slices=64)
    return [
        Claim(
            "accuracy deep in the phases, at the largest N",
            "near 100%",
            f"at least {result['accuracy'].isel(slices=-1).min():.2%} for each architecture",
            samples,
            bool(result["accuracy"].isel(slices=-1).min() >= 0.99),
        ),
        sharpening("dense"),
        sharpening(models.DEFAULT),
        Claim(
            "width of the votes' step on validation chains, mean over N",
            "not given",
            "; ".join(
                f"{title} {with_error(*trial.sel(architecture=name).values())}"
                for name, title in models.ARCHITECTURES.items()
            ),
            samples,
            None,
            f"The {models.ARCHITECTURES[trial['validation'].idxmin().item()]} network is sharpest.",
        ),
        Claim(
            f"the same on test chains, {each}",
            "not given",
            f"time-shared {listed(default['votes'], default['votes_error'])}; a count of the"
            f" changes {listed(result['counted'], result['counted_error'])}",
            samples,
            None,
            f"The network is clearly wider at {int(worse.sum())} of {worse.size} values of N.",
        ),
        Claim(
            "crossing of the time-shared network, N = 64",
            f"near {_CRITICAL}, which we take as within 2%",
            with_error(at["crossing"], at["crossing_error"]),
            samples,
            bool(abs(at["crossing"] / _CRITICAL - 1) < 0.02),
        ),
        Claim(
            "its shift over that of the training windows",
            "it marks t_c, so it should stay put",
            with_error(result["drift"], result["drift_error"]),
            samples,
            bool(vanishes(result["drift"], result["drift_error"], 0.25)),
            guess="the network reads a quantity that varies smoothly through t_c.",
        ),
        Claim(
            "what it reads, in logits",
            "one slice is not enough",
            models.attribution_in_words(result),
            samples,
            bool(result["importance"][1] > 2 * result["importance"][0]),
        ),
    ]
