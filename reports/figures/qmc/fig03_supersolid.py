"""Hard-core bosons: a network that knows the solid and the superfluid meets the supersolid."""

import numpy as np
import xarray as xr
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure

from phaselens.interpret import CNNClassifier, confused_region, phase_probability
from phaselens.physics import summarize
from phaselens.reports import paper_figure
from phaselens.reports.figures.comparison import Claim
from phaselens.reports.figures.qmc import models
from phaselens.reports.figures.qmc.plans import BLOCKS, PATH, SCALES
from phaselens.reports.figures.simulations import Simulations
from phaselens.reports.plots.style import MARKERS

_KNOWN = ("solid", "superfluid")


def _solid_probability(
    network: CNNClassifier, run: xr.Dataset, name: str, axes: dict[str, np.ndarray]
) -> xr.Dataset:
    curves = phase_probability(models.probability(network, run, "solid"), axes, run["group"])
    return xr.Dataset(
        {
            name: curves["probability"],
            f"{name}_error": curves["error"],
            f"{name}_confused": confused_region(curves),
        }
    )


def compute(data: Simulations) -> xr.Dataset:
    sizes, tables = SCALES[data.scale].hard_core_slices, []
    for slices in sizes:
        train, test = models.split(models.frames(data, "blocks", slices), _KNOWN)
        network = models.classifier(train)
        path, jump, grid = (models.frames(data, name, slices) for name in ("path", "jump", "map"))
        plane = {name: grid[name].to_numpy() for name in ("t", "mu")}
        steps = np.array(
            [
                PATH.index(point)
                for point in zip(path["t"].to_numpy(), path["mu"].to_numpy(), strict=True)
            ]
        )
        parts = [
            ("path", path, {"step": steps}),
            ("jump", jump, {"jump_t": jump["t"].to_numpy()}),
            ("map", grid, plane),
        ]
        tables.append(
            xr.merge([_solid_probability(network, run, name, axes) for name, run, axes in parts])
        )
        if slices == 64:
            shares = models.attribution(
                network, train, test.isel(sample=test["phase"].isin(_KNOWN))
            )
            three = models.classifier(models.split(models.frames(data, "blocks", slices))[0])
            third = phase_probability(
                models.probability(three, grid, "supersolid"), plane, grid["group"]
            )
    # Chains that split at the first-order line have no common mean, and are left blank.
    measured = summarize(grid)["mean"].set_index(point=["t", "mu"]).unstack("point")
    order = {
        name: measured.sel(quantity=name, drop=True)
        for name in ("superfluid_density", "structure_factor")
    }
    samples = (
        f"L = {grid.attrs['size']}, β = {grid.attrs['beta']:g}; {train.sizes['sample']:,} train,"
        f" {int(third['count'].max())} per point"
    )
    return (
        xr.concat(tables, xr.DataArray(list(sizes), dims="slices"))
        .assign(order | {"three_class": third["probability"]})
        .assign(shares)
        .assign_attrs(samples=samples)
    )


def _orders(result: xr.Dataset) -> xr.DataArray:
    """0 for solid order alone, 1 for both orders and 2 for superfluidity alone, at this size."""
    solid, flows = result["structure_factor"] > 0.02, result["superfluid_density"] > 0.005
    return xr.where(solid, flows * 1.0, 2.0).where(
        result["structure_factor"].notnull() & result["superfluid_density"].notnull()
    )


