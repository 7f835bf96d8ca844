"""phaselens diagram"""

from pathlib import Path
from typing import Any

import click

from phaselens.reports.cli import options

_FILES = ("report.html", "results.json", "diagram.nc", "diagram.pdf", "diagram.png")


@click.command()
@options.reading_options
@click.option("--along", help="The parameter along x.  [default: the first that varies]")
@click.option("--by", help="The parameter along y.  [default: the second, if there is one]")
@click.option("--basis", help="Use the shots that were measured in this basis.")
@click.option(
    "--save-labelled",
    is_flag=True,
    help="Also write labelled.nc: the data with these phases as labels, for explain and scan.",
)
@options.seed_option
@options.output_folder("diagram")
def diagram(
    data: Path,
    along: str | None,
    by: str | None,
    basis: str | None,
    save_labelled: bool,
    seed: int,
    output: Path,
    overwrite: bool,
    **reading: Any,
) -> None:
    """Find the phases in DATA, with no labels."""
    from phaselens.interpret.transitions.diagram import phase_diagram
    from phaselens.physics import save_dataset
    from phaselens.reports.diagrams import write_diagram

    names = (*_FILES, *["labelled.nc"] * save_labelled)
    options.require_vacant((output / name for name in names), overwrite)
    if reading["windows"] or reading["label"]:
        raise ValueError("diagram finds the phases itself, and takes no --label or --window.")
    reading["parameters"] += tuple(filter(None, (along, by)))
    dataset = options.read(data, **reading, labelled=False)
    found = phase_diagram(dataset, along, by, basis=basis, seed=seed)
    page = write_diagram(found, output, overwrite=overwrite, command=options.typed_command())
    if save_labelled:
        save_dataset(found.label(dataset), output / "labelled.nc", overwrite=overwrite)
    click.echo(f"{found!r}\n\nThe report is {page}")
