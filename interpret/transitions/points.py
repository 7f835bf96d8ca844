"""Means at each point of a scan, with replicas that allow for groups and for slow chains."""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.optimize import isotonic_regression

from phaselens.interpret.estimates import REPLICAS

MAX_POINTS = 120  # a parameter with more values than this is binned
_BINS = 30
_FEW_GROUPS = 16  # below this, the groups at a point are too few to show their own scatter
_BLOCKS = 32
_POOLED_FREEDOM = 12
_MAX_UNITS = 4000


def point_means(
    values: np.ndarray,
    point: np.ndarray,
    groups: np.ndarray,
    rng: np.random.Generator,
    series: np.ndarray | None = None,
) -> np.ndarray:
    """The mean of ``values`` (sample, column) at each point, as (replica, point, column).

    ``point`` numbers the points from 0, with neighbours in order. Replica 0 is the data, and the
    others give each group a random weight, the same at every point that it visits. A point with
    few groups weighs runs of samples instead, as unevenly as the memory of ``series`` calls for;
    by default that is the first column.
    """
    table = pd.DataFrame({"point": point, "group": pd.factorize(groups)[0]})
    chains = table.groupby("point")["group"].nunique().to_numpy()
    few = chains[point] < _FEW_GROUPS
    by_chain = table.groupby(["point", "group"])["group"]
    progress = (by_chain.cumcount() / by_chain.transform("size")).to_numpy()
    table["block"] = np.where(few, progress * (_BLOCKS // chains[point]), 0).astype(int)
    table["owner"] = np.where(few, point, -1)
    # Merging groups at random loses nothing, and bounds the work.
    merged = rng.permutation(table["group"].max() + 1)[table["group"]] % _MAX_UNITS
    unit = table.groupby(["owner", np.where(few, table["group"], merged), "block"]).ngroup()

    # With weights of gamma shape k on n units, the mean scatters as if there were n k + 1.
    units = unit.groupby(point).nunique().to_numpy()
    independent = units - 1.0
    if few.any():
        table["series"] = values[:, 0] if series is None else series
        table["part"] = (progress * -(-3 // chains[point])).astype(int)
        found = _independent_blocks(table[few]).reindex(range(len(units))).to_numpy()
        independent = np.fmin(independent, found - 2 * (chains < 3))
    shape = pd.Series(((independent - 1).clip(min=0.5) / units)[point]).groupby(unit).mean()
    weights = np.vstack([np.ones(len(shape)), rng.gamma(shape, size=(REPLICAS, len(shape)))]).T

    def total(column: np.ndarray) -> np.ndarray:
        return (sparse.csr_array((column, (point, unit))) @ weights).T

    count = total(np.ones(len(point)))
    return np.stack([total(column) / count for column in values.T], axis=-1)


def _independent_blocks(table: pd.DataFrame) -> pd.Series:
    """How many independent blocks each point amounts to, by the scatter of its longest parts.

    The parts are the chains, or pieces of them where there are under three. One point has too
    few parts to trust a small scatter, so it counts as no better than its neighbours.
    """
    blocks, parts = (
        table.groupby(["point", "group", key])["series"].mean().groupby("point")
        for key in ("block", "part")
    )
    spread = blocks.var(ddof=0)
    share = (parts.var() / parts.size() / spread)[spread > 1e-24 * blocks.mean() ** 2].dropna()
    if share.empty:
        return share
    reach = int(np.ceil(_POOLED_FREEDOM / (parts.size().median() - 1) / 2))
    pooled = share.rolling(2 * reach + 1, center=True, min_periods=1).mean()
    return 1 / np.maximum((share + pooled) / 2, pooled).clip(lower=1e-9)


def binned(values: np.ndarray) -> np.ndarray:
    """The values themselves or, if there are too many to be a grid, the means of their bins."""
    if len(np.unique(values)) <= MAX_POINTS:
        return values
    bins = pd.cut(values, _BINS, labels=False)
    return pd.Series(values).groupby(bins).transform("mean").to_numpy()


def zeros_of(x: np.ndarray, rising: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """Where a monotone fit to each row of ``rising`` (replica, point) passes zero."""
    fits = (isotonic_regression(row, weights=weights).x for row in rising)
    # Approach from both sides, in case the fit lies flat at zero.
    return np.array([np.interp([-1e-12, 1e-12], fit, x).mean() for fit in fits])


def blurred(x: np.ndarray, steps: np.ndarray, found: np.ndarray) -> np.ndarray:
    """Replicas of a place on a curve from 0 to 1, with the doubt that the grid leaves added.

    The steeper the step between two points, the less a straight line says about the place. A
    whole step may be anywhere between them.
    """
    after = int(np.clip(np.searchsorted(x, found[0]), 1, len(x) - 1))
    width = (x[after] - x[after - 1]) * min(abs(steps[after] - steps[after - 1]), 1) ** 2
    shifts = np.random.default_rng(len(x)).permutation(np.linspace(-0.5, 0.5, len(found) - 1))
    return found + width * np.append(0, shifts)
