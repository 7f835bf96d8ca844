"""Transformers that encode the sites, or that keep a few lattice averages or a few columns."""

from functools import lru_cache
from itertools import combinations
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from phaselens.interpret.models.features import Quadratic
from phaselens.interpret.selection import Columns, Fit, Search
from phaselens.physics.inputs.snapshots import Snapshots
from phaselens.physics.terms.dictionary import Dictionary, Term

_CHOOSING_SAMPLES, _CHOOSING_NUMBERS = 4000, 5 * 10**6
_MAX_TERMS = 5
_ENERGIES = ("neighbour_correlation", "equal_neighbours")
_GOOD_ENOUGH = 0.01  # a share of mistakes


@lru_cache(maxsize=4)
def _kind_and_terms(snapshots: str) -> tuple[Snapshots, Dictionary]:
    kind = Snapshots.from_json(snapshots)
    return kind, kind.dictionary()


class SiteEncoder(TransformerMixin, BaseEstimator):
    """Angles as (cos, sin), and colours as corners of a simplex. Takes ``Snapshots.to_json()``."""

    def __init__(self, snapshots: str) -> None:
        self.snapshots = snapshots

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        validate_data(self, X)
        return self

    def transform(self, X: ArrayLike) -> np.ndarray:
        rows = validate_data(self, X, reset=False)
        return _kind_and_terms(self.snapshots)[0].field(rows).reshape(len(rows), -1).astype(float)


