"""The parts that every HTML page is made of, and the way to write one."""

import base64
import io
import json
import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import numpy as np

from phaselens.interpret.estimates import with_error
from phaselens.physics.files import replacing
from phaselens.reports.plots.style import paper_figure, paper_style


class Picture(NamedTuple):
    caption: str
    svg_base64: str


class Table(NamedTuple):
    """Cells of plain text. The rows whose numbers are in ``chosen`` are bold."""

    headings: Sequence[str]
    rows: Sequence[Sequence[object]]
    chosen: Sequence[int] = ()


@dataclass(frozen=True)
class Section:
    """A heading and what stands under it. All of it is plain text, which the page escapes."""

    title: str
    paragraphs: Sequence[str] = ()
    tables: Sequence[Table] = ()
    pictures: Sequence[Picture] = ()


def picture(
    caption: str, draw: Callable[..., object], columns: int = 1, height: float = 2.5
) -> Picture:
    """Call ``draw(ax=...)`` on a new figure, with one set of axes or a row of them."""
    buffer = io.BytesIO()
    with paper_style(), warnings.catch_warnings():
        # The text stays text in the picture, so the browser's fonts will have the glyph.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure, ax = paper_figure(1, columns, height=height)
        draw(ax=ax)
        figure.savefig(buffer, format="svg", metadata={"Date": None, "Creator": None})
    return Picture(caption, base64.b64encode(buffer.getvalue()).decode())


def number(value: Any, spec: str = ".3g") -> str:
    """A number with a real minus sign."""
    return f"{float(value):{spec}}".replace("-", "−") if np.isfinite(value) else "undefined"


def estimate(values: Iterable[float], spec: str = ".1%") -> str:
    """A value with its interval in brackets."""
    value, low, high = (number(each, spec) for each in np.asarray(values))
    return value if value == "undefined" else f"{value} ({low} to {high})"


def render(template: str, **context: Any) -> str:
    """Fill in one of the templates."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"estimate": estimate, "number": number, "with_error": with_error}
    return environment.get_template(template).render(**context)


def write_json(numbers: dict[str, Any], path: Path) -> None:
    """Write strict JSON."""
    path.write_text(json.dumps(numbers, indent=1, allow_nan=False) + "\n", encoding="utf-8")


def write_page(
    directory: str | Path, html: Callable[[], str], numbers: dict[str, Any], overwrite: bool
) -> Path:
    """Write ``report.html`` and ``results.json``, both or neither. Returns the page's path."""
    page, results = Path(directory, "report.html"), Path(directory, "results.json")
    with replacing(page, overwrite) as new_page, replacing(results, overwrite) as new_results:
        new_page.write_text(html(), encoding="utf-8")
        write_json(numbers, new_results)
    return page
