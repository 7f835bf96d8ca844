"""Run a paper's figure scripts."""

import importlib
import pkgutil
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from phaselens.physics import open_dataset, save_dataset
from phaselens.reports.figures.comparison import comparison_table
from phaselens.reports.figures.simulations import Simulations
from phaselens.reports.plots.style import paper_style, save_figure

PAPERS = ("mbl", "qmc")


def make_figures(
    paper: str,
    directory: str | Path,
    numbers: Iterable[int] | None = None,
    *,
    scale: str = "quick",
    overwrite: bool = False,
    progress: bool = False,
    **running: Any,
) -> list[Path]:
    """Redraw the figures of "mbl" or "qmc", each as PDF, PNG and netCDF. Returns the PDFs' paths.

    Finished figures are kept unless ``overwrite``, and simulations always are. To redraw a figure
    from its data, delete its PDF and PNG. ``running`` is passed to ``simulate``.
    """
    if paper not in PAPERS:
        raise ValueError(f"paper must be {' or '.join(PAPERS)}, not {paper!r}.")
    package = importlib.import_module(f"{__package__}.{paper}")
    protocol = importlib.import_module(".plans", package.__name__)
    if scale not in protocol.SCALES:
        raise ValueError(f"scale must be one of {', '.join(protocol.SCALES)}, not {scale!r}.")
    names = {
        int(m.name[3:5]): m.name
        for m in pkgutil.iter_modules(package.__path__)
        if m.name.startswith("fig")
    }
    wanted = sorted(set(names if numbers is None else numbers))
    if unknown := [number for number in wanted if number not in names]:
        raise ValueError(f"The paper has figures 1 to {len(names)}, and no figure {unknown[0]}.")
    scripts = {
        number: importlib.import_module(f".{name}", package.__name__)
        for number, name in names.items()
    }
    folder = Path(directory)
    files = {number: folder / f"{name}.nc" for number, name in names.items()}
    results = {number: open_dataset(file) for number, file in files.items() if file.exists()}
    if others := {str(result.attrs.get("scale")) for result in results.values()} - {scale}:
        raise FileExistsError(
            f"{folder} holds figures at the scale {others.pop()}. Choose another folder."
        )

    # A script raises its REVISION when it needs data that it did not save before.
    revisions = {number: getattr(script, "REVISION", 1) for number, script in scripts.items()}
    outdated = {
        n for n, result in results.items() if result.attrs.get("revision", 1) != revisions[n]
    }
    if not overwrite and (stale := sorted(outdated.intersection(wanted))):
        raise FileExistsError(
            f"In {folder}, another version of phaselens made figures {stale}. Overwrite them to "
            "compute them again from the same simulations, or choose another folder."
        )
    results = {number: result for number, result in results.items() if number not in outdated}

    def say(message: str) -> None:
        if progress:
            print(message, file=sys.stderr)

    simulations = Simulations(
        protocol.plans(scale), scale, folder / "simulations", progress=progress, **running
    )
    missing = [number for number in wanted if overwrite or number not in results]
    if missing and progress:
        say(simulations.cost())
    for number in wanted:
        file = files[number]
        say(f"Figure {number}: {file.stem[6:].replace('_', ' ')}")
        if number in missing:
            result = scripts[number].compute(simulations)
            labels = {"scale": scale, "revision": revisions[number]}
            save_dataset(result.assign_attrs(labels), file, overwrite=overwrite)
            # Drawn from the file, so that a later redraw gives the same picture.
            results[number] = open_dataset(file)
        if number in missing or not all(file.with_suffix(end).exists() for end in (".pdf", ".png")):
            with paper_style():
                save_figure(
                    scripts[number].draw(results[number]), file.with_suffix(""), overwrite=True
                )
        claims = {
            n: scripts[n].claims(results[n])
            for n in sorted(results)
            if hasattr(scripts[n], "claims")
        }
        (folder / "comparison.md").write_text(comparison_table(claims), encoding="utf-8")
    return [files[number].with_suffix(".pdf") for number in wanted]
