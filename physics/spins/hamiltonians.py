"""Spin chains, and the adapter for users' own operators.

A basis state is labelled by the integer whose bits are the spins: site 0 is the highest bit, and
1 is up. So 0b1000 = 8 is ↑↓↓↓.
"""

from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
import scipy.sparse
from numpy.typing import ArrayLike
from scipy.sparse.linalg import LinearOperator

from phaselens.physics.checks import finite_number, whole_number
from phaselens.physics.solvers.operators import (
    Operator,
    SparseRows,
    SpinFlips,
    as_matrix,
    dimension,
)
from phaselens.physics.spins.patterns import Patterns, spin_patterns
from phaselens.physics.spins.quspin_bases import quspin_expansion

MAX_SITES = 22


@dataclass(frozen=True)
class Hamiltonian:
    """An operator in one symmetry sector, and the way from that sector to spin patterns.

    Attributes
    ----------
    operator
        What the solvers multiply by.
    basis
        The label of each amplitude that users see.
    sites
        The number of spins, if the labels are spin patterns.
    projector
        A sparse matrix that takes the sector's vectors to ``basis``, if the two differ.
    may_be_degenerate
        False where disorder rules out equal levels, which spares the solver a second run.
    occupations
        What the labels mean, if they are occupations other than those of a chain of spins.
    """

    operator: Operator
    basis: np.ndarray
    sites: int | None = None
    projector: Any = None
    may_be_degenerate: bool = True
    attrs: dict[str, Any] = field(default_factory=dict)
    occupations: Patterns | None = None

    def __repr__(self) -> str:
        shown = {"dimension": dimension(self.operator), "sites": self.sites} | self.attrs
        return f"<Hamiltonian: {', '.join(f'{name}={value!r}' for name, value in shown.items())}>"

    @property
    def matrix(self) -> Any:
        """The sector's matrix, as a scipy sparse array (or the user's ``LinearOperator``)."""
        return as_matrix(self.operator)

    @property
    def patterns(self) -> Patterns | None:
        """What the labels mean, if that is known."""
        return spin_patterns(self.basis, self.sites) if self.sites else self.occupations

    def expand(self, vectors: np.ndarray) -> np.ndarray:
        """Turn rows of sector amplitudes into rows of amplitudes on ``basis``."""
        if isinstance(self.operator, SpinFlips):
            return np.hstack([vectors, self.operator.parity * vectors[:, ::-1]]) / np.sqrt(2)
        return vectors if self.projector is None else (self.projector @ vectors.T).T


def spin_values(basis: np.ndarray, sites: int) -> np.ndarray:
    """The table of sigma^z = ±1, with a row for each basis state and a column for each site."""
    return ((basis[:, None] >> np.arange(sites - 1, -1, -1)) & 1).astype(np.int8) * 2 - 1


@lru_cache(maxsize=4)
def sector_basis(sites: int, up: int) -> np.ndarray:
    """Ascending labels of the patterns with ``up`` spins up."""
    basis = np.flatnonzero(np.bitwise_count(np.arange(2**sites)) == up)
    basis.flags.writeable = False
    return basis


def _site_values(name: str, values: ArrayLike, extra_sites: int) -> tuple[np.ndarray, int]:
    array = np.asarray(values)
    if array.ndim != 1 or array.dtype.kind not in "iuf" or not np.isfinite(array).all():
        raise ValueError(f"{name} must be a flat list of finite real numbers, not {values!r}.")
    sites = len(array) + extra_sites
    if not 2 <= sites <= MAX_SITES:
        raise ValueError(
            f"{len(array)} {name} make a chain of {sites} sites; it must have 2 to {MAX_SITES}."
        )
    return array.astype(float), sites


def ising_chain(
    couplings: ArrayLike, j2: float = 0.3, field: float = 0.6, parity: int = +1
) -> Hamiltonian:
    """The open Ising chain, in one sector of the parity prod_i sigma^x_i.

    H = -sum_i J_i s^z_i s^z_{i+1} + j2 sum_i s^z_i s^z_{i+2} + field sum_i s^x_i, with Pauli
    matrices and the L - 1 ``couplings`` J_i. Localized states of opposite parity are degenerate
    to rounding error, so a solver on the full space would mix them.

    Examples
    --------
    >>> ising_chain([1.0], field=0.5).matrix.toarray()
    array([[-1.,  1.],
           [ 1.,  1.]])
    """
    strengths, sites = _site_values("couplings", couplings, extra_sites=1)
    j2, field = finite_number("j2", j2), finite_number("field", field)
    if parity not in (1, -1):
        raise ValueError(f"parity must be +1 or -1, not {parity!r}.")
    spins = spin_values(np.arange(2 ** (sites - 1)), sites)
    diagonal = j2 * (spins[:, :-2] * spins[:, 2:]).sum(axis=1)
    diagonal -= (spins[:, :-1] * spins[:, 1:]) @ strengths
    generic = abs(field) > 1e-3 * np.abs(strengths).max() and _all_distinct(strengths)
    return Hamiltonian(
        SpinFlips(diagonal, field, float(parity)),
        np.arange(2**sites),
        sites,
        may_be_degenerate=not generic,
        attrs={"model": "ising", "j2": j2, "field": field, "parity": int(parity)},
    )


