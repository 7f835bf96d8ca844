"""The directed-loop stochastic series expansion, for any bond table and vertex table.

Each operator carries its imaginary time, as a fraction of β. The diagonal operators between two
hops are then a Poisson process, which every sweep draws afresh. So the string has no cut-off, no
empty slots, and nothing to adapt; its arrays just grow when they must.

Array indices are unsigned throughout, which spares numba its check for negative ones.
"""

from typing import NamedTuple

import numba
import numpy as np
from numba import uint64 as u64

from phaselens.physics.bosons.vertices import VertexTable

_kernel = numba.njit(cache=True, nogil=True, error_model="numpy")
_inline = numba.njit(inline="always")
_NONE = 0xFFFFFFFF

Random = tuple[np.uint64, np.uint64, np.uint64, np.uint64]


class Hops(NamedTuple):
    """The off-diagonal operators in order of time. With the first slice they fix the world lines."""

    time: np.ndarray
    bond: np.ndarray
    vertex: np.ndarray


class String(NamedTuple):
    """Work space for all the operators of one sweep. Leg l of operator p is ``link[4 p + l]``."""

    time: np.ndarray
    bond: np.ndarray
    vertex: np.ndarray
    link: np.ndarray


@_inline
def _next(state: Random) -> tuple[Random, np.int64]:
    """53 random bits from xoshiro256+ (Blackman and Vigna), whose state stays in registers."""
    a, b, c, d = state
    bits = numba.int64((a + d) >> u64(11))
    shifted = b << u64(17)
    c ^= a
    d ^= b
    return (a ^ d, b ^ c, c ^ shifted, (d << u64(45)) | (d >> u64(19))), bits  # type: ignore[return-value]


@_inline
def _uniform(state: Random) -> tuple[Random, float]:
    state, bits = _next(state)
    return state, (bits + 0.5) * 2.0**-53


@_kernel
def _allocate(size: int) -> String:
    return String(
        np.empty(size), np.empty(size, np.uint32), np.empty(size, np.uint16), np.empty(4 * size + 1, np.uint32)
    )


@_kernel
def _draw_diagonal(
    table: VertexTable,
    bonds: np.ndarray,
    occupation: np.ndarray,
    hops: Hops,
    string: String,
    candidates: int,
    state: Random,
) -> tuple[int, Random]:
    """Write the hops and new diagonal operators into the string. Returns its length.

    Candidates arrive at the rate of the largest weight, and are thinned to each bond's own. Their
    times are sums of exponential gaps, scaled to fill the period.
    """
    time, bond, vertex, _ = string
    # The candidates' times wait at the far end of the array, ahead of what is written.
    arrivals = time[len(hops.time) : len(hops.time) + candidates + 1]
    total = 0.0
    for k in range(candidates + 1):
        state, u = _uniform(state)
        total -= np.log(u)
        arrivals[k] = total
    scale, length, k = 1 / total, u64(0), u64(0)
    for h in range(len(hops.time) + 1):
        until = hops.time[h] if h < len(hops.time) else 2.0
        while k < u64(candidates) and arrivals[k] * scale < until:
            state, u = _uniform(state)
            pick = u * len(bonds)
            b = u64(min(int(pick), len(bonds) - 1))
            pair = u64(16) * occupation[bonds[b, 0]] + occupation[bonds[b, 1]]
            # Write first and count after: the branch would be unpredictable.
            time[length], bond[length], vertex[length] = arrivals[k] * scale, b, table.diagonal[pair]
            length += u64(pick - int(pick) < table.acceptance[pair])
            k += u64(1)
        if h < len(hops.time):
            b, v = hops.bond[h], hops.vertex[h]
            time[length], bond[length], vertex[length] = until, b, v
            occupation[bonds[b, 0]], occupation[bonds[b, 1]] = table.legs[v, 2], table.legs[v, 3]
            length += u64(1)
    return int(length), state


