"""What the benchmarks share."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike


def _by(
    clock: Callable[[], float], function: Any, /, *args: Any, **kwargs: Any
) -> tuple[float, Any]:
    start = clock()
    result = function(*args, **kwargs)
    return clock() - start, result


# The seconds that one call takes, in CPU time or on the wall clock, and its result.
timed, wall = partial(_by, time.process_time), partial(_by, time.perf_counter)


def row(*cells: object) -> None:
    """Print a row of a Markdown table."""
    text = (f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells)
    print("|", " | ".join(text), "|", flush=True)


def header(*cells: str) -> None:
    """Print the head of a Markdown table."""
    print()
    row(*cells)
    row(*["---"] * len(cells))


def ratio(theirs: ArrayLike, ours: ArrayLike) -> str:
    """The ratio of the total times, and its range over the pairs of runs."""
    each = np.divide(theirs, ours)
    return f"{np.sum(theirs) / np.sum(ours):.1f}x ({each.min():.1f} to {each.max():.1f})"
