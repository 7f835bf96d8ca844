"""phaselens simulate"""

from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import Any

import click

from phaselens import physics
from phaselens.reports.cli import options
from phaselens.reports.cli.info import describe

Labelled = Sequence[tuple[str, list[float]]]

_run_options = options.stacked(
    options.seed_option,
    click.option(
        "-o",
        "--output",
        type=click.Path(path_type=Path),
        required=True,
        help="The store to make, resume or extend; or a new .nc file.",
    ),
    options.running_options,
    click.option("--chunk", type=int, help="Realizations, or samples of a chain, per task."),
)
_chain_options = options.stacked(
    click.option("--size", type=int, required=True, help="The number of spins."),
    click.option(
        "--disorder",
        type=options.labelled_range,
        multiple=True,
        metavar="PHASE=LOW:HIGH",
        help="A labelled window. Repeat it for each phase.",
    ),
    click.option(
        "--energy",
        type=options.grid,
        multiple=True,
        default=["59/60"],
        metavar="VALUES",
        help="Energy densities, from 0 to 2.",
    ),
    click.option("--realizations", type=int, default=1000, help="Per window."),
    click.option(
        "--scan",
        type=options.grid,
        metavar="LOW:HIGH:POINTS",
        help="Disorder strengths for unlabelled samples.",
    ),
    click.option(
        "--scan-realizations", type=int, help="Per point.  [default: --realizations, up to 300]"
    ),
    click.option("--count", type=int, default=1, help="States near each energy density."),
    click.option("--amplitudes", is_flag=True, help="Keep the amplitudes too."),
)


@click.group()
def simulate() -> None:
    """Make a dataset. The same command resumes it."""


@simulate.command()
@_chain_options
@click.option("--j2", type=float, default=0.3, help="The second-neighbour coupling.")
@click.option("--field", type=float, default=0.6, help="The transverse field.")
@click.option("--parity", type=int, default=1, help="The sector, +1 or -1.")
@_run_options
def ising(**settings: Any) -> None:
    """Eigenstates of the Ising chain with random couplings."""
    _spins("ising", **settings)


@simulate.command()
@_chain_options
@click.option("--anisotropy", type=float, default=1.0, help="The z coupling.")
@click.option("--periodic/--open", default=True, help="The chain's boundary.")
@_run_options
def heisenberg(**settings: Any) -> None:
    """Eigenstates of the Heisenberg chain in a random field."""
    _spins("heisenberg", **settings)


def _spins(
    model: str,
    disorder: Sequence[tuple[str, tuple[float, float]]],
    energy: Sequence[list[float]],
    scan: list[float] | None,
    **settings: Any,
) -> None:
    if len(dict(disorder)) < len(disorder):
        raise ValueError("Each phase can have one --disorder window only.")
    running = _running(settings)
    densities = list(dict.fromkeys(value for values in energy for value in values))
    plan = physics.SpinEnsemble(
        model, disorder=dict(disorder), energy_densities=densities, scan=scan or (), **settings
    )
    _run(plan, **running)


@simulate.command()
@click.option("--size", type=int, required=True, help="L, for L x L sites.")
@click.option("--beta", type=float, required=True, help="The inverse temperature.")
@click.option(
    "--t",
    "hoppings",
    type=options.labelled_grid,
    multiple=True,
    metavar="[PHASE=]VALUES",
    help="Hoppings, as 0.03, 0.03,0.04 or LOW:HIGH:POINTS. Repeat it for each phase.",
)
@click.option(
    "--mu",
    "potentials",
    type=options.labelled_grid,
    multiple=True,
    required=True,
    metavar="[PHASE=]VALUES",
    help="Chemical potentials, likewise.",
)
@click.option(
    "--scan", type=options.grid, metavar="LOW:HIGH:POINTS", help="Hoppings for unlabelled samples."
)
@click.option("--U", "U", type=float, default=1.0, help="The on-site repulsion.")
@click.option("--V", "V", type=float, default=0.0, help="The repulsion between neighbours.")
@click.option("--max-occupation", type=int, help="1 for hard-core bosons.  [default: high enough]")
@click.option("--lattice", type=click.Choice(["triangular", "square"]), default="triangular")
@click.option("--samples", type=int, default=1000, help="Per point.")
@click.option("--slices", type=int, default=8, help="Differences in imaginary time per sample.")
@click.option("--chains", type=int, default=4, help="Markov chains per point.")
@click.option("--thinning", type=int, help="Sweeps between samples.  [default: measured]")
@click.option("--thermalisation", type=int, help="Sweeps before the first.  [default: measured]")
@_run_options
def bosons(
    hoppings: Labelled, potentials: Labelled, scan: list[float] | None, **settings: Any
) -> None:
    """World lines of bosons, by quantum Monte Carlo.

    Every --t is paired with every --mu, unless the two name different phases.
    """
    points = [
        (first or second, t, mu)
        for (first, ts), (second, mus) in product(hoppings, potentials)
        if first == second or not (first and second)
        for t, mu in product(ts, mus)
    ]
    points += [("", t, mu) for t in scan or () for _, mus in potentials for mu in mus]
    if not points:
        raise ValueError("There is nothing to simulate: give --t or --scan, with a --mu to match.")
    running = _running(settings)
    _run(physics.BosonEnsemble(points, **settings), **running)


def _running(settings: dict[str, Any]) -> dict[str, Any]:
    return {name: settings.pop(name) for name in ("output", "workers", "scheduler", "chunk")}


def _run(plan: Any, output: Path, **running: Any) -> None:
    if output.suffix == ".nc":
        if output.exists():
            raise FileExistsError(
                f"{output} exists. Choose another name; only a store can be resumed."
            )
        dataset = physics.simulate(plan, progress=True, **running)
        physics.save_dataset(dataset, output)
    else:
        dataset = physics.simulate(plan, output, progress=True, **running)
    click.echo(f"{output} is complete.\n{describe(dataset)}")
