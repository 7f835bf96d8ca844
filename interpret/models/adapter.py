"""One way to ask any kind of model for its votes and its scores."""

import copy
import sys
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.frozen import FrozenEstimator
from sklearn.multiclass import OneVsOneClassifier
from sklearn.svm import SVC, NuSVC

from phaselens.interpret.analyses.weights.form import model_steps
from phaselens.interpret.estimates import best_threshold
from phaselens.interpret.models.cnn.estimators import CNNClassifier, CNNRegressor
from phaselens.interpret.models.feeding import (
    Feed,
    array_feeds,
    feature_names,
    table_feed,
    table_feeds,
)
from phaselens.interpret.models.scales import Labels, Scale, Scores, probabilities
from phaselens.interpret.models.svm.classifier import DualSVM, pair_index
from phaselens.interpret.split import MAX_PHASES
from phaselens.physics.dataset import batches, phase_names

_AGREEMENT = 0.9  # of a score with the model's own votes, below which it is not what decides


def is_module(model: object) -> bool:
    """Whether this is a PyTorch module or exported program, without importing PyTorch."""
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(model, torch.nn.Module | torch.export.ExportedProgram)


def is_cnn(model: object) -> bool:
    """Whether this is one of our networks, which take whole samples and not flat rows."""
    return isinstance(model, CNNClassifier | CNNRegressor)


def takes_table(model: object) -> bool:
    """Whether this is an estimator or a booster, which takes flat rows."""
    library = type(model).__module__.partition(".")[0]
    return not is_cnn(model) and (
        isinstance(model, BaseEstimator)
        or library in ("xgboost", "lightgbm")
        or feature_names(model) is not None
    )


