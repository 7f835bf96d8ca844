"""phaselens scan"""

from pathlib import Path
from typing import Any

import click

from phaselens import interpret
from phaselens.reports.cli import options

_FILES = ("scan.json", "scan.nc", "scan.pdf", "scan.png")


@click.command()
@options.data_options
@click.option(
    "--along", help="The parameter to scan.  [default: the one that separates the phases]"
)
@click.option("--by", help="A second parameter, for a boundary line.")
@click.option("--phase", help="The phase whose probability is given.")
@click.option(
    "--confusion", is_flag=True, help="Use no labels: learning by confusion, --along a parameter."
)
@click.option(
    "--also",
    type=click.Path(path_type=Path),
    multiple=True,
    metavar="DATA",
    help="The same system at another size, to extrapolate in 1/L. Repeat it for each.",
)
@options.output_folder("scan")
def scan(
    model: str | None,
    seed: int,
    along: str | None,
    by: str | None,
    phase: str | None,
    confusion: bool,
    also: tuple[Path, ...],
    output: Path,
    overwrite: bool,
    **reading: Any,
) -> None:
    """Find a phase boundary in DATA, with its error."""
    from phaselens.reports import scans

    options.require_vacant((output / name for name in _FILES), overwrite)
    data = reading.pop("data")
    reading["parameters"] += tuple(filter(None, (along, by)))
    if confusion:
        if along is None or also or reading["windows"] or reading["label"]:
            raise ValueError("--confusion needs --along, and takes no --label, --window or --also.")
        dataset = options.read(data, **reading, labelled=False)
        curve = interpret.learning_by_confusion(dataset, along, model=model, seed=seed)
        click.echo(scans.write_confusion(curve, output, overwrite))
        return
    found = [
        interpret.scan(
            options.read(each, **reading),
            options.chosen_model(model),
            phase=phase,
            along=along,
            by=by,
            seed=seed,
        )
        for each in (data, *also)
    ]
    click.echo(scans.write_scans(found, output, overwrite))
