"""The model under study, joined to a dataset's phases and to a split of its groups."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.optimize import linear_sum_assignment
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from phaselens.interpret.models import defaults, training
from phaselens.interpret.models.adapter import Adapter
from phaselens.interpret.split import Samples
from phaselens.physics.dataset import batches, phase_names

_MAX_TRAINING = {"probability": 20_000, "configuration": 6000, "frames": 10**9}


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

    def votes(self, rows: np.ndarray) -> np.ndarray:
        """The index of the phase that the model chooses for each row."""
        return self.output.scores(self.samples.inputs, rows)[:, self.column].argmax(axis=1)

    def decision(self, pair: tuple[int, int], rows: np.ndarray) -> np.ndarray:
        """The model's score for the pair's second phase over its first."""
        return self.output.decision(
            self.samples.inputs, self.column[pair[0]], self.column[pair[1]], rows
        )

    def ask(self, pair: tuple[int, int], inputs: np.ndarray) -> np.ndarray:
        """The same score for new samples of the dataset's shape. 0 is the model's threshold."""
        return self.output.decision(inputs, self.column[pair[0]], self.column[pair[1]])

    def sides(self, pair: tuple[int, int]) -> dict[str, str]:
        """The pair as the model names it."""
        return {
            side: self.output.classes[self.column[k]]
            for side, k in zip(("negative", "positive"), pair, strict=True)
        }


def example_inputs(samples: Samples, rows: np.ndarray) -> np.ndarray:
    """Some evenly spaced rows, which cover every phase."""
    return np.asarray(samples.inputs[rows[:: -(-len(rows) // 200)]])


def train_copy(
    template: Any,
    samples: Samples,
    train: np.ndarray,
    test: np.ndarray,
    labels: np.ndarray | None = None,
) -> PreparedModel:
    """Train a copy of ``template``."""
    output = Adapter(training.fit(template, samples, train, labels), example_inputs(samples, train))
    return PreparedModel(
        samples,
        output,
        [output.classes.index(name) for name in samples.phases],
        train,
        test,
        template,
        True,
    )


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
    """Train a model, or take a fitted one as it is."""
    rng = np.random.default_rng(seed)
    train, test = samples.split(samples.labelled, rng)
    if model is not None and not isinstance(model, str) and _is_fitted(model):
        return _given(samples, model, classes, trained_on, train, test)
    used = samples.at_most(train, max_training_samples or _MAX_TRAINING[samples.kind], rng)
    model = defaults.unfitted_model(model, samples, used, rng, seed)
    notes = []
    if tune:
        some = samples.at_most(used, 3000, rng)
        best = defaults.tune_svm(
            model, samples.flat(some), samples.label[some], samples.group[some]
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
    return replace(train_copy(model, samples, used, test), notes=notes)


def _is_fitted(model: Any) -> bool:
    if not hasattr(model, "get_params"):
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
    trained_on: ArrayLike | None,
    train: np.ndarray,
    test: np.ndarray,
) -> PreparedModel:
    notes = []
    if "amplitude" in samples.dataset and samples.dataset["amplitude"].dtype.kind != "c":
        # Nothing in a model says which of the two it was fitted on, but it fails on the other.
        choices = (samples, replace(samples, amplitudes=True))
        samples = max(choices, key=lambda choice: _best_match(choice, model, train)[1])
        notes.append(
            f"The model was given the {'amplitudes' if samples.amplitudes else 'probabilities'}, as"
            " it does best on them."
        )
    output = Adapter(model, example_inputs(samples, samples.labelled))
    template = model if hasattr(model, "get_params") else None
    prepared = PreparedModel(samples, output, [], train, test, template, notes=notes)
    if trained_on is not None:
        seen = _rows_of_groups(samples, trained_on)
        prepared.test = np.setdiff1d(samples.labelled, seen)
        prepared.train = np.intersect1d(samples.labelled, seen) if len(seen) else train
        if len(set(samples.label[prepared.test])) < len(samples.phases):
            raise ValueError("trained_on leaves no held-out samples of some phase.")
    elif not _has_other_support_vectors(model, samples):
        prepared.surely_unseen = False

    names = output.classes if classes is None else list(phase_names(classes))
    if len(names) != len(output.classes) or (
        len(names) != len(samples.phases) and not set(samples.phases) <= set(names)
    ):
        raise ValueError(
            f"The model has {len(output.classes)} classes {names}, but the data have the phases"
            f" {samples.phases}."
        )
    if set(samples.phases) <= set(names) and (output.named or classes is not None):
        prepared.column = [names.index(name) for name in samples.phases]
    elif classes is not None:
        raise ValueError(f"classes={names} are not the dataset's phases {samples.phases}.")
    else:
        # Matched on the training side, so that the choice cannot flatter the test.
        prepared.column = _best_match(samples, model, prepared.train)[0]
        matches = ", ".join(
            f"{names[column]} is {phase}"
            for phase, column in zip(samples.phases, prepared.column, strict=True)
        )
        prepared.notes.append(
            f"The model's outputs were matched to the phases by agreement: {matches}. Pass classes="
            " to fix them."
        )
    return prepared


def _best_match(samples: Samples, model: Any, rows: np.ndarray) -> tuple[list[int], float]:
    """The model's class for each phase that agrees most with the labels, and that agreement."""
    rows = samples.at_most(rows, 2000, np.random.default_rng(0))
    scores = Adapter(model, example_inputs(samples, rows)).scores(samples.inputs, rows)
    agreement = np.zeros((len(samples.phases), scores.shape[1]))
    np.add.at(agreement, (samples.label[rows], scores.argmax(axis=1)), 1)
    phases, columns = linear_sum_assignment(agreement, maximize=True)
    return columns.tolist(), float(agreement[phases, columns].sum())


def _rows_of_groups(samples: Samples, groups: ArrayLike) -> np.ndarray:
    if not np.size(groups):
        return np.zeros(0, int)
    if "group" not in samples.dataset:
        raise ValueError("trained_on lists groups, but the dataset has no 'group' coordinate.")
    return np.flatnonzero(pd.Index(phase_names(samples.dataset["group"])).isin(phase_names(groups)))


def _has_other_support_vectors(model: Any, samples: Samples) -> bool:
    """Whether an SVM's support vectors, being none of these, show that it learned elsewhere."""
    vectors = getattr(model, "support_vectors_", None)
    if not isinstance(vectors, np.ndarray) or not vectors.size:
        return False
    probe = np.random.default_rng(0).standard_normal(vectors.shape[1])
    known = np.sort(
        np.concatenate(
            [
                block.reshape(len(block), -1) @ probe
                for block in batches(samples.inputs, samples.labelled)
            ]
        )
    )
    marks = vectors @ probe
    nearest = known[np.searchsorted(known, marks - 1e-6 * known.std()).clip(max=len(known) - 1)]
    return bool(np.mean(np.abs(nearest - marks) <= 1e-6 * known.std()) < 0.05)
