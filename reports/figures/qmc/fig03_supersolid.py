"""Hard-core bosons: networks that know the solid and the superfluid meet the supersolid."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure

from phaselens.interpret import CNNClassifier, confused_region, phase_probability
from phaselens.physics import summarize
from phaselens.reports import paper_figure
from phaselens.reports.figures.comparison import Claim, falls, listed, over_seeds, stacked
from phaselens.reports.figures.qmc import models
from phaselens.reports.figures.qmc.plans import BLOCKS, PATH, SCALES
from phaselens.reports.figures.simulations import Simulations
from phaselens.reports.plots.style import MARKERS

REVISION = 2
_KNOWN = ("solid", "superfluid")


def _curves(network: CNNClassifier, run: xr.Dataset, name: str, phase: str = "solid") -> xr.Dataset:
    """P(phase) on the "path", across the "jump" or on the "map", and where it is confused."""
    t, mu = run["t"].to_numpy(), run["mu"].to_numpy()
    if name == "path":
        axes = {"step": np.array([PATH.index(point) for point in zip(t, mu, strict=True)])}
    else:
        axes = {"jump_t": t} if name == "jump" else {"t": t, "mu": mu}
    curves = phase_probability(models.probability(network, run, phase), axes, run["group"])
    return xr.Dataset(
        {
            name: curves["probability"],
            f"{name}_error": curves["error"],
            f"{name}_confused": confused_region(curves),
        }
    )


def _with_labels(data: Simulations) -> xr.Dataset:
    tables = {}
    for slices in SCALES[data.scale].hard_core_slices:
        blocks = models.frames(data, "blocks", slices)
        train, test = models.split(blocks, _KNOWN)
        runs = {name: models.frames(data, name, slices) for name in ("path", "jump", "map")}
        own = {}
        for architecture in models.ARCHITECTURES:
            networks = models.classifiers(data, train, architecture)
            seeds = {
                seed: xr.merge([_curves(network, run, name) for name, run in runs.items()])
                for seed, network in networks.items()
            }
            own[architecture] = stacked(seeds, "seed")
            if (slices, architecture) == (64, models.DEFAULT):
                known = test.isel(sample=test["phase"].isin(_KNOWN))
                shares = models.attribution(networks, train, known)
                third = {
                    seed: _curves(network, runs["map"], "map", "supersolid")
                    for seed, network in models.classifiers(data, models.split(blocks)[0]).items()
                }
        tables[slices] = stacked(own, "architecture")
    samples = (
        f"{models.setting(runs['path'])}; {train.sizes['sample']:,} train,"
        f" {SCALES[data.scale].map_samples} per point, {len(networks)} seeds"
    )
    return (
        stacked(tables, "slices")
        .assign(shares)
        .assign(three_class=stacked(third, "seed")["map"])
        .assign_attrs(samples=samples)
    )


def compute(data: Simulations) -> xr.Dataset:
    grid = models.frames(data, "map", 64)
    # Chains that split at the first-order line have no common mean, and are left blank.
    measured = summarize(grid)["mean"].set_index(point=["t", "mu"]).unstack("point")
    order = {
        name: measured.sel(quantity=name, drop=True)
        for name in ("superfluid_density", "structure_factor")
    }
    return _with_labels(data).assign(order)


def _orders(result: xr.Dataset) -> xr.DataArray:
    """0 for solid order alone, 1 for both orders and 2 for superfluidity alone, at this size."""
    solid, flows = result["structure_factor"] > 0.02, result["superfluid_density"] > 0.005
    return xr.where(solid, flows * 1.0, 2.0).where(
        result["structure_factor"].notnull() & result["superfluid_density"].notnull()
    )


def _draw_map(ax: Axes, values: xr.DataArray, title: str, **look: Any) -> Any:
    ax.set(title=title, xlabel="t/V", ylabel="μ/V")
    ax.locator_params("x", nbins=4)
    return ax.pcolormesh(values["t"], values["mu"], values.transpose("mu", "t"), **look)


def _draw_phases(ax: Axes, result: xr.Dataset) -> None:
    colours = ListedColormap(["#f7d9bd", "#b3e2d3", "#c4def0"])
    _draw_map(ax, _orders(result), "from $ρ_s$ and S(Q)", cmap=colours, vmin=0, vmax=2)
    for marker, colour, (phase, block) in zip(
        MARKERS, ("C1", "C0", "C2"), BLOCKS.items(), strict=False
    ):
        ax.scatter(*np.meshgrid(*block), s=8, c=colour, marker=marker, label=phase)
    ax.plot(*np.transpose(PATH), "k", label="the path")


def _outline_supersolid(ax: Axes, result: xr.Dataset) -> None:
    both = (_orders(result) == 1).to_series()
    ax.plot(*both[both].index.to_frame()[["t", "mu"]].to_numpy().T, "w.", mec="k", mew=0.3)


def draw(result: xr.Dataset) -> Figure:
    figure, axes = paper_figure(4, 4, width=2, height=6.8)
    means = over_seeds(result, "path", "jump")
    _draw_phases(axes[0, 0], result)
    figure.legend(loc="outside upper left", ncols=4)
    for ax, name, title in zip(
        axes[0, 1:3], ("superfluid_density", "structure_factor"), ("$ρ_s$", "S(Q)"), strict=True
    ):
        figure.colorbar(_draw_map(ax, result[name], title), ax=ax)
    _draw_map(axes[0, 3], means["three_class"], "P(supersolid), 3 classes", vmin=0, vmax=1)
    sizes, ticks = result["slices"].to_numpy(), [0, 15, 27]
    for (path, jump, *maps), (name, title) in zip(
        axes[1:], models.ARCHITECTURES.items(), strict=True
    ):
        network = means.sel(architecture=name)
        for marker, slices in zip(MARKERS, sizes, strict=False):
            own, look = network.sel(slices=slices), {"marker": marker, "markersize": 2}
            path.errorbar(own["step"], own["path"], own["path_error"], **look)
            jump.errorbar(own["jump_t"], own["jump"], own["jump_error"], label=slices, **look)
        path.set_xticks(ticks, ["{:.2f}, {:.1f}".format(*PATH[step]) for step in ticks])
        path.set(title=f"{title} network", xlabel="t/V, μ/V on the path", ylabel="P(solid)")
        jump.set(title="μ/V = 4.5", xlabel="t/V", ylabel="P(solid)")
        for ax, slices in zip(maps, sizes[[0, -1]], strict=True):
            values = network["map"].sel(slices=slices)
            mesh = _draw_map(ax, values, f"P(solid), N = {slices}", vmin=0, vmax=1)
            _outline_supersolid(ax, result)
        figure.colorbar(mesh, ax=ax)
    axes[1, 1].legend(title="N")
    return figure


def _overlap(found: xr.DataArray, truth: xr.DataArray) -> tuple[str, bool]:
    """Two regions match if they share twice as many points as they differ in."""
    common, total, others = (int(part.sum()) for part in (found & truth, truth, found & ~truth))
    matches = common > 0 and common >= 2 * (total - common + others)
    return f"{common} of {total} points and {others} others", matches


def claims(result: xr.Dataset) -> list[Claim]:
    samples, sizes = result.attrs["samples"], result["slices"].to_numpy()
    orders, finest = _orders(result), result.sel(slices=sizes[-1])
    both, third = orders == 1, result["three_class"].mean("seed") > 0.5
    # Seeds that disagree with confidence are not confused, so each is judged before any mean.
    confused = (finest["map_confused"].mean("seed") > 0.5) & orders.notnull()
    p = result["path"]
    doubt = xr.Dataset(
        {
            "width": (4 * p * (1 - p)).sum("step"),
            "width_error": np.sqrt(((4 * (1 - 2 * p) * result["path_error"]) ** 2).sum("step")),
        }
    )
    doubt = over_seeds(doubt, "width")
    first = result["jump"].isel(slices=0)
    drop = (first - first.shift(jump_t=-2)).max("jump_t").mean("seed")

    def for_any_network(subject: str, paper: str, test: Any, **reasons: str) -> Claim:
        found = {title: test(name) for name, title in models.ARCHITECTURES.items()}
        holding = [title for title, (_, holds) in found.items() if holds]
        ours = "; ".join(f"{title} {words}" for title, (words, _) in found.items())
        ours += f". It holds for: {', '.join(holding)}" if holding else ""
        return Claim(subject, paper, ours, samples, bool(holding), **reasons)

    def widening(name: str) -> tuple[str, bool]:
        width, error = doubt.sel(architecture=name).values()
        return listed(width, error), falls(-width, error)

    default = finest["map"].sel(architecture=models.DEFAULT).mean("seed")
    sure = (
        f"The time-shared network calls {int((both & (default < 0.1)).sum())} of these points"
        f" superfluid and {int((both & (default > 0.9)).sum())} solid, with P above 0.9. At N = 64"
        f" it reads, in logits: {models.attribution_in_words(result)}."
    )
    words, matches = _overlap(third & orders.notnull(), both)
    return [
        for_any_network(
            f"fall of P(solid) within 0.02 in t/V, at μ/V = 4.5 and N = {sizes[0]}",
            "a jump, even at small N",
            lambda name: (f"{drop.sel(architecture=name):.2f}", drop.sel(architecture=name) > 0.9),
            guess="a small lattice rounds the jump.",
        ),
        for_any_network(
            f"sum of 4 P (1 − P) along the path, N = {', '.join(map(str, sizes))}",
            "rises with N",
            widening,
        ),
        for_any_network(
            f"confused region at N = {sizes[-1]}, against ρ_s and S(Q)",
            "the supersolid",
            lambda name: _overlap(confused.sel(architecture=name), both),
            why=sure,
        ),
        for_any_network(
            "the same, against a network with three classes",
            "identical",
            lambda name: _overlap(confused.sel(architecture=name), third),
        ),
        Claim(
            "three classes, against ρ_s and S(Q)",
            "the supersolid",
            words,
            samples,
            matches,
            guess="at one size, the supersolid's edge depends on the thresholds for ρ_s and S(Q).",
        ),
    ]
