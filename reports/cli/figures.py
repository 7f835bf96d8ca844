"""phaselens figures"""

from pathlib import Path
from typing import Any

import click

from phaselens.reports.cli import options


@click.command()
@click.argument("paper", type=click.Choice(["mbl", "qmc"]))
@click.argument("numbers", type=int, nargs=-1)
@click.option(
    "--scale",
    type=click.Choice(["quick", "gallery", "long", "paper"]),
    default="quick",
    help="Minutes, an hour, chains up to L = 16 (mbl only), or the published sizes.",
)
@options.output_folder(None)
@options.running_options
def figures(
    paper: str, numbers: tuple[int, ...], scale: str, output: Path | None, **settings: Any
) -> None:
    """Redraw a paper's figures from scratch: all, or those with these NUMBERS.

    Each is written as PDF and PNG, with its data as netCDF, by default to figures/PAPER-SCALE.
    The same command carries on where it stopped.
    """
    from phaselens.reports import make_figures

    folder = output or Path("figures", f"{paper}-{scale}")
    make_figures(paper, folder, numbers or None, scale=scale, progress=True, **settings)
    click.echo(f"The figures are in {folder}, and comparison.md there sets them beside the paper.")
