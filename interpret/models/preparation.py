"""The model under study, joined to a dataset's phases and to a split of its groups."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.optimize import linear_sum_assignment
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from phaselens.interpret.estimates import Estimate
from phaselens.interpret.models import defaults, training
from phaselens.interpret.models.adapter import Adapter, is_cnn, takes_table
from phaselens.interpret.models.feeding import table_feeds
from phaselens.interpret.models.recipes import Recipe, balanced, frozen_parts
from phaselens.interpret.proportions import how_unlike
from phaselens.interpret.split import Samples
from phaselens.physics.dataset import batches, phase_names

_MATCHED_SAMPLES = 2000
_FEW_GROUPS = 16


@dataclass
class PreparedModel:
    """``column[k]`` is the model's class for phase k. With no ``template`` we cannot retrain."""

    samples: Samples
    output: Adapter
    column: list[int]
    train: np.ndarray
    test: np.ndarray
    template: Any = None
    trained_here: bool = False
    surely_unseen: bool = True
    notes: list[str] = field(default_factory=list)
    _tests: dict[Any, Any] = field(default_factory=dict, init=False, repr=False)

    def votes(self, rows: np.ndarray) -> np.ndarray:
        """The index of the phase that the model chooses for each row, or -1 if it is none."""
        return pd.Index(self.column).get_indexer(self.output.votes(self.samples.inputs, rows))

    def decision(self, pair: tuple[int, int], rows: np.ndarray) -> np.ndarray:
        """The model's score for the pair's second phase over its first."""
        return self.output.decision(
            self.samples.inputs, self.column[pair[0]], self.column[pair[1]], rows
        )

    def ask(self, pair: tuple[int, int], inputs: np.ndarray) -> np.ndarray:
        """The same score for new samples of the dataset's shape. 0 is the model's threshold."""
        return self.output.decision(inputs, self.column[pair[0]], self.column[pair[1]])

    def accuracy(
        self, level: float = 0.025, balanced: bool = False, pair: tuple[int, int] | None = None
    ) -> Estimate:
        """The share of right votes on the test rows, with ``level`` in each tail of the interval.

        With ``balanced``, every phase counts the same. With ``pair``, only those two phases are
        tested, by the sign of their decision value.
        """
        pair = pair if len(self.output.classes) > 2 else None
        if pair not in self._tests:
            self._tests[pair] = self._tested(pair)
        right, rows, margins, unlike = self._tests[pair]
        return self.samples.accuracy(right, rows, margins, level, balanced, unlike)

    def _tested(self, pair: tuple[int, int] | None) -> tuple[Any, ...]:
        samples, unlike = self.samples, None
        phases = pair or tuple(range(len(self.column)))
        rows = self.test[np.isin(samples.label[self.test], phases)]
        margins = self._margins(rows, pair)
        right = margins > 0 if pair else self.votes(rows) == samples.label[rows]
        if len(set(samples.group[rows])) < _FEW_GROUPS and not samples.chains.cut[rows].all():
            # A model does better on the groups that it saw, so those are compared among themselves.
            others = self.train if self.surely_unseen else samples.labelled
            others = others[np.isin(samples.label[others], phases)]
            others = samples.at_most(others, _MATCHED_SAMPLES, np.random.default_rng(0))
            layout = samples.group[others], samples.chains.stratum[others]
            unlike = how_unlike(self._margins(others, pair), *layout)
        return right, rows, margins, unlike

    def _margins(self, rows: np.ndarray, pair: tuple[int, int] | None) -> np.ndarray:
        """The score of each row's own phase over the other of the pair, or over the best other."""
        label = self.samples.label[rows]
        if pair is not None:
            return self.decision(pair, rows) * np.where(label == pair[1], 1, -1)
        scores = self.output.scores(self.samples.inputs, rows)
        is_own = np.arange(scores.shape[1]) == np.take(self.column, label)[:, None]
        return scores[is_own] - np.where(is_own, -np.inf, scores).max(axis=1)

    def sides(self, pair: tuple[int, int]) -> dict[str, str]:
        """The pair as the model names it."""
        return {
            side: self.output.classes[self.column[k]]
            for side, k in zip(("negative", "positive"), pair, strict=True)
        }


def example_inputs(samples: Samples, rows: np.ndarray) -> np.ndarray:
    """Some of these rows, from every phase."""
    return np.asarray(samples.inputs[samples.at_most(rows, 200, np.random.default_rng(0))])


