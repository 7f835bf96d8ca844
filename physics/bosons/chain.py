"""One Markov chain: its start, its thermalisation, its samples and its saved state."""

import io
import json
import math
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from itertools import product

import numpy as np

from phaselens.physics.autocorrelation import autocorrelation_time, standard_error
from phaselens.physics.bosons import engine, measure
from phaselens.physics.bosons.model import BosonModel
from phaselens.physics.bosons.vertices import vertex_table
from phaselens.physics.dataset import QUANTITIES

_WATCHED = [measure.COLUMNS.index(name) for name in QUANTITIES]
VISITS_PER_OPERATOR = 4  # per sweep; the best for W² at the Mott tip and in the supersolid
_STAGE = 64  # sweeps between adaptations
_COOLING = np.geomspace(1 / 32, 1, 8)
_MIN_WINDOW, _MAX_WINDOW = 512, 32_768
_SWEEPS_PER_TAU = 40


@dataclass
class Tuning:
    """What thermalisation adapts, and how far it has come."""

    loops: int = 8
    thinning: int = 1
    sweeps: int = 0
    finished: bool = False
    settled: bool = False
    earlier: list[list[float]] = field(default_factory=list)


class Chain:
    """A chain that starts hot and is cooled, or starts ``ordered`` in a classical ground state.

    Near a first-order transition the two starts end in different phases, which shows it up.
    """

    def __init__(self, model: BosonModel, generator: np.random.Generator, ordered: bool) -> None:
        self.model, self.generator, self.ordered = model, generator, ordered
        self.tuning = Tuning()
        self.occupation = _classical_ground_state(model, generator)
        self.hops = engine.Hops(np.zeros(0), np.zeros(0, np.uint32), np.zeros(0, np.uint16))
        self.window = np.zeros((0, len(_WATCHED)))
        self._string = engine.allocate(0)
        self._tables = vertex_table(model), measure.bond_table(model), measure.meter(model)

    def run(
        self, samples: int, thinning: int = 1, slices: int = 0, cooling: float = 1.0
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each sample's measurement, the mean over the sweeps before it, and its frames."""
        last, mean = np.zeros((2, samples, len(measure.COLUMNS)))
        frames = np.zeros((samples, slices + 1, self.model.sites if slices else 0), np.int8)
        # Return to Python about every second, so that Ctrl-C is heard.
        step = max(1, int(2e7 / (thinning * self.model.operator_estimate() + 100)))
        for part in (slice(start, start + step) for start in range(0, samples, step)):
            self.hops, self._string = measure.run(
                *self._tables,
                self.model.beta * cooling,
                self.occupation,
                self.hops,
                self._string,
                self.tuning.loops,
                self.generator,
                thinning,
                last[part],
                mean[part],
                frames[part],
            )
        return last, mean, frames

    def thermalise(self, sweeps: int | None, after_stage: Callable[[], object]) -> None:
        """Run for ``sweeps``, or by default until two long windows in a row agree."""
        tuning = self.tuning
        while not tuning.finished:
            stage = tuning.sweeps // _STAGE
            cooled = stage >= len(_COOLING)
            records, _, _ = self.run(
                _STAGE, cooling=1.0 if cooled or self.ordered else _COOLING[stage]
            )
            tuning.sweeps += _STAGE
            # Loop lengths have a long tail, so trust each new estimate less than the last.
            self.adapt_loops(records, trust=1 / max(stage - len(_COOLING), 1))
            if cooled:
                self.window = np.vstack([self.window, records[:, _WATCHED]])
                self._judge_window(sweeps)
            after_stage()

    def adapt_loops(self, records: np.ndarray, trust: float = 1.0) -> None:
        """Move the number of loops towards that which visits each operator often enough."""
        operators, visited = records[:, -2:].mean(axis=0)
        loops, wanted = self.tuning.loops, VISITS_PER_OPERATOR * (operators + 1) / (visited + 1)
        self.tuning.loops = math.ceil(
            min(loops / (1 - trust + trust / wanted), 4 * loops, 16 * operators + 8)
        )

    def _judge_window(self, sweeps: int | None) -> None:
        tuning, length = self.tuning, len(self.window)
        # The last window decides, so it runs on to the end if the next would be shorter.
        room = sweeps is None or sweeps - tuning.sweeps >= length
        complete = room and length >= max(_MIN_WINDOW, tuning.sweeps // 2)
        out_of_time = length >= _MAX_WINDOW if sweeps is None else tuning.sweeps >= sweeps
        if not (complete or out_of_time):
            return
        tau = max(map(autocorrelation_time, self.window.T))
        means, errors = (
            self.window.mean(axis=0),
            np.array([standard_error(x) for x in self.window.T]),
        )
        if tuning.earlier:
            drift = np.abs(means - tuning.earlier[0])
            agree = np.all(drift <= 4 * np.hypot(errors, tuning.earlier[1]) + 1e-10)
            tuning.settled = bool(agree) and length >= _SWEEPS_PER_TAU * tau
        tuning.earlier = [means.tolist(), errors.tolist()]
        tuning.thinning = math.ceil(tau)
        tuning.finished = out_of_time or (tuning.settled and sweeps is None)
        self.window = self.window[:0]

    def save(self) -> bytes:
        """All that :meth:`restore` needs to carry on as if never stopped."""
        notes = json.dumps([asdict(self.tuning), self.generator.bit_generator.state])
        buffer = io.BytesIO()
        np.savez(
            buffer,
            notes=notes,
            occupation=self.occupation,
            window=self.window,
            **self.hops._asdict(),
        )
        return buffer.getvalue()

    def restore(self, state: bytes) -> None:
        """Take up a saved state."""
        with np.load(io.BytesIO(state), allow_pickle=False) as saved:
            tuning, self.generator.bit_generator.state = json.loads(saved["notes"].item())
            self.tuning = Tuning(**tuning)
            self.occupation, self.window = saved["occupation"], saved["window"]
            self.hops = engine.Hops(*(saved[name] for name in engine.Hops._fields))


def _classical_ground_state(model: BosonModel, generator: np.random.Generator) -> np.ndarray:
    """The best filling of the sublattices at t = 0, drawn at random from any that tie."""
    lattice = model.geometry
    fillings = np.array(list(product(range(model.max_occupation + 1), repeat=lattice.sublattices)))
    energies = model.bond_energies()[fillings, np.roll(fillings, 1, axis=1)].sum(axis=1)
    best = generator.choice(fillings[np.isclose(energies, energies.min())])
    return best[lattice.sublattice(model.size)].ravel().astype(np.uint8)
