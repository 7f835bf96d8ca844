"""phaselens demo"""

from pathlib import Path
from typing import Any

import click

from phaselens import interpret, physics
from phaselens.reports.cli import options
from phaselens.reports.cli.explain import publish, require_no_report


def _ising(seed: int) -> Any:
    return physics.SpinEnsemble(
        "ising",
        size=8,
        disorder={"thermal": (0.1, 0.2), "localized": (8, 10)},
        energy_densities=[19 / 60, 59 / 60],
        realizations=2000,
        scan=options.grid("0:5:11"),
        scan_realizations=150,
        seed=seed,
    )


def _bosons(seed: int) -> Any:
    hoppings = {"mott": "0.027:0.033:4", "": "0.0345:0.0405:5", "superfluid": "0.042:0.048:4"}
    points = [(phase, t, 0.384) for phase, text in hoppings.items() for t in options.grid(text)]
    return physics.BosonEnsemble(points, size=9, beta=36, samples=400, slices=32, seed=seed)


_SIMULATED = {"ising": _ising, "bosons": _bosons}
DEMOS = {"square-ising": "ising"} | {
    name: name
    for name in ("honeycomb", "triangular", "j1j2", "potts", "xy", "gauge", "chain", "paramagnet")
}


@click.command()
@click.option(
    "--system",
    type=click.Choice([*_SIMULATED, *DEMOS]),
    default="ising",
    help="ising is the localization chain, and bosons the Mott transition. The rest are classical.",
)
@options.seed_option
@options.output_folder("demo")
def demo(system: str, seed: int, output: Path, overwrite: bool) -> None:
    """Simulate a small system, train a model, and explain it."""
    require_no_report(output, overwrite)
    if system == "bosons":
        import phaselens.interpret.models.cnn.network  # noqa: F401  (without PyTorch, say so at once)

    dataset = (
        physics.simulate(_SIMULATED[system](seed), progress=True)
        if system in _SIMULATED
        else physics.example(DEMOS[system], seed=seed)
    )
    publish(interpret.explain(dataset, seed=seed, progress=True), output, overwrite)