def train_copy(
    template: Any,
    samples: Samples,
    train: np.ndarray,
    test: np.ndarray,
    labels: np.ndarray | None = None,
) -> PreparedModel:
    """Train a copy of ``template``. Raises :class:`CannotRetrain` if that cannot be done."""
    model, example = training.fit(template, samples, train, labels), example_inputs(samples, train)
    if isinstance(model, Recipe):
        output = Adapter(model.model_, example, model.feed)
        names = phase_names([model.labels[phase] for phase in samples.phases])
    else:
        output, names = Adapter(model, example), np.array(samples.phases)
    if not set(names) <= set(output.classes):
        raise training.CannotRetrain("The model's copy has no class for one of the phases.")
    column = [output.classes.index(name) for name in names]
    return PreparedModel(samples, output, column, train, test, template, True)


def prepare(
    samples: Samples,
    model: Any,
    *,
    classes: Sequence[object] | None,
    trained_on: ArrayLike | None,
    tune: bool,
    max_training_samples: int | None,
    seed: int,
) -> PreparedModel:
    """Train a model, or take a fitted one as it is. The split does not depend on the model.

    ``trained_on`` names the groups that a fitted model saw, or that an unfitted one is to see.
    """
    if isinstance(model, type):
        raise TypeError(f"model must be an instance, such as {model.__name__}(), and not a class.")
    rng = np.random.default_rng(seed)
    train, test = samples.split(samples.labelled, rng)
    fitted = model is not None and not isinstance(model, str) and _is_fitted(model)
    seen = _rows_of_groups(samples, () if trained_on is None else trained_on)
    # Groups that the dataset does not hold may just be misspelt.
    vouched = len(seen) > 0 or (fitted and trained_on is not None and not np.size(trained_on))
    if vouched:
        test, known = samples.unseen(seen), np.intersect1d(samples.labelled, seen)
        if len(set(samples.label[test])) < len(samples.phases):
            raise ValueError("trained_on leaves no held-out samples of some phase.")
        if len(set(samples.label[known])) == len(samples.phases):
            train = known
        elif not fitted:
            raise ValueError("trained_on leaves no training samples of some phase.")
    notes = [*samples.notes, *samples.notes_on_test(test)]
    if fitted:
        prepared = _given(samples, model, classes, vouched, train, test)
        return replace(prepared, notes=notes + prepared.notes)
    used = samples.at_most(train, max_training_samples or samples.input.max_training_samples, rng)
    model = defaults.unfitted_model(model, samples, used, rng, seed)
    if tune:
        some = samples.at_most(used, 3000, rng)
        best = defaults.tune_svm(
            balanced(model), samples.flat(some), samples.label[some], samples.group[some]
        ).best_params_
        model = clone(model).set_params(**best)
        chosen = ", ".join(
            f"{name.rpartition('__')[2]} = {value:.3g}" for name, value in best.items()
        )
        notes.append(f"Cross-validation over the training groups chose {chosen}.")
    if len(used) < len(train):
        notes.append(
            f"The model was trained on {len(used):,} of the {len(train):,} training samples, and"
            " tested on all held-out ones."
        )
    prepared = train_copy(model, samples, used, test)
    if not set(samples.phases) <= set(prepared.output.classes):
        notes.append(f"The model was trained with classes of its own: {_matches(prepared)}.")
    return replace(prepared, notes=notes, surely_unseen=not frozen_parts(model))


def _is_fitted(model: Any) -> bool:
    if not isinstance(model, BaseEstimator) or not hasattr(model, "fit"):
        return True
    try:
        check_is_fitted(model)
    except NotFittedError:
        return False
    return True


def _given(
    samples: Samples,
    model: Any,
    classes: Sequence[object] | None,
    vouched: bool,
    train: np.ndarray,
    test: np.ndarray,
) -> PreparedModel:
    samples, output, notes = _best_reading(samples, model, train)
    unseen = vouched or _has_other_support_vectors(output, samples)
    prepared = PreparedModel(samples, output, [], train, test, surely_unseen=unseen, notes=notes)

    names = output.classes if classes is None else list(phase_names(classes))
    if len(names) != len(output.classes) or (
        len(names) != len(samples.phases) and not set(samples.phases) <= set(names)
    ):
        raise ValueError(
            f"The model has {len(output.classes)} classes {output.classes}, but the data have the"
            f" phases {samples.phases}."
        )
    if set(samples.phases) <= set(names) and (output.named or classes is not None):
        prepared.column = [names.index(name) for name in samples.phases]
    elif classes is not None:
        raise ValueError(f"classes={names} are not the dataset's phases {samples.phases}.")
    else:
        # Matched on the training side, so that the choice cannot flatter the test.
        prepared.column = _best_match(samples, output, train)[0]
        notes.append(
            f"The model's outputs were matched to the phases by agreement: {_matches(prepared)}."
            " Pass classes= to fix them."
        )
    if output.unit == "label":
        notes.append("The model gives only a label. A score or a probability would show more.")
    if isinstance(model, BaseEstimator) and hasattr(model, "classes_"):
        labels = dict(zip(samples.phases, np.asarray(model.classes_)[prepared.column], strict=True))
        # A copy stands in for the model, so it weights the classes as the model did.
        prepared.template = model if is_cnn(model) else Recipe(model, labels, output.feed, False)
    return prepared