class LatticeTerms(TransformerMixin, BaseEstimator):
    """The few lattice averages that tell the classes apart best, standardised.

    For each pair of classes it takes the best order parameter. The energy, then sums of
    quadratic terms, and then sums of ``products`` of up to four sites take its place only if they
    make clearly fewer mistakes.

    Parameters
    ----------
    snapshots
        The lattice and the site type, from ``Snapshots.to_json()``.

    Attributes
    ----------
    names_
        The chosen terms.
    """

    def __init__(self, snapshots: str, products: bool = True) -> None:
        self.snapshots = snapshots
        self.products = products

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        rows, labels = validate_data(self, X, y)
        dictionary = _kind_and_terms(self.snapshots)[1]
        limit = max(min(_CHOOSING_SAMPLES, _CHOOSING_NUMBERS // rows.shape[1]), 200) // len(
            set(labels)
        )
        kept = np.concatenate(
            [_spread(np.flatnonzero(labels == name), limit) for name in np.unique(labels)]
        )
        rows, labels = rows[kept], labels[kept]
        stages = [
            (dictionary.columns(lambda each: each.is_order and each.degree == 2), 1),
            (
                np.array(
                    [k for k in range(dictionary.named) if dictionary.term(k).name in _ENERGIES],
                    int,
                ),
                1,
            ),
            (dictionary.columns(lambda each: each.degree in (1, 2)), _MAX_TERMS),
            *[(dictionary.columns(lambda each: each.degree is not None), _MAX_TERMS)]
            * self.products,
        ]
        pairs = [np.isin(labels, pair) for pair in combinations(np.unique(labels), 2)]
        chosen: dict[int, tuple[np.ndarray, np.ndarray]] = {}
        for pool, most in stages:
            unsettled = [
                k
                for k in range(len(pairs))
                if k not in chosen or chosen[k][1].mean() > _GOOD_ENOUGH
            ]
            if not unsettled or not len(pool):
                continue
            values = dictionary.measure(rows, pool, np.float32)
            for k in unsettled:
                fit, wrong = _best_sum(
                    values[pairs[k]], dictionary.costs[pool], labels[pairs[k]], most
                )
                if k not in chosen or _clearly_fewer(wrong, chosen[k][1]):
                    chosen[k] = pool[list(fit.columns)], wrong
        columns = np.unique(np.concatenate([each for each, _ in chosen.values()]))
        values = dictionary.measure(rows, columns)
        self.names_ = [dictionary.term(column).name for column in columns]
        self.mean_, self.scale_ = (
            values.mean(axis=0),
            np.where(np.ptp(values, axis=0), values.std(axis=0), 1),
        )
        return self

    def transform(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        rows = validate_data(self, X, reset=False)
        values = _kind_and_terms(self.snapshots)[1].measure(rows, self._columns())
        return (values - self.mean_) / self.scale_

    def _columns(self) -> list[int]:
        return [_column(self.snapshots, name) for name in self.names_]

    def _terms(self) -> list[Term]:
        return [*map(_kind_and_terms(self.snapshots)[1].term, self._columns())]

    @property
    def is_quadratic(self) -> bool:
        """Whether each chosen term is quadratic or linear in the raw values."""
        kind, dictionary = _kind_and_terms(self.snapshots)
        linear = dictionary.columns(lambda each: each.degree == 1)
        simple = all(
            term.times or k in linear
            for term, k in zip(self._terms(), self._columns(), strict=True)
        )
        return simple and kind.site_type.affine is not None

    def as_quadratic(self, weights: np.ndarray) -> Quadratic:
        """``weights @ transform(x)`` as a quadratic form."""
        kind, dictionary = _kind_and_terms(self.snapshots)
        assert kind.site_type.affine
        slopes, terms = weights / self.scale_, self._terms()
        shape = (kind.lattice.sites, kind.site_type.components)

        def times(rows: np.ndarray) -> np.ndarray:
            field = rows.reshape(len(rows), *shape)
            return sum(
                (c * t.times(field) for c, t in zip(slopes, terms, strict=True) if t.times),
                0 * field,
            )

        # A linear term is known by its pattern, up to a factor and a constant for each component.
        linear, zero = np.zeros(shape), np.zeros((1, *shape), np.float32)
        on_fields = Dictionary(dictionary.sets, lambda field: field)
        at_zero = on_fields.measure(zero, self._columns())[0]
        for slope, term, column, constant in zip(
            slopes, terms, self._columns(), at_zero, strict=True
        ):
            if term.pattern is not None and not term.times:
                probes = (np.eye(shape[1])[:, None] * term.pattern[:, None]).astype(np.float32)
                gains = (on_fields.measure(probes, [column])[:, 0] - constant) / np.sum(
                    term.pattern**2
                )
                linear += slope * np.outer(term.pattern, gains)
        return times, linear.ravel(), float(slopes @ (at_zero - self.mean_)), kind.site_type.affine


class BestColumns(TransformerMixin, BaseEstimator):
    """The few columns of a table that tell the classes apart best, standardised."""

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        rows, labels = validate_data(self, X, y, dtype=float)
        pairs = (np.isin(labels, pair) for pair in combinations(np.unique(labels), 2))
        fits = (
            _best_sum(rows[own], np.ones(rows.shape[1]), labels[own], _MAX_TERMS)[0]
            for own in pairs
        )
        self.columns_ = np.unique(np.concatenate([fit.columns for fit in fits]))
        table = Columns(rows[:, self.columns_], np.zeros(0))
        self.mean_, self.scale_ = table.mean, table.scale
        return self

    def transform(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        rows = validate_data(self, X, dtype=float, reset=False)
        return (rows[:, self.columns_] - self.mean_) / self.scale_


@lru_cache(maxsize=256)
def _column(snapshots: str, name: str) -> int:
    return _kind_and_terms(snapshots)[1].column(name)


def _spread(rows: np.ndarray, count: int) -> np.ndarray:
    return rows[np.unique(np.linspace(0, len(rows) - 1, count).round().astype(int))]


def _best_sum(
    values: np.ndarray, costs: np.ndarray, labels: np.ndarray, most: int
) -> tuple[Fit, np.ndarray]:
    """The best few columns for two classes, and the samples that they get wrong."""
    positive = labels == labels[0]
    weights = 1 / np.where(positive, positive.sum(), (~positive).sum())
    # With this floor and penalty, a term must mend about three mistakes.
    fit = Search(
        Columns(values, costs),
        positive * 1.0,
        weights,
        floor=1,
        penalty=8 / len(labels),
        enough=1e-3,
    ).best(most)
    return fit, (fit.link(fit.index) > 0.5) != positive


def _clearly_fewer(new: np.ndarray, old: np.ndarray) -> bool:
    """Whether a third as many mistakes, or two in a hundred fewer, and not by chance."""
    mended, spoilt = np.sum(old & ~new), np.sum(new & ~old)
    worth = 3 * new.sum() < old.sum() or old.mean() - new.mean() > 0.02
    return bool(worth and mended - spoilt > 2.3 * np.sqrt(mended + spoilt))
