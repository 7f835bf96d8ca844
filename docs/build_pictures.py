"""Redraw the manual's pictures of lattices and reports: python docs/build_pictures.py

It needs Chromium and PyTorch.
"""

import os
import shutil
import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from matplotlib.collections import LineCollection

from phaselens.interpret import Explanation, explain
from phaselens.physics import Lattice, example
from phaselens.physics.inputs.snapshots import links_of
from phaselens.reports import paper_figure, paper_style, write_report

IMAGES = Path(__file__).with_name("images")


def lattices() -> None:
    names = ("square", "triangular", "triangular-120", "honeycomb", "kagome")
    shown = {name: Lattice.named(name, 3, periodic=False) for name in names}
    shown["links"] = links_of(shown["square"])
    with paper_style():
        figure, axes = paper_figure(2, 3, width=2.2, height=4.2)
        for ax, (name, lattice) in zip(axes.flat, shown.items(), strict=True):
            places = lattice.positions
            half = np.array(lattice.cell)[lattice.points[:, -1]]
            lines = (
                np.stack([places - half, places + half], 1)
                if name == "links"
                else places[lattice.bonds()]
            )
            ax.add_collection(LineCollection(lines, colors="0.7", zorder=0))
            ax.scatter(*places.T, 130, [f"C{a}" for a in lattice.points[:, -1]])
            for index, place in enumerate(places):
                ax.text(*place, index, ha="center", va="center_baseline", color="white", size=6.5)
            ax.set(title=name, aspect="equal", xmargin=0.1, ymargin=0.1)
            ax.set_axis_off()
        figure.savefig(IMAGES / "lattices.png", dpi=130)


def first_screen(result: Explanation, name: str, height: int) -> None:
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
    flags += " disable-component-update disable-sync hide-scrollbars"
    flags += " no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    with tempfile.TemporaryDirectory() as folder:
        page = write_report(replace(result, notes=[]), folder)
        command = [str(shutil.which("chromium")), *(f"--{flag}" for flag in flags.split())]
        command += [f"--user-data-dir={folder}/user", f"--window-size=1030,{height}"]
        subprocess.run(
            [*command, f"--screenshot={IMAGES / name}", page.as_uri()],
            check=True,
            capture_output=True,
        )


if __name__ == "__main__":
    lattices()
    first_screen(explain(example("ising")), "report.png", 620)
    first_screen(explain(example("gauge", samples=1000), "cnn"), "plaquette.png", 620)
