"""Transformers that build a lattice's symmetries into a kernel."""

import math
from collections.abc import Callable
from itertools import combinations_with_replacement
from typing import Any, Self

import numpy as np
import scipy.fft
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from phaselens.physics.checks import whole_number
from phaselens.physics.dataset import batches

_MAX_MONOMIALS = 20_000
# weights @ transform(x) = s·M·s + l·s + c, where s = slope x + offset: the function that multiplies
# rows by M, then l, c and (slope, offset).
Quadratic = tuple[Callable[[np.ndarray], np.ndarray], np.ndarray, float, tuple[float, float]]


def half_grid(extent: tuple[int, ...]) -> np.ndarray:
    """Integer vectors n over the array's axes, with one of each pair n and -n."""
    every = np.indices(extent).reshape(len(extent), -1)
    # Ordering by the last axis first keeps the half that a real FFT returns.
    own, opposite = (
        np.ravel_multi_index(tuple(n[::-1]), extent[::-1], mode="wrap") for n in (every, -every)
    )
    return every.T[own <= opposite]


def fourier_modes(spins: np.ndarray) -> np.ndarray:
    """(1/N) Σ s_r exp(-i k·r) on :func:`half_grid`, of shape (sample, momentum, component)."""
    modes = scipy.fft.rfftn(spins, axes=range(1, spins.ndim - 1), norm="forward")
    return modes[:, *half_grid(spins.shape[1:-1]).T]


