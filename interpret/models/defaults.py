"""Choose a model for a dataset."""

from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, StratifiedGroupKFold
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline, make_pipeline

from phaselens.interpret.analyses.weights.form import model_steps
from phaselens.interpret.estimates import Bootstrap, Estimate, interval
from phaselens.interpret.models.adapter import is_cnn
from phaselens.interpret.models.cnn.estimators import CNNClassifier
from phaselens.interpret.models.features import Monomials, PowerSpectrum, UniformScaler
from phaselens.interpret.models.perceptron import mlp
from phaselens.interpret.models.svm.classifier import DualSVM
from phaselens.interpret.models.training import fit, held_out_accuracy, is_right
from phaselens.interpret.split import Samples, checked_samples
from phaselens.physics.snapshots import lattice_shape

_TRIAL_SAMPLES = 2400
MODELS = ("quadratic", "linear", "rbf", "mlp", "cnn")


def tensorial_svm(
    shape: tuple[int, ...], rank: int, cluster: tuple[int, ...] | None = None
) -> Pipeline:
    """The SVM with the tensorial kernel of this rank: quadratic in the :class:`Monomials`."""
    return make_pipeline(
        UniformScaler(), Monomials(shape, rank, cluster), DualSVM(kernel="poly", degree=2)
    )


def named_model(name: str, samples: Samples, seed: int) -> Any:
    """One of ``MODELS``, with settings that do not depend on the data's units."""
    if name not in MODELS:
        raise ValueError(
            f"model must be one of {', '.join(MODELS)}, or a model itself, not {name!r}."
        )
    if name == "cnn":
        if samples.kind != "frames":
            raise ValueError(
                f"The CNN takes frames of world lines, and this dataset holds {samples.kind}."
            )
        return CNNClassifier(
            periodic=samples.dataset.attrs.get("boundary") != "open", random_state=seed
        )
    if name == "mlp":
        return mlp(seed=seed)
    svm = DualSVM(kernel="rbf" if name == "rbf" else "poly", degree=1 if name == "linear" else 2)
    if samples.kind == "probability":
        return svm  # probabilities sum to one, so a quadratic form holds the linear terms too
    return make_pipeline(UniformScaler(), svm.set_params(coef0=1.0))


def default_model(samples: Samples, train: np.ndarray, rng: np.random.Generator, seed: int) -> Any:
    """The simplest of a few quadratic SVMs that no other clearly beats; for frames, the CNN."""
    if samples.kind == "frames":
        return named_model("cnn", samples, seed)
    general = named_model("quadratic", samples, seed)
    few_groups = len(set(samples.group[train])) < 3 * len(samples.phases)
    choices = [general, clone(general).set_params(**{_svm_prefix(general) + "C": 100.0})]
    if samples.kind == "configuration":
        shape = lattice_shape(samples.variable)
        even, uniform = (
            make_pipeline(
                UniformScaler(), PowerSpectrum(shape, even), DualSVM(kernel="poly", degree=1)
            )
            for even in (True, False)
        )
        choices = [
            *([uniform] if few_groups else [even, uniform]),
            *(tensorial_svm(shape, rank) for rank in (2, 3, 4) if shape[-1] > 1),
            *choices,
        ]
    if few_groups:
        return choices[0]
    inner, validation = samples.split(samples.at_most(train, _TRIAL_SAMPLES, rng), rng)
    bootstrap, everyone = Bootstrap(samples.group[validation], rng), np.ones(len(validation))
    best, record = choices[0], None
    for choice in choices:
        right = is_right(fit(choice, samples, inner), samples, validation).astype(float)
        if record is None or interval(bootstrap.mean(right - record, everyone)).low > 0.01:
            best, record = choice, right
        if record.mean() > 0.99:
            break
    return best


def unfitted_model(
    model: Any, samples: Samples, train: np.ndarray, rng: np.random.Generator, seed: int
) -> Any:
    """The estimator that ``model`` stands for: None, a name, or itself."""
    if model is None:
        return default_model(samples, train, rng, seed)
    return named_model(model, samples, seed) if isinstance(model, str) else model


def _svm_prefix(model: Any) -> str:
    return f"{model.steps[-1][0]}__" if isinstance(model, Pipeline) else ""


def tune_svm(
    model: Any, X: ArrayLike, y: ArrayLike, groups: ArrayLike, folds: int = 4
) -> GridSearchCV:
    """Search C, and gamma for RBF, by cross-validation that never cuts a group.

    The grid is relative to the data's own scale. A homogeneous polynomial kernel depends only on
    C gamma**degree, so there C alone is searched. Of equal scores, the smallest C wins.
    """
    prefix = _svm_prefix(model)
    svm = model[-1] if prefix else model
    if not hasattr(svm, "kernel"):
        raise ValueError(f"Only an SVM can be tuned, not {type(svm).__name__}.")
    grid = {prefix + "C": np.logspace(-2, 3, 6)}
    if svm.kernel == "rbf" or (svm.kernel == "poly" and svm.coef0):
        features = clone(model[:-1]).fit_transform(X) if prefix else np.asarray(X)
        grid[prefix + "gamma"] = np.logspace(-2, 1, 4) / (features.shape[1] * features.var())
    search = GridSearchCV(
        model,
        grid,
        scoring="balanced_accuracy",
        cv=StratifiedGroupKFold(folds),
        refit=False,
        error_score="raise",
    )
    return search.fit(X, y, groups=groups)


def lowest_rank(
    dataset: xr.Dataset, max_rank: int = 4, cluster: tuple[int, ...] | None = None, seed: int = 0
) -> xr.DataArray:
    """The held-out accuracy of the tensorial kernel at each rank, for snapshots.

    The attribute ``lowest`` is the first rank that is as good as the best, within its interval,
    or None if none is above chance.
    """
    samples, rng = checked_samples(dataset), np.random.default_rng(seed)
    if samples.kind != "configuration":
        raise ValueError(
            f"The tensorial kernel takes snapshots, and this dataset holds {samples.kind}."
        )
    train, test = samples.split(samples.at_most(samples.labelled, _TRIAL_SAMPLES, rng), rng)
    ranks, shape = range(1, max_rank + 1), lattice_shape(samples.variable)
    scores = [
        held_out_accuracy(
            fit(tensorial_svm(shape, rank, cluster), samples, train), samples, test, rng
        )
        for rank in ranks
    ]
    chance, best = np.bincount(samples.label[test]).max() / len(test), max(scores)
    good = [
        rank
        for rank, score in zip(ranks, scores, strict=True)
        if score.low > chance and score.high >= best.low
    ]
    labels = [("rank", list(ranks)), ("estimate", list(Estimate._fields))]
    return xr.DataArray(
        np.array(scores), labels, name="accuracy", attrs={"lowest": min(good, default=None)}
    )


def describe(model: Any) -> str:
    """A model's name as it reads in a sentence."""
    *steps, last = model_steps(model)
    if is_cnn(last):
        return "multi-channel CNN"
    if not isinstance(getattr(last, "kernel", None), str):
        return (
            "MLP"
            if isinstance(last, MLPClassifier)
            else getattr(last, "__name__", type(last).__name__)
        )
    if steps and isinstance(steps[-1], PowerSpectrum):
        return "translation-invariant quadratic SVM"
    if steps and isinstance(steps[-1], Monomials):
        return f"tensorial SVM of rank {steps[-1].rank}"
    kinds = {
        "poly": {1: "linear", 2: "quadratic"}.get(last.degree, f"degree-{last.degree}"),
        "rbf": "RBF",
    }
    return f"{kinds.get(last.kernel, last.kernel)} SVM"