def heisenberg_chain(
    fields: ArrayLike, *, anisotropy: float = 1.0, periodic: bool = True
) -> Hamiltonian:
    """The random-field Heisenberg chain, in the sector with L // 2 spins up.

    H = sum_i (S^x_i S^x_{i+1} + S^y_i S^y_{i+1} + anisotropy S^z_i S^z_{i+1} + h_i S^z_i), with
    spin-1/2 operators S = sigma/2 and the L ``fields`` h_i.

    Examples
    --------
    >>> heisenberg_chain([0.0, 0.0], periodic=False).matrix.toarray()
    array([[-0.25,  0.5 ],
           [ 0.5 , -0.25]])
    """
    strengths, sites = _site_values("fields", fields, extra_sites=0)
    anisotropy = finite_number("anisotropy", anisotropy)
    basis = sector_basis(sites, sites // 2)
    spins = spin_values(basis, sites)
    left = np.arange(sites if periodic else sites - 1)
    right = (left + 1) % sites
    aligned = spins[:, left] * spins[:, right]
    rows, bonds = np.nonzero(aligned < 0)
    swaps = (1 << (sites - 1 - left)) | (1 << (sites - 1 - right))
    columns = np.searchsorted(basis, basis[rows] ^ swaps[bonds])
    matrix = scipy.sparse.csr_array(
        (np.full(len(rows), 0.5), (rows, columns)), shape=(len(basis),) * 2
    ) + scipy.sparse.diags_array(anisotropy * aligned.sum(axis=1) / 4 + spins @ strengths / 2)
    return Hamiltonian(
        _sparse_rows(matrix),
        basis,
        sites,
        may_be_degenerate=not _all_distinct(strengths),
        attrs={
            "model": "heisenberg",
            "anisotropy": anisotropy,
            "boundary": "periodic" if periodic else "open",
        },
    )


def _all_distinct(strengths: np.ndarray) -> bool:
    return bool(np.diff(np.sort(np.abs(strengths)), prepend=0).min() > 1e-9)


def _sparse_rows(matrix: Any) -> SparseRows:
    rows = scipy.sparse.csr_array(matrix, dtype=np.result_type(matrix.dtype, np.float64))
    return SparseRows(rows.data, rows.indices.astype(np.int32), rows.indptr.astype(np.int64))


def as_hamiltonian(
    source: Any, basis: ArrayLike | None = None, sites: int | None = None
) -> Hamiltonian:
    """Wrap a Hermitian array, sparse matrix, ``LinearOperator`` or QuSpin operator.

    ``sites`` says that its rows are patterns of so many spins: all of them in ascending order, or
    those in ``basis``. Its states then get the entanglement entropy and the spin correlations.
    A QuSpin operator brings its own basis.
    """
    if isinstance(source, Hamiltonian):
        return source
    expansion = None
    if hasattr(source, "basis") and type(source).__module__.startswith("quspin"):
        if getattr(source, "dynamic", None):
            raise ValueError("This QuSpin operator depends on time. Pass its .tocsr(time=...).")
        if source.basis is not None:
            expansion = quspin_expansion(source.basis)
        source = source if isinstance(source, LinearOperator) else source.tocsr()
    shape: tuple[int, ...] = getattr(source, "shape", ())
    if len(shape) != 2 or shape[0] != shape[1] or shape[0] < 2:
        raise ValueError(
            "The Hamiltonian must be a square array, sparse matrix, LinearOperator or QuSpin "
            f"operator of at least 2 rows, not {type(source).__name__} of shape {shape}."
        )
    operator = source if isinstance(source, LinearOperator) else _sparse_rows(source)
    _require_hermitian(as_matrix(operator))
    if expansion is None:
        return Hamiltonian(operator, basis_labels(dimension(operator), basis, sites), sites)
    projector, patterns = expansion
    occupations = None if patterns.sites else patterns
    return Hamiltonian(operator, patterns.basis, patterns.sites, projector, occupations=occupations)


def basis_labels(size: int, basis: ArrayLike | None, sites: int | None) -> np.ndarray:
    """Check the labels given for ``size`` amplitudes. The default is 0, 1, 2, ..."""
    labels = np.arange(size) if basis is None else np.asarray(basis)
    if labels.shape != (size,) or labels.dtype.kind not in "iu" or len(np.unique(labels)) < size:
        raise ValueError(f"basis must hold {size} different integers, one for each amplitude.")
    if sites is not None:
        sites = whole_number("sites", sites, 1, 63)
    if sites is not None and basis is None and size != 2**sites:
        raise ValueError(
            f"{sites} spins have {2**sites} patterns, not {size}. "
            "Pass basis=, the pattern's integer for each amplitude."
        )
    if sites is not None and not 0 <= labels.min() <= labels.max() < 2**sites:
        raise ValueError(f"basis holds integers that are not patterns of {sites} spins.")
    return labels.astype(np.int64)


def _require_hermitian(matrix: Any) -> None:
    probes = np.random.default_rng(0).standard_normal((matrix.shape[0], 3))
    images = np.asarray(matrix @ probes)
    if not np.isfinite(images).all():
        raise ValueError("The Hamiltonian holds NaN or infinite elements.")
    overlaps = probes.T @ images
    if np.abs(overlaps - overlaps.conj().T).max() > 1e-10 * np.linalg.norm(images):
        raise ValueError("The Hamiltonian is not Hermitian: <u|H|v> differs from <v|H|u>*.")