@_kernel
def _link(bonds: np.ndarray, string: String, length: int, first: np.ndarray) -> None:
    """Join each leg to the next one on its site, and note each site's first leg."""
    link = string.link
    spare = len(link) - 1
    last = np.full(len(first), spare, np.uint32)
    first[:] = _NONE
    for p in range(u64(length)):
        b = string.bond[p]
        for end in range(2):
            site, leg = bonds[b, end], u64(4) * p + u64(end)
            previous = last[site]
            if previous == spare:
                first[site] = leg
            link[leg], link[previous], last[site] = previous, leg, leg + u64(2)
    for site in range(len(first)):
        if first[site] != _NONE:
            link[first[site]], link[last[site]] = last[site], first[site]


@_kernel
def _run_loops(
    table: VertexTable, string: String, length: int, loops: int, state: Random
) -> tuple[int, Random]:
    """Returns the number of vertices visited. A loop is never cut short."""
    vertex, link = string.vertex, string.link
    thresholds, outcomes = table.thresholds, table.outcomes
    visited = 0
    for _ in range(loops if length else 0):
        state, bits = _next(state)
        pick = u64(bits) % u64(8 * length)
        leg, lowers = pick >> u64(1), (pick & u64(1)) << u64(2)
        n = numba.int64(table.legs[vertex[leg >> u64(2)], leg & u64(3)])
        # The pair b+ b is born with its squared matrix element, so that it may always die.
        element = n if lowers else n + 1
        state, u = _uniform(state)
        if element > table.max_occupation or u * table.max_occupation > element:
            continue
        start, behind = leg, u64(link[leg])
        while True:
            p = leg >> u64(2)
            move = u64(8) * vertex[p] + lowers + (leg & u64(3))
            state, bits = _next(state)
            exit_leg = (
                u64(bits >= thresholds[move, 0]) + u64(bits >= thresholds[move, 1]) + u64(bits >= thresholds[move, 2])
            )
            outcome = outcomes[move, exit_leg]
            vertex[p], lowers = outcome >> u64(3), outcome & u64(4)
            leaving = u64(4) * p + exit_leg
            visited += 1
            if leaving == start or leaving == behind:  # noqa: SIM109
                break
            leg = u64(link[leaving])
    return visited, state


@_kernel
def _read_back(
    table: VertexTable, string: String, length: int, first: np.ndarray, occupation: np.ndarray, state: Random
) -> tuple[Hops, Random]:
    """Update the first slice and collect the hops."""
    for site, leg in enumerate(first):
        if leg != _NONE:
            occupation[site] = table.legs[string.vertex[leg >> 2], leg & 3]
        else:
            state, bits = _next(state)
            occupation[site] = bits % (table.max_occupation + 1)
    is_hop = table.legs[:, 0] != table.legs[:, 2]
    positions, found = string.link, u64(0)
    for p in range(u64(length)):
        positions[found] = p
        found += u64(is_hop[string.vertex[p]])
    chosen = positions[:found]
    return Hops(string.time[chosen], string.bond[chosen], string.vertex[chosen]), state


@_kernel
def sweep(
    table: VertexTable,
    bonds: np.ndarray,
    beta: float,
    occupation: np.ndarray,
    hops: Hops,
    string: String,
    loops: int,
    generator: np.random.Generator,
) -> tuple[Hops, String, int, int]:
    """One diagonal update and ``loops`` loops. Returns also the string's length and the visits."""
    seeds = generator.integers(0, 2**64 - 1, 4, dtype=np.uint64)
    state = (seeds[0], seeds[1], seeds[2], seeds[3])
    candidates = generator.poisson(beta * len(bonds) * table.largest_weight)
    needed = candidates + len(hops.time) + 1
    if needed > len(string.time):
        string = _allocate(needed + needed // 8)
    first = np.empty(len(occupation), np.uint32)
    length, state = _draw_diagonal(table, bonds, occupation, hops, string, candidates, state)
    _link(bonds, string, length, first)
    visited, state = _run_loops(table, string, length, loops, state)
    hops, state = _read_back(table, string, length, first, occupation, state)
    return hops, string, length, visited


def empty_string() -> String:
    """Work space that the first sweep replaces."""
    return _allocate(0)
