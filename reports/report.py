"""Write an explanation or a comparison as one HTML file, with its numbers beside it."""

from pathlib import Path

from phaselens.interpret.comparing import Comparison
from phaselens.interpret.explanation import Explanation
from phaselens.reports.page import render, write_page
from phaselens.reports.sections import comparison, details, overview


def write_report(
    result: Explanation | Comparison,
    directory: str | Path,
    *,
    overwrite: bool = False,
    command: str | None = None,
) -> Path:
    """Write ``report.html``, which opens offline, and ``results.json``. Returns the page's path.

    ``command`` is shown as the way to reproduce the report.
    """

    def html() -> str:
        if isinstance(result, Comparison):
            first, parts = next(iter(result.results.values())), result.results
            summary = comparison.sections(result)
        else:
            first, summary = result, []
            parts = {f"Basis {name}": each for name, each in result.bases.items()}
        return render(
            "report.html.jinja",
            result=result,
            first=first,
            summary=summary,
            parts=parts,
            typed=command,
            command=None,  # it is shown with the data, in a fold
            overview=overview,
            details=details,
        )

    return write_page(directory, html, result.to_dict() | {"command": command}, overwrite)
