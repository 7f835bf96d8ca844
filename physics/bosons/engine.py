"""The directed-loop stochastic series expansion, for any bond table and vertex table.

The n operators of a string sit at n ordered, uniformly random imaginary times. Given the times of
the hops, the diagonal operators are a Poisson process, which every sweep draws afresh. So the
string has no cut-off, no empty slots and nothing to adapt; its arrays grow when they must.

Array indices are unsigned throughout, which spares numba its check for negative ones.
"""

from typing import NamedTuple

import numba
import numpy as np
from numba import uint64 as u64

from phaselens.physics.bosons.vertices import VertexTable
from phaselens.physics.compiled import compiled
from phaselens.physics.simd import prefetch

_kernel = compiled(error_model="numpy")
_inline = numba.njit(inline="always")
_NONE = 0xFFFFFFFF

Random = tuple[np.uint64, np.uint64, np.uint64, np.uint64]


class Bonds(NamedTuple):
    """The lattice, as the engine needs it."""

    ends: np.ndarray  # bond b joins the sites ends[2 b] and ends[2 b + 1]
    direction: np.ndarray  # (bond,)
    steps: np.ndarray  # (direction,): x + iy from the first end to the second, over the size


class Hops(NamedTuple):
    """The off-diagonal operators in order of time. With the first slice they fix a sample."""

    time: np.ndarray  # as a fraction of β
    bond: np.ndarray
    vertex: np.ndarray


class String(NamedTuple):
    """Work space for all the operators of one sweep.

    Loops wander in space as well as in time. So for them each operator has a ``place``, by site
    and then by time, which keeps their next steps in the cache. Leg l of the operator at place p
    is ``link[4 p + l]``.
    """

    bond: np.ndarray  # by time
    drawn: np.ndarray  # by time: the vertex before the loops
    place: np.ndarray  # by time
    vertex: np.ndarray  # by place
    direction: np.ndarray  # by place
    link: np.ndarray


@_inline
def _next(state: Random) -> tuple[Random, np.int64]:
    """53 random bits from xoshiro256+ (Blackman and Vigna), whose state stays in registers."""
    a, b, c, d = state
    bits = numba.int64((a + d) >> u64(11))
    shifted = b << u64(17)
    c ^= a
    d ^= b
    return (a ^ d, b ^ c, c ^ shifted, (d << u64(45)) | (d >> u64(19))), bits


@_inline
def _uniform(state: Random) -> tuple[Random, float]:
    state, bits = _next(state)
    return state, (bits + 0.5) * 2.0**-53


@_inline
def _square(winding: complex) -> float:
    """W², which is a whole number on both lattices."""
    return np.rint(winding.real**2 + winding.imag**2)


@_kernel
def allocate(size: int) -> String:
    """Work space for ``size`` operators, and one more whose legs take stray writes."""
    return String(
        np.empty(size, np.uint32),
        np.empty(size, np.uint16),
        np.empty(size, np.uint32),
        np.empty(size, np.uint16),
        np.empty(size, np.uint8),
        np.empty(4 * size + 4, np.uint32),
    )


