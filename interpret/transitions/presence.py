"""At which points of a diagram is an order present? docs/phase-diagram.md has the rules."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from phaselens.interpret.estimates import best_threshold
from phaselens.interpret.transitions.moments import error_of
from phaselens.interpret.transitions.neighbours import Neighbours
from phaselens.interpret.transitions.points import point_means
from phaselens.physics.inputs.phases import Known, Order

_SHARP = 0.1  # var(m) / <m>² of an Ising magnet at its critical point; order lies below it
_SOMETIMES = 0.1  # the share of samples in which a count must differ from zero
_BRAGG, _WEAK_BRAGG = 0.08, 50  # S(k), or N S(k), of a peak that is more than short-range order
_DECADE = 8  # a measure of localization need not level off, if it grows by this factor
_SURE = 2  # standard errors


@dataclass(frozen=True)
class Presence:
    """An order that is ``present`` where its term's ``mean`` is above the ``threshold``.

    The threshold is None if it is present everywhere.
    """

    order: Order
    mean: np.ndarray
    present: np.ndarray
    doubtful: np.ndarray
    threshold: float | None


def present_orders(
    orders: Sequence[Order],
    values: np.ndarray,
    point: np.ndarray,
    groups: np.ndarray,
    graph: Neighbours,
    sites: int,
    rng: np.random.Generator,
) -> list[Presence]:
    """The orders, of those with these ``values`` (sample, order), that mark part of the diagram."""
    found: list[Presence] = []
    for order, squares in zip(orders, values.clip(min=0).T, strict=True):
        if found and order.known.last_resort:
            continue
        table = pd.DataFrame({"square": squares, "size": np.sqrt(squares), "any": squares > 1e-9})
        means = table.groupby(point).mean()
        mean, size = means["square"].to_numpy(), means["size"].to_numpy()
        if order.known.evidence == "count":
            present = means["any"].to_numpy() > _SOMETIMES
        elif order.known.evidence == "expectation":
            present = _saturated(mean, order.known, graph)
        else:
            present = _long_ranged(size, (mean - size**2).clip(min=0), sites, order.known.least)
            present &= order.named or mean.max() > min(_BRAGG, _WEAK_BRAGG / sites)
        if not present.any() or any(_echoes(order, mean, present, each, graph) for each in found):
            continue
        if present.all():
            found.append(Presence(order, mean, present, ~present, None))
            continue
        threshold = best_threshold(mean, present)[0]
        above, judged, edge = mean > threshold, "square", threshold
        if order.known.evidence == "count":
            judged, edge = "any", _SOMETIMES
        replicas = point_means(table[[judged]].to_numpy(float), point, groups, rng)[..., 0]
        doubtful = (above != present) | (abs(replicas[0] - edge) < _SURE * error_of(replicas))
        found.append(Presence(order, mean, above, doubtful, threshold))
    return found


def _long_ranged(size: np.ndarray, variance: np.ndarray, sites: int, least: float) -> np.ndarray:
    """Order is a peak of m away from zero. Without it, m is as broad as it is large."""
    top, nowhere = size.max(), np.zeros(len(size), bool)
    breadth = variance / size.clip(min=1e-12) ** 2
    if sites * top**2 < least or breadth[size.argmax()] > _SHARP:
        return nowhere
    low = size < 0.45 * top
    if not low.any():
        return ~nowhere if np.median(breadth) < _SHARP / 2 and top > 0.3 else nowhere
    # How broad m is without order depends on its number of components, so measure that.
    noisy = breadth[low & (variance > 0)]
    broad = min(np.quantile(noisy, 0.75), np.pi / 2 - 1) if len(noisy) else np.pi / 2 - 1
    if breadth[size.argmax()] > broad / 4:
        return nowhere
    present = (size > 0.7 * top) | ((breadth < broad / 3) & (size > 0.25 * top))
    return present & (sites * size**2 > least)


def _saturated(mean: np.ndarray, known: Known, graph: Neighbours) -> np.ndarray:
    """An order that rises from near zero and levels off. A tail alone is no phase."""
    top, bottom, least = mean.max(), mean.min(), known.least
    if top < least or bottom > top / 3:
        return np.full(len(mean), bottom > 1.5 * least)
    if known.last_resort and top > _DECADE * bottom:
        return mean > np.sqrt(top * bottom)
    slopes = graph.slopes(mean[:, None], graph.edges)[:, 0]
    highest = (mean[graph.edges] >= np.quantile(mean, 0.9)).all(axis=1)
    highest |= (graph.edges == mean.argmax()).any(axis=1)
    levels_off = np.median(slopes[highest]) < 0.5 * slopes.max()
    return (mean > (top + bottom) / 2) & levels_off


def _echoes(
    order: Order, mean: np.ndarray, present: np.ndarray, earlier: Presence, graph: Neighbours
) -> bool:
    """Whether an order says nothing new, as stripes are nematic too."""
    either = present | earlier.present
    if (present & earlier.present).any() and not np.any(
        (present != earlier.present) & ~graph.border(earlier.present)
    ):
        return True
    # The fluctuations of a stronger order, at momenta near its own.
    if not order.named and earlier.mean[mean.argmax()] > mean.max():
        return True
    pair = mean[either], earlier.mean[either]
    return bool(min(map(np.ptp, pair)) > 0 and np.corrcoef(*pair)[0, 1] > 0.9)
