"""phaselens info"""

from collections import Counter
from pathlib import Path
from typing import Any

import click

from phaselens.reports.cli import options


@click.command()
@options.reading_options
def info(data: Path, **reading: Any) -> None:
    """Print how DATA is read, with a few samples, or how far its simulation got."""
    from phaselens.physics import open_dataset
    from phaselens.physics.reading.summary import some_samples, what_was_read
    from phaselens.physics.runs.store import Store, is_store

    if not is_store(data):
        for dataset in options.read_sizes(data, **reading, labelled=None):
            shown = {
                n: v for n, v in dataset.attrs.items() if n not in ("notes", "columns", "geometry")
            }
            click.echo(f"\n{_pairs(shown)}\n{describe(dataset)}\n\n{some_samples(dataset)}")
        return
    store = Store(data)
    done, total = store.progress()
    advice = "complete" if done == total else "unfinished; run the same simulation to carry on"
    if damage := store.damage():
        others = f" {len(damage) - 1:,} more chunks are lost or damaged." * (len(damage) > 1)
        raise ValueError(f"{next(iter(damage.values()))}{others}")
    click.echo(f"{data} has {done:,} of {total:,} samples: {advice}.")
    click.echo(
        _pairs({"format_version": store.manifest["format_version"]} | store.manifest["settings"])
    )
    if done:
        dataset = open_dataset(data, partial=True)
        click.echo(f"Read {what_was_read(dataset)}.\n{describe(dataset)}")


def _pairs(values: dict[Any, Any]) -> str:
    return "\n".join(f"  {name}: {value}" for name, value in values.items())


def describe(dataset: Any) -> str:
    """A dataset's input, phases and parameters; for Monte Carlo, its means too."""
    from phaselens.interpret.estimates import with_error
    from phaselens.physics import summarize
    from phaselens.physics.dataset import model_input, parameter_names

    variable = model_input(dataset)
    lines: dict[Any, str] = {
        variable.name: ", ".join(f"{size:,} {dim}" for dim, size in variable.sizes.items())
    }
    if "phase" in dataset:
        counts = Counter(dataset["phase"].to_numpy())
        lines["phases"] = ", ".join(
            f"{count:,} {name or 'unlabelled'}" for name, count in counts.items()
        )
    for name in parameter_names(dataset):
        low, high = (f"{end.item():.4g}" for end in (dataset[name].min(), dataset[name].max()))
        lines[name] = low if low == high else f"{low} to {high}"
    lines["beside it"] = (
        ", ".join(str(name) for name in dataset if name != variable.name) or "nothing"
    )
    if "sweep_mean" not in dataset:
        return _pairs(lines)
    summary = summarize(dataset)
    mean, error = (
        summary[name].set_index(point=["t", "mu"]).to_pandas() for name in ("mean", "error")
    )
    table = mean.combine(error, lambda means, errors: means.combine(errors, with_error))
    table = table.mask(mean.isna(), "chains disagree").drop(columns="kinetic_energy")
    return f"{_pairs(lines)}\n\n{table.reset_index().to_string(index=False)}"
