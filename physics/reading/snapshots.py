"""Put snapshots on their lattice, and find their site type."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from phaselens.physics.inputs.snapshots import links_of
from phaselens.physics.lattice import NAMED, Lattice
from phaselens.physics.lattice.named import HYPERCUBIC
from phaselens.physics.sites import SITE_TYPES, SiteType, site_type_of
from phaselens.physics.sites.recognition import (
    SITE_TYPE_OPTION,
    has_equal_lengths,
    is_one_hot,
    levels_of,
)

LatticeLike = str | Sequence[int] | Lattice | None
Shape = tuple[int, ...]
_LATTICE_OPTION = "--lattice (lattice= in Python)"


def parse_lattice(lattice: LatticeLike) -> tuple[str | None, Shape | None]:
    """The name, and the cells as (..., y, x), from "kagome", "8x8", "kagome 8x8" or (8, 8)."""
    if lattice is None:
        return None, None
    if isinstance(lattice, Lattice):
        return lattice.name, lattice.shape if lattice.places else lattice.grid[:-1]
    text = (
        lattice.lower().strip()
        if isinstance(lattice, str)
        else "x".join(map(str, np.atleast_1d(lattice)))
    )
    name = max((name for name in NAMED if text.startswith(name)), key=len, default=None)
    rest = text.removeprefix(name or "").strip(" :")
    parts = [part.strip() for part in re.split("[x×,]", rest)] if rest or not name else []
    if len(parts) > 3 or not all(part.isdecimal() and int(part) for part in parts):
        raise ValueError(
            f"The lattice must be one to three whole numbers such as 8x8, one of"
            f" {', '.join(NAMED)},"
            f" or a name and its numbers, not {lattice!r}."
        )
    return name, tuple(map(int, parts)) or None


def lattice_sites(lattice: LatticeLike) -> int | None:
    """The number of sites, if ``lattice`` fixes it."""
    if isinstance(lattice, Lattice):
        return lattice.sites
    name, cells = parse_lattice(lattice)
    return math.prod(cells) * (len(NAMED[name].cell) if name else 1) if cells else None


def snapshot_variables(
    array: np.ndarray,
    lattice: LatticeLike,
    attrs: dict[str, Any],
    periodic: bool | Sequence[bool] | None = None,
    site_type: str | None = None,
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The variable ``configuration`` and its axes. The lattice and site type go into ``attrs``.

    A :class:`Lattice` keeps its own boundary, unless ``periodic`` opens it.
    """
    if site_type is not None and site_type not in SITE_TYPES:
        raise ValueError(f"site_type must be one of {', '.join(SITE_TYPES)}, not {site_type!r}.")
    on_links = site_type is not None and SITE_TYPES[site_type].on_links
    if array.dtype.kind == "c":
        array = np.stack([array.real, array.imag], axis=-1)
    array = array.reshape(len(array), *([n for n in array.shape[1:] if n > 1] or [1]))
    array = array[..., None] if on_links else _components_last(array, lattice, site_type)
    if array.dtype.kind in "iu" and array.min() >= -128 and array.max() <= 127:
        array = array.astype(np.int8, copy=False)
    if lattice is None and not on_links:
        _refuse_short_axis(array)
    sites = site_type_of(array.reshape(len(array), -1, array.shape[-1]), site_type)
    if lattice is None and array.ndim == 3 and not on_links:
        side = _square_side(array, sites)
        lattice = (side, side) if side else array.shape[1:2]
        words = f"the {side} x {side} lattice" if side else f"a chain of {array.shape[1]} sites"
        attrs["notes"].append(f"Each row was read as {words}; {_LATTICE_OPTION} changes that.")
    if site_type is None and sites.name not in ("ising", "vector"):
        attrs["notes"].append(
            f"The site type was taken to be {sites.name}; {SITE_TYPE_OPTION} changes that."
        )

    base = (
        lattice if isinstance(lattice, Lattice) else _fitted(array.shape[1:-1], lattice, on_links)
    )
    if periodic is not None and periodic is not True:
        base = replace(base, periodic=periodic if base.places is None else False)
    final = links_of(base) if on_links else base
    array = _shaped(array, final)
    if sites.arranged(final, array.reshape(len(array), final.sites, -1)) != final:
        attrs["notes"].append(
            "The links were read with the last direction first, as only then do they have"
            " plaquettes."
        )
    attrs |= {"lattice": base.name, "boundary": base.boundary, "site_type": sites.name}
    if array.shape[-1] == 1 and (levels := levels_of(array)) is not None:
        attrs["levels"] = levels.tolist()
    if base.name not in NAMED or (base.vectors, base.cell) != NAMED[base.name]:
        attrs["geometry"] = base.to_json()

    inner = ["direction" if on_links else "sublattice"] * (len(final.cell) > 1)
    dims = ["site"] if base.places else [*"zyx"[-base.dimensions :], *inner]
    several = array.shape[-1] > 1
    return (
        {"configuration": np.ascontiguousarray(array if several else array[..., 0])},
        {"configuration_dims": (*dims, *["component"] * several)},
    )


def _layouts(array: np.ndarray, counts: Sequence[int]) -> Iterator[np.ndarray]:
    """The array with each axis that might hold a site's components put last."""
    if array.ndim > 2:
        yield from (array, np.moveaxis(array, 1, -1))
    for count in counts if array.ndim == 2 else ():
        if array.shape[1] % count == 0 and array.shape[1] > count:
            yield array.reshape(len(array), -1, count)
            yield array.reshape(len(array), count, -1).swapaxes(1, 2)


