"""Data collapse: lay the curves of several sizes on one, and read off where and how they scale."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike
from scipy.optimize import least_squares
from scipy.stats import chi2

from phaselens.interpret.estimates import REPLICAS, Estimate

# How each form stretches the distance from the critical point, for a size relative to the
# smallest. The second is ln²(L / L₀), written so that it starts to rise like the first.
FORMS: dict[str, Callable[[np.ndarray, float], np.ndarray]] = {
    "power law": lambda size, rate: size**rate,
    "BKT": lambda size, rate: (1 + rate / 2 * np.log(size)) ** 2,
}
_RATES = (0.1, 5.0)
_RANGES = 3  # the widest that fit, for each smallest size
_SHRINK = 0.75
_ACCEPTED = 0.02  # the chance of a χ² as large, below which a range does not fit
_FLOOR = 0.002  # of an observable's span; no scaling form is truer than this at finite size


class UnresolvedError(ValueError):
    """The points are too few, or too far apart, to show the shape of the curves."""


@dataclass(frozen=True)
class Collapse:
    """The best y(x, L) = L^power f((x - critical_point) L^(1/nu)), with a smooth unknown f.

    The intervals hold the statistical error and the spread over the ``fits``, which differ in
    range, in the smallest size and in whether they allow a correction in 1/L. ``quality`` is χ²
    per degree of freedom, and about 1 where the curves collapse. ``points`` has
    ``scaled_parameter``, ``scaled_value`` and ``scaled_error``, and marks those that were ``used``.
    In the "BKT" ``form``, ln²(L / L₀) stands for L^(1/nu), and ``nu`` is None.
    """

    form: str
    critical_point: Estimate
    nu: Estimate | None
    power: Estimate | None
    quality: float
    fits: int
    points: xr.Dataset

    def __repr__(self) -> str:
        named = {"critical point": self.critical_point, "ν": self.nu, "power": self.power}
        listed = ", ".join(f"{name} {value!r}" for name, value in named.items() if value)
        return f"Collapse with the {self.form} form: {listed}; quality {self.how_good}"

    @property
    def how_good(self) -> str:
        """The quality, and on how many points. Any curves collapse over a short enough range."""
        used = self.points["used"]
        return f"{self.quality:.2g} on {int(used.sum())} of {used.size} points"


class _Fit(NamedTuple):
    replicas: np.ndarray  # (replica, [critical point, rate, power])
    quality: float
    chance: float
    used: np.ndarray


def collapse(
    parameter: ArrayLike,
    size: ArrayLike,
    value: ArrayLike,
    error: ArrayLike,
    *,
    power: float | None = 0.0,
    form: str = "power law",
    seed: int = 0,
) -> Collapse:
    """Collapse any observable, given its ``value`` and standard ``error`` at each point and size.

    The four arrays broadcast against each other, and NaN values are left out. The observable
    grows as L^``power`` at the critical point: 0 for Binder's ratio, -β/ν for an order parameter
    and γ/ν for a susceptibility. With None that is fitted too, and the values must be positive.
    Curves with no transition can collapse too, so ask :func:`finite_size_scaling` first.

    Examples
    --------
    >>> T, L = np.linspace(1.8, 2.2, 21), np.array([[8], [16], [32]])
    >>> found = collapse(T, L, np.tanh((T - 2) * L**1.25 / 10), 0.01)
    >>> round(found.critical_point.value, 2), round(found.nu.value, 2)
    (2.0, 0.8)
    """
    if form not in FORMS:
        raise ValueError(f"form must be one of {', '.join(FORMS)}, not {form!r}.")
    table = np.array(np.broadcast_arrays(parameter, size, value, error), float).reshape(4, -1)
    x, sizes, y, sigma = table[:, ~np.isnan(table[2])]
    if not (np.isfinite([x, sizes, y, sigma]).all() and (sigma > 0).all() and (sizes > 0).all()):
        raise ValueError("A collapse needs finite numbers, with every size and error above 0.")
    if power is None and (y <= 0).any():
        raise ValueError("To fit the power, every value must be positive. Give it as power=.")
    scale = sizes ** (power or 0.0)
    y, sigma = (np.log(y), sigma / y) if power is None else (y / scale, sigma / scale)
    noise = np.random.default_rng(seed).standard_normal((REPLICAS, len(y)))
    replicas = np.vstack([y, y + sigma * noise])
    return collapse_replicas(x, sizes, [replicas], power is None, form)


def collapse_replicas(
    x: np.ndarray,
    sizes: np.ndarray,
    observables: Sequence[np.ndarray],
    fit_power: bool,
    form: str = "power law",
) -> Collapse:
    """Collapse several observables at once. Each is (replica, point), with the data in row 0.

    With ``fit_power`` the last is the logarithm of one that grows as a power of L. The others do
    not grow. The result's ``points`` are those of the first.
    """
    distinct = np.unique(sizes)
    if len(distinct) < 2:
        raise ValueError(f"A collapse needs at least two sizes, not {len(distinct)}.")
    plain, corrected = (
        _Problem(x, sizes, np.array(observables), fit_power, form, each) for each in (False, True)
    )
    start = plain.start()
    smallest = [distinct[0], *(size for size in distinct[1:3] if 2 * size <= distinct[-1])]
    fits = [fit for least in smallest for fit in plain.ranges(start, sizes >= least)]
    if not fits:
        raise UnresolvedError(
            "A collapse needs at least three points of each size where the curves change, and a "
            "critical point inside their range. Add points closer together, on both sides of it."
        )
    fits = [fit for fit in fits if fit.chance > _ACCEPTED] or fits
    # Corrections to scaling shift a fit long before they spoil it, so half the weight allows them.
    others = corrected.ranges(start, sizes > 0) if len(distinct) > 2 else []
    families = [np.array([fit.replicas for fit in own]) for own in (fits, others) if own]
    # Within each half a fit counts by its precision, so that a wild one cannot drown the others.
    precisions = [1 / family[:, 1:].std(axis=1).clip(min=1e-300) for family in families]
    weights = np.vstack([each / each.sum(axis=0) for each in precisions]) / len(families)
    replicas = np.vstack(families)
    mean = np.einsum("fp,frp->rp", weights, replicas)
    choices = np.sum(weights * (replicas[:, 0] - mean[0]) ** 2, axis=0)
    half = 1.96 * np.sqrt(mean[1:].var(axis=0) + choices)
    point, rate, power = (
        Estimate(*map(float, (centre, centre - width, centre + width)))
        for centre, width in zip(mean[0], half, strict=True)
    )
    nu = Estimate(1 / rate.value, 1 / rate.high, 1 / rate.low if rate.low > 0 else np.inf)
    value, error = plain.y[0, 0], plain.sigma[0]
    if fit_power and len(observables) == 1:
        value = np.exp(value) / sizes**power.value
        error = error * value
    stretch = FORMS[form](sizes / (distinct[0] if form == "BKT" else 1), rate.value)
    columns = {
        "scaled_parameter": (x - point.value) * stretch,
        "scaled_value": value,
        "scaled_error": error,
        "used": np.any([fit.used for fit in fits], axis=0),
    }
    return Collapse(
        form,
        point,
        nu if form == "power law" else None,
        power if fit_power else None,
        float(np.mean([fit.quality for fit in fits])),
        len(weights),
        xr.Dataset(
            {name: ("point", column) for name, column in columns.items()},
            {"parameter": ("point", x), "size": ("point", sizes)},
        ),
    )


class _Problem:
    """Least squares in the critical point and the rate. The rest is linear, and projected out."""

    def __init__(
        self,
        x: np.ndarray,
        sizes: np.ndarray,
        y: np.ndarray,
        fit_power: bool,
        form: str,
        corrected: bool,
    ) -> None:
        self.corrected = corrected  # whether each curve may be offset by a multiple of 1/L
        self.origin, self.unit = x.min(), np.ptp(x) or 1.0
        self.x, self.sizes = (x - self.origin) / self.unit, sizes / sizes.min()
        self.y, self.fit_power, self.form = y, fit_power, FORMS[form]
        self.sigma = np.hypot(y[:, 1:].std(axis=1), _FLOOR * np.ptp(y[:, 0], axis=1)[:, None])

    def scaled(self, guess: np.ndarray) -> np.ndarray:
        return (self.x - guess[0]) * self.form(self.sizes, guess[1])

    def project(
        self, guess: np.ndarray, used: np.ndarray, rows: slice = slice(1)
    ) -> tuple[np.ndarray, np.ndarray]:
        """The residuals (point, replica) about the best smooth curves, and the best power."""
        u = self.scaled(guess)[used]
        # A polynomial in the arctangent can level off, and spends its detail near the middle.
        z = np.arctan(u / (1.5 * np.abs(u).mean() or 1))
        basis = np.polynomial.chebyshev.chebvander(z / (np.abs(z).max() or 1), _degree(used))
        if self.corrected:
            basis = np.column_stack([basis, 1 / self.sizes[used]])
        residuals = []
        for index, (y, sigma) in enumerate(zip(self.y, self.sigma[:, used, None], strict=True)):
            if self.fit_power and index == len(self.y) - 1:
                # An amplitude varies smoothly with the parameter, which would pass for a power.
                basis = np.column_stack([basis, self.x[used], np.log(self.sizes[used])])
            target = y[rows, used].T / sigma
            coefficients = np.linalg.lstsq(basis / sigma, target)[0]
            residuals.append(target - basis / sigma @ coefficients)
        return np.concatenate(residuals), coefficients[-1]

    def residuals(self, guess: np.ndarray, used: np.ndarray) -> np.ndarray:
        return self.project(guess, used)[0][:, 0]

    def start(self) -> np.ndarray:
        """The best guess on a coarse grid, by a measure that a few wild points cannot rule."""
        everything = np.ones(len(self.x), bool)
        places = np.quantile(np.unique(self.x), np.linspace(0.03, 0.97, 32))
        guesses = np.array(list(product(places, (0.35, 0.6, 1.0, 1.5, 2.2))))
        return min(guesses, key=lambda guess: np.abs(self.residuals(guess, everything)).sum())

    def ranges(self, guess: np.ndarray, among: np.ndarray) -> list[_Fit]:
        """The fits to the widest ranges that fit or, if none does, the best one."""
        fits: list[_Fit] = []
        count = int(among.sum())
        while count >= 8 and sum(fit.chance > _ACCEPTED for fit in fits) < _RANGES:
            distance = np.where(among, np.abs(self.scaled(guess)), np.inf)
            used = distance <= np.sort(distance)[count - 1]
            count = int(count * _SHRINK)
            if min(np.sum(self.sizes[used] == size) for size in np.unique(self.sizes[among])) < 3:
                break
            if (found := self.fit(guess, used)) is not None:
                guess, fit = found
                fits.append(fit)
        accepted = [fit for fit in fits if fit.chance > _ACCEPTED]
        return accepted or sorted(fits, key=lambda fit: fit.quality)[:1]

    def fit(self, guess: np.ndarray, used: np.ndarray) -> tuple[np.ndarray, _Fit] | None:
        bounds = np.transpose([(0, 1), _RATES])
        best = least_squares(self.residuals, guess, bounds=bounds, args=(used,), x_scale=(0.1, 1))
        if best.active_mask.any() or np.linalg.matrix_rank(best.jac) < 2:
            return None
        freedom = len(best.fun) - len(self.y) * (_degree(used) + 1 + self.corrected)
        freedom -= 2 + 2 * self.fit_power
        if freedom < 1:
            return None
        quality = 2 * best.cost / freedom
        # The replicas lie close to the data, so one Gauss-Newton step refits them all.
        residuals, power = self.project(best.x, used, slice(None))
        steps = -np.linalg.pinv(best.jac) @ (residuals - residuals[:, :1])
        slopes = [
            (self.project(best.x + h, used)[1][0] - power[0]) / 1e-6 for h in 1e-6 * np.eye(2)
        ]
        shifts = np.vstack([steps, power - power[0] + slopes @ steps]).T
        replicas = np.append(best.x, power[0]) + shifts * np.sqrt(max(quality, 1))
        replicas[:, 0] = self.origin + self.unit * replicas[:, 0]
        return best.x, _Fit(replicas, quality, float(chi2.sf(2 * best.cost, freedom)), used)


def _degree(used: np.ndarray) -> int:
    return int(np.clip(used.sum() // 4, 3, 8))
