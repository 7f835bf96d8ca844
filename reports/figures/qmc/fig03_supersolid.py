"""Hard-core bosons: networks that know the solid and the superfluid meet the supersolid."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure

from phaselens.interpret import CNNClassifier, confused_region, phase_probability
from phaselens.interpret.transitions.diagram import phase_diagram
from phaselens.physics import summarize
from phaselens.reports import paper_figure
from phaselens.reports.figures.comparison import Claim, falls, listed, over_seeds, stacked
from phaselens.reports.figures.qmc import models
from phaselens.reports.figures.qmc.plans import BLOCKS, PATH, SCALES
from phaselens.reports.figures.simulations import Simulations
from phaselens.reports.plots.style import MARKERS

REVISION = 2
_KNOWN = ("solid", "superfluid")
_CODES = {"solid": 0, "supersolid": 1, "superfluid": 2}


def _curves(network: CNNClassifier, grid: xr.Dataset, phase: str) -> xr.Dataset:
    """P(phase) on the map, and where the network is confused."""
    axes = {name: grid[name] for name in ("t", "mu")}
    curves = phase_probability(models.probability(network, grid, phase), axes, grid["group"])
    return curves[["probability", "error"]].assign(confused=confused_region(curves))


def _split(run: xr.Dataset) -> tuple[xr.Dataset, xr.Dataset]:
    """One chain at each training point, with its label, and all the other chains."""
    names = np.full(run.sizes["sample"], "", object)
    for phase, (t, mu) in BLOCKS.items():
        names[run["t"].isin(t) & run["mu"].isin(mu) & (run["group"] % 2 == 1)] = phase
    run = run.assign_coords(phase=("sample", names))
    return run.isel(sample=names != ""), run.isel(sample=names == "")


def _with_labels(data: Simulations) -> xr.Dataset:
    tables = {}
    for slices in SCALES[data.scale].hard_core_slices:
        blocks, grid = _split(models.frames(data, "map", slices))
        train, own = blocks.isel(sample=blocks["phase"].isin(_KNOWN)), {}
        for architecture in models.ARCHITECTURES:
            networks = models.classifiers(data, train, architecture)
            seeds = {seed: _curves(network, grid, "solid") for seed, network in networks.items()}
            own[architecture] = stacked(seeds, "seed")
            if (slices, architecture) == (64, models.DEFAULT):
                shares = models.attribution(networks, train, grid)
                third = {
                    seed: _curves(network, grid, "supersolid")
                    for seed, network in models.classifiers(data, blocks).items()
                }
        tables[slices] = stacked(own, "architecture")
    samples = (
        f"{models.setting(grid)}; {train.sizes['sample']:,} train,"
        f" up to {SCALES[data.scale].map_samples} per point, {len(networks)} seeds"
    )
    return (
        stacked(tables, "slices")
        .assign(shares)
        .assign(three_class=stacked(third, "seed")["probability"])
        .assign_attrs(samples=samples)
    )


def _without_labels(data: Simulations) -> xr.Dataset:
    grid = data["map"]
    # Chains that split at the first-order line have no common mean, and are left blank.
    measured = summarize(grid)["mean"].set_index(point=["t", "mu"]).unstack("point")
    found = phase_diagram(grid, "t", "mu").points["phase"]
    codes = found.copy(data=[_CODES.get(name, np.nan) for name in found.to_numpy()])
    return (
        measured.sel(quantity=["superfluid_density", "structure_factor"])
        .to_dataset("quantity")
        .assign(
            label_free=codes.set_index(point=["t", "mu"]).unstack("point").reset_coords(drop=True)
        )
    )


def compute(data: Simulations) -> xr.Dataset:
    return _with_labels(data).assign(_without_labels(data))


def _on_the_path(table: xr.Dataset) -> xr.Dataset:
    t, mu = (xr.DataArray(values, dims="step") for values in np.transpose(PATH))
    return table[["probability", "error"]].sel(t=t, mu=mu)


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


def _draw_phases(measured: Axes, found: Axes, result: xr.Dataset) -> None:
    look = {"cmap": ListedColormap(["#f7d9bd", "#b3e2d3", "#c4def0"]), "vmin": 0, "vmax": 2}
    _draw_map(measured, _orders(result), "from $ρ_s$ and S(Q)", **look)
    _draw_map(found, result["label_free"], "phase_diagram, no labels", **look)
    for marker, colour, (phase, block) in zip(
        MARKERS, ("C1", "C0", "C2"), BLOCKS.items(), strict=False
    ):
        label = f"{phase}, training"
        measured.scatter(*np.meshgrid(*block), s=8, c=colour, marker=marker, label=label)
    measured.plot(*np.transpose(PATH), "k", label="the path")


def _mark_supersolid(ax: Axes, result: xr.Dataset) -> Any:
    both = (_orders(result) == 1).to_series()
    points = both[both].index.to_frame()[["t", "mu"]].to_numpy().T
    return ax.plot(*points, "w.", markersize=4, markeredgecolor="k", markeredgewidth=0.3)[0]


def draw(result: xr.Dataset) -> Figure:
    figure, axes = paper_figure(4, 4, width=2, height=6.8)
    means = over_seeds(result, "probability")
    measured, found, third, flow = axes[0]
    _draw_phases(measured, found, result)
    _mark_supersolid(found, result).set_label("supersolid, by $ρ_s$ and S(Q)")
    figure.legend(loc="outside upper center", ncols=5, columnspacing=1, handletextpad=0.3)
    _draw_map(third, means["three_class"], "P(supersolid), 3 classes", vmin=0, vmax=1)
    _mark_supersolid(third, result)
    figure.colorbar(_draw_map(flow, result["superfluid_density"], "$ρ_s$", cmap="Blues"), ax=flow)
    sizes, ticks = result["slices"].to_numpy(), [0, PATH.index((0.08, 3.0)), len(PATH) - 1]
    for (path, jump, *maps), (name, title) in zip(
        axes[1:], models.ARCHITECTURES.items(), strict=True
    ):
        network = means.sel(architecture=name)
        for marker, slices in zip(MARKERS, sizes, strict=False):
            own, look = network.sel(slices=slices), {"marker": marker, "markersize": 2}
            along, across = _on_the_path(own), own.sel(mu=4.5)
            path.errorbar(along["step"], along["probability"], along["error"], **look)
            jump.errorbar(own["t"], across["probability"], across["error"], label=slices, **look)
        path.set_xticks(ticks, ["{:.2f}\n{:.1f}".format(*PATH[step]) for step in ticks])
        path.set(title=f"{title} network", xlabel="t/V and μ/V on the path", ylabel="P(solid)")
        jump.set(title="μ/V = 4.5", xlabel="t/V", ylabel="P(solid)")
        for ax, slices in zip(maps, sizes[[0, -1]], strict=True):
            values = network["probability"].sel(slices=slices)
            mesh = _draw_map(ax, values, f"P(solid), N = {slices}", vmin=0, vmax=1)
            _mark_supersolid(ax, result)
        figure.colorbar(mesh, ax=ax)
    axes[1, 1].legend(title="N")
    return figure


def _overlap(found: xr.DataArray, truth: xr.DataArray) -> tuple[str, bool]:
    """Two regions match if they share twice as many points as they differ in."""
    common, total, others = (int(part.sum()) for part in (found & truth, truth, found & ~truth))
    matches = common > 0 and common >= 2 * (total - common + others)
    return f"{common} of {total} points, and {others} outside", matches


def claims(result: xr.Dataset) -> list[Claim]:
    samples, sizes = result.attrs["samples"], result["slices"].to_numpy()
    orders, finest = _orders(result), result.sel(slices=sizes[-1])
    both, third = orders == 1, result["three_class"].mean("seed") > 0.5
    # Seeds that disagree with confidence are not confused, so each is judged before any mean.
    confused = (finest["confused"].mean("seed") > 0.5) & orders.notnull()
    p, error = _on_the_path(result).values()
    doubt = xr.Dataset(
        {
            "width": (4 * p * (1 - p)).sum("step"),
            "width_error": np.sqrt(((4 * (1 - 2 * p) * error) ** 2).sum("step")),
        }
    )
    doubt = over_seeds(doubt, "width")
    first = result["probability"].sel(slices=sizes[0], mu=4.5)
    drop = (first - first.shift(t=-1)).max("t").mean("seed")

    def for_any_network(subject: str, paper: str, test: Any, **reasons: str) -> Claim:
        found = {title: test(name) for name, title in models.ARCHITECTURES.items()}
        holding = [title for title, (_, holds) in found.items() if holds]
        ours = "; ".join(f"{title} {words}" for title, (words, _) in found.items())
        ours += f". It holds for: {', '.join(holding)}" if holding else ""
        return Claim(subject, paper, ours, samples, bool(holding), **reasons)

    def widening(name: str) -> tuple[str, bool]:
        width, error = doubt.sel(architecture=name).values()
        return listed(width, error), falls(-width, error)

    default = finest["probability"].sel(architecture=models.DEFAULT).mean("seed")
    sure = (
        f"The time-shared network calls {int((both & (default < 0.1)).sum())} of these points"
        f" superfluid and {int((both & (default > 0.9)).sum())} solid, with P above 0.9. At N = 64"
        f" it reads, in logits: {models.attribution_in_words(result)}."
    )
    words, matches = _overlap(third & orders.notnull(), both)
    unsure = int((both & result["label_free"].isnull()).sum())
    label_free, _ = _overlap((result["label_free"] == 1) & orders.notnull(), both)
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
        Claim(
            "the supersolid of `phase_diagram`, against ρ_s and S(Q)",
            "not given",
            f"{label_free}; it is uncertain at {unsure} of those that it misses",
            samples,
            None,
            "It uses no labels and no network, but S(Q) and W² as the frames show them.",
        ),
    ]
