"""Which samples are independent: whole groups, or blocks of a chain that has no peers."""

import re
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from phaselens.interpret.memory import (
    MIN_TIMES,
    Memory,
    have_own_patterns,
    is_smooth,
    memory_of,
    probes,
    surely_differ,
)
from phaselens.physics.dataset import parameter_names
from phaselens.physics.inputs.base import InputKind
from phaselens.physics.inputs.views import is_sampled, on_cells

_MIN_RUN = 8  # with fewer samples to each value, a parameter is continuous
_FEW_CHAINS = 32  # in a phase; more are held out whole
_ENOUGH_INDEPENDENT = 16
_BLOCKS = 64  # in a phase, if the chains are long enough
_GAP, _BLOCK = 2.5, 8  # in autocorrelation times
# Groups that only say where samples were stored, and are cut however many they are.
_CONTAINERS = ("file", "part of the file", "step along the first axis")
_CLOCK = re.compile("time|steps?|sweeps?|iteration|draw|index", re.IGNORECASE)
_REALIZATION = re.compile("reali[sz]|disorder|instance", re.IGNORECASE)


class _Run(NamedTuple):
    rows: np.ndarray
    values: np.ndarray
    memory: Memory


@dataclass(frozen=True)
class Chains:
    """What is known of each row's dependence on others.

    Attributes
    ----------
    stratum
        One phase at one value of the parameters, numbered in their order.
    chain, place
        One group within one stratum, and the row's position in it.
    unit
        The independent unit: a group, or a block of a chain that was ``cut``.
    time
        The chain's autocorrelation time, or 1/2 where there is none or no need to measure it.
    """

    stratum: np.ndarray
    chain: np.ndarray
    place: np.ndarray
    unit: np.ndarray
    cut: np.ndarray
    time: np.ndarray
    doubt: str | None
    notes: tuple[str, ...]

    def apart(self, rows: np.ndarray, others: np.ndarray) -> np.ndarray:
        """The ``rows`` that are not close in time to any of the ``others``."""
        key = self.chain * 2 * len(self.chain) + self.place
        gap = np.minimum(_GAP * self.time, np.bincount(self.chain)[self.chain] / 8)
        taken = np.sort(key[others])
        after = np.searchsorted(taken, key[rows]).clip(max=len(taken) - 1)
        distance = np.minimum(*(np.abs(taken[n] - key[rows]) for n in (after, after - 1)))
        return rows[(distance > gap[rows]) | (self.time[rows] < 1)]