@_kernel
def _draw_diagonal(
    table: VertexTable,
    ends: np.ndarray,
    rate: float,
    occupation: np.ndarray,
    hops: Hops,
    string: String,
    state: Random,
) -> tuple[int, Random]:
    """Write the hops and new diagonal operators into the string. Returns its length.

    Candidates arrive at the ``rate`` of the largest weight, and are thinned to each bond's own.
    """
    bond, vertex = string.bond, string.drawn
    diagonal, acceptance = table.diagonal, table.acceptance
    bond_count, room = len(ends) // 2, u64(len(bond) - len(hops.time))
    length, before = u64(0), 0.0
    for h in range(len(hops.time) + 1):
        now = hops.time[h] if h < len(hops.time) else 1.0
        expected, before = rate * (now - before), now
        while expected > 0:
            # A product of uniform numbers adds up exponential gaps without a logarithm.
            state, u = _uniform(state)
            budget = np.exp(min(expected, 500.0)) * u
            expected -= 500.0
            while budget > 1 and length < room + u64(h):
                state, bits = _next(state)
                pick = bits * (bond_count * 2.0**-53)
                b = min(int(pick), bond_count - 1)
                pair = u64(16) * occupation[ends[u64(2 * b)]] + occupation[ends[u64(2 * b + 1)]]
                # Write first and count after: the branch would be unpredictable.
                bond[length], vertex[length] = b, diagonal[pair]
                length += u64(pick - b < acceptance[pair])
                state, u = _uniform(state)
                budget *= u
            if budget > 1:
                raise RuntimeError("The operator string outgrew its arrays.")
        if h < len(hops.time):
            b, v = hops.bond[h], hops.vertex[h]
            bond[length], vertex[length] = b, v
            occupation[ends[2 * b]], occupation[ends[2 * b + 1]] = (
                table.legs[v, 2],
                table.legs[v, 3],
            )
            length += u64(1)
    return int(length), state


@_kernel
def _link(bonds: Bonds, string: String, length: int, first: np.ndarray) -> None:
    """Place the operators, join each leg to the next on its site, and note each site's first."""
    link, ends = string.link, bonds.ends
    spare = len(link) - 1
    last = np.full(len(first), spare, np.uint32)
    first[:] = _NONE
    counts = np.zeros(len(first), np.uint32)
    for k in range(u64(length)):
        counts[ends[u64(2) * string.bond[k]]] += 1
    free = (np.cumsum(counts) - counts).astype(np.uint32)
    for k in range(u64(length)):
        b = string.bond[k]
        p = u64(free[ends[u64(2) * b]])
        free[ends[u64(2) * b]] = p + u64(1)
        string.place[k], string.vertex[p] = p, string.drawn[k]
        string.direction[p] = bonds.direction[b]
        prefetch(link, u64(4) * p + u64(16))
        for end in range(2):
            site, leg = ends[u64(2) * b + u64(end)], u64(4) * p + u64(end)
            previous = last[site]
            if previous == spare:
                first[site] = leg
            link[leg], link[previous], last[site] = previous, leg, leg + u64(2)
    for site in range(len(first)):
        if first[site] != _NONE:
            link[first[site]], link[last[site]] = last[site], first[site]


@_kernel
def _run_loops(
    table: VertexTable,
    steps: np.ndarray,
    string: String,
    length: int,
    loops: int,
    winding: complex,
    state: Random,
) -> tuple[int, float]:
    """Returns the number of vertices visited, and the mean of W² after each loop.

    A loop is never cut short.
    """
    vertex, link, link_pairs = string.vertex, string.link, string.link.view(np.uint64)
    thresholds, outcomes = table.thresholds.ravel(), table.outcomes.ravel()
    visited, mean_square = 0, _square(winding)
    for loop in range(loops if length else 0):
        state, bits = _next(state)
        pick = u64(bits) % u64(8 * length)
        leg = u64(4) * string.place[pick >> u64(3)] + (pick >> u64(1) & u64(3))
        lowers = (pick & u64(1)) << u64(2)
        n = numba.int64(table.legs[vertex[leg >> u64(2)], leg & u64(3)])
        # The pair b+ b is born with its squared matrix element, so that it may always die.
        element = n if lowers else n + 1
        state, u = _uniform(state)
        if element > table.max_occupation or u * table.max_occupation > element:
            continue
        start, behind, moved = leg, u64(link[leg]), 0j
        # Adding a boson forwards in time moves charge as removing one backwards does.
        charge = 1.0 if (lowers == 0) == (leg & u64(2) == 0) else -1.0
        while True:
            p = leg >> u64(2)
            # Each step waits on the last, so fetch all four links before the exit is known.
            lower_links, upper_links = link_pairs[u64(2) * p], link_pairs[u64(2) * p + u64(1)]
            for ahead in (6, -6):
                prefetch(link, numba.int64(leg) + 4 * ahead)
                prefetch(vertex, numba.int64(p) + 3 * ahead)
            move = u64(32) * vertex[p] + u64(4) * (lowers + (leg & u64(3)))
            state, bits = _next(state)
            upper = u64(bits >= thresholds[move + u64(1)])
            odd = u64(bits >= thresholds[move]) ^ upper ^ u64(bits >= thresholds[move + u64(2)])
            exit_leg = u64(2) * upper + odd
            outcome = outcomes[move + exit_leg]
            vertex[p], lowers = outcome >> u64(3), outcome & u64(4)
            leaving = u64(4) * p + exit_leg
            visited += 1
            step, across = steps[string.direction[p]], numba.int64(odd - (leg & u64(1)))
            moved += complex(step.real * across, step.imag * across)
            if leaving == start or leaving == behind:  # noqa: SIM109
                break
            links = lower_links ^ ((lower_links ^ upper_links) & (u64(0) - upper))
            leg = (links >> (odd << u64(5))) & u64(_NONE)
        if _square(moved) > 0.5:  # else it is zero, but for rounding
            before, winding = _square(winding), winding + charge * moved
            mean_square += (_square(winding) - before) * (loops - loop) / loops
    return visited, mean_square


