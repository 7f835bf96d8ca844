"""Labelled eigenstates from many disorder realizations."""

import time
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from phaselens.physics.checks import finite_number, whole_number
from phaselens.physics.dataset import Columns
from phaselens.physics.runs.plan import Cost, Plan, generator_for
from phaselens.physics.solvers.operators import SpinFlips, dimension, element_type
from phaselens.physics.spins.hamiltonians import (
    MAX_SITES,
    Hamiltonian,
    as_hamiltonian,
    heisenberg_chain,
    ising_chain,
)
from phaselens.physics.spins.states import chain_attrs, check_densities, state_columns


def _random_ising(
    size: int, disorder: float, rng: np.random.Generator, **options: Any
) -> Hamiltonian:
    return ising_chain(1 + rng.uniform(-disorder, disorder, size - 1), **options)


def _random_heisenberg(
    size: int, disorder: float, rng: np.random.Generator, **options: Any
) -> Hamiltonian:
    return heisenberg_chain(rng.uniform(-disorder, disorder, size), **options)


_MODELS = {"ising": _random_ising, "heisenberg": _random_heisenberg}


class SpinEnsemble(Plan):
    """A plan for :func:`simulate`: eigenstates of a disordered chain.

    Parameters
    ----------
    model
        "ising" (couplings 1 + U[-disorder, disorder]), "heisenberg" (fields U[-disorder,
        disorder]), or your own ``function(size, disorder, rng, **options)`` that returns anything
        :func:`eigenstates` takes.
    disorder
        A window ``(low, high)`` for each phase. Each realization draws its strength from it.
    realizations
        How many per window. Each is a ``group``, with ``count`` states at each energy density.
    scan
        Disorder strengths for unlabelled samples.
    scan_realizations
        How many per point of the scan; by default ``realizations``, up to 300.
    options
        Passed to the model, such as ``j2``, ``field`` or ``parity``.

    Examples
    --------
    >>> from phaselens.physics import simulate
    >>> plan = SpinEnsemble("ising", size=6, disorder={"thermal": (0.1, 0.2)}, realizations=5)
    >>> dict(simulate(plan).probability.sizes)
    {'sample': 5, 'basis': 64}
    """

    def __init__(
        self,
        model: str | Callable[..., Any],
        *,
        size: int,
        disorder: Mapping[str, tuple[float, float]] | None = None,
        energy_densities: ArrayLike = (59 / 60,),
        realizations: int = 1000,
        scan: ArrayLike = (),
        scan_realizations: int | None = None,
        count: int = 1,
        amplitudes: bool = False,
        seed: int = 0,
        **options: Any,
    ) -> None:
        if not callable(model) and model not in _MODELS:
            raise ValueError(f"model must be {' or '.join(_MODELS)} or a function, not {model!r}.")
        self.build: Callable[..., Any] = model if callable(model) else _MODELS[model]
        self.size = whole_number("size", size, 2, None if callable(model) else MAX_SITES)
        self.densities = check_densities(energy_densities)
        self.amplitudes, self.options = bool(amplitudes), options
        self.seed = whole_number("seed", seed, 0)
        windows = {name: _window(name, *limits) for name, limits in (disorder or {}).items()}
        points = [_window("scan", value, value) for value in np.unique(np.asarray(scan, float))]
        if not windows and not points:
            raise ValueError(
                "There is nothing to simulate: give disorder windows, a scan, or both."
            )
        self.windows = [*windows.values(), *points]
        self.phases = [*map(str, windows), *[""] * len(points)]

        example = self._chain(
            self.size, max(high for _, high in self.windows), np.random.default_rng(0)
        )
        self.dimension = dimension(example.operator)
        self.count = whole_number("count", count, 1, self.dimension)
        self.row_step = len(self.densities) * self.count
        realizations = whole_number("realizations", realizations, 1)
        per_point = (
            min(realizations, 300)
            if scan_realizations is None
            else whole_number("scan_realizations", scan_realizations, 1)
        )
        self.lengths = [
            n * self.row_step for n in [realizations] * len(windows) + [per_point] * len(points)
        ]

        self._states = len(example.basis)
        self._basis = (
            None if np.array_equal(example.basis, np.arange(self._states)) else example.basis
        )
        self.mirrored = isinstance(example.operator, SpinFlips)
        scalars = [
            "disorder",
            "energy_density",
            "energy",
            "residual",
            "ipr",
            "participation_entropy",
        ]
        scalars += ["entanglement_entropy"] if example.patterns else []
        scalars += ["spin_glass_order"] if example.sites else []
        self.variables = {"probability": ((self._states,), "float64"), "group": ((), "int64")}
        self.variables |= dict.fromkeys(scalars, ((), "float64")) | {"degenerate": ((), "int8")}
        if amplitudes:
            kind = example.expand(
                np.zeros((1, self.dimension), element_type(example.operator))
            ).dtype
            self.variables["amplitude"] = ((self._states,), kind.name)
        # Some seconds of work, and at most 32 MB.
        per_chunk = min(1000, 10**8 // self.dimension**2, 2**25 // (self.row_bytes * self.row_step))
        self.chunk_rows = max(per_chunk, 1) * self.row_step
        self.attrs = chain_attrs(example) | {"seed": self.seed}
        self.settings = (
            options
            | self.attrs
            | {
                "model": getattr(model, "__qualname__", str(model)),
                "size": self.size,
                "disorder": [[name, *limits] for name, limits in windows.items()],
                "scan": [value for value, _ in points],
                "energy_densities": self.densities.tolist(),
                "count": self.count,
                "amplitudes": self.amplitudes,
            }
        )
        for derived in ("sites", "basis_layout"):
            self.settings.pop(derived, None)

    @cached_property
    def fingerprint(self) -> tuple[float, ...]:  # type: ignore[override]
        if self.build in _MODELS.values():
            return ()
        first, again = self._probe(), self._probe()
        # A function that does not draw from ``rng`` never gives the same matrix twice.
        return first if np.allclose(first, again, 1e-12, 0) else ()

    def _probe(self) -> tuple[float, ...]:
        """|Hx| and |Hx + x| for a fixed x and draw, at the weakest and the strongest disorder."""
        found = []
        for disorder in (np.min(self.windows), np.max(self.windows)):
            matrix = self._chain(self.size, float(disorder), np.random.default_rng(0)).matrix
            x = np.random.default_rng(1).standard_normal(matrix.shape[0])
            found += [np.linalg.norm(matrix @ x), np.linalg.norm(matrix @ x + x)]
        return tuple(map(float, found))

    @property
    def basis(self) -> np.ndarray:  # type: ignore[override]
        # The plan travels with every task, so it holds no array that it can rebuild.
        return np.arange(self._states) if self._basis is None else self._basis

    def _chain(self, size: int, disorder: float, rng: np.random.Generator) -> Hamiltonian:
        return as_hamiltonian(self.build(size, disorder, rng, **self.options))

    def compute(
        self, stream: int, start: int, stop: int, state: bytes, save: Callable[[bytes], object]
    ) -> tuple[Columns, bytes]:
        columns = {
            name: np.empty((stop - start, *shape), kind)
            for name, (shape, kind) in self.variables.items()
        }
        for row in range(start, stop, self.row_step):
            index = row // self.row_step
            rng = generator_for(self.seed, self.phases[stream], self.windows[stream], index)
            disorder = rng.uniform(*self.windows[stream])
            chain = self._chain(self.size, disorder, rng)
            labels = {"disorder": disorder, "group": index * len(self.windows) + stream}
            for name, values in (
                state_columns(chain, self.densities, self.count, self.amplitudes) | labels
            ).items():
                columns[name][row - start : row - start + self.row_step] = values
        return columns, b""

    def _trial(self) -> tuple[float, int]:
        """Seconds for one realization of a chain that is short enough to be quick."""
        size = (
            min(self.size, 12)
            if self.build in _MODELS.values() or self.dimension > 4096
            else self.size
        )
        chain = self._chain(size, max(high for _, high in self.windows), np.random.default_rng(0))
        n = dimension(chain.operator)
        start = time.perf_counter()
        state_columns(
            chain, self.densities, min(self.count, n // 32 if size < self.size else n), False
        )
        return time.perf_counter() - start, n

    def prepare(self) -> None:
        self._trial()

    def cost(self) -> Cost:
        seconds, n = min(self._trial() for _ in range(3))
        # Lanczos takes a few steps per level, each of n log n operations.
        seconds *= (self.dimension / n) ** 2 * np.log(self.dimension) / np.log(n)
        stored = self.row_bytes - 4 * self._states * self.mirrored
        memory = (
            3e8
            + 2 * self.chunk_rows * self.row_bytes
            + 80 * self.dimension * (self.row_step + self.size)
        )
        return Cost(seconds / self.row_step, stored, memory)


def _window(name: str, low: float, high: float) -> tuple[float, float]:
    low, high = (finite_number(f"The disorder for {name}", value) for value in (low, high))
    if not 0 <= low <= high:
        raise ValueError(f"The disorder for {name} needs 0 <= low <= high, not {low} to {high}.")
    return low, high