class Adapter:
    """A model's own votes, and its scores on a scale where differences mean something.

    Parameters
    ----------
    example
        Some samples of every phase, on which the model is tried out.
    feed
        The form in which the model takes samples; by default the first that it accepts.
    phases
        The dataset's phases, which tell whole numbers that are labels from those that are scores.

    Attributes
    ----------
    classes, named
        The model's own names for its classes, or "0", "1", ... if it has none.
    unit
        What is being explained: "decision value", "logit", "output" or "label".
    network
        The PyTorch module, if there is one.
    """

    def __init__(
        self,
        model: Any,
        example: np.ndarray,
        feed: Feed | None = None,
        phases: Sequence[str] | None = None,
    ) -> None:
        self.model, self._threshold = model, 0.0
        self.network = _network(model)
        self._method = "predict" if hasattr(model, "predict") else "__call__"
        if type(model).__module__.startswith("xgboost") and hasattr(model, "inplace_predict"):
            self._method = "inplace_predict"
        if self.network is None and not hasattr(model, self._method):
            raise TypeError(
                "model must be a scikit-learn classifier, a PyTorch module, or a function of an "
                f"array of samples, not {type(model).__name__}."
            )
        raw = self._try_feeds([feed] if feed else _feeds(model, example.shape[1:]), example)
        names = getattr(model, "classes_", None)
        self._predicts = self.network is None and _are_labels(raw, names, phases)
        self._decide_pairs: Callable[[Any], np.ndarray] | None = None
        self.scale: Scale
        if self._predicts:
            self.scale = labels = Labels.of(raw, names, phases)
            self.classes, self.named = labels.classes, True
            self._choose_score(example)
            return
        self.scale = (None if is_cnn(model) else probabilities(raw)) or Scores(
            "output" if self.network is None or isinstance(model, CNNRegressor) else "logit"
        )
        if self.network is not None and not is_cnn(model):
            self._check_network(example, raw)
        self.named = names is not None
        self.classes = list(phase_names(names if self.named else np.arange(max(raw.shape[1], 2))))

    @property
    def unit(self) -> str:
        return self.scale.unit

    def votes(self, inputs: Any, rows: np.ndarray | None = None) -> np.ndarray:
        """The index in ``classes`` of the model's own choice, or -1 if that is none of them."""
        if not self._predicts or self._method == "__call__":
            scores = self.scores(inputs, rows)
            return np.where(scores.any(axis=1) | (len(self.classes) == 2), scores.argmax(1), -1)
        predict = self._method if isinstance(self.scale, Labels) else "predict"
        names = [phase_names(self._raw(block, predict)) for block in batches(inputs, rows)]
        return pd.Index(self.classes).get_indexer(np.concatenate(names))

    def scores(self, inputs: Any, rows: np.ndarray | None = None) -> np.ndarray:
        """Scores of shape (sample, class). With a machine for each pair, a class's worst one."""
        if self._decide_pairs is not None:
            pairs = self._pair_decisions(inputs, rows)
            low, high = np.triu_indices(len(self.classes), 1)
            table = np.full((len(pairs), *[len(self.classes)] * 2), np.inf)
            table[:, high, low], table[:, low, high] = pairs, -pairs
            return table.min(axis=2)
        scores = np.vstack([self.scale(self._raw(block)) for block in batches(inputs, rows)])
        scores[:, -1] -= self._threshold
        return scores

    def decision(
        self, inputs: Any, negative: int, positive: int, rows: np.ndarray | None = None
    ) -> np.ndarray:
        """The score of one class over another. The model changes its vote at 0."""
        if self._decide_pairs is None:
            scores = self.scores(inputs, rows)
            return scores[:, positive] - scores[:, negative]
        low, high = sorted((negative, positive))
        pair = pair_index(low, high, len(self.classes))
        return self._pair_decisions(inputs, rows)[:, pair] * (1 if positive == high else -1)

    def _pair_decisions(self, inputs: Any, rows: np.ndarray | None) -> np.ndarray:
        assert self._decide_pairs is not None
        blocks = batches(inputs, rows)
        return np.vstack([self._decide_pairs(self.feed(block.astype(float))) for block in blocks])

    def _raw(self, inputs: np.ndarray, method: str | None = None) -> np.ndarray:
        if self.network is not None:
            from phaselens.interpret.models.torch_modules import forward

            return forward(self.network, self.feed(inputs))
        result = getattr(self.model, method or self._method)(self.feed(inputs.astype(float)))
        raw = np.asarray(result.detach().cpu() if hasattr(result, "detach") else result)
        if raw.ndim not in (1, 2) or len(raw) != len(inputs):
            raise ValueError(
                f"it returned shape {raw.shape} for {len(inputs)} samples, and must return a value"
                " or a row for each."
            )
        return raw.reshape(len(inputs), -1)

    def _try_feeds(self, feeds: list[Feed], example: np.ndarray) -> np.ndarray:
        """Keep the first form of input that the model accepts, and return its outputs."""
        # An odd batch size, so that no axis of the sample can pass for the batch.
        probe, failures = np.resize(example, (7, *example.shape[1:])), []
        for self.feed in feeds:
            try:
                if (width := self._raw(probe).shape[1]) > MAX_PHASES:
                    raise ValueError(f"it returned {width} values for each sample.")
            except Exception as error:  # a user's code may raise anything
                failures.append(error)
            else:
                return self._raw(example)
        raise ValueError(
            f"The model does not turn samples of shape {example.shape[1:]} into class scores:"
            f" {failures[0]}"
        ) from failures[0]

    def _check_network(self, example: np.ndarray, raw: np.ndarray) -> None:
        from phaselens.interpret.models.torch_modules import forward, in_double

        if not np.allclose(self._raw(example), raw, rtol=1e-2, atol=1e-2 * raw.std()):
            raise ValueError(
                "The network gives different outputs for the same samples. Call eval() on it before"
                " tracing or exporting it."
            )
        if not isinstance(self.scale, Scores):
            self.network = in_double(self.network, self.feed(example[:2]))
            self.scale = probabilities(forward(self.network, self.feed(example))) or self.scale

    def _choose_score(self, example: np.ndarray) -> None:
        """Explain the score that accounts for the model's votes, or else the votes themselves."""
        *_, last = _steps(self.model)
        if len(self.classes) > 2:
            self._decide_pairs = _pair_decider(self.model)
        if self._decide_pairs is not None or isinstance(last, DualSVM):
            self.scale, self._method = Scores("decision value"), "decision_function"
            return
        # An SVC's probabilities come from a separate fit, so its decisions go first.
        methods = [m for m in ("decision_function", "predict_proba") if hasattr(self.model, m)]
        if not methods:
            return
        example = _with_crosses(example, self.votes(example))
        votes, found = self.votes(example), []
        for method in methods:
            raw = self._raw(example, method)
            if max(raw.shape[1], 2) != len(self.classes):
                continue
            may_be_probabilities = method == "predict_proba" or raw.shape[1] > 1
            scale = (may_be_probabilities and probabilities(raw)) or Scores("decision value")
            if isinstance(scale, Scores) and raw.shape[1] == 2:
                # ONNX keeps libsvm's sign, which favours the first class.
                scale = Scores(scale.unit, int(best_threshold(raw @ [-1, 1], votes == 1)[1]))
            scores, threshold = scale(raw), 0.0
            if len(self.classes) == 2 and np.any(scores.argmax(axis=1) != votes):
                threshold = _threshold(scores[:, 1] - scores[:, 0], votes == 1)
                scores[:, 1] -= threshold
            found.append((np.mean(scores.argmax(axis=1) == votes), method, scale, threshold))
        best = max(found, key=lambda each: each[0], default=None)
        if best is not None and best[0] >= _AGREEMENT:
            _, self._method, self.scale, self._threshold = best


