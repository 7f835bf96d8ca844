"""Write a phase diagram as a page, a figure, its data and its numbers."""

from functools import partial
from pathlib import Path

from phaselens.interpret.transitions.diagram import PhaseDiagram
from phaselens.physics.files import save_dataset
from phaselens.reports.page import picture, render, write_page
from phaselens.reports.plots.diagram import plot_diagram, plot_term
from phaselens.reports.plots.style import paper_figure, paper_style, save_figure


def write_diagram(
    diagram: PhaseDiagram,
    directory: str | Path,
    *,
    overwrite: bool = False,
    command: str | None = None,
) -> Path:
    """Write ``report.html``, ``results.json``, the map and its data. Returns the page's path.

    ``command`` is shown as the way to reproduce the report.
    """
    folder, height = Path(directory), 2.8 if diagram.by else 1.3
    caption = "Each mark is a point that was sampled, and the shading is its likeliest phase."
    page = render(
        "diagram.html.jinja",
        diagram=diagram,
        command=command,
        chart=picture(caption, partial(plot_diagram, diagram), height=height),
        terms=[
            picture(f"The mean of {term} at each point.", partial(plot_term, diagram, term))
            for term in diagram.points["term"].to_numpy()
        ],
    )
    with paper_style():
        figure, ax = paper_figure(height=height)
        plot_diagram(diagram, ax)
        save_figure(figure, folder / "diagram", overwrite)
    save_dataset(diagram.points, folder / "diagram.nc", overwrite=overwrite)
    return write_page(folder, lambda: page, diagram.to_dict() | {"command": command}, overwrite)
