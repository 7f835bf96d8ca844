"""Samples and terms as values at positions, ready to draw."""

import numpy as np
import xarray as xr

from phaselens.physics.lattice import Lattice
from phaselens.physics.terms.dictionary import Term

_WIDEST, _LONGEST = 48, 200  # in cells: of a plane, and of a chain
_MARGIN = 1.3  # round a term, in the distance between neighbours


def on_lattice(
    lattice: Lattice,
    values: np.ndarray,
    colours: str,
    links: bool = False,
    shown: np.ndarray | None = None,
) -> xr.DataArray:
    """Values from 0 to 1 with the sites' ``x`` and ``y``; for ``links``, also half of each link.

    Unless the ``shown`` sites are given, they are a corner of the first layer.
    """
    positions = np.pad(lattice.positions, ((0, 0), (0, 3 - lattice.dimensions)))
    if shown is None:
        widest = _WIDEST if lattice.dimensions > 1 else _LONGEST
        shown = np.all(lattice.points[:, :-1] < widest, axis=1)
        shown &= positions[:, 2] < positions[:, 2].min() + 0.4
    # Depth is drawn as a slant.
    flat = positions[:, :2] + positions[:, 2:] * (0.35, 0.25)
    coordinates = {"x": flat[:, 0], "y": flat[:, 1]}
    if links:
        half = np.pad(lattice.cell, ((0, 0), (0, 1)))[lattice.points[:, -1]]
        half = half[:, :2] + half[:, 2:3] * (0.35, 0.25)
        coordinates |= {"dx": half[:, 0], "dy": half[:, 1]}
    attrs = {"colours": colours, "cropped": not shown.all()}
    return xr.DataArray(
        values[shown], {k: ("site", v[shown]) for k, v in coordinates.items()}, "site", attrs=attrs
    )


def term_on_lattice(lattice: Lattice, term: Term, links: bool = False) -> xr.DataArray | None:
    """The sites that a term multiplies, or its pattern, on a patch round them."""
    positions = lattice.positions
    spacing = np.linalg.norm(np.diff(lattice.position_of(lattice.shells[0][0]), axis=0))
    away = np.linalg.norm(positions - positions.mean(axis=0), axis=1)
    if term.cluster is not None and len(places := lattice.placements([term.cluster])):
        sites = places[away[places].max(axis=1).argmin()]
        weights, margin = np.isin(np.arange(lattice.sites), sites) * 1.0, _MARGIN
    elif term.pattern is not None:
        weights = term.pattern / np.abs(term.pattern).max()
        sites = np.array([weights.argmax() if term.is_local else away.argmin()])
        margin = 2.5 * _MARGIN * (1 + (lattice.dimensions == 1))
    else:
        return None
    low, high = positions[sites].min(axis=0), positions[sites].max(axis=0)
    room = margin * spacing * np.array([1, 1, 0.01])[: lattice.dimensions] * (1 + 0.2 * links)
    shown = np.all((positions >= low - room) & (positions <= high + room), axis=1)
    return on_lattice(lattice, (1 + weights) / 2, "RdBu_r", links, shown)