def find_chains(
    dataset: xr.Dataset,
    inputs: Any,
    label: np.ndarray,
    phases: list[str],
    kind: InputKind,
    grouped_by: str,
    shuffled: bool,
) -> Chains:
    """Cut the chains that are alone at their parameters, by how long they remember."""
    grid = partial(on_cells, kind)
    grouped = "group" in dataset
    group = _numbered(dataset["group"].to_numpy()) if grouped else label + 1
    stratum = _strata(dataset, label)
    chain = _numbered(group, stratum)
    place, length = (
        pd.Series(chain).groupby(chain).cumcount().to_numpy(),
        _over(chain, chain, "size"),
    )
    # Rows that take turns between parameters may be one run through them, and are cut together.
    takes_turns = np.count_nonzero(np.diff(chain)) > 2 * chain.max() and not shuffled
    piece = _numbered(group, label) if takes_turns else chain
    pieces = _over(piece, label, "nunique")

    stored = grouped_by in _CONTAINERS or not grouped
    divisible = stored or (is_sampled(kind) and not _REALIZATION.search(grouped_by))
    alone = _over(_over(group, stratum, "nunique"), group, "max") == 1
    few = (_over(group, label, "nunique") <= _FEW_CHAINS) | stored
    cut = alone & divisible & few & ((_over(length, piece, "max") >= _MIN_RUN) | (pieces == 1))
    watched = (cut | (divisible & (pieces < _ENOUGH_INDEPENDENT))) & (length >= _MIN_RUN)
    watched &= is_sampled(kind) and not shuffled
    if watched.any():
        watched &= ~_is_sweep(dataset, chain)

    time, total = np.full((2, len(label)), 0.5)
    short, doubt = np.zeros(len(label), bool), None
    if watched.any():
        rows = np.flatnonzero(watched)
        values = probes(inputs, rows, label, grid)
        members = pd.Series(rows).groupby(chain[rows]).indices.values()
        runs = [_Run(rows[own], values[own], memory_of(values[own])) for own in members]
        # A table of exact values along a sweep is smooth. On a lattice that could be dynamics.
        runs = [run for run in runs if kind.lattice or not is_smooth(run.values)]
        for own, _, memory in runs:
            time[own], total[own] = memory.time.max(), memory.total.max()
            short[own] = memory.short.any()
        doubt = _doubt(runs, label, phases)
    whole, rows = _over(short, piece, "max"), np.flatnonzero(cut & (label >= 0))
    if np.any(pieces[rows] > 1):
        patterned = have_own_patterns(inputs, rows, chain[rows], grid)
        whole[rows] |= _over(patterned, label[rows], "mean") > 0.5
    whole &= pieces > 1
    matters = cut | (_over(short, label, "mean") > 0.5)  # one of many whole chains changes nothing
    notes = _notes(chain, label >= 0, short & matters, cut & whole & ~_over(short, piece, "max"))
    cut &= ~whole

    # Where the parameters are known, a drift is no change of parameter, and blocks must span it.
    known = stratum.max() >= len(np.unique(label))
    most = np.minimum(_BLOCKS / pieces, length / (_BLOCK * total) if known else np.inf).clip(8)
    blocks = np.minimum(length / (_BLOCK * time), most)
    blocks = _over(4 * np.maximum(blocks // 4, 1).astype(int), piece, "min")
    whole_unit = group if grouped else piece
    unit = _numbered(cut, np.where(cut, piece, whole_unit), cut * (place * blocks // length))
    return Chains(stratum, chain, place, unit, cut, time, doubt, tuple(notes))


def _numbered(*keys: np.ndarray) -> np.ndarray:
    """A number for each combination of the keys, in their sorted order."""
    table = pd.DataFrame(dict(enumerate(keys)))
    return table.groupby(list(table), dropna=False).ngroup().to_numpy()


def _over(values: np.ndarray, keys: np.ndarray, how: str) -> np.ndarray:
    """For each row, a summary of the values that have its key."""
    return pd.Series(values).groupby(keys).transform(how).to_numpy().copy()


def _strata(dataset: xr.Dataset, label: np.ndarray) -> np.ndarray:
    stratum = _numbered(label)
    for name in ("measurement_basis", *parameter_names(dataset)):
        if name in dataset.coords:
            finer = _numbered(stratum, dataset[name].to_numpy())
            if np.median(np.bincount(finer)[finer[label >= 0]]) >= _MIN_RUN:
                stratum = finer
    return stratum


def _is_sweep(dataset: xr.Dataset, chain: np.ndarray) -> np.ndarray:
    """Whether a row's chain steps through a parameter, which then explains any slow change."""
    sweeps = np.zeros(len(chain), bool)
    for name in parameter_names(dataset):
        if not _CLOCK.fullmatch(name):
            ranks = pd.Series(dataset[name].to_numpy()).groupby(chain).rank()
            steps = ranks.groupby(chain).diff().abs().groupby(chain).transform("mean")
            varies = _over(ranks.to_numpy(), chain, "nunique") >= _MIN_RUN / 2
            sweeps |= varies & (steps < ranks.groupby(chain).transform("std") / 2).to_numpy()
    return sweeps


def _doubt(runs: list[_Run], label: np.ndarray, phases: list[str]) -> str | None:
    """Slow chains differ by themselves. With few of them, the phases must differ by more."""
    by_phase = [[run for run in runs if label[run.rows[0]] == k] for k in range(len(phases))]
    slow = [[run for run in own if run.memory.short.any()] for own in by_phase]

    def independent(k: int) -> float:
        counts = [1 if m.short.any() else len(r) / (2 * m.time.max()) for r, _, m in by_phase[k]]
        return sum(counts) + np.sum(label == k) - sum(len(run.rows) for run in by_phase[k])

    def evidence(k: int, all_slow: bool) -> tuple[np.ndarray, np.ndarray]:
        # Where no chain shows a probe's full spread, one that looks fast may only be frozen.
        counts = [
            np.where(m.short | (all_slow and m.short.any()), 1, len(rows) / (2 * m.total))
            for rows, _, m in by_phase[k]
        ]
        return np.vstack([run.values for run in by_phase[k]]), np.sum(counts, axis=0)

    for pair in combinations(range(len(phases)), 2):
        thin = [k for k in pair if slow[k] and independent(k) < _ENOUGH_INDEPENDENT]
        measured, all_slow = (all(each[k] for k in pair) for each in (by_phase, slow))
        if thin and not (measured and surely_differ(*(evidence(k, all_slow) for k in pair))):
            rows, _, memory = slow[thin[0]][0]
            return (
                f"A chain of phase {phases[thin[0]]} is too short: its {len(rows):,} samples have"
                f" an autocorrelation time of at least {memory.time.max():.0f}, and a chain needs"
                f" {MIN_TIMES} such times. Two slow chains differ even in one phase, so run longer"
                " chains, or more of them."
            )
    return None


def _notes(
    chain: np.ndarray, labelled: np.ndarray, short: np.ndarray, patterned: np.ndarray
) -> list[str]:
    total, notes = len(set(chain[labelled])), []
    if count := len(set(chain[labelled & short])):
        notes.append(
            f"{count} of the {total} labelled chains span fewer than {MIN_TIMES} autocorrelation"
            " times. Each was held out or trained on whole, unless it is its phase's only chain,"
            " in which case the accuracy may be too high."
        )
    if count := len(set(chain[labelled & patterned])):
        notes.append(
            f"{count} of the {total} labelled groups were held out or trained on whole, since a"
            " model could know them by patterns of their own. Not every parameter value is tested."
        )
    return notes
