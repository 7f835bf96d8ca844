"""How to fit a user's estimator: with its own labels and columns, and the arguments it needs."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from sklearn import config_context
from sklearn.base import BaseEstimator, clone
from sklearn.compose import ColumnTransformer
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection._search import BaseSearchCV
from sklearn.pipeline import Pipeline
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.validation import has_fit_parameter

from phaselens.interpret.models.feeding import Feed, table_feed
from phaselens.physics.dataset import phase_names

# The settings by which scikit-learn, XGBoost and LightGBM let a user weight the classes.
_WEIGHTINGS = ("class_weight", "scale_pos_weight", "is_unbalance", "priors", "class_prior")


class Recipe(BaseEstimator):
    """An estimator that is fitted in its own terms, and predicts the phases' names.

    ``labels`` gives its class for each phase. With ``balance``, every class counts the same.
    """

    def __init__(self, estimator: Any, labels: dict[str, Any], feed: Feed, balance: bool) -> None:
        self.estimator = estimator
        self.labels = labels
        self.feed = feed
        self.balance = balance

    def fit(self, X: np.ndarray, names: np.ndarray, groups: np.ndarray) -> Self:
        model, arguments = clone(self.estimator), {}
        labels, steps = (
            np.array([self.labels[name] for name in names]),
            list(_deciding_steps(model)),
        )
        if self.balance and not _weights_classes(model):
            prefix, _, last = steps[-1]
            # Not class_weight="balanced", which forests refuse for classes named "0" and "1".
            if has_fit_parameter(last, "sample_weight"):
                arguments[prefix + "sample_weight"] = compute_sample_weight("balanced", labels)
            else:
                kept = _equal_classes(labels)
                X, labels, groups = X[kept], labels[kept], groups[kept]
        for prefix, _, step in steps:
            if "Group" in type(getattr(step, "cv", None)).__name__:
                arguments[prefix + "groups"] = groups
        with config_context(enable_metadata_routing=False):
            model.fit(self.feed(X), labels, **arguments)
        self.model_ = model
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        phase = dict(zip(phase_names(list(self.labels.values())), self.labels, strict=True))
        return np.array([phase[name] for name in phase_names(self.model_.predict(self.feed(X)))])

    @property
    def in_our_terms(self) -> bool:
        """Whether the estimator itself takes our rows and gives the phases' names."""
        plain = self.feed.order is None and self.feed.names is None
        return plain and all(name == label for name, label in self.labels.items())


def recipe_for(estimator: Any, phases: list[str], size: int, columns: list[str] | None) -> Recipe:
    """The recipe for an estimator that has not been fitted yet."""
    settings = _settings(estimator)
    keyed = [v for name, v in settings if name == "class_weight" and isinstance(v, dict)]
    classes: list[Any] = sorted(phases)
    if keyed and not set(keyed[0]) <= set(phases):
        if set(phase_names(list(keyed[0]))) <= set(phases):
            classes = [type(next(iter(keyed[0])))(int(name)) for name in classes]
        else:
            classes = sorted(keyed[0]) if len(keyed[0]) == len(phases) else list(range(len(phases)))
    elif any(type(value).__module__.startswith("xgboost") for _, value in settings):
        classes = list(range(len(phases)))
    by_name = columns and any(isinstance(value, ColumnTransformer) for _, value in settings)
    feed = table_feed(columns if by_name else None, range(size))
    return Recipe(estimator, dict(zip(sorted(phases), classes, strict=True)), feed, True)


def balanced(estimator: Any) -> Any:
    """A copy with ``class_weight="balanced"``, if it has that setting and no weights of its own."""
    model = clone(estimator)
    *_, (_, path, last) = _deciding_steps(model)
    if not _weights_classes(model) and "class_weight" in last.get_params(deep=False):
        model.set_params(**{path + "class_weight": "balanced"})
    return model


def frozen_parts(estimator: Any) -> list[Any]:
    """The parts that fitting leaves as they are."""
    return [value for _, value in _settings(estimator) if isinstance(value, FrozenEstimator)]


def thawed(estimator: Any) -> Any:
    """An unfitted copy in which the frozen parts are trained too."""
    if isinstance(estimator, FrozenEstimator):
        return thawed(estimator.estimator)
    model = clone(estimator)
    while frozen := [n for n, v in model.get_params().items() if isinstance(v, FrozenEstimator)]:
        name = min(frozen, key=len)
        model.set_params(**{name: thawed(model.get_params()[name])})
    return model


def _settings(estimator: Any) -> list[tuple[str, Any]]:
    """The estimator itself and its settings at every depth, each under its own short name."""
    nested = estimator.get_params().items()
    return [("", estimator), *((name.rpartition("__")[2], value) for name, value in nested)]


def _weights_classes(estimator: Any) -> bool:
    return any(
        name in _WEIGHTINGS and value is not None and value is not False
        for name, value in _settings(estimator)
    )


def _deciding_steps(model: Any, prefix: str = "", path: str = "") -> Iterator[tuple[str, str, Any]]:
    """Down to the classifier: each step's prefix for ``fit`` and for ``set_params``, and itself."""
    yield prefix, path, model
    if isinstance(model, Pipeline):
        name, last = model.steps[-1]
        yield from _deciding_steps(last, f"{prefix}{name}__", f"{path}{name}__")
    elif isinstance(model, BaseSearchCV):
        yield from _deciding_steps(model.estimator, prefix, f"{path}estimator__")


def _equal_classes(labels: np.ndarray) -> np.ndarray:
    """As many rows of each class as the smallest has, evenly spaced."""
    members = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    size = min(map(len, members))
    return np.sort(np.concatenate([rows[np.arange(size) * len(rows) // size] for rows in members]))
