"""The boson sampler against ALPS's dirloop_sse, as 1 / (error² x CPU time), on one core.

Usage: python benchmarks/bosons.py [soft-core | hard-core | sweeps], with pyalps on the PATH.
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
# The model, the offsets that ALPS may choose from, the number of rounds, and our seconds in each.
CASES = {"soft-core": (SOFT, (0,), 5, 8), "hard-core": (HARD, (0.5, 1), 6, 20)}


def warm_chain(model: BosonModel, sweeps: int | None = None) -> Chain:
    chain = Chain(model, np.random.default_rng(0), ordered=False)
    chain.thermalise(sweeps, lambda: None)
    return chain


def ours(chain: Chain, seconds: float) -> list[tuple[float, float, float]]:
    """Mean, error and CPU time, for the energy and for W²."""
    records, start = [], time.process_time()
    while time.process_time() - start < seconds:
        records.append(chain.run(500, slices=64)[1])
    spent, table = time.process_time() - start, np.vstack(records)
    series = (table[:, COLUMNS.index(name)] for name in ("energy", "winding_squared"))
    return [(values.mean(), standard_error(values), spent) for values in series]


def alps(model: BosonModel, offset: float, seconds: float, seed: int) -> list[tuple[float, ...]]:
    job = f"""LATTICE="triangular lattice"; L={model.size}; MODEL="boson Hubbard"
        Nmax={model.max_occupation}; t={model.t}; U={model.U}; V={model.V}; mu={model.mu}
        BETA={model.beta}; EPSILON={offset}; THERMALIZATION={ALPS_THERMALISATION}
        SWEEPS={round(700 * seconds)}; SEED={seed}
        {{}}
    """
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "job").write_text(job)
        subprocess.run(["parameter2xml", "job"], cwd=folder, check=True, capture_output=True)
        before = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime
        # Its time limit is on the wall clock, so a number of sweeps sets the length instead.
        command = "dirloop_sse --Tmin 1 --Tmax 1 --write-xml job.in.xml"
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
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


def efficiency_table(name: str) -> None:
    """The samplers take turns. The errors of the ratios come from the scatter between rounds."""
    model, offsets, rounds, seconds = CASES[name]
    chain, runs = warm_chain(model), []
    for seed in range(1, rounds + 1):
        runs.append([ours(chain, seconds), *(alps(model, x, seconds, seed) for x in offsets)])
    means, errors, spent = np.moveaxis(runs, -1, 0)
    costs = errors**2 * spent
    ratios = costs.mean(axis=0) / costs.mean(axis=0)[0]
    scatter = costs.std(axis=0, ddof=1) / costs.mean(axis=0) / np.sqrt(rounds)
    header("case", "sampler", "energy", "our lead", "W²", "our lead")
    for index, sampler in enumerate(["phaselens", *(f"ALPS, offset {x}" for x in offsets)]):
        cells = []
        for at in ((index, 0), (index, 1)):
            error = np.linalg.norm(errors[:, *at]) / rounds
            doubt = ratios[at] * np.hypot(scatter[at], scatter[0, at[1]])
            lead = f"{ratios[at]:.1f} ± {doubt:.1f}" if index else ""
            cells += [f"{means[:, *at].mean():.5f} ± {error:.5f}", lead]
        row(name, sampler, *cells)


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
    for job in sys.argv[1:] or [*CASES, "sweeps"]:
        sweep_table() if job == "sweeps" else efficiency_table(job)
