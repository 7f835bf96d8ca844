"""Write gallery.md from finished figures: python docs/build_gallery.py MBL_FOLDER QMC_FOLDER"""

import importlib
import sys
from pathlib import Path

from PIL import Image

DOCS = Path(__file__).parent
PAPERS = {
    "mbl": "Zhang, Wang and Wang, arXiv:1807.02954",
    "qmc": "Dong, Pollmann and Zhang, arXiv:1806.00829",
}
OPENING = """# Gallery

Both papers as `phaselens figures mbl|qmc --scale gallery` redraws them. The figures and the tables
are that command's output, put on this page by `docs/build_gallery.py`.

The first paper has 4,500 realizations in each training window, with one state per target, and so do
we up to L = 12. At L = 14 we have 2,250 with two states, and scan δJ in steps of 0.5. At L = 16 we
have 24 with 40. The second paper's Mott curves have 20,000 samples at each of 76 points, and ours
5,000 at each of 31. Hard-core chains thermalise for 4,200 sweeps, which is 40 autocorrelation times
or more. At two of their 145 points, both in the supersolid, they still disagree in one quantity.
The simulations take three hours of CPU time for the first paper, and 75 minutes for the second.

Brackets hold 95% intervals, and ± one standard error. Errors cover the samples, and not the seed of
a network. The first paper's ± is the range in which P is within its error of ½. It does not say how
it scales its features. We did not have the second paper's L, β, soft-core μ or layer sizes, so
those are our choice. None of our settings was adjusted to match a published number."""


def section(paper: str, folder: Path) -> list[str]:
    parts = [f"## {PAPERS[paper]}", (folder / "comparison.md").read_text(encoding="utf-8").strip()]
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
    folders = zip(PAPERS, map(Path, sys.argv[1:]), strict=True)
    parts = [OPENING, *(part for paper, folder in folders for part in section(paper, folder))]
    (DOCS / "gallery.md").write_text("\n\n".join(parts) + "\n", encoding="utf-8")
