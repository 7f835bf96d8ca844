"""Recognise what an array of samples holds, in any units."""

import math
from typing import Any

import numpy as np

from phaselens.physics.reading.names import option

KINDS = ("snapshots", "probabilities", "amplitudes", "world-lines", "frames")
FEW_VALUES = 16


def probe(array: Any, limit: int = 400) -> np.ndarray:
    """Some evenly spaced samples."""
    count = min(limit, max(8, 2**22 // max(1, math.prod(array.shape[1:]))))
    return np.asarray(array[:: max(1, len(array) // count)])


def normalisations(rows: np.ndarray) -> list[str]:
    """The kinds of state whose norm these rows have: 1 to a few digits, or any exact constant."""
    flat = rows.reshape(len(rows), -1)
    norms = {"amplitudes": (np.abs(flat).astype(float) ** 2).sum(axis=1)}
    if flat.dtype.kind != "c" and flat.min() >= -1e-9 * flat.max():
        norms["probabilities"] = flat.sum(axis=1, dtype=float)
    unit = [kind for kind, norm in norms.items() if np.abs(norm - 1).max() < 5e-3]
    return unit or [
        kind for kind, norm in norms.items() if len(norm) > 3 and np.ptp(norm) < 1e-5 * norm.max()
    ]


def has_equal_lengths(vectors: np.ndarray) -> bool:
    """Whether the last axis holds the components of spins that all have one length."""
    lengths = (vectors.astype(float) ** 2).sum(axis=-1)
    varied = len(np.unique(np.abs(vectors))) > 1
    return bool(vectors.shape[-1] in (2, 3) and varied and np.ptp(lengths) < 0.03 * lengths.max())


def as_vectors(inputs: np.ndarray) -> np.ndarray | None:
    """Spins of one length with their components last, however they were laid out; else None."""
    layouts = [lambda x: x, lambda x: np.moveaxis(x, 1, -1)] if inputs.ndim > 2 else []
    for count in (3, 2) if inputs.ndim == 2 else ():
        if inputs.shape[1] % count == 0:
            layouts.append(lambda x, count=count: x.reshape(len(x), -1, count))  # type: ignore[misc]
            layouts.append(lambda x, count=count: x.reshape(len(x), count, -1).swapaxes(1, 2))  # type: ignore[misc]
    some = probe(inputs, 40)
    return next((layout(inputs) for layout in layouts if has_equal_lengths(layout(some))), None)


def infer_kind(inputs: np.ndarray) -> str:
    """One of ``KINDS``, from the values alone."""
    some = probe(inputs)
    if some.dtype.kind == "c":
        return "snapshots" if np.ptp(np.abs(some)) < 1e-3 * np.abs(some).max() else "amplitudes"
    if as_vectors(some) is not None:
        return "snapshots"
    fitting = normalisations(some)
    one_hot = len(fitting) == 2 and np.all(
        np.count_nonzero(some.reshape(len(some), -1), axis=1) == 1
    )
    if len(np.unique(some)) <= FEW_VALUES and not one_hot:
        # Spins have a constant norm too, but only a state's norm is 1.
        if fitting and np.any(some != np.round(some)) and len(np.unique(np.abs(some))) > 2:
            return fitting[0]
        return _discrete_kind(some)
    if len(fitting) == 2:
        raise ValueError(
            "Both the values and their squares add up to a constant, so amplitudes and "
            f"probabilities cannot be told apart. Say which with {option('kind')}."
        )
    return fitting[0] if fitting else "snapshots"


def _discrete_kind(some: np.ndarray) -> str:
    if some.ndim not in (3, 4) or some.shape[1] < 3 or np.any(some != np.round(some)):
        return "snapshots"
    totals = some.reshape(*some.shape[:2], -1).sum(axis=-1, dtype=float)
    if (
        not totals[:, 1:].any()
        and not some[:, 1:].sum(axis=1, dtype=float).any()
        and some.ndim == 4
    ):
        return "frames"
    # Every slice of world lines holds the same particles.
    return "world-lines" if not np.ptp(totals, axis=1).any() else "snapshots"


def square_side(spins: np.ndarray) -> int | None:
    """L, if flat rows of shape (sample, site, component) correlate as an L x L lattice does."""
    side = math.isqrt(spins.shape[1])
    if side < 4 or side**2 != spins.shape[1]:
        return None
    centred = probe(spins) - probe(spins).mean()

    def correlations(step: int) -> np.ndarray:
        """Of the spins and of their squares, so that nematic order counts too."""
        products = (centred * np.roll(centred, step, axis=1)).sum(axis=-1)
        return np.array([products.mean(), (products**2).mean() / (centred**2).sum(axis=-1).mean()])

    # The site one row on is a neighbour on a lattice; on a chain it is much like those past it.
    along, across, past = correlations(1), correlations(side), correlations(side + 2)
    return side if np.abs(across - along).sum() <= 2 * np.abs(across - past).sum() else None


def full_basis(size: int) -> tuple[np.ndarray, int, str] | None:
    """The patterns and the number of sites, if ``size`` is that of a usual basis; and its name."""
    from phaselens.physics.spins.hamiltonians import MAX_SITES, sector_basis

    for sites in range(2, MAX_SITES + 1):
        if size == 2**sites:
            return np.arange(size), sites, f"all patterns of {sites} sites"
        if sites % 2 == 0 and size == math.comb(sites, sites // 2):
            return (
                sector_basis(sites, sites // 2).copy(),
                sites,
                f"the half-filled patterns of {sites} sites",
            )
    return None