class UniformScaler(TransformerMixin, BaseEstimator):
    """One shift and one scale for all sites: two values become ±1, and others get unit size.

    The result is the same for 0/1 and for ±1 data, in any units, and keeps the lattice uniform.
    """

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        rows = validate_data(self, X, dtype=float)
        low, high = rows.min(), rows.max()
        self.two_valued_ = bool(low < high and np.all((rows == low) | (rows == high)))
        # Signed values, such as the components of spins, have a zero that means something.
        self.shift_ = (low + high) / 2 if self.two_valued_ else rows.mean() if low >= 0 else 0.0
        spread = np.sqrt(np.mean((rows - self.shift_) ** 2))
        self.scale_ = (high - low) / 2 if self.two_valued_ else spread or 1.0
        return self

    def transform(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        rows = validate_data(self, X, dtype=float, reset=False) - self.shift_
        rows /= self.scale_
        return rows

    def inverse_transform(self, X: ArrayLike) -> np.ndarray:
        return np.asarray(X) * self.scale_ + self.shift_


class _OnLattice(TransformerMixin, BaseEstimator):
    shape: tuple[int, ...]

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        validate_data(self, X, dtype=float)
        if self.n_features_in_ != math.prod(self.shape):
            raise ValueError(
                f"shape={self.shape} needs {math.prod(self.shape)} features, not"
                f" {self.n_features_in_}."
            )
        return self

    def transform(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        rows = validate_data(self, X, dtype=float, reset=False)
        return np.vstack(
            [self._features(block.reshape(-1, *self.shape)) for block in batches(rows)]
        )

    def _features(self, spins: np.ndarray) -> np.ndarray:
        raise NotImplementedError


class PowerSpectrum(_OnLattice):
    """|s_a(k)|² for each momentum and component, after the mean spin.

    A linear model on these is a quadratic model that is the same at every site. It has N/2
    weights instead of N²/2, and so needs far fewer samples.

    Parameters
    ----------
    shape
        The lattice's extent and, last, the number of components.
    even
        Put zero for the mean spin, so that flipping every spin changes nothing.
    """

    is_quadratic = True

    def __init__(self, shape: tuple[int, ...], even: bool = False) -> None:
        self.shape = shape
        self.even = even

    def _features(self, spins: np.ndarray) -> np.ndarray:
        modes = fourier_modes(spins)
        power = (modes.real**2 + modes.imag**2).reshape(len(spins), -1)
        return np.hstack([modes[:, 0].real * (not self.even), power])

    def as_quadratic(self, weights: np.ndarray) -> Quadratic:
        """``weights @ transform(x)`` as a quadratic form."""
        extent, components = tuple(self.shape[:-1]), self.shape[-1]
        half, sites, axes = half_grid(extent), math.prod(extent), range(1, len(self.shape))
        gain = np.zeros(self.shape)
        for momenta in (half, -half):
            gain[*momenta.T] += weights[components:].reshape(-1, components) / (2 * sites)

        def times(rows: np.ndarray) -> np.ndarray:
            modes = scipy.fft.fftn(rows.reshape(-1, *self.shape), axes=axes)
            return scipy.fft.ifftn(modes * gain, axes=axes).real

        linear = np.tile(weights[:components], sites) / sites * (not self.even)
        return times, linear, 0.0, (1.0, 0.0)


class Monomials(_OnLattice):
    """Products of ``rank`` spin components within a cluster, averaged over the clusters.

    A quadratic kernel on these is the tensorial kernel of Greitemann, Liu and Pollet
    (arXiv:1804.08557), which can learn the square of any order parameter of that rank.

    Parameters
    ----------
    shape
        The lattice's extent and, last, the number of components.
    cluster
        The extent of the blocks that tile the lattice; by default single sites.

    Examples
    --------
    >>> spins = [[1.0, 0.0, -1.0, 0.0]]
    >>> monomials = Monomials((2, 2), rank=2).fit(spins)
    >>> monomials.get_feature_names_out().tolist(), monomials.transform(spins)
    (['x·x', 'x·y', 'y·y'], array([[1., 0., 0.]]))
    """

    def __init__(
        self, shape: tuple[int, ...], rank: int = 2, cluster: tuple[int, ...] | None = None
    ) -> None:
        self.shape = shape
        self.rank = rank
        self.cluster = cluster

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        extent = self.shape[:-1]
        self.cluster_ = tuple(self.cluster or (1,) * len(extent))
        if len(self.cluster_) != len(extent) or np.any(np.mod(extent, self.cluster_)):
            raise ValueError(f"cluster={self.cluster} does not tile a lattice of {extent} sites.")
        factors = math.prod(self.cluster_) * self.shape[-1]
        count = math.comb(factors + whole_number("rank", self.rank, 1) - 1, self.rank)
        if count > _MAX_MONOMIALS:
            raise ValueError(
                f"That makes {count:,} monomials, past the limit of {_MAX_MONOMIALS:,}. Lower the"
                " rank."
            )
        self.terms_ = list(combinations_with_replacement(range(factors), self.rank))
        return super().fit(X)

    def _features(self, spins: np.ndarray) -> np.ndarray:
        tiles = [
            n
            for size, part in zip(self.shape, self.cluster_, strict=False)
            for n in (size // part, part)
        ]
        outer, inner = range(1, len(tiles), 2), range(2, len(tiles) + 2, 2)
        cells = spins.reshape(len(spins), *tiles, -1).transpose(*inner, len(tiles) + 1, 0, *outer)
        factors = cells.reshape(-1, len(spins), math.prod(tiles[::2]))
        # Each product stands for all its orderings, so that rotations leave the kernel alone.
        return np.column_stack(
            [
                np.sqrt(_orderings(term)) * factors[list(term)].prod(axis=0).mean(axis=1)
                for term in self.terms_
            ]
        )

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Names such as ``x·y``. In a cluster, each factor also has its site's number."""
        components = self.shape[-1]
        letters = (
            "s"
            if components == 1
            else "xyz"
            if components <= 3
            else [f"s{a}_" for a in range(components)]
        )
        alone = math.prod(self.cluster_) == 1
        names = [
            "·".join(f"{letters[k % components]}{'' if alone else k // components}" for k in term)
            for term in self.terms_
        ]
        return np.array(names, dtype=object)


def _orderings(term: tuple[int, ...]) -> float:
    return math.factorial(len(term)) / math.prod(math.factorial(term.count(k)) for k in set(term))
