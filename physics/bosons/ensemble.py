"""World-line samples from several Markov chains at each of several points."""

import time
import zlib
from collections.abc import Callable, Iterable
from dataclasses import astuple
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from phaselens.physics.bosons.chain import VISITS_PER_OPERATOR, Chain
from phaselens.physics.bosons.measure import COLUMNS
from phaselens.physics.bosons.model import boson_model
from phaselens.physics.bosons.summary import summarize
from phaselens.physics.checks import require_memory, whole_number
from phaselens.physics.dataset import QUANTITIES, Columns
from phaselens.physics.runs.plan import Cost, Plan, generator_for
from phaselens.physics.runs.simulate import simulate

_BYTES_PER_OPERATOR = 40
_MAX_OPERATORS = 10**9  # a leg's number must fit in 32 bits
_SAVE_EVERY = 5.0  # seconds of thermalisation


class BosonEnsemble(Plan):
    """A plan for :func:`simulate`: compressed world lines at several points ``(phase, t, mu)``.

    The phase is "" for an unlabelled point. The other parameters are those of
    :func:`sample_bosons`, and ``samples`` counts per point.
    """

    sequential = True

    def __init__(
        self,
        points: Iterable[tuple[str, float, float]],
        *,
        size: int,
        beta: float,
        U: float = 1.0,
        V: float = 0.0,
        max_occupation: int | None = None,
        lattice: str = "triangular",
        samples: int = 1000,
        slices: int = 8,
        chains: int = 4,
        thinning: int | None = None,
        thermalisation: int | None = None,
        seed: int = 0,
    ) -> None:
        points = list(dict.fromkeys(map(tuple, points)))  # type: ignore[arg-type]
        if not points:
            raise ValueError("There is nothing to simulate: give at least one (phase, t, mu).")
        self.models = [
            boson_model(
                size=size,
                t=t,
                mu=mu,
                beta=beta,
                U=U,
                V=V,
                max_occupation=max_occupation,
                lattice=lattice,
            )
            for _, t, mu in points
        ]
        self.chains = whole_number("chains", chains, 1, 10_000)
        self.slices = whole_number("slices", slices, 1, 65_536)
        self.seed = whole_number("seed", seed, 0)
        self.thinning = None if thinning is None else whole_number("thinning", thinning, 1)
        self.thermalisation = (
            None if thermalisation is None else whole_number("thermalisation", thermalisation, 1)
        )
        each, extra = divmod(whole_number("samples", samples, 1), self.chains)
        self.lengths = [each + (chain < extra) for chain in range(self.chains)] * len(points)
        self.phases = [str(phase) for phase, _, _ in points for _ in range(self.chains)]
        first = self.models[0]
        self.variables = {
            "frames": ((self.slices + 1, first.size, first.size), "int8"),
            "winding": ((2,), "int64"),
            "sweep_mean": ((len(QUANTITIES),), "float64"),
        }
        self.variables |= dict.fromkeys(("t", "mu", *QUANTITIES), ((), "float64"))
        self.variables |= dict.fromkeys(
            ("group", "operators", "thinning", "thermalised"), ((), "int32")
        )
        self.operators = max(model.operator_estimate() for model in self.models)
        # At most 8 MB, and some tens of seconds even where ten sweeps part two samples.
        self.chunk_rows = max(1, min(2**23 // self.row_bytes, int(5e7 / (self.operators + 2000))))
        shared = {"model": "bosons", "lattice": lattice, "boundary": "periodic", "size": first.size}
        shared |= {"beta": first.beta, "U": first.U, "V": first.V, "seed": self.seed}
        self.attrs = shared | {"max_occupation": max(model.max_occupation for model in self.models)}
        self.settings = self.attrs | {
            "points": [
                [str(point[0]), model.t, model.mu]
                for point, model in zip(points, self.models, strict=True)
            ],
            "slices": self.slices,
            "chains": self.chains,
            "thinning": self.thinning,
            "thermalisation": self.thermalisation,
        }

    def _chain(self, stream: int) -> Chain:
        point, index = divmod(stream, self.chains)
        generator = generator_for(
            self.seed, self.phases[stream], astuple(self.models[point]), index
        )
        return Chain(self.models[point], generator, ordered=index % 2 == 1)

    def compute(
        self, stream: int, start: int, stop: int, state: bytes, save: Callable[[bytes], object]
    ) -> tuple[Columns, bytes]:
        chain = self._chain(stream)
        if state:
            chain.restore(state)
        elif start:
            raise OSError(
                f"The saved state of chain {stream} is missing. Run the simulation again."
            )
        saved_at = time.monotonic()

        def save_now_and_then() -> None:
            nonlocal saved_at
            if time.monotonic() - saved_at > _SAVE_EVERY:
                save(chain.save())
                saved_at = time.monotonic()

        chain.thermalise(self.thermalisation, save_now_and_then)
        thinning = self.thinning or chain.tuning.thinning
        last, mean, frames = chain.run(stop - start, thinning, self.slices)
        values: dict[str, Any] = dict(zip(COLUMNS, last.T, strict=True)) | {
            "frames": frames.reshape(-1, *self.variables["frames"][0]),
            "winding": np.column_stack(
                [last[:, COLUMNS.index(f"winding_{axis}")] for axis in (1, 2)]
            ),
            "sweep_mean": mean[:, [COLUMNS.index(name) for name in QUANTITIES]],
            "t": chain.model.t,
            "mu": chain.model.mu,
            "group": stream,
            "thinning": thinning,
            "thermalised": chain.tuning.settled,
        }
        return {
            name: np.broadcast_to(values[name], (stop - start, *shape)).astype(kind)
            for name, (shape, kind) in self.variables.items()
        }, chain.save()

    def prepare(self) -> None:
        job = f"A string of about {self.operators:.1e} operators"
        require_memory(_BYTES_PER_OPERATOR * self.operators, job, "Lower beta or the size.")
        if self.operators > _MAX_OPERATORS:
            raise ValueError(
                f"{job} is past the limit of {_MAX_OPERATORS:.0e}. Lower beta or the size."
            )
        self._chain(0).run(1, cooling=1e-9)

    def cost(self) -> Cost:
        # An ordered chain at the middle point, for half a second at most.
        chain = Chain(self.models[len(self.models) // 2], np.random.default_rng(0), ordered=True)
        cooling = min(1.0, 1e5 / self.operators)
        start, operators = time.perf_counter(), 0.0
        for _ in range(20):
            last, _, frames = chain.run(8, slices=self.slices, cooling=cooling)
            operators += last[:, -2:].sum()
            chain.adapt_loops(last)
            if time.perf_counter() - start > 0.5:
                break
        work = (1 + VISITS_PER_OPERATOR) * last[:, -2].mean() / cooling
        per_sweep = (time.perf_counter() - start) / operators * work
        # Typical values; the chains measure their own.
        thinning = self.thinning or (10 if chain.model.V else 2)
        warm_up = (self.thermalisation or 3000) * len(self.lengths) / sum(self.lengths)
        stored = (
            self.row_bytes
            - frames[0].nbytes
            + 2 * len(zlib.compress(frames.tobytes(), 1)) / len(frames)
        )
        memory = _BYTES_PER_OPERATOR * self.operators + 3 * self.chunk_rows * self.row_bytes
        return Cost(per_sweep * (thinning + warm_up), stored, memory)


def sample_bosons(
    *,
    size: int,
    t: float,
    mu: float,
    beta: float,
    U: float = 1.0,
    V: float = 0.0,
    max_occupation: int | None = None,
    lattice: str = "triangular",
    samples: int = 1000,
    slices: int = 8,
    chains: int = 4,
    thinning: int | None = None,
    thermalisation: int | None = None,
    phase: str = "",
    seed: int = 0,
    store: str | Path | None = None,
    **running: Any,
) -> xr.Dataset:
    """Sample world lines of bosons on a periodic lattice, by the stochastic series expansion.

    H = -t sum_<ij> (b+_i b_j + h.c.) + (U/2) sum n_i (n_i - 1) + V sum_<ij> n_i n_j - mu sum n_i,
    with each bond counted once. A :class:`ChainWarning` reports chains that disagree.

    Parameters
    ----------
    size, lattice
        ``size`` x ``size`` sites of the "triangular" or the "square" lattice.
    max_occupation
        1 for hard-core bosons. By default it is so high that raising it changes nothing.
    samples, chains
        The number of samples in all, shared among independent chains. Each chain is a ``group``.
    slices
        N: ``frames`` holds the first slice and N differences between equally spaced slices.
    thinning, thermalisation
        Sweeps between samples, and before the first. By default each chain measures what it needs.
    store, running
        Passed to :func:`simulate`.

    Returns
    -------
    xarray.Dataset
        ``frames(sample, channel, y, x)``, and per sample the ``energy``, ``kinetic_energy`` and
        ``density`` per site, the ``structure_factor`` (all averaged over imaginary time),
        ``winding`` and ``winding_squared``. :func:`summarize` gives their means and errors.

    Examples
    --------
    >>> run = sample_bosons(size=3, t=0.0, mu=0.5, beta=40.0, samples=8, slices=4)
    >>> run.frames.shape, float(run.density.mean())
    ((8, 5, 3, 3), 1.0)
    """
    plan = BosonEnsemble(
        [(phase, t, mu)],
        size=size,
        beta=beta,
        U=U,
        V=V,
        max_occupation=max_occupation,
        lattice=lattice,
        samples=samples,
        slices=slices,
        chains=chains,
        thinning=thinning,
        thermalisation=thermalisation,
        seed=seed,
    )
    run = simulate(plan, store, **running)
    summarize(run)
    return run
