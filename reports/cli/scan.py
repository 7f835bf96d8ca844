"""phaselens scan"""

from pathlib import Path
from typing import Any

import click

from phaselens.reports.cli import options

_FILES = ("scan.html", "scan.json", "scan.nc", "scan.pdf", "scan.png")


@click.command()
@options.data_options
@click.option(
    "--along", help="The parameter to scan.  [default: the one that separates the phases]"
)
@click.option("--by", help="A second parameter. Each of its values is scanned.")
@click.option("--phase", help="The phase whose probability is given.")
@click.option("--basis", help="Use the shots that were measured in this basis.")
@click.option(
    "--order-parameter", help="The term to scale, such as stripe_order.  [default: the model's own]"
)
@click.option(
    "--confusion", is_flag=True, help="Use no labels: learning by confusion, --along a parameter."
)
@click.option(
    "--also",
    type=click.Path(path_type=Path),
    multiple=True,
    metavar="DATA",
    help="The same system at another size. Repeat it: a transition takes three sizes.",
)
@options.output_folder("scan")
def scan(
    model: str | None,
    seed: int,
    along: str | None,
    by: str | None,
    phase: str | None,
    basis: str | None,
    order_parameter: str | None,
    confusion: bool,
    also: tuple[Path, ...],
    output: Path,
    overwrite: bool,
    **reading: Any,
) -> None:
    """Is there a transition in DATA, and where? One size gives only a crossing."""
    from phaselens.interpret.transitions.confusion import confusion_findings, learning_by_confusion
    from phaselens.interpret.transitions.sizes import scan_sizes
    from phaselens.reports import scans

    options.require_vacant((output / name for name in _FILES), overwrite)
    data = reading.pop("data")
    reading["parameters"] += tuple(filter(None, (along, by)))
    if confusion:
        if along is None or also or reading["windows"] or reading["label"]:
            raise ValueError("--confusion needs --along, and takes no --label, --window or --also.")
        dataset = options.read(data, **reading, labelled=False)
        curve = learning_by_confusion(dataset, along, by=by, model=model, basis=basis, seed=seed)
        scans.write_confusion(curve, along, output, overwrite)
        lines = confusion_findings(curve, along)
        click.echo("\n".join([*lines, f"\nThe figure and its data are in {output}"]))
        return
    found = scan_sizes(
        [dataset for each in (data, *also) for dataset in options.read_sizes(each, **reading)],
        options.chosen_model(model),
        phase=phase,
        along=along,
        by=by,
        order_parameter=order_parameter,
        basis=basis,
        seed=seed,
    )
    page = scans.write_scan(found, output, overwrite=overwrite, command=options.typed_command())
    click.echo(f"{found!r}\n\nThe report is {page}")