def adapted(model: Any, example: np.ndarray, table: Any = None) -> Adapter:
    """A model's adapter. If the samples came as a ``table``, its columns are matched by name."""
    if isinstance(model, Adapter):
        return model
    if isinstance(table, pd.DataFrame) and feature_names(model) is not None:
        return Adapter(model, example, table_feeds(model, example.shape[1:], list(table))[0])
    return Adapter(model, example)


def _network(model: Any) -> Any:
    if is_cnn(model):
        return model.network_
    if not is_module(model):
        return None
    from phaselens.interpret.models.torch_modules import plain_module

    return plain_module(model)


def _feeds(model: Any, shape: tuple[int, ...]) -> list[Feed]:
    if takes_table(model):
        return [table_feed(feature_names(model), range(int(np.prod(shape))))]
    feeds = array_feeds(shape)
    if hasattr(model, "predict") and not is_cnn(model) and not is_module(model):
        return [feeds[2], *feeds]
    return feeds


def _are_labels(raw: np.ndarray, names: Any, phases: Sequence[str] | None) -> bool:
    if raw.shape[1] > 1:
        return False
    if names is not None or raw.dtype.kind not in "iuf":
        return True
    if raw.dtype.kind == "f" and (phases is None or np.any(raw != raw.round())):
        return False
    return len(np.unique(raw)) <= (len(phases) if phases else MAX_PHASES)


def _with_crosses(example: np.ndarray, votes: np.ndarray) -> np.ndarray:
    """Add samples that are part one class and part another, to have some near the threshold."""
    rows = example.reshape(len(example), -1)
    first, others = rows[votes == votes[0]], rows[votes != votes[0]]
    if not len(others):
        return example
    rng = np.random.default_rng(0)
    from_first = rng.random((200, rows.shape[1])) < rng.random((200, 1))
    crosses = np.where(from_first, rng.choice(first, 200), rng.choice(others, 200))
    return np.concatenate([example, crosses.reshape(-1, *example.shape[1:])])


def _threshold(values: np.ndarray, positive: np.ndarray) -> float:
    """Where the votes change, for a model that does not cut its score at 0."""
    if positive.all() or not positive.any():
        return float(values.min() - 1 if positive.all() else values.max() + 1)
    cut = best_threshold(values, positive)[0]
    return cut if np.isfinite(cut) else 0.0


def _steps(model: Any) -> list[Any]:
    return [
        inner
        for step in model_steps(model)
        for inner in (_steps(step.estimator) if isinstance(step, FrozenEstimator) else [step])
    ]


def _pair_decider(model: Any) -> Callable[[Any], np.ndarray] | None:
    """From rows to the decisions of each pair's own machine, positive for its second class.

    The scores of such a model for three classes are mostly counts of votes.
    """
    *steps, last = _steps(model)
    if isinstance(last, SVC | NuSVC):
        machine = copy.copy(last).set_params(decision_function_shape="ovo", break_ties=False)
        decide = lambda rows: -machine.decision_function(rows)  # noqa: E731
    elif isinstance(last, DualSVM):
        decide = last.pair_decisions
    elif isinstance(last, OneVsOneClassifier) and hasattr(last.estimator, "decision_function"):
        decide = lambda rows: np.column_stack(  # noqa: E731
            [each.decision_function(np.asarray(rows)) for each in last.estimators_]
        )
    else:
        return None
    return lambda rows: decide(reduce(lambda x, step: step.transform(x), steps, rows))
