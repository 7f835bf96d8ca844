"""Momenta and displacements, gathered into stars by the point group."""

from fractions import Fraction
from itertools import product
from typing import Any

import numpy as np
import scipy.fft
from scipy.sparse import csr_array

from phaselens.physics.lattice.geometry import Cluster, Lattice


def star_means(star: np.ndarray, weights: np.ndarray) -> csr_array:
    """The matrix that takes values by member to their weighted mean in each star."""
    shares = (weights / np.bincount(star, weights)[star]).astype(np.float32)
    return csr_array((shares, (star, np.arange(len(star)))))


def _stars(keys: np.ndarray, rank: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From the key of each member's images: its star, and the first-ranked member of each."""
    star = np.unique(keys.min(axis=0), return_inverse=True)[1]
    return star, rank[np.unique(star[rank], return_index=True)[1]]


def _ranked(vectors: np.ndarray) -> np.ndarray:
    """Shortest first and, among equals, closest to the x axis."""
    rounded = np.abs(vectors).round(9)
    return np.lexsort([*-vectors.round(9).T, *-rounded.T[::-1], (vectors**2).sum(axis=1).round(8)])


class Momenta:
    """The momenta of a lattice, one of each pair k and -k.

    With several sites in a cell, S(k) does not repeat from zone to zone, so the second zone is
    included. Along an open direction the grid is refined, so that it holds π and 2π/3.

    Attributes
    ----------
    vectors, star
        Each momentum, and the number of its star.
    leaders
        The momentum that names each star.
    """

    def __init__(self, lattice: Lattice) -> None:
        self.lattice, count = lattice, lattice.dimensions
        unit = 12 if count == 1 else 6
        self.extent = tuple(
            n if closed or n < 3 else -(-n // unit) * unit
            for n, closed in zip(lattice.extent, lattice.periodic, strict=True)
        )
        size, repeats = np.array(self.extent), len(lattice.cell) == 1
        reciprocal = 2 * np.pi * np.linalg.inv(lattice.vectors).T
        half = np.indices((*size[:0:-1], size[0] // 2 + 1)).reshape(count, -1)[::-1].T
        zones = np.array(list(product(range(-2 + repeats, 2), repeat=count))) * size
        steps = half[:, None] + zones
        lengths = np.linalg.norm(steps / size @ reciprocal, axis=-1).round(9)
        if repeats:
            index, zone = np.arange(len(half)), (lengths - 1e-10 * np.arange(len(zones))).argmin(1)
        else:
            index, zone = np.nonzero(lengths <= 1.16 * np.linalg.norm(reciprocal, axis=1).max())
        steps = steps[index, zone]
        period = size if repeats else 8 * size

        def key(some: np.ndarray) -> np.ndarray:
            return np.minimum(*(np.ravel_multi_index(s.T, period, "wrap") for s in (some, -some)))

        kept = np.sort(np.unique(key(steps), return_index=True)[1])
        self._index, steps = index[kept], steps[kept]
        self.vectors = steps / size @ reciprocal
        self.vectors *= np.where(self.vectors.round(9) @ 0.001 ** np.arange(count) < 0, -1, 1)[
            :, None
        ]
        cell = np.array(lattice.cell)
        self._phases = np.exp(-1j * steps / size @ reciprocal @ cell.T).astype(np.complex64)
        keys = []
        for operation in lattice.point_group:
            turned = steps / size @ operation.matrix.T * size
            on_grid = np.abs(turned - turned.round()).max(axis=1) < 1e-6
            keys.append(key(np.where(on_grid[:, None], turned.round().astype(int), steps)))
        self.star, self.leaders = _stars(np.array(keys), _ranked(self.vectors))
        self.copies = np.where(np.any(2 * steps % period, axis=1), 2, 1)

    def structure_factors(self, field: np.ndarray) -> np.ndarray:
        """S(k) = |Σ_r s_r exp(−i k·r)|² / N², of shape (sample, momentum)."""
        modes = self.lattice.fourier(field, self.extent)
        modes = modes.reshape(len(field), -1, *modes.shape[-2:])[:, self._index]
        total: Any = (
            modes[:, :, 0]
            if len(self.lattice.cell) == 1
            else sum(modes[:, :, a] * phase[:, None] for a, phase in enumerate(self._phases.T))
        )
        return _summed(np.real(total) ** 2 + np.imag(total) ** 2) / self.lattice.sites**2


class Displacements:
    """Every way in which two sites can lie apart, with the attributes of :class:`Momenta`."""

    def __init__(self, lattice: Lattice) -> None:
        self.lattice, count, cell = lattice, lattice.dimensions, len(lattice.cell)
        # Padding an open direction keeps the FFT from joining its two ends.
        self.extent = tuple(
            n if closed else scipy.fft.next_fast_len(2 * n - 1, real=True)
            for n, closed in zip(lattice.extent, lattice.periodic, strict=True)
        )
        size = np.array(self.extent)
        pairs = self._sums(np.ones((1, lattice.sites, 1)))[0].round()
        first, second, *axes = np.indices((cell, cell, *size[::-1])).reshape(count + 2, -1)
        ends = np.zeros((len(first), 2, count + 1), int)
        ends[:, 0, -1], ends[:, 1, -1] = first, second
        ends[:, 1, :-1] = (np.array(axes[::-1]).T + (size - 1) // 2) % size - (size - 1) // 2

        def key(some: np.ndarray) -> np.ndarray:
            """The place in :meth:`_sums` of a pair, read from whichever end comes first."""
            steps, (a, b) = (some[:, 1, :-1] - some[:, 0, :-1]).T[::-1], some[:, :, -1].T
            shape = (cell, cell, *size[::-1])
            return np.minimum(
                np.ravel_multi_index((a, b, *steps), shape, "wrap"),
                np.ravel_multi_index((b, a, *-steps), shape, "wrap"),
            )

        apart = np.any(ends[:, 0] != ends[:, 1], axis=1)
        self._index = np.flatnonzero((key(ends) == np.arange(len(ends))) & (pairs > 0) & apart)
        self.ends, self._pairs = ends[self._index], pairs[self._index].astype(np.float32)
        self.vectors = np.diff(lattice.position_of(self.ends), axis=1)[:, 0]
        # A pair that is its own reverse is summed from both ends.
        mirrored = (self.ends[:, 0, -1] == self.ends[:, 1, -1]) & ~np.any(
            2 * self.ends[:, 1, :-1] % size, axis=1
        )
        self.copies = self._pairs / np.where(mirrored, 2, 1)
        # Mirrors that wrap round unequal sides would join pairs at different distances.
        reach = np.where(lattice.periodic, size // 2, np.array(lattice.extent) - 1)
        equal = len(set(lattice.extent)) == 1 and all(lattice.periodic)
        keys = []
        for operation in lattice.point_group:
            turned = operation(self.ends)
            fits = equal | np.all(np.abs(turned[:, 1, :-1] - turned[:, 0, :-1]) <= reach, axis=1)
            keys.append(np.where(fits, key(turned), self._index))
        self.star, self.leaders = _stars(np.array(keys), _ranked(self.vectors))

    def cluster(self, index: int) -> Cluster:
        """The two ends of one displacement."""
        return tuple(map(tuple, self.ends[index].tolist()))

    def _sums(self, field: np.ndarray) -> np.ndarray:
        modes = np.moveaxis(self.lattice.fourier(field, self.extent), -2, 1)
        cross = _summed(modes.conj()[:, :, None] * modes[:, None])
        axes = range(3, cross.ndim)
        return scipy.fft.irfftn(cross, self.extent[::-1], axes).reshape(len(field), -1)

    def correlations(self, field: np.ndarray) -> np.ndarray:
        """The mean of s_i·s_j over the pairs at each displacement."""
        return self._sums(field)[:, self._index] / self._pairs


def _summed(values: np.ndarray) -> np.ndarray:
    """The sum over the components. NumPy is slow to reduce a short last axis."""
    return sum(np.moveaxis(values, -1, 0)[1:], values[..., 0])


def momentum_name(vector: np.ndarray) -> str:
    """Write a wavevector in multiples of π.

    Examples
    --------
    >>> momentum_name(np.array([4 * np.pi / 3, -2 * np.pi / np.sqrt(3), 0, 1]))
    '4π/3, −2π/√3, 0, 0.3183π'
    """

    def component(value: float) -> str:
        for root, sign in ((1.0, ""), (3**0.5, "√3")):
            ratio = Fraction(value * root).limit_denominator(2048)
            if abs(ratio - value * root) < 1e-10:
                top = {0: "0", 1: "π", -1: "-π"}.get(ratio.numerator, f"{ratio.numerator}π")
                bottom = f"{ratio.denominator if ratio.denominator > 1 else ''}{sign}"
                bottom = f"({bottom})" if sign and bottom != sign else bottom
                return f"{top}/{bottom}" if bottom else top
        return f"{value:.4g}π"

    return ", ".join(component(float(k) / np.pi) for k in vector).replace("-", "−")
