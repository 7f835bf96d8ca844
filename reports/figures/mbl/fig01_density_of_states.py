"""The density of states of one realization at δJ = 1.8."""

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from phaselens.physics import ising_chain
from phaselens.reports import paper_figure
from phaselens.reports.figures.mbl import models
from phaselens.reports.figures.simulations import Simulations


def compute(data: Simulations) -> xr.Dataset:
    size = models.diagram_sizes(data)[-1]
    couplings = 1 + np.random.default_rng(0).uniform(-1.8, 1.8, size - 1)
    energies = np.linalg.eigvalsh(ising_chain(couplings).matrix.toarray())
    counts, edges = np.histogram(2 * (energies - energies[0]) / np.ptp(energies), 40)
    return xr.Dataset({"levels": ("bin", counts), "edge": ("edge", edges)}, attrs={"size": size})


def draw(result: xr.Dataset) -> Figure:
    figure, ax = paper_figure()
    ax.stairs(result["levels"], result["edge"], fill=True)
    ax.set(
        xlabel="energy density ε",
        ylabel="levels per bin",
        title=f"L = {result.attrs['size']}, δJ = 1.8, even parity",
    )
    return figure
