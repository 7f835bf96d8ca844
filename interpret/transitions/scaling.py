"""Is there a transition, where, and of what class? From an order parameter at several sizes."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np
import xarray as xr

from phaselens.interpret.estimates import Estimate, interval
from phaselens.interpret.transitions.collapse import (
    FORMS,
    Collapse,
    UnresolvedError,
    collapse_replicas,
)
from phaselens.interpret.transitions.moments import Curve, Moments, Series, bound, error_of
from phaselens.interpret.transitions.points import blurred, zeros_of

MIN_SIZES, _MIN_POINTS = 3, 4
_CLEAR = 3  # standard errors
_WORST_COLLAPSE = 8  # χ² per degree of freedom, past which no exponent is given
_BKT_DECAY = 1 / 8  # η/2 at the transition
_KINDS = {
    None: "transition",
    "continuous": "continuous transition",
    "first order": "first-order transition",
    "BKT": "Berezinskii-Kosterlitz-Thouless transition",
}


@dataclass(frozen=True)
class Scaling:
    """What several sizes say about the change in an order parameter m ``along`` a parameter.

    Attributes
    ----------
    transition
        "transition", "crossover" or "undecided", for the ``reasons``. If it is undecided, or the
        exponents are missing, ``advice`` says which data would decide.
    kind
        Of a transition: "continuous", "first order" or "BKT" (Berezinskii-Kosterlitz-Thouless).
    critical_point, nu, beta_over_nu
        Estimates, or None where there is no transition or no such exponent.
    curves
        The ``order`` <m>, the ``ratio`` <m²>/<m>² - 1 and the ``susceptibility`` N var(m).
    ratio_crossings
        Where the ratio's curves cross, for each pair of neighbouring sizes.
    growth
        The power of L with which the susceptibility's peak grows.
    collapses
        Of the ratio and m together, for each form that could be fitted.
    """

    order_parameter: str | None
    along: str
    transition: str = "undecided"
    kind: str | None = None
    critical_point: Estimate | None = None
    nu: Estimate | None = None
    beta_over_nu: Estimate | None = None
    reasons: tuple[str, ...] = ()
    advice: str | None = None
    curves: xr.Dataset | None = None
    ratio_crossings: dict[str, Estimate] = field(default_factory=dict)
    growth: Estimate | None = None
    collapses: dict[str, Collapse] = field(default_factory=dict)

    @property
    def finding(self) -> str:
        """The verdict in one sentence."""
        if self.transition == "undecided":
            return f"These data cannot decide whether there is a transition along {self.along}."
        if self.transition == "crossover":
            return (
                f"{self.order_parameter} changes by a crossover in this range of {self.along}, "
                "with no transition."
            )
        exponents = f", with ν = {self.nu:.3g} and β/ν = {self.beta_over_nu:.3g}" if self.nu else ""
        return (
            f"The evidence points to a {_KINDS[self.kind]} at {self.along} = "
            f"{self.critical_point:.4g}{exponents}."
        )

    def __repr__(self) -> str:
        lines = [self.finding, *(f"- {reason}" for reason in self.reasons), self.advice]
        return "\n".join(filter(None, lines))


def judge_series(series: Sequence[Series], name: str, along: str, seed: int = 0) -> Scaling:
    """Finite-size scaling of the order parameter ``name``. docs/transitions.md has the rules."""
    moments = Moments(series, np.random.default_rng(seed))
    blank = Scaling(name, along)
    if len(moments.x) < _MIN_POINTS:
        return replace(
            blank,
            reasons=(f"The sizes share {len(moments.x)} points that have samples enough.",),
            advice=f"Give each size the same range of {along}, with at least {_MIN_POINTS} values "
            "and dozens of samples at each: the evidence lies in how the order fluctuates.",
        )
    blank = replace(blank, curves=moments.table(along))
    if len(series) < MIN_SIZES:
        return replace(
            blank,
            reasons=(f"It takes {MIN_SIZES} sizes to see curves cross at one point.",),
            advice=f"Add a larger size, such as L = {2 * moments.sizes[-1]}.",
        )
    evidence = _Evidence(moments, replace(blank, growth=interval(moments.growth(moments.curves))))
    return evidence.verdict()


class _Evidence:
    """The points are ``ordered`` where the ratio falls with the size while m stays, and
    ``disordered`` where the ratio rises, or m falls nearly as fast as for independent spins."""

    def __init__(self, moments: Moments, blank: Scaling) -> None:
        self.moments, self.blank, self.along = moments, blank, blank.along
        self.x, self.drift, self.decay = moments.x, moments.drift, moments.decay
        self.order, d = moments.curves[-1].at("order", self.x), moments.dimensions
        # +1 if the order is lost as the parameter grows.
        self.sign = 1 if self.order[0, 0] >= self.order[0, -1] else -1
        self.ordered = (bound(self.drift, _CLEAR) < -0.25) & (self.drift[0] < -0.6)
        self.ordered &= self.decay[0] < d / 8
        # Deep in a phase the ratio rests on rare events, and only several points together show it.
        steady = (abs(self.decay[0]) < 0.02) & np.isfinite(self.drift).all(axis=0)
        if steady.any() and bound(self.pooled_drift(steady), _CLEAR) < -0.6:
            self.ordered |= steady & (self.drift[0] < -0.6)
        self.spreading = (bound(self.drift, -_CLEAR) > 0) & (bound(self.decay, -1) > 0)
        self.vanishing = bound(self.decay, -2) > 0.3 * d
        self.disordered = self.spreading | self.vanishing

    def pooled_drift(self, among: np.ndarray) -> np.ndarray:
        return np.average(self.drift[:, among], 1, error_of(self.drift[:, among]) ** -2)

    def verdict(self) -> Scaling:
        if not self.disordered.any():
            return self.always_ordered()
        if (biased := self.field_chooses()) is not None:
            return biased
        if (found := self.kosterlitz_thouless()) is not None:
            return found
        if not self.ordered.any():
            return self.never_ordered()
        place = self.sign * self.x
        if place[self.ordered].max() > place[self.disordered].min():
            return self.undecided(
                f"Order comes and goes more than once: it holds {self.span(self.ordered)}, and is "
                f"absent {self.span(self.disordered)}.",
                f"Scan one change at a time, on a narrower range of {self.along}.",
            )
        return self.first_order() or self.continuous()

    def span(self, among: np.ndarray) -> str:
        low, high = self.x[among].min(), self.x[among].max()
        return f"for {self.along} from {low:.4g} to {high:.4g}" if low < high else self.at(low)

    def at(self, value: float) -> str:
        return f"at {self.along} = {value:.4g}"

    def beyond(self, side: int) -> str:
        """Past the disordered end of the range for +1, and past the ordered end for -1."""
        word, edge = ("above", self.x[-1]) if side * self.sign > 0 else ("below", self.x[0])
        return f"{word} {self.along} = {edge:.4g}"

    def undecided(self, reason: str, advice: str) -> Scaling:
        return replace(self.blank, reasons=(reason, self.growth_in_words()), advice=advice)

    def crossover(self, *reasons: str) -> Scaling:
        return replace(self.blank, transition="crossover", reasons=reasons)

    def growth_in_words(self) -> str:
        return f"The susceptibility's peak goes as L to the power {self.blank.growth:.2f}."

    def always_ordered(self) -> Scaling:
        reason = f"At no {self.along} does the order parameter clearly vanish as the size grows."
        order, steps = self.order[0], np.abs(np.diff(self.order[0]))
        if np.ptp(order) < 0.4 * order.max() or bound(self.decay, 2).max() > 0.5:
            return self.undecided(reason, f"Add points {self.beyond(+1)}, or more samples.")
        if steps.max() > 0.4 * np.ptp(order):
            gap = np.isin(np.arange(len(order)), steps.argmax() + np.arange(2))
            return self.undecided(
                f"{reason} It steps by {steps.max():.2g} between two neighbouring points.",
                f"Add points {self.span(gap)}, to see whether the step sharpens with the size.",
            )
        if bound(self.moments.growth(self.moments.large), 2) > 0.75:
            return self.undecided(reason, "Add a larger size, to see whether the peak grows on.")
        return self.crossover(reason, self.growth_in_words())

    def never_ordered(self) -> Scaling:
        reason = f"At no {self.along} does the ratio clearly fall as the size grows."
        looks_ordered = self.spreading & (self.moments.curves[0].at("order", self.x)[0] > 0.93)
        if not looks_ordered.any() and self.order[0].max() > 0.97:
            return self.undecided(reason, "Add points where the order sets in, and more samples.")
        if not looks_ordered.any():
            return self.undecided(
                reason, f"Add points {self.beyond(-1)}, or else larger sizes and more samples."
            )
        return self.crossover(
            reason,
            f"Even {self.span(looks_ordered)}, where L = {self.moments.sizes[0]} is almost fully "
            "ordered, larger sizes are less so.",
        )

    def field_chooses(self) -> Scaling | None:
        """In a weak field the curves cross too, but the order's sign is never free."""
        first, last = (
            self.moments.curves[k].at("overlap", self.x)[:, self.disordered] for k in (0, -1)
        )
        if not last.any():
            return None
        # As a share of m², which weighs each point by how well it is known.
        scale = self.order[0, self.disordered] ** 2
        small, large = ((each / scale).mean(axis=1) for each in (first, last))
        # A pinned edge, or samples flipped by hand, give an overlap that fades with the size.
        fading = (self.moments.sizes[0] / self.moments.sizes[-1]) ** 0.5
        if bound(large, -4) < 0.02 or bound(large - fading * small, 1) < 0:
            return None
        return self.crossover(
            f"Independent samples order in the same direction even {self.span(self.disordered)}, "
            f"at the largest size too: their overlap is {interval(large):.0%} of m². Something "
            "breaks the symmetry, as a field does, so it cannot break by itself."
        )

    def collapses(self) -> dict[str, Collapse]:
        curves, found = self.moments.curves, {}
        x = np.concatenate([curve.x for curve in curves])
        sizes = np.concatenate([np.full(len(curve.x), curve.size) for curve in curves])
        both = np.concatenate([(curve.log_ratio, curve.log_order) for curve in curves], axis=-1)
        known = np.isfinite(both).all(axis=(0, 1))
        for form in FORMS:
            try:
                found[form] = collapse_replicas(
                    x[known], sizes[known], list(both[..., known]), fit_power=True, form=form
                )
            except UnresolvedError:
                continue  # the verdict then says that the points are too far apart
        return found

    def kosterlitz_thouless(self) -> Scaling | None:
        """A stretch of critical points, which ends where m falls as L^(-1/8)."""
        stretch = (bound(self.decay, -2) > 0.02) & (abs(self.decay[0] - 0.09) < 0.05)
        stretch &= np.isfinite(self.drift).all(axis=0)
        if self.moments.dimensions > 2 or stretch.sum() < 2:
            return None
        drift = self.pooled_drift(stretch)
        if bound(drift, 2) > 0.08 or drift[0] < -0.4:
            return None
        collapses = self.collapses()
        # A fine grid round an ordinary critical point has such a stretch too, but a small ν.
        nu = collapses["power law"].nu if "power law" in collapses else None
        if (nu.value < 1.35 or nu.low < 1.05) if nu else self.ordered.any():
            return None
        # Logarithmic corrections lower the decay at the transition, by up to 1 / (16 ln L).
        most = 1 / (16 * np.mean(np.log([curve.size for curve in self.moments.large])))
        target = _BKT_DECAY - most * np.append(0.5, np.linspace(0, 1, len(self.decay) - 1))
        if self.decay[0].min() > target.min():
            return None
        found = zeros_of(self.x, self.sign * (self.decay.clip(max=0.3) - target[:, None]))
        both = f"{_qualities(collapses)} The power law needs ν = {nu:.2g}." if nu else None
        return replace(
            self.blank,
            transition="transition",
            kind="BKT",
            critical_point=interval(found),
            collapses=collapses,
            reasons=(
                f"The ratio's curves merge instead of crossing: {self.span(stretch)} it goes as L "
                f"to the power {interval(drift):.2f}, while the order parameter decays as a small "
                "power of L. That is a critical phase.",
                f"The order is lost {self.span(self.disordered)}.",
                self.growth_in_words(),
                *filter(None, [both]),
                "The critical point is where correlations decay with η = 1/4, as they do at this "
                "transition. Its interval allows for logarithmic corrections.",
            ),
        )

    def sides_in_words(self) -> str:
        return (
            f"Order holds as the size grows {self.span(self.ordered)}, and is lost "
            f"{self.span(self.disordered)}."
        )

    def first_order(self) -> Scaling | None:
        """Coexistence: two peaks in the histogram of m, and so a spike in the ratio."""
        largest = self.moments.curves[-1]
        limit = largest.at("log_ratio", self.x)[0, self.vanishing]
        if not np.isfinite(limit).any():
            return None
        spikes = [
            (curve, curve.log_ratio[0, k] - np.nanmin(limit), curve.x[k])
            for curve in self.moments.curves
            for k in np.flatnonzero(curve.single_peak < 0.6)
        ]
        curve, height, place = max(spikes, key=lambda each: each[1], default=(largest, 0, 0))
        if height < np.log(2):
            return None
        before, last = (self.halfway(each) for each in self.moments.curves[-2:])
        # At a first-order transition the place converges as 1/N.
        shift = (last - before) / (largest.sites / self.moments.curves[-2].sites - 1)
        found = last + shift * np.append(1, np.linspace(0, 2, len(last) - 1))
        return replace(
            self.blank,
            transition="transition",
            kind="first order",
            critical_point=interval(found),
            reasons=(
                self.sides_in_words(),
                f"Two phases coexist: for L = {curve.size} {self.at(place)} the order parameter "
                f"has two peaks, and the ratio rises to {np.exp(height):.1f} times its value "
                "without order.",
                self.growth_in_words(),
                "The critical point is where the order parameter is halfway, extrapolated in 1/N.",
            ),
        )

    def halfway(self, curve: Curve) -> np.ndarray:
        share = curve.order / self.order[0, self.ordered].min()
        found = zeros_of(curve.x, self.sign * (0.5 - share))
        return blurred(curve.x, 1.3 * share[0], found)

    def ratio_crossing(self, small: Curve, large: Curve) -> np.ndarray:
        gap = large.at("log_ratio", self.x) - small.at("log_ratio", self.x)
        place = self.sign * self.x
        # Far past the transition all sizes agree again, which is no crossing.
        near = place <= place[self.spreading][gap[0, self.spreading].argmax()]
        near &= np.isfinite(gap).all(axis=0)
        found = zeros_of(self.x[near], self.sign * gap[:, near])
        return blurred(self.x[near], 1.5 * self.order[0, near] / self.order[0].max(), found)

    def continuous(self) -> Scaling:
        place = self.sign * self.x
        gap = (place >= place[self.ordered].max()) & (place <= place[self.disordered].min())
        finer = f"Add points {self.span(gap)}"
        assert self.blank.growth
        if not self.spreading.any() or self.blank.growth.low < 0.3:
            return self.undecided(
                f"{self.sides_in_words()} But no point between shows the critical fluctuations.",
                f"{finer}, or more samples.",
            )
        crossings = {
            f"{small.size} and {large.size}": self.ratio_crossing(small, large)
            for small, large in pairwise(self.moments.curves)
        }
        listed = {sizes: interval(found) for sizes, found in crossings.items()}
        found = replace(
            self.blank,
            transition="transition",
            ratio_crossings=listed,
            collapses=self.collapses(),
            reasons=(
                self.sides_in_words(),
                f"The ratio's curves cross at {self.along} = "
                + "; ".join(f"{value:.4g} for L = {sizes}" for sizes, value in listed.items())
                + ".",
                self.growth_in_words(),
            ),
        )
        best = found.collapses.get("power law")
        if (
            best is None
            or best.quality > _WORST_COLLAPSE
            or not self.x[gap].min() <= best.critical_point.high
            or not self.x[gap].max() >= best.critical_point.low
        ):
            low, high = self.x[gap][[0, -1]]
            value = np.clip(list(listed.values())[-1].value, low, high)
            return replace(
                found,
                critical_point=Estimate(*map(float, (value, low, high))),
                collapses={},
                reasons=(*found.reasons, "The curves do not collapse, so no exponent is given."),
                advice=f"{finer}, and leave out the smallest size if it is tiny.",
            )
        assert best.power
        return replace(
            found,
            kind="continuous",
            critical_point=best.critical_point,
            nu=best.nu,
            beta_over_nu=Estimate(-best.power.value, -best.power.high, -best.power.low),
            reasons=(*found.reasons, _qualities(found.collapses)),
        )


def _qualities(collapses: dict[str, Collapse]) -> str:
    listed = " and ".join(f"{each.how_good} ({form})" for form, each in collapses.items())
    return f"The curves collapse with the quality {listed}, where 1 is within the errors."
