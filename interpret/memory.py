"""How long a run of samples remembers its past, measured on a few numbers per sample."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
from scipy.special import stdtrit
from scipy.stats import rankdata
from sklearn.utils.extmath import randomized_svd

from phaselens.physics.autocorrelation import autocorrelation, integrated_time
from phaselens.physics.dataset import batches

Grid = Callable[[np.ndarray], np.ndarray]  # from samples to floats of shape (sample, ..., channel)
MIN_TIMES = 16  # a run of fewer autocorrelation times is too short
_CHOSEN = 3  # the last probes, whose directions depend on the data


class Memory(NamedTuple):
    """For each probe: the ``time`` of its dynamics, and the ``total`` that includes any drift."""

    time: np.ndarray
    total: np.ndarray
    short: np.ndarray


def small_batches(inputs: Any, rows: np.ndarray) -> Iterator[np.ndarray]:
    """Rows in parts that stay in the processor's cache."""
    for block in batches(inputs, rows):
        yield from np.array_split(block, min(len(block), -(-block.size // 2**16)))


def probes(inputs: Any, rows: np.ndarray, label: np.ndarray, grid: Grid) -> np.ndarray:
    """Numbers that are slow if anything is, of shape (row, probe).

    They are the mean, its square, the variance, the neighbour products, the two principal
    components and the direction in which the phases' means differ most.
    """
    size = int(np.prod(inputs.shape[1:]))
    # By a random choice, since evenly spaced rows could all be of one phase.
    some = np.sort(np.random.default_rng(0).permutation(rows)[: np.clip(2**21 // size, 32, 2000)])
    flat = grid(np.asarray(inputs[some])).reshape(len(some), -1)
    flat = flat - flat.mean(axis=0)
    means = np.array([flat[label[some] == k].mean(axis=0) for k in np.unique(label[some])])
    directions = np.zeros((_CHOSEN, flat.shape[1]))
    leading = randomized_svd(flat, 2, n_iter=2, random_state=0)[2]
    directions[: len(leading)], directions[-1] = leading, means[np.square(means).sum(1).argmax()]

    def measure(field: np.ndarray) -> np.ndarray:
        count, axes = len(field), range(1, field.ndim - 1)
        values, mean = field.reshape(count, -1), field.mean(axis=tuple(axes))
        shifted = [values, *(np.roll(field, 1, axis).reshape(count, -1) for axis in axes)]
        products = [np.einsum("ij,ij->i", values, other) for other in shifted]
        return np.column_stack(
            [mean[:, 0], np.square(mean).sum(1), *products, values @ directions.T]
        )

    return np.vstack([measure(grid(block)) for block in small_batches(inputs, rows)])


def memory_of(series: np.ndarray) -> Memory:
    """The memory of one run, from its probes in order, of shape (sample, probe)."""
    length, rho = len(series), autocorrelation(series)
    lags = rho[1:9]
    clear = (lags[0] > 3 / np.sqrt(length)) | (lags.mean(axis=0) > 3 / np.sqrt(8 * length))
    total = np.where(clear, integrated_time(rho), 0.5)
    settled = _settling_lag(rankdata(series, axis=0)) if clear.any() else np.ones(len(total))
    time = np.minimum(total, np.where(settled > 1, settled, 0.5))
    return Memory(time, total, np.isinf(settled) & clear & (length < MIN_TIMES * total))


def _settling_lag(ranks: np.ndarray) -> np.ndarray:
    """The first lag from which samples drift no further apart, or infinity.

    This tells a chain from independent samples whose mean moves, as when they are sorted by a
    temperature that is not recorded: those are as far from their neighbour as from the fourth next.
    """
    lags = 2 ** np.arange(max(int(np.log2(len(ranks) / 8)), 2) + 1)
    apart = np.array([np.abs(ranks[lag:] - ranks[:-lag]).mean(axis=0) for lag in lags])
    level = apart[2:] <= 1.15 * apart[:-2]
    return np.where(level.any(axis=0), lags[level.argmax(axis=0)], np.inf)


def is_smooth(series: np.ndarray) -> bool:
    """Whether each step goes on as the last one did, which a Markov chain's steps do not."""
    steps = np.diff(series[:, -_CHOSEN:], axis=0)
    return bool(np.median(np.abs(np.diff(steps, axis=0))) < 0.3 * np.median(np.abs(steps)))


def surely_differ(*sets: tuple[np.ndarray, np.ndarray]) -> bool:
    """Whether two sets of probes differ. Each comes with its numbers of independent samples."""
    sides, counts = zip(*sets, strict=True)
    degrees = counts[0] + counts[1] - 2
    spread = np.maximum(*(side.std(axis=0) for side in sides))
    error = spread * np.sqrt(1 / counts[0] + 1 / counts[1]) + 1e-9 * np.abs(sides[0]).max(axis=0)
    gap = np.abs(sides[0].mean(axis=0) - sides[1].mean(axis=0))
    sure = (degrees >= 2) & (gap > -stdtrit(degrees.clip(2), 1e-4) * error)
    return bool(sure[:-_CHOSEN].any())


def have_own_patterns(inputs: Any, rows: np.ndarray, run: np.ndarray, grid: Grid) -> np.ndarray:
    """For each row, whether its run keeps a pattern that no other run has, as a glass does.

    A model could know such a run by its pattern, so its two ends are not independent.
    """
    _, run, sizes = np.unique(run, return_inverse=True, return_counts=True)
    middles = np.array([np.median(rows[run == each]) for each in range(len(sizes))])
    half = 2 * run + (rows > middles[run])
    sums: Any = 0
    power, start = np.zeros(len(sizes)), 0
    for block in batches(inputs, rows):
        field, own = grid(block), slice(start, start := start + len(block))
        field = field - field.mean(axis=tuple(range(1, field.ndim - 1)), keepdims=True)
        flat, index = field.reshape(len(block), -1), np.arange(len(block))
        member = scipy.sparse.csr_array(
            (2 / sizes[run[own]], (half[own], index)), shape=(2 * len(sizes), len(block))
        )
        sums = sums + member @ flat
        power += np.bincount(run[own], np.einsum("ij,ij->i", flat, flat), len(sizes)) / sizes
    halves = sums.reshape(len(sizes), 2, -1)
    means = halves.mean(axis=1)
    likeness = np.abs(means @ means.T) / np.linalg.norm(means, axis=1).clip(1e-300)
    np.fill_diagonal(likeness, -1)
    kept = np.zeros(len(sizes))
    for each, ends in enumerate(halves):
        others = means[np.argsort(-likeness[each])[: min(3, len(sizes) - 1)]].T
        first, second = ends - (others @ np.linalg.lstsq(others, ends.T)[0]).T
        kept[each] = first @ second
    noise = (2 + 10 / np.sqrt(means.shape[1])) / sizes
    return (kept > np.maximum(noise, 0.02) * power + 1e-300)[run]
