"""Observables and compressed frames, from the first slice and the hops alone."""

from typing import NamedTuple

import numba
import numpy as np

from phaselens.physics.bosons import engine
from phaselens.physics.bosons.model import BosonModel
from phaselens.physics.bosons.vertices import VertexTable
from phaselens.physics.compiled import compiled

# The columns of a measurement. The last two describe the algorithm's work.
COLUMNS = (
    "energy",
    "kinetic_energy",
    "density",
    "structure_factor",
    "winding_1",
    "winding_2",
    "winding_squared",
    "operators",
    "visited",
)


class Meter(NamedTuple):
    """The tables that measurements need."""

    neighbours: np.ndarray  # (site, coordination)
    steps: np.ndarray  # (direction, 2): along a1 and a2
    phases: np.ndarray  # (site,): exp(i Q.r)
    U: float
    V: float
    mu: float
    size: int
    second_axis: complex


def bond_table(model: BosonModel) -> engine.Bonds:
    """Tabulate a model's lattice for the engine."""
    lattice = model.geometry
    return engine.Bonds(
        lattice.bonds(model.size).astype(np.uint32).ravel(),
        np.arange(len(lattice.directions), dtype=np.uint8).repeat(model.sites),
        np.array(lattice.directions) @ (1, lattice.second_axis) / model.size,
    )


def meter(model: BosonModel) -> Meter:
    """Tabulate a model's lattice for :func:`run`."""
    lattice = model.geometry
    bonds = lattice.bonds(model.size)
    both_ways = np.vstack([bonds, bonds[:, ::-1]])
    neighbours = both_ways[np.argsort(both_ways[:, 0]), 1].reshape(model.sites, -1)
    phases = lattice.ordering_phases(model.size).ravel()
    return Meter(
        neighbours.astype(np.uint32),
        np.array(lattice.directions),
        phases,
        model.U,
        model.V,
        model.mu,
        model.size,
        lattice.second_axis,
    )


@numba.njit(inline="always")
def _add_boson(meter: Meter, n: np.ndarray, site: int, change: int) -> float:
    """Add or remove a boson, and return the change in the interaction energy."""
    cost = meter.U * (n[site] + min(change, 0))
    if meter.V:
        around = 0
        for k in range(meter.neighbours.shape[1]):
            around += n[meter.neighbours[site, k]]
        cost += meter.V * around
    n[site] += change
    return change * cost


@compiled()
def _measure(
    table: VertexTable,
    bonds: engine.Bonds,
    meter: Meter,
    beta: float,
    occupation: np.ndarray,
    hops: engine.Hops,
    out: np.ndarray,
) -> None:
    """Average over imaginary time, exactly: the diagonal terms are constant between hops."""
    sites = len(occupation)
    n = np.zeros(sites, np.int64)
    interaction, amplitude = 0.0, 0j
    for site in range(sites):
        for _ in range(occupation[site]):
            interaction += _add_boson(meter, n, site, 1)
        amplitude += n[site] * meter.phases[site]
    mean_interaction, mean_square, before = 0.0, 0.0, 0.0
    along_1, along_2 = 0, 0
    for h in range(len(hops.time) + 1):
        now = hops.time[h] if h < len(hops.time) else 1.0
        mean_interaction += (now - before) * interaction
        mean_square += (now - before) * (amplitude.real**2 + amplitude.imag**2)
        before = now
        if h < len(hops.time):
            b, v = hops.bond[h], hops.vertex[h]
            forward = numba.int64(table.legs[v, 3]) - numba.int64(table.legs[v, 1])
            left, right = bonds.ends[2 * b], bonds.ends[2 * b + 1]
            interaction += _add_boson(meter, n, left, -forward) + _add_boson(
                meter, n, right, forward
            )
            amplitude += forward * (meter.phases[right] - meter.phases[left])
            along_1 += forward * meter.steps[bonds.direction[b], 0]
            along_2 += forward * meter.steps[bonds.direction[b], 1]
    kinetic, density = -len(hops.time) / (beta * sites), n.sum() / sites
    w1, w2 = along_1 / meter.size, along_2 / meter.size
    out[0] = kinetic + mean_interaction / sites - meter.mu * density
    out[1], out[2], out[3] = kinetic, density, mean_square / sites**2
    out[4], out[5], out[6] = w1, w2, w1**2 + 2 * meter.second_axis.real * w1 * w2 + w2**2


@compiled()
def _compress(
    table: VertexTable,
    bonds: engine.Bonds,
    occupation: np.ndarray,
    hops: engine.Hops,
    frames: np.ndarray,
) -> None:
    """Fill zeroed ``frames`` with the first slice, then the change in each part of the period."""
    slices = len(frames) - 1
    for site in range(len(occupation)):
        frames[0, site] = occupation[site]
    for h in range(len(hops.time)):
        channel = 1 + min(int(hops.time[h] * slices), slices - 1)
        b, v = hops.bond[h], hops.vertex[h]
        forward = numba.int64(table.legs[v, 3]) - numba.int64(table.legs[v, 1])
        frames[channel, bonds.ends[2 * b]] -= forward
        frames[channel, bonds.ends[2 * b + 1]] += forward


@compiled()
def run(
    table: VertexTable,
    bonds: engine.Bonds,
    meter: Meter,
    beta: float,
    occupation: np.ndarray,
    hops: engine.Hops,
    string: engine.String,
    loops: int,
    generator: np.random.Generator,
    thinning: int,
    last: np.ndarray,
    mean: np.ndarray,
    frames: np.ndarray,
) -> tuple[engine.Hops, engine.String]:
    """Make one sample for each row of ``last``, ``thinning`` sweeps apart.

    ``last`` gets the measurement of the sample itself, and ``mean`` the average over its sweeps.
    W² changes several times in a sweep, so its average is over every loop.
    """
    now = np.zeros(last.shape[1])
    _measure(table, bonds, meter, beta, occupation, hops, now)
    for sample in range(len(last)):
        for _ in range(thinning):
            winding = now[4] + now[5] * meter.second_axis
            hops, string, length, visited, mean_square = engine.sweep(
                table, bonds, beta, occupation, hops, string, loops, winding, generator
            )
            _measure(table, bonds, meter, beta, occupation, hops, now)
            now[7], now[8] = length, visited
            for column in range(len(now)):
                last[sample, column] = now[column]
                mean[sample, column] += (mean_square if column == 6 else now[column]) / thinning
        if frames.shape[1] > 1:
            _compress(table, bonds, occupation, hops, frames[sample])
    return hops, string