def _components_last(array: np.ndarray, lattice: LatticeLike, site_type: str | None) -> np.ndarray:
    """The array with a last axis for the values at one site, even if there is just one."""
    sites, size = lattice_sites(lattice), array[0].size
    name = None if isinstance(lattice, Lattice) else parse_lattice(lattice)[0]
    axes = len(NAMED[name].vectors) + (len(NAMED[name].cell) > 1) if name else None
    if sites == size or (sites is None and array.ndim - 1 == axes and array.ndim > 2):
        return array[..., None]
    if sites and size % sites:
        raise ValueError(f"A sample of {size:,} values does not fit {sites:,} sites.")
    colours = range(2, 17) if site_type == "potts" else ()
    for wanted, fits, counts in (
        ("potts", is_one_hot, colours),
        ("vector", has_equal_lengths, (3, 2)),
    ):
        for layout in _layouts(array, [size // sites] if sites else counts):
            if (
                site_type in (None, wanted)
                and sites in (None, size // layout.shape[-1])
                and fits(layout)
            ):
                return layout
    if sites:
        first = array.ndim > 2 and array.shape[1] == size // sites != array.shape[-1]
        return np.moveaxis(array, 1, -1) if first else array.reshape(len(array), sites, -1)
    short = array.shape[-1] <= 3 and len(set(array.shape[1:])) > 1
    if array.ndim > 2 and (
        site_type == "vector" or (not site_type and short and levels_of(array) is None)
    ):
        return array if array.shape[-1] <= 3 else np.moveaxis(array, 1, -1)
    return array[..., None]


def _refuse_short_axis(array: np.ndarray) -> None:
    """A short first or last axis of three may be a sublattice, a link's direction or a layer."""
    shape = array.shape[1:-1]
    short = min(shape[0], shape[-1])
    if len(shape) == 3 and short <= 3 < shape[1]:
        options = [f"--lattice {name}" for name, each in NAMED.items() if len(each.cell) == short]
        if short == 2 and (levels := levels_of(array)) is not None and len(levels) == 2:
            options.append("--site-type link")
        raise ValueError(
            f"In a sample of shape {shape}, the axis of length {short} could hold sublattices,"
            f" links"
            f" or layers. Say which with {', '.join(options)} or --lattice"
            f" {'x'.join(map(str, shape))} (lattice= and site_type= in Python)."
        )


def _fitted(shape: Shape, lattice: LatticeLike, on_links: bool) -> Lattice:
    """The lattice of that name or size that holds samples of this shape."""
    name, cells = parse_lattice(lattice)
    name = name or HYPERCUBIC.get(len(cells) if cells else max(len(shape) - on_links, 1 + on_links))
    if name is None:
        raise ValueError(
            f"A sample of shape {shape} has more than three axes. For links, set"
            f" {SITE_TYPE_OPTION}."
        )
    axes = len(NAMED[name].vectors)
    cell = axes if on_links else len(NAMED[name].cell)
    if cells is None and len(shape) == axes + (cell > 1):
        cells = shape[:axes] if cell == 1 or shape[-1] == cell or shape[0] != cell else shape[1:]
    elif cells is None and len(shape) - (cell in (shape[0], shape[-1]) and cell > 1) <= 1:
        cells = (round((math.prod(shape) / cell) ** (1 / axes)),) * axes
    if cells is None or len(cells) != axes or math.prod(cells) * cell != math.prod(shape):
        expected = ", ".join([*"zyx"[-axes:], *[str(cell)] * (cell > 1)])
        raise ValueError(
            f"{'Links on the' if on_links else 'The'} {name} lattice need{'s' * (not on_links)}"
            f" samples of shape ({expected}), or flat ones of that size, not {shape}"
            + (
                f" for {'x'.join(map(str, cells or ()))} cells."
                if parse_lattice(lattice)[1]
                else f". For flat rows with unequal sides, give them too, as in '{name} 6x8'."
            )
        )
    return Lattice.named(name, cells[::-1])


def _shaped(array: np.ndarray, lattice: Lattice) -> np.ndarray:
    """The array in the lattice's shape. The sublattice may come first, as a network's channel."""
    shape, cell = array.shape[1:-1], len(lattice.cell)
    if math.prod(shape) != lattice.sites:
        raise ValueError(f"A sample of shape {shape} does not fit {lattice.describe()}.")
    if len(shape) > 1 and lattice.places is None:
        if cell > 1 and shape[0] == cell != shape[-1]:
            array = np.moveaxis(array, 1, -2)
        if array.ndim == len(lattice.shape) + 2 and array.shape[1:-1] != lattice.shape:
            raise ValueError(
                f"On {lattice.describe()} a sample has the shape {lattice.shape}, not {shape}."
            )
    return array.reshape(len(array), *lattice.shape, -1)


def _square_side(values: np.ndarray, site_type: SiteType) -> int | None:
    """L, if flat rows of shape (sample, site, component) correlate as an L x L lattice does."""
    side = math.isqrt(values.shape[1])
    if side < 4 or side**2 != values.shape[1]:
        return None
    field = site_type.encode(values[:: max(1, len(values) // 400, values.size // 2**22)])
    centred = field - field.mean()

    def correlations(step: int) -> np.ndarray:
        """Of the spins and of their squares, so that nematic order counts too."""
        products = (centred * np.roll(centred, step, axis=1)).sum(axis=-1)
        return np.array([products.mean(), (products**2).mean() / (centred**2).sum(axis=-1).mean()])

    # The site one row on is a neighbour on a lattice; on a chain it is much like those past it.
    along, across, past = correlations(1), correlations(side), correlations(side + 2)
    return side if np.abs(across - along).sum() <= 2 * np.abs(across - past).sum() else None