def draw(result: xr.Dataset) -> Figure:
    figure, axes = paper_figure(3, 4, width=2, height=5.4, height_ratios=(1.3, 1, 1))
    layout = axes[0, 0].get_gridspec()
    for ax in [*axes[0], *axes[1, result.sizes["slices"] :]]:
        ax.remove()
    diagram, path = figure.add_subplot(layout[0, :2]), figure.add_subplot(layout[0, 2:])
    diagram.pcolormesh(
        result["t"],
        result["mu"],
        _orders(result).T,
        cmap=ListedColormap(["#f7d9bd", "#b3e2d3", "#c4def0"]),
        vmin=0,
        vmax=2,
    )
    for marker, colour, (phase, block) in zip(
        MARKERS, ("C1", "C0", "C2"), BLOCKS.items(), strict=False
    ):
        t, mu = np.meshgrid(*block)
        diagram.scatter(t, mu, s=10, c=colour, marker=marker, label=phase)
    diagram.plot(*np.transpose(PATH), "k")
    diagram.set(
        xlabel="t/V", ylabel="μ/V", title="phases from $ρ_s$ and S(Q); training points; the path"
    )
    diagram.locator_params("x", nbins=5)
    diagram.legend(loc="upper center", ncols=3, columnspacing=0.6, handletextpad=0)
    for ax, marker, slices in zip(axes[1], MARKERS, result["slices"].to_numpy(), strict=False):
        own = result.sel(slices=slices)
        path.errorbar(
            own["step"], own["path"], own["path_error"], marker=marker, label=f"N = {slices}"
        )
        axes[2, 0].errorbar(own["jump_t"], own["jump"], own["jump_error"], marker=marker)
        mesh = ax.pcolormesh(own["t"], own["mu"], own["map"].T, vmin=0, vmax=1)
        ax.set(title=f"P(solid), N = {slices}", xlabel="t/V", ylabel="μ/V")
    figure.colorbar(mesh, ax=ax)
    path.set_xticks(
        [0, 8, 15, 21, 27], ["{:.2f}\n{:.1f}".format(*PATH[step]) for step in (0, 8, 15, 21, 27)]
    )
    path.set(xlabel="t/V and μ/V along the path", ylabel="P(solid)")
    path.legend()
    axes[2, 0].set(xlabel="t/V", ylabel="P(solid)", title="μ/V = 4.5")
    titles = {
        "three_class": "P(supersolid), 3 classes",
        "superfluid_density": "$ρ_s$",
        "structure_factor": "S(Q)",
    }
    for ax, (name, title) in zip(axes[2, 1:], titles.items(), strict=True):
        figure.colorbar(ax.pcolormesh(result["t"], result["mu"], result[name].T), ax=ax)
        ax.set(title=title, xlabel="t/V", ylabel="μ/V")
    return figure


def claims(result: xr.Dataset) -> list[Claim]:
    samples, each = (
        result.attrs["samples"],
        f"N = {', '.join(map(str, result['slices'].to_numpy()))}",
    )
    both, confused = _orders(result) == 1, result["map_confused"].astype(bool)
    third, first = result["three_class"] > 0.5, result["jump"].isel(slices=0)
    drop = float(np.max(first.to_numpy()[:-2] - first.to_numpy()[2:]))
    counts = result["path_confused"].sum("step").to_numpy()

    def overlap(
        subject: str, paper: str, found: xr.DataArray, truth: xr.DataArray, why: str
    ) -> Claim:
        common, total, others = (
            int((found & truth).sum()),
            int(truth.sum()),
            int((found & ~truth).sum()),
        )
        return Claim(
            subject,
            paper,
            f"{common} of {total} points, and {others} others",
            samples,
            common >= 2 * (total - common + others),
            why,
        )

    sure = int((both & (result["map"].isel(slices=-1) < 0.1)).sum())
    band = (
        f"It calls {sure} of them superfluid with confidence. It rests mostly on the differences, "
        "and world lines move in the supersolid too."
    )
    return [
        Claim(
            "solid to superfluid at μ/V = 4.5",
            "a jump, even at small N",
            f"P falls by {drop:.2f} within 0.02 in t/V",
            samples,
            drop > 0.9,
            "A small lattice rounds the jump.",
        ),
        Claim(
            f"confused points on the path, {each}",
            "more as N grows",
            ", ".join(map(str, counts)),
            samples,
            bool(counts[-1] > counts[0]),
            "Our network is sure of itself on both sides of the solid's edge; see the next row.",
        ),
        overlap(
            "confused region at the largest N, against ρ_s and S(Q)",
            "the supersolid",
            confused.isel(slices=-1),
            both,
            band,
        ),
        overlap(
            "confused region, against three classes",
            "identical",
            confused.isel(slices=-1),
            third,
            "See above.",
        ),
        overlap(
            "three classes, against ρ_s and S(Q)",
            "the supersolid",
            third,
            both,
            "At one size, the edge of the supersolid depends on the thresholds for ρ_s and S(Q).",
        ),
        Claim(
            "what it reads, in logits",
            "not tested; we expected the first slice",
            models.attribution_in_words(result),
            samples,
            bool(result["importance"][0] > 2 * result["importance"][1]),
            "The solid has few hops and the superfluid many, which is as easy to read.",
        ),
    ]
