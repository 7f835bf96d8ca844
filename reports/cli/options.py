"""Options and kinds of value that several commands share."""

import shlex
from collections.abc import Callable, Iterable
from fractions import Fraction
from pathlib import Path
from typing import Any

import click

Decorator = Callable[[Any], Any]
_MAX_POINTS = 10_000


def stacked(*decorators: Decorator) -> Decorator:
    """Several options as one."""

    def decorate(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def _number(text: str) -> float:
    try:
        return float(Fraction(text.strip()) if "/" in text else text)
    except (ValueError, ZeroDivisionError):
        raise ValueError(f"{text!r} is not a number or a fraction such as 59/60.") from None


def grid(text: str) -> list[float]:
    """Read "0.5", "1,2,59/60", or "LOW:HIGH:POINTS".

    Examples
    --------
    >>> grid("0:1:3,3/2")
    [0.0, 0.5, 1.0, 1.5]
    """
    values = []
    for part in text.split(","):
        if ":" not in part:
            values.append(_number(part))
            continue
        *ends, points = part.split(":")
        if len(ends) != 2 or not points.isdecimal() or not 2 <= int(points) <= _MAX_POINTS:
            raise ValueError(f"{part!r} is not LOW:HIGH:POINTS, with 2 to {_MAX_POINTS:,} points.")
        low, high = map(_number, ends)
        # Without the rounding errors, the same value always names the same stream of samples.
        values += [
            float(f"{low + (high - low) * n / (int(points) - 1):.14g}") for n in range(int(points))
        ]
    return values


def labelled_grid(text: str) -> tuple[str, list[float]]:
    """Read a :func:`grid` with an optional "PHASE=" before it."""
    phase, _, values = text.rpartition("=")
    return phase.strip(), grid(values)


def labelled_range(text: str) -> tuple[str, tuple[float, float]]:
    """Read "PHASE=LOW:HIGH" or "PHASE=VALUE"."""
    phase, _, values = text.rpartition("=")
    ends = values.split(":")
    if not phase.strip() or len(ends) > 2:
        raise ValueError(f"{text!r} is not PHASE=LOW:HIGH, such as thermal=0.1:0.2.")
    return phase.strip(), (_number(ends[0]), _number(ends[-1]))


def labelled_window(text: str) -> tuple[str, str]:
    """Read "PHASE:CONDITION"."""
    phase, _, condition = text.partition(":")
    if not phase.strip() or not condition or any(sign in phase for sign in "<>="):
        raise ValueError(f"{text!r} is not PHASE:CONDITION, such as 'ordered:T<2'.")
    return phase.strip(), condition


def output_folder(default: str | None) -> Decorator:
    """The options -o and --overwrite."""
    return stacked(
        click.option(
            "-o",
            "--output",
            type=click.Path(file_okay=False, path_type=Path),
            default=default,
            help="The folder to write to.",
        ),
        click.option("--overwrite", is_flag=True, help="Replace earlier results there."),
    )


seed_option = click.option(
    "--seed", type=click.IntRange(min=0), default=0, help="Seeds all random numbers."
)
running_options = stacked(
    click.option("--workers", type=click.IntRange(min=1), help="Cores to use.  [default: all]"),
    click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster."),
)
reading_options = stacked(
    click.argument("data", type=click.Path(path_type=Path)),
    click.option(
        "--label",
        help="The column, array or file of labels; 'name' or 'folder' for the files' own.",
    ),
    click.option(
        "--window",
        "windows",
        type=labelled_window,
        multiple=True,
        metavar="PHASE:CONDITION",
        help="Label by a parameter, as in 'ordered:T<2'. Repeat it for each phase.",
    ),
    click.option("--group", help="The column or array of realizations or chains."),
    click.option("--parameter", "parameters", multiple=True, help="A column to scan along."),
    click.option("--features", help="The array of samples, or columns as FIRST:LAST or a pattern."),
    click.option(
        "--kind",
        type=click.Choice(
            ["snapshots", "probabilities", "amplitudes", "world-lines", "frames", "features"]
        ),
        help="What the values are.",
    ),
    click.option(
        "--samples",
        metavar="rows|columns|files|0,1",
        help="What holds one sample, or the axes that run over the samples.",
    ),
    click.option(
        "--lattice",
        help="A name such as triangular, honeycomb or kagome, a size such as 8x8, or both.",
    ),
    click.option(
        "--site-type",
        metavar="NAME",
        help="What a site holds, such as ising, occupation, potts, angle, vector, link or field.",
    ),
    click.option(
        "--positions",
        type=click.Path(path_type=Path),
        help="A file with a row of coordinates for each site, in place of --lattice.",
    ),
    click.option("--periodic/--open", default=None, help="The boundary.  [default: periodic]"),
    click.option("--slices", type=int, help="Compress world lines to this many differences."),
    click.option("--weight", help="The column that counts how often each outcome was measured."),
    click.option("--measurement-basis", help="The column that names each shot's basis."),
    click.option(
        "--sites",
        type=click.IntRange(1, 4096),
        help="The bits in shots that are packed into integers.",
    ),
    click.option(
        "--bit-order",
        type=click.Choice(["left", "qiskit"]),
        help="Whether site 0 is a shot's first character, or its last.  [default: left]",
    ),
    click.option("--lost", metavar="VALUE", help="What marks a lost atom: a number, nan or none."),
    click.option(
        "--accept-gaps", is_flag=True, help="Read chunks that were never written as the fill value."
    ),
)
data_options = stacked(
    reading_options,
    click.option(
        "--model",
        help="quadratic, linear, rbf, mlp or cnn, a saved model (.npz) or an ONNX file."
        "  [default: by the data]",
    ),
    seed_option,
)


def read(data: Path, **options: Any) -> Any:
    """The dataset that the ``reading_options`` describe. Prints what was read."""
    from phaselens.physics import read_data

    return _announced(read_data(data, **_arguments(**options)))


def read_sizes(data: Path, **options: Any) -> list[Any]:
    """As :func:`read`, with one dataset for each size of the system."""
    from phaselens.physics.reading import read

    return list(map(_announced, read.read_sizes(data, **_arguments(**options))))


def _arguments(
    windows: Iterable[tuple[str, str]] = (), positions: Path | None = None, **options: Any
) -> dict[str, Any]:
    from phaselens.physics.reading.positions import read_positions

    if positions and options.get("lattice"):
        raise ValueError("Give --positions or --lattice, and not both.")
    lattice = {"lattice": read_positions(positions)} if positions else {}
    return options | lattice | {"windows": list(windows) or None}


def _announced(dataset: Any) -> Any:
    from phaselens.physics.reading.summary import what_was_read

    click.echo(f"Read {what_was_read(dataset)}.")
    for note in dataset.attrs.get("notes", ()):
        click.echo(f"  {note}")
    return dataset


def chosen_model(model: str | None) -> Any:
    """A model's name, or the model in a file."""
    from phaselens.interpret import load_model

    if model and Path(model).suffix.lower() == ".onnx":
        from phaselens.interpret.models.onnx_files import load_onnx

        return load_onnx(model)
    return load_model(model) if model and Path(model).suffix else model


def require_vacant(paths: Iterable[Path], overwrite: bool) -> None:
    """Refuse, before any work, to replace a result."""
    for path in paths:
        if path.exists() and not overwrite:
            raise FileExistsError(
                f"{path} exists. Pass --overwrite, or choose another name with -o."
            )
        if blocker := next((parent for parent in path.parents if parent.is_file()), None):
            raise NotADirectoryError(f"{blocker} is a file, so {path} cannot be written.")


def typed_command() -> str:
    """The command that is running, quoted for a shell."""
    return shlex.join(["phaselens", *click.get_current_context().meta["arguments"]])
