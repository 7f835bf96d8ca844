"""A paper's numbers and claims beside ours, and the tests that decide whether they agree."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from phaselens.interpret import Estimate
from phaselens.interpret.estimates import with_error


class Claim(NamedTuple):
    """One row of the table.

    ``agrees`` is computed from our numbers, and is None where the paper claims nothing. ``why`` is
    a reason computed from the run, and ``guess`` one that was not tested. Neither follows a yes.
    """

    subject: str
    paper: str
    ours: str
    samples: str
    agrees: bool | None
    why: str = ""
    guess: str = ""

    @property
    def verdict(self) -> str:
        """The table's last column."""
        if self.agrees:
            return "yes"
        opening = "Not a claim." if self.agrees is None else "**No.**"
        return " ".join(
            filter(None, [opening, self.why, self.guess and f"*A guess:* {self.guess}"])
        )


def falls(values: ArrayLike, errors: ArrayLike) -> bool:
    """Whether a series ends lower than it starts and nowhere rises, each by two errors.

    Examples
    --------
    >>> falls([3, 2, 1], [0.1] * 3), falls([3, 1, 2], [0.1] * 3)
    (True, False)
    """
    series, spread = np.asarray(values, float), np.asarray(errors, float)
    rise, margin = series - series[:, None], 2 * np.hypot(spread, spread[:, None])
    return bool(rise[0, -1] < -margin[0, -1] and np.all(np.triu(rise - margin) <= 0))


def vanishes(value: Any, error: Any, resolution: float) -> Any:
    """Where a value is within two errors of 0, and those errors could show ``resolution``."""
    return (abs(value) <= 2 * error) & (2 * error <= resolution)


def listed(values: ArrayLike, errors: ArrayLike) -> str:
    """Values with their errors, in a row."""
    return ", ".join(map(with_error, np.ravel(values), np.ravel(errors)))


def over_seeds(table: xr.Dataset, *names: str) -> xr.Dataset:
    """The means over ``seed``, with the seeds' scatter added to the errors from the samples.

    The seeds share their samples, so that part of the error does not shrink with their number.
    """
    means = table.mean("seed", skipna=False, keep_attrs=True)
    for name in names:
        error = "error" if name == "probability" else f"{name}_error"
        scatter = table[name].var("seed", skipna=False) / max(table.sizes["seed"] - 1, 1)
        means[error] = np.sqrt(means[error] ** 2 + scatter)
    return means


def stacked(tables: Mapping[Any, xr.Dataset], dim: str) -> xr.Dataset:
    """Join some results along a new dimension, labelled by their keys."""
    return xr.concat(list(tables.values()), xr.DataArray(list(tables), dims=dim), join="outer")


def estimates(values: Mapping[Any, Estimate], dim: str) -> xr.DataArray:
    """Label some estimates along a dimension."""
    labels = [(dim, list(values)), ("estimate", list(Estimate._fields))]
    return xr.DataArray(np.array(list(values.values())), labels)


def accuracy_claim(
    subject: str, published: ArrayLike, ours: xr.DataArray, samples: str, **reasons: str
) -> Claim:
    """Accuracies agree if every pair's 95% intervals meet; the paper's is that of 4,500 samples."""
    theirs, rows = np.ravel(published), ours.transpose(..., "estimate").to_numpy().reshape(-1, 3)
    margin = 1.96 * np.sqrt(theirs * (1 - theirs) / 4500)
    too_low, too_high = rows[:, 2] + margin < theirs, rows[:, 1] - margin > theirs
    if too_high.any() and not too_low.any():
        reasons["why"] = f"Ours is higher. {reasons.get('why', '')}".strip()
    return Claim(
        subject,
        ", ".join(f"{value:.2%}" for value in theirs),
        ", ".join(f"{Estimate(*row):.2%}" for row in rows),
        samples,
        bool(np.isfinite(rows).all() and not np.any(too_low | too_high)),
        **reasons,
    )


def comparison_table(claims: Mapping[int, Iterable[Claim]]) -> str:
    """A Markdown table of each figure's claims."""
    rows = [("Figure", "Subject", "The paper", "Ours", "Samples", "Agree?"), ("---",) * 6]
    rows += [
        (str(number), *claim[:4], claim.verdict) for number, own in claims.items() for claim in own
    ]
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)