def _matches(prepared: PreparedModel) -> str:
    pairs = zip(prepared.column, prepared.samples.phases, strict=True)
    return ", ".join(f"{prepared.output.classes[column]} is {phase}" for column, phase in pairs)


def _best_reading(
    samples: Samples, model: Any, train: np.ndarray
) -> tuple[Samples, Adapter, list[str]]:
    """The input and the order of columns that a model was fitted on, and notes on the choice.

    Nothing in a model says whether it took amplitudes, or in what order its unnamed columns were.
    But it fails on the wrong ones.
    """
    signed = "amplitude" in samples.dataset and samples.dataset["amplitude"].dtype.kind != "c"
    shape = samples.inputs.shape[1:]
    feeds = table_feeds(model, shape, samples.columns) if takes_table(model) else [None]
    readings = [
        (each, Adapter(model, example_inputs(each, each.labelled), feed, each.phases))
        for each in ([samples, samples.as_amplitudes()] if signed else [samples])
        for feed in feeds
    ]
    best, notes = 0, []
    if len(readings) > 1:
        right = np.array([_best_match(*reading, train)[1] for reading in readings])
        error = np.sqrt((2 * right * (1 - right) + 0.01) / min(len(train), _MATCHED_SAMPLES))
        # The likeliest order gives way only to one that does better by three standard errors.
        unlikely = np.arange(len(readings)) % len(feeds) > 0
        best = int(np.argmax(right - unlikely * 3 * error[0]))
    samples, output = readings[best]
    if signed:
        notes.append(
            f"The model was given the {'amplitudes' if samples.amplitudes else 'probabilities'}, as"
            " it does best on them."
        )
    if best % len(feeds):
        order = "as they are in the dataset" if output.feed.order is None else "sorted as text"
        notes.append(f"The model was given the columns {order}, as it does best on that order.")
    return samples, output, notes


def _best_match(samples: Samples, output: Adapter, rows: np.ndarray) -> tuple[list[int], float]:
    """The model's class for each phase that agrees most with the labels, and that agreement."""
    rows = samples.at_most(rows, _MATCHED_SAMPLES, np.random.default_rng(0))
    chosen = output.votes(samples.inputs, rows)[:, None] == np.arange(len(output.classes))
    truth = samples.label[rows] == np.arange(len(samples.phases))[:, None]
    counts = truth.astype(float) @ chosen
    # By shares, or a model that favours one class would be matched to the larger phase.
    phases, columns = linear_sum_assignment(counts / truth.sum(axis=1)[:, None], maximize=True)
    return columns.tolist(), float(counts[phases, columns].sum() / len(rows))


def _rows_of_groups(samples: Samples, groups: ArrayLike) -> np.ndarray:
    if not np.size(groups):
        return np.zeros(0, int)
    if "group" not in samples.dataset:
        raise ValueError("trained_on lists groups, but the dataset has no 'group' coordinate.")
    return np.flatnonzero(pd.Index(phase_names(samples.dataset["group"])).isin(phase_names(groups)))


def _has_other_support_vectors(output: Adapter, samples: Samples) -> bool:
    """Whether an SVM's support vectors, being none of these, show that it learned elsewhere."""
    vectors = getattr(output.model, "support_vectors_", None)
    if not isinstance(vectors, np.ndarray) or not vectors.size:
        return False
    probe = np.random.default_rng(0).standard_normal(vectors.shape[1])
    blocks = batches(samples.inputs, samples.labelled)
    known = np.sort(np.concatenate([np.asarray(output.feed(block)) @ probe for block in blocks]))
    marks = vectors @ probe
    nearest = known[np.searchsorted(known, marks - 1e-6 * known.std()).clip(max=len(known) - 1)]
    return bool(np.mean(np.abs(nearest - marks) <= 1e-6 * known.std()) < 0.05)
