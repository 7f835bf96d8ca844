"""Write gallery.md and its pictures from the results in docs/gallery: python docs/build_gallery.py

To show a new run, first copy its netCDF files into docs/gallery/mbl or docs/gallery/qmc.
"""

import importlib
import shutil
import tempfile
from pathlib import Path

from PIL import Image

from phaselens.reports import make_figures

DOCS = Path(__file__).parent
PAPERS = {
    "mbl": "Zhang, Wang and Wang, arXiv:1807.02954",
    "qmc": "Dong, Pollmann and Zhang, arXiv:1806.00829",
}
# The page is written by hand above the first of these lines and below the second.
START, END = "<!-- build_gallery.py writes from here -->", "<!-- to here -->"


def section(paper: str, folder: Path) -> list[str]:
    shutil.copytree(DOCS / "gallery" / paper, folder)
    numbers = [int(file.stem[3:5]) for file in folder.glob("fig*.nc")]
    make_figures(paper, folder, numbers, scale="gallery")
    table = (folder / "comparison.md").read_text(encoding="utf-8").strip()
    agreeing, failing = table.count("| yes |"), table.count("| **No.**")
    parts = [
        f"## {PAPERS[paper]}",
        f"Of the {agreeing + failing} claims in this table, {agreeing} reproduce.",
        table,
    ]
    for source in sorted(folder.glob("fig*.png")):
        name = f"images/{paper}-{source.stem}.png"
        Image.open(source).convert("RGB").reduce(2).quantize(128).save(DOCS / name, optimize=True)
        script = importlib.import_module(f"phaselens.reports.figures.{paper}.{source.stem}")
        parts += [
            f"**Figure {int(source.stem[3:5])}.** {script.__doc__}",
            f"![{source.stem}]({name})",
        ]
    return parts


if __name__ == "__main__":
    page = (DOCS / "gallery.md").read_text(encoding="utf-8")
    with tempfile.TemporaryDirectory() as scratch:
        parts = [part for paper in PAPERS for part in section(paper, Path(scratch, paper))]
    parts = [page[: page.index(START)] + START, *parts, page[page.index(END) :]]
    (DOCS / "gallery.md").write_text("\n\n".join(parts), encoding="utf-8")