@_kernel
def _read_back(
    table: VertexTable,
    string: String,
    length: int,
    first: np.ndarray,
    occupation: np.ndarray,
    generator: np.random.Generator,
) -> Hops:
    """Update the first slice, and collect the hops at freshly drawn times."""
    for site in range(len(first)):
        leg = first[site]
        if leg != _NONE:
            occupation[site] = table.legs[string.vertex[leg >> 2], leg & 3]
        else:
            occupation[site] = int(generator.random() * (table.max_occupation + 1))
    positions, found, vertex, place = string.link, u64(0), string.vertex, string.place
    for k in range(u64(length)):
        positions[found] = k
        found += u64(vertex[place[k]] >= table.first_hop)
    hops = Hops(np.empty(found), np.empty(found, np.uint32), np.empty(found, np.uint16))
    total, previous = 0.0, -1
    for h in range(found):
        position = numba.int64(positions[h])
        total += generator.standard_gamma(float(position - previous))
        hops.time[h], hops.bond[h] = total, string.bond[position]
        hops.vertex[h] = vertex[place[position]]
        previous = position
    total += generator.standard_gamma(float(length - previous))
    for h in range(found):
        hops.time[h] /= total
    return hops


@_kernel
def sweep(
    table: VertexTable,
    bonds: Bonds,
    beta: float,
    occupation: np.ndarray,
    hops: Hops,
    string: String,
    loops: int,
    winding: complex,
    generator: np.random.Generator,
) -> tuple[Hops, String, int, int, float]:
    """One diagonal update and ``loops`` loops, from hops whose winding is x + iy.

    Returns also the string's length, the visits, and the mean of W² over the loops.
    """
    state = (_word(generator), _word(generator), _word(generator), _word(generator))
    rate = beta * len(bonds.direction) * table.largest_weight
    # A Poisson count passes this bound less than once in 1e30 sweeps.
    needed = len(hops.time) + int(rate + 12 * np.sqrt(rate)) + 100
    if needed > len(string.bond):
        string = allocate(needed + needed // 16)
    first = np.empty(len(occupation), np.uint32)
    length, state = _draw_diagonal(table, bonds.ends, rate, occupation, hops, string, state)
    _link(bonds, string, length, first)
    visited, mean_square = _run_loops(table, bonds.steps, string, length, loops, winding, state)
    hops = _read_back(table, string, length, first, occupation, generator)
    return hops, string, length, visited, mean_square


@_kernel
def _word(generator: np.random.Generator) -> np.uint64:
    return u64(generator.random() * 2.0**32) << u64(32) | u64(generator.random() * 2.0**32)
