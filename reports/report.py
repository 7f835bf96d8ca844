"""Write an explanation as one HTML file, with its numbers beside it."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from phaselens.interpret.analyses.candidates import in_words
from phaselens.interpret.estimates import Estimate, with_error
from phaselens.interpret.explanation import Explanation
from phaselens.physics.files import replacing
from phaselens.reports.pictures import contrast_pictures, study_pictures

_ILLUSTRATED_PAIRS = 6


def write_report(
    result: Explanation,
    directory: str | Path,
    *,
    overwrite: bool = False,
    command: str | None = None,
) -> Path:
    """Write ``report.html``, which opens offline, and ``results.json``. Returns the page's path.

    ``command`` is shown as the way to reproduce the report.
    """
    page, numbers = Path(directory, "report.html"), Path(directory, "results.json")
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "estimate": _estimate,
        "in_words": in_words,
        "number": _number,
        "with_error": with_error,
    }
    with replacing(page, overwrite) as new_page, replacing(numbers, overwrite) as new_numbers:
        html = environment.get_template("report.html.jinja").render(
            result=result,
            command=command,
            pictures=study_pictures(result),
            pair_pictures=[*map(contrast_pictures, result.contrasts[:_ILLUSTRATED_PAIRS])],
        )
        new_page.write_text(html, encoding="utf-8")
        write_json(result.to_dict() | {"command": command}, new_numbers)
    return page


def write_json(numbers: dict[str, Any], path: Path) -> None:
    """Write strict JSON."""
    path.write_text(json.dumps(numbers, indent=1, allow_nan=False) + "\n", encoding="utf-8")


def _number(value: Any, spec: str = ".3g") -> str:
    return f"{float(value):{spec}}".replace("-", "−") if np.isfinite(value) else "undefined"


def _estimate(estimate: Estimate | Iterable[float], spec: str = ".1%") -> str:
    value, low, high = (_number(each, spec) for each in estimate)
    return value if value == "undefined" else f"{value} ({low} to {high})"
