"""phaselens explain"""

from pathlib import Path
from typing import Any

import click

from phaselens import interpret
from phaselens.reports.cli import options

_FILES = ("report.html", "results.json")


@click.command()
@options.reading_options
@click.option(
    "--model",
    "models",
    multiple=True,
    help="quadratic, linear, rbf, mlp or cnn, or a saved model's .npz or .onnx file."
    " Repeat it to compare models.  [default: by the data]",
)
@options.seed_option
@click.option("--tune", is_flag=True, help="Choose an SVM's C and gamma by cross-validation.")
@click.option(
    "--controls/--no-controls",
    default=True,
    help="Shuffle the labels, refit, and move the windows.",
)
@click.option("--order", type=int, default=4, help="The most sites in one term of the formula.")
@click.option(
    "--reach", type=int, help="How many cells wide a term may be.  [default: 3 in a plane]"
)
@click.option(
    "--max-training-samples", type=int, help="[default: 20,000 states or 6,000 snapshots]"
)
@click.option(
    "--save-model",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Keep the model in this .npz file.",
)
@options.output_folder("report")
def explain(
    models: tuple[str, ...],
    seed: int,
    tune: bool,
    controls: bool,
    order: int,
    reach: int | None,
    max_training_samples: int | None,
    save_model: Path | None,
    output: Path,
    overwrite: bool,
    **reading: Any,
) -> None:
    """Train a model on DATA, and report what it learned.

    DATA is a simulation's store, or your own file, folder or glob.
    """
    require_no_report(output, overwrite)
    options.require_vacant(filter(None, [save_model]), overwrite)
    if save_model and len(set(models)) > 1:
        raise ValueError("--save-model keeps one model, so give --model only once.")
    chosen = {name: options.chosen_model(name) for name in models}
    run: Any = interpret.compare if len(chosen) > 1 else interpret.explain
    model = chosen if len(chosen) > 1 else next(iter(chosen.values()), None)
    result = run(
        options.read(**reading),
        model,
        tune=tune,
        controls=controls,
        order=order,
        reach=reach,
        max_training_samples=max_training_samples,
        seed=seed,
        progress=True,
    )
    if save_model:
        interpret.save_model(result.model, save_model, overwrite=overwrite)
    publish(result, output, overwrite)


def require_no_report(output: Path, overwrite: bool) -> None:
    """Refuse to replace a report unasked."""
    options.require_vacant((output / name for name in _FILES), overwrite)


def publish(result: Any, output: Path, overwrite: bool) -> None:
    """Write the report, and print its finding."""
    from phaselens.reports import write_report

    page = write_report(result, output, overwrite=overwrite, command=options.typed_command())
    click.echo(f"{result.finding}\n\nThe report is {page}")
