"""The boson sampler against ALPS's dirloop_sse, as 1 / (error² x CPU time), on one core.

Usage: python benchmarks/bosons.py [SECONDS], with `pip install pyalps` on the PATH.
Both sides leave out thermalisation. ALPS measures no correlations or structure factor.
"""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from timing import header, row, timed

from phaselens.physics.autocorrelation import standard_error
from phaselens.physics.bosons.chain import Chain
from phaselens.physics.bosons.measure import COLUMNS
from phaselens.physics.bosons.model import BosonModel, boson_model

SOFT = boson_model(size=12, beta=50, t=0.0378, mu=0.384, max_occupation=3)
HARD = boson_model(size=12, beta=50, t=0.1, mu=3, U=0, V=1, max_occupation=1)
ALPS_THERMALISATION = 1000


def warm_chain(model: BosonModel, sweeps: int | None = None) -> Chain:
    chain = Chain(model, np.random.default_rng(0), ordered=False)
    chain.thermalise(sweeps, lambda: None)
    return chain


def ours(model: BosonModel, seconds: float) -> list[tuple[float, float, float]]:
    """Mean, error and CPU time, for the energy and for W²."""
    chain, records, start = warm_chain(model), [], time.process_time()
    while time.process_time() - start < seconds:
        records.append(chain.run(500, slices=64)[1])
    spent, table = time.process_time() - start, np.vstack(records)
    series = (table[:, COLUMNS.index(name)] for name in ("energy", "winding_squared"))
    return [(values.mean(), standard_error(values), spent) for values in series]


def alps(model: BosonModel, offset: float, seconds: float) -> list[tuple[float, float, float]]:
    job = f"""LATTICE="triangular lattice"; L={model.size}; MODEL="boson Hubbard"
        Nmax={model.max_occupation}; t={model.t}; U={model.U}; V={model.V}; mu={model.mu}
        BETA={model.beta}; EPSILON={offset}; THERMALIZATION={ALPS_THERMALISATION}
        SWEEPS=100000000; SEED=1
        {{}}
    """
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "job").write_text(job)
        subprocess.run(["parameter2xml", "job"], cwd=folder, check=True, capture_output=True)
        before = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime
        command = f"dirloop_sse --Tmin 1 --Tmax 1 -T {seconds:.0f} --write-xml job.in.xml"
        # At its time limit it exits with 1, and leaves valid results.
        subprocess.run(command.split(), cwd=folder, check=False, capture_output=True)
        spent = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime - before
        tree = ElementTree.parse(f"{folder}/job.task1.out.xml")
    results = []
    for name, factor in (("Energy Density", 1), ("Stiffness", 1.5 * model.beta)):
        average = f".//SCALAR_AVERAGE[@name='{name}']"
        count, mean, error = (
            float(tree.findtext(f"{average}/{tag}")) for tag in ("COUNT", "MEAN", "ERROR")
        )
        results.append(
            (factor * mean, factor * error, spent * count / (count + ALPS_THERMALISATION))
        )
    return results


def efficiency_table(seconds: float) -> None:
    header("case", "sampler", "energy", "1/(error² s)", "W²", "1/(error² s)")
    for name, model, offsets in (
        ("soft-core", SOFT, (0, 0.1)),
        ("hard-core", HARD, (0.25, 0.5, 1)),
    ):
        runs = {"phaselens": ours(model, seconds)}
        runs |= {f"ALPS, offset {offset}": alps(model, offset, seconds) for offset in offsets}
        for sampler, estimates in runs.items():
            cells = [
                (f"{mean:.5f} ± {error:.5f}", 1 / (error**2 * spent))
                for mean, error, spent in estimates
            ]
            row(name, sampler, *cells[0], *cells[1])


def sweep_table() -> None:
    header("L", "β", "operators", "ms per sweep", "ns per operator", "frames add", "compression")
    for size, beta in ((6, 25), (12, 50), (12, 150), (24, 125), (36, 200)):
        chain = warm_chain(
            boson_model(size=size, beta=beta, t=0.0378, mu=0.384, max_occupation=3), 640
        )
        sweeps, state = int(2e7 / chain.model.operator_estimate()), chain.save()
        times = []
        for slices in (0, 64) * 3:
            chain.restore(state)
            seconds, (records, _, _) = timed(chain.run, sweeps, slices=slices)
            times.append(seconds / sweeps)
        plain, compressed = min(times[::2]), min(times[1::2])
        operators = records[:, COLUMNS.index("operators")].mean()
        extra = f"{compressed / plain - 1:+.1%}"
        row(
            size,
            beta,
            round(operators),
            1e3 * plain,
            1e9 * plain / operators,
            extra,
            round(operators / 65),
        )


if __name__ == "__main__":
    efficiency_table(float(sys.argv[1]) if sys.argv[1:] else 90)
    sweep_table()
