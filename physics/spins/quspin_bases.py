"""From a QuSpin basis to occupation patterns, without building the full space if it is large."""

import math
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from phaselens.physics.spins.patterns import Digits, Patterns, digit_sum, split_runs

# States get all patterns, so that sectors can be compared, unless that is both many and wasteful.
_FEW_PATTERNS = 4096
_MOST_WASTE = 8


class _Expansion(NamedTuple):
    projector: Any  # (pattern, state of the QuSpin basis)
    labels: np.ndarray  # ascending
    layout: list[Digits]


def quspin_expansion(basis: Any) -> tuple[Any, Patterns]:
    """The sparse matrix that takes a QuSpin basis's amplitudes to patterns, and those patterns."""
    projector, labels, layout = _product(basis) if _is(basis, "tensor") else _single(basis)
    full = math.prod(digits.size for digits in layout)
    if full <= max(_FEW_PATTERNS, _MOST_WASTE * len(labels)):
        projector, labels = _placed(labels, full) @ projector, np.arange(full)
    projector = scipy.sparse.csr_array(projector)
    return projector if projector.imag.count_nonzero() else projector.real, Patterns(labels, layout)


def _is(basis: Any, *kinds: str) -> bool:
    return any(parent.__name__.startswith(kinds) for parent in type(basis).__mro__)


def _integers(layout: list[Digits]) -> Any:
    return np.int64 if math.prod(digits.size for digits in layout) <= 2**63 else object


def _placed(rows: np.ndarray, size: int) -> Any:
    """The matrix that moves entry i to ``rows[i]``."""
    entries = np.ones(len(rows)), (rows, np.arange(len(rows)))
    return scipy.sparse.csr_array(entries, shape=(size, len(rows)))


def _single(basis: Any) -> _Expansion:
    """A basis of one lattice, or of one oscillator."""
    from quspin.basis import basis_int_to_python_int

    if _is(basis, "ho_basis"):
        numbers = np.arange(basis.Ns)
        return _Expansion(_placed(numbers, basis.Ns), numbers, [Digits(1, basis.Ns, 0)])
    length, levels = int(basis.N), int(basis.sps)
    layout = [Digits(length, levels, length // 2)]
    if _is(basis, "spinful_fermion"):
        layout = [Digits(length // 2, 2, length // 4, anticommutes=down) for down in (False, True)]
    states = basis.states
    if states.dtype.kind == "V":
        states = [basis_int_to_python_int(state) for state in states]
    states = np.array(states, _integers(layout))
    # "a" is the length of a chain's unit cell, and no symmetry.
    if any(name != "a" and value is not None for name, value in basis.blocks.items()):
        return _symmetric(basis, states, layout)
    labels, places = np.unique(states, return_inverse=True)
    return _Expansion(_placed(places, len(labels)), labels, layout)


def _symmetric(basis: Any, states: np.ndarray, layout: list[Digits]) -> _Expansion:
    """Spread each state of a symmetry sector over the patterns that it stands for."""
    full = math.prod(digits.size for digits in layout)
    # From 2**32 patterns on, QuSpin's indices into the full space can overflow.
    sector = _number_sector(states, layout) if full >= 2**32 and not _is(basis, "user") else None
    if sector is None and full >= 2**63:
        raise ValueError(
            f"This QuSpin basis has symmetries, {full:.1e} patterns and no single number of "
            "particles, so QuSpin cannot expand its states. Use one number at a time."
        )
    entries = scipy.sparse.coo_array(basis.get_proj(np.complex128, pcon=sector is not None))
    # QuSpin's order descends.
    reached, rows = np.unique(
        entries.shape[0] - 1 - entries.row.astype(np.int64), return_inverse=True
    )
    projector = scipy.sparse.csr_array(
        (entries.data, (rows, entries.col)), shape=(len(reached), basis.Ns)
    )
    return _Expansion(projector, reached if sector is None else sector[reached], layout)


def _number_sector(states: np.ndarray, layout: list[Digits]) -> np.ndarray | None:
    """All patterns with as many particles of each kind as the states have, if they agree."""
    labels = np.zeros(1, states.dtype)
    for digits, run in zip(layout, split_runs(states, layout), strict=True):
        numbers = digit_sum(run, digits)
        if np.ptp(numbers):
            return None
        unplaced = np.full(len(labels), numbers[0])
        for sites_after in range(digits.length - 1, -1, -1):
            rest = unplaced[:, None] - np.arange(digits.levels)
            parents, values = np.nonzero((rest >= 0) & (rest <= sites_after * (digits.levels - 1)))
            labels, unplaced = labels[parents] * digits.levels + values, rest[parents, values]
    return labels


def _product(basis: Any) -> _Expansion:
    """A tensor basis: kinds of particle on one chain, or else systems that are cut apart."""
    factors, rest = [], basis
    while _is(rest, "tensor"):
        factors.append(rest.basis_left)
        rest = rest.basis_right
    factors.append(rest)
    parts = [_product(factor) if _is(factor, "tensor") else _single(factor) for factor in factors]
    layout = [digits for part in parts for digits in part.layout]
    lengths = {digits.length for digits in layout}
    if len(lengths) > 1 or lengths == {1} or all(_is(f, "spin_basis") for f in factors):
        layout = [
            digits._replace(left=digits.length if part is parts[0] else 0)
            for part in parts
            for digits in part.layout
        ]
    if basis.Ns < math.prod(factor.Ns for factor in factors):
        # A photon basis with a fixed total: the photons make up what the atoms lack.
        atoms, most = parts[0], rest.Ns - 1
        photons = most - sum(map(digit_sum, split_runs(atoms.labels, atoms.layout), atoms.layout))
        labels = atoms.labels.astype(_integers(layout)) * (most + 1) + photons
        return _Expansion(atoms.projector, labels, layout)
    labels = np.zeros(1, _integers(layout))
    for part in parts:
        size = math.prod(digits.size for digits in part.layout)
        labels = np.add.outer(labels * size, part.labels.astype(labels.dtype)).ravel()
    return _Expansion(reduce(scipy.sparse.kron, [part.projector for part in parts]), labels, layout)
