"""One way to ask any kind of model for its scores."""

import copy
import sys
from functools import reduce
from typing import Any

import numpy as np
from scipy.special import logit
from sklearn.svm import SVC, NuSVC

from phaselens.interpret.analyses.weights.form import model_steps
from phaselens.interpret.models.cnn.estimators import CNNClassifier, CNNRegressor
from phaselens.interpret.models.svm.classifier import DualSVM, pair_index
from phaselens.physics.dataset import batches, phase_names


def is_module(model: object) -> bool:
    """Whether this is a PyTorch module, without importing PyTorch to find out."""
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(model, torch.nn.Module)


def is_cnn(model: object) -> bool:
    """Whether this is one of our networks, which take frames and not flat rows."""
    return isinstance(model, CNNClassifier | CNNRegressor)


class Adapter:
    """A model's scores for each class, on a scale where differences mean something.

    Attributes
    ----------
    classes
        The model's own names for its classes, or "0", "1", ... if it has none.
    unit
        What is being explained: "decision value", "logit", "output" or "label".
    network, shape
        The PyTorch module, if there is one, and the shape in which it takes a sample.
    """

    def __init__(self, model: Any, example: np.ndarray) -> None:
        self.model, self.shape = model, example.shape[1:]
        self.network: Any = None
        self.unit, self.from_probabilities = "output", False
        self._floor = 1e-300
        names = getattr(model, "classes_", None)
        if is_cnn(model):
            self.network, self.unit = model.network_, "output" if names is None else "logit"
        elif is_module(model):
            from phaselens.interpret.models import torch_modules

            self.network, self.shape, self.unit = (
                model,
                torch_modules.accepted_shape(model, example),
                "logit",
            )
        elif hasattr(model, "predict"):
            self.shape = (int(np.prod(self.shape)),)
        elif not callable(model):
            raise TypeError(
                "model must be a scikit-learn classifier, a PyTorch module, or a function of an "
                f"array of samples, not {type(model).__name__}."
            )
        # An SVC's probabilities come from a separate fit, and can run against its decisions.
        self._method = next(
            (m for m in ("decision_function", "predict_proba", "predict") if hasattr(model, m)),
            "__call__",
        )
        raw = self._raw(example)
        if raw.dtype.kind not in "f" or (self._method == "predict" and names is not None):
            self.unit = "label"
            names = np.unique(raw) if names is None else names
        elif self._method == "decision_function" and self.network is None:
            self.unit = "decision value"
        elif not is_cnn(model) and _are_probabilities(raw):
            self.unit, self.from_probabilities = "logit", True
            if self.network is not None:
                self.network = torch_modules.in_double(self.network)
            elif np.all((raw == 0) | (raw > 1e-6)) and np.any(raw == 0):
                self._floor = 1e-3  # a forest's 0 means "no tree", not infinite certainty
        self.named = names is not None
        self.classes = list(
            phase_names(np.arange(max(raw.shape[1], 2)) if names is None else names)
        )
        self._pairwise = len(self.classes) > 2 and _pair_decider(model) is not None

    def _raw(self, inputs: np.ndarray) -> np.ndarray:
        inputs = inputs.reshape(len(inputs), *self.shape)
        if self.network is not None:
            from phaselens.interpret.models.torch_modules import forward

            raw = forward(self.network, inputs)
        else:
            raw = np.asarray(getattr(self.model, self._method)(inputs.astype(float)))
        if raw.ndim not in (1, 2) or len(raw) != len(inputs):
            raise ValueError(
                f"The model returned shape {raw.shape} for {len(inputs)} samples; it must return a"
                " value or a row for each."
            )
        return raw.reshape(len(inputs), -1)

    def from_raw(self, raw: np.ndarray) -> np.ndarray:
        """Scores of shape (sample, class), from what the model returned."""
        if self.unit == "label":
            return (phase_names(raw)[:, None] == np.array(self.classes, dtype=object)).astype(float)
        if not np.isfinite(raw).all():
            raise ValueError("The model returned a NaN or an infinity.")
        if self.from_probabilities:
            if raw.min() < -1e-6 or raw.max() > 1 + 1e-6:
                raise ValueError(
                    "The model's outputs lie from 0 to 1 on most samples, as probabilities do, but "
                    "not on all. If they are scores, have it return one column for each class."
                )
            floor = self._floor
            raw = (
                np.log(raw.clip(floor))
                if raw.shape[1] > 1
                else logit(raw.clip(floor, 1 - max(floor, 1e-16)))
            )
        return raw if raw.shape[1] > 1 else np.hstack([np.zeros_like(raw), raw])

    def scores(self, inputs: Any, rows: np.ndarray | None = None) -> np.ndarray:
        """Scores of shape (sample, class); the largest is the model's choice."""
        return np.vstack([self.from_raw(self._raw(block)) for block in batches(inputs, rows)])

    def decision(
        self, inputs: Any, negative: int, positive: int, rows: np.ndarray | None = None
    ) -> np.ndarray:
        """The score of one class over another."""
        if not self._pairwise:
            scores = self.scores(inputs, rows)
            return scores[:, positive] - scores[:, negative]
        # An SVM's scores for three classes are mostly votes, so ask the pair's own machine.
        decide, low, high = _pair_decider(self.model), *sorted((negative, positive))
        pair = pair_index(low, high, len(self.classes))
        values = [
            decide(block.reshape(len(block), -1).astype(float))[:, pair]
            for block in batches(inputs, rows)
        ]
        return np.concatenate(values) * (1 if positive == high else -1)


def _are_probabilities(raw: np.ndarray) -> bool:
    inside = raw.min() >= 0 and raw.max() <= 1
    return bool(inside and (raw.shape[1] == 1 or np.allclose(raw.sum(axis=1), 1, atol=1e-4)))


def _pair_decider(model: Any) -> Any:
    """A function from rows to an SVM's pairwise decisions, positive for the second class."""
    *steps, last = model_steps(model)
    if isinstance(last, SVC | NuSVC):
        machine = copy.copy(last).set_params(decision_function_shape="ovo", break_ties=False)
        decide = lambda rows: -machine.decision_function(rows)  # noqa: E731
    elif isinstance(last, DualSVM):
        decide = last.pair_decisions
    else:
        return None
    return lambda rows: decide(reduce(lambda x, step: step.transform(x), steps, rows))
