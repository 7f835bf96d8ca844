"""Regression on the squared winding number, beside estimates that need no network."""

import warnings

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from phaselens.interpret import CNNRegressor
from phaselens.interpret.estimates import Bootstrap
from phaselens.interpret.models.cnn.winding import WindingCNN, dipoles
from phaselens.physics import estimate_winding
from phaselens.reports import paper_figure
from phaselens.reports.figures.comparison import Claim, falls, listed, over_seeds, stacked
from phaselens.reports.figures.qmc import models
from phaselens.reports.figures.qmc.plans import SCALES, Effort
from phaselens.reports.figures.simulations import Simulations
from phaselens.reports.plots.style import MARKERS

REVISION = 2
_LARGEST = 7  # the paper keeps small winding numbers only
_OURS, _RAW, _PLAIN = "WindingCNN", "WindingCNN, not rounded", "the paper's network"


def _networks(
    train: xr.Dataset, frames: np.ndarray, effort: Effort, seed: int
) -> dict[str, np.ndarray]:
    ours = WindingCNN(steps=effort.winding_steps, lattice="triangular", random_state=seed)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The network's mean error")  # the figure shows it
        ours.fit(train["frames"], train["winding"])
    plain = CNNRegressor(architecture="dense", max_epochs=effort.epochs, random_state=seed)
    return {
        _OURS: ours.predict(frames),
        _RAW: ours.predict(frames, rounded=False),
        _PLAIN: plain.fit(train["frames"], train["winding_squared"]).predict(frames),
    }


def _baselines(train: xr.Dataset, frames: np.ndarray) -> dict[str, np.ndarray]:
    windings = {
        "the rounding alone": np.rint(dipoles(frames[:, 1:])).sum(axis=1),
        "direct estimate": estimate_winding(frames),
    }
    constant = np.full(len(frames), float(train["winding_squared"].median()))
    return {name: (w**2).sum(axis=1) + w.prod(axis=1) for name, w in windings.items()} | {
        "constant": constant
    }


def _judged(guess: np.ndarray, test: xr.Dataset) -> xr.Dataset:
    truth = test["winding_squared"].to_numpy()
    bootstrap = Bootstrap(test["group"].to_numpy(), np.random.default_rng(0))
    deviation = bootstrap.mean(abs(guess - truth), np.ones(len(truth)))
    by_value = xr.DataArray(guess, {"exact": truth}).groupby("exact")
    return xr.Dataset(
        {
            "guess": by_value.mean(),
            "spread": by_value.std(),
            "deviation": deviation[0],
            "deviation_error": deviation[1:].std(),
        }
    )


def compute(data: Simulations) -> xr.Dataset:
    effort, tables = SCALES[data.scale], {}
    for slices in effort.slices:
        run = models.frames(data, "winding", slices)
        run = run.isel(sample=run["winding_squared"] <= _LARGEST)
        train = run.isel(sample=run["group"] % 4 > 0)
        test = run.isel(sample=np.flatnonzero(run["group"] % 4 == 0)[::2])
        frames, seeds = test["frames"].to_numpy(), {}
        baselines = _baselines(train, frames)
        for seed in range(effort.seeds):
            guesses = _networks(train, frames, effort, seed) | baselines
            seeds[seed] = stacked({k: _judged(v, test) for k, v in guesses.items()}, "estimator")
        tables[slices] = over_seeds(stacked(seeds, "seed"), "deviation")
    samples = (
        f"{models.setting(run)}; {train.sizes['sample']:,} train, {len(frames):,} test,"
        f" {effort.seeds} seeds"
    )
    return stacked(tables, "slices").assign_attrs(samples=samples)


def draw(result: xr.Dataset) -> Figure:
    figure, (left, right) = paper_figure(1, 2, width=2, height=3.1)
    shown = [(_OURS, 64, "oC0"), (_RAW, 64, "sC1"), (_PLAIN, 64, "^C2")]
    for shift, (method, slices, style) in zip((-0.15, 0, 0.15), shown, strict=True):
        own = result.sel(estimator=method, slices=slices)
        left.errorbar(own["exact"] + shift, own["guess"], own["spread"], fmt=style)
    left.plot(result["exact"], result["exact"], "k--", linewidth=0.6)
    left.set(xlabel="W²", ylabel="estimate of W², with its spread", title="N = 64")
    sizes = result["slices"].to_numpy()
    for marker, method in zip(MARKERS, result["estimator"].to_numpy(), strict=False):
        own = result.sel(estimator=method)
        right.errorbar(sizes, own["deviation"], own["deviation_error"], marker=marker, label=method)
    right.set_xscale("log", base=2)
    right.set_xticks(sizes, sizes)
    right.set(xlabel="N", ylabel="mean error in W²", ylim=0)
    figure.legend(loc="outside lower center", ncols=3)
    return figure


def claims(result: xr.Dataset) -> list[Claim]:
    samples = result.attrs["samples"]
    each = f"N = {', '.join(map(str, result['slices'].to_numpy()))}"
    series = {
        name: tuple(
            result[v].sel(estimator=name).to_numpy() for v in ("deviation", "deviation_error")
        )
        for name in result["estimator"].to_numpy()
    }
    constant = series["constant"][0][-1]

    def tends_to_zero(name: str, guess: str = "") -> Claim:
        share, falling = series[name][0][-1] / constant, falls(*series[name])
        return Claim(
            f"mean error in W² of {name}, {each}",
            "falls with N, towards 0",
            listed(*series[name]),
            samples,
            bool(falling and share < 0.1),
            f"It {'falls' if falling else 'does not fall throughout'}, and ends at {share:.0%} of"
            f" a constant's {constant:.2f}.",
            guess,
        )

    return [
        tends_to_zero(_PLAIN, "a first layer that mixes all the differences cannot count hops."),
        tends_to_zero(_OURS),
        Claim(
            "the same for its two parts, and with no network",
            "not given",
            "; ".join(
                f"{name} {listed(*series[name])}"
                for name in (_RAW, "the rounding alone", "direct estimate")
            ),
            samples,
            None,
            f"A constant gives {constant:.2f}.",
        ),
    ]
