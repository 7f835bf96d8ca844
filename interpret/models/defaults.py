"""Choose a model for a dataset."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, StratifiedGroupKFold
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from phaselens.interpret.analyses.weights.form import model_steps
from phaselens.interpret.estimates import Bootstrap, Estimate, interval
from phaselens.interpret.models.adapter import is_cnn
from phaselens.interpret.models.cnn.estimators import CNNClassifier
from phaselens.interpret.models.cnn.snapshots import SnapshotCNN
from phaselens.interpret.models.features import Monomials, PowerSpectrum, UniformScaler
from phaselens.interpret.models.lattice_terms import BestColumns, LatticeTerms, SiteEncoder
from phaselens.interpret.models.perceptron import mlp
from phaselens.interpret.models.svm.classifier import DualSVM
from phaselens.interpret.models.training import fit, held_out_accuracy, is_right
from phaselens.interpret.split import Samples, checked_samples
from phaselens.physics.inputs.snapshots import Snapshots

_TRIAL_SAMPLES = 2400
MODELS = ("quadratic", "linear", "rbf", "mlp", "cnn")


def tensorial_svm(
    shape: tuple[int, ...], rank: int, cluster: tuple[int, ...] | None = None
) -> Pipeline:
    """The SVM with the tensorial kernel of this rank: quadratic in the :class:`Monomials`."""
    return make_pipeline(
        UniformScaler(), Monomials(shape, rank, cluster), DualSVM(kernel="poly", degree=2)
    )


def _encoded(pipeline: Pipeline, samples: Samples) -> Pipeline:
    """The pipeline after an encoder, where raw values such as angles or colours would mislead."""
    kind = samples.input
    if not isinstance(kind, Snapshots) or kind.site_type.affine is not None:
        return pipeline
    return Pipeline([("siteencoder", SiteEncoder(kind.to_json())), *pipeline.steps])


def _svm(name: str) -> DualSVM:
    return DualSVM(kernel="rbf" if name == "rbf" else "poly", degree=1 if name == "linear" else 2)


def _sparse_svm() -> DualSVM:
    return DualSVM(kernel="poly", degree=1, C=10.0)


def _scaled_svm(name: str, samples: Samples) -> Any:
    return _encoded(make_pipeline(UniformScaler(), _svm(name).set_params(coef0=1.0)), samples)


def _frames_cnn(samples: Samples, seed: int) -> Any:
    return CNNClassifier(
        periodic=samples.dataset.attrs.get("boundary") != "open", random_state=seed
    )


def _snapshot_cnn(samples: Samples, seed: int) -> Any:
    assert isinstance(samples.input, Snapshots)
    return SnapshotCNN(samples.input.to_json(), random_state=seed)


def _softer_and_harder(samples: Samples, seed: int) -> list[Any]:
    general = named_model("quadratic", samples, seed)
    return [general, clone(general).set_params(**{_svm_prefix(general) + "C": 100.0})]


def _snapshot_choices(samples: Samples, seed: int) -> list[Any]:
    kind = samples.input
    assert isinstance(kind, Snapshots)
    quadratic, products = (
        make_pipeline(LatticeTerms(kind.to_json(), products), _sparse_svm())
        for products in (False, True)
    )
    if not kind.site_type.rotates:
        return [products, *_softer_and_harder(samples, seed)]
    shape = (kind.lattice.sites, kind.site_type.components)
    tensorial = [_encoded(tensorial_svm(shape, rank), samples) for rank in (2, 3, 4)]
    return [quadratic, *tensorial, products, *_softer_and_harder(samples, seed)]


class _Defaults(NamedTuple):
    """For one kind of input: its SVMs, its CNN, and the default's choices, simplest first."""

    svm: Callable[[str, Samples], Any]
    cnn: Callable[[Samples, int], Any] | None
    choices: Callable[[Samples, int], list[Any]]


_DEFAULTS = {
    # Probabilities sum to one, so a quadratic form holds the linear terms too.
    "states": _Defaults(lambda name, _: _svm(name), None, _softer_and_harder),
    "snapshots": _Defaults(_scaled_svm, _snapshot_cnn, _snapshot_choices),
    "frames": _Defaults(_scaled_svm, _frames_cnn, lambda *both: [_frames_cnn(*both)]),
    "features": _Defaults(
        lambda name, _: make_pipeline(StandardScaler(), _svm(name).set_params(coef0=1.0)),
        None,
        lambda samples, seed: [
            make_pipeline(BestColumns(), _sparse_svm()),
            named_model("linear", samples, seed),
            *_softer_and_harder(samples, seed),
        ],
    ),
}


def named_model(name: str, samples: Samples, seed: int) -> Any:
    """One of ``MODELS``, with settings that do not depend on the data's units."""
    if name not in MODELS:
        raise ValueError(
            f"model must be one of {', '.join(MODELS)}, or a model itself, not {name!r}."
        )
    own = _DEFAULTS[samples.input.name]
    if name == "mlp":
        return _encoded(mlp(seed=seed), samples)
    if name != "cnn":
        return own.svm(name, samples)
    if own.cnn is None:
        raise ValueError(
            f"The CNN takes snapshots or world lines, and this dataset holds {samples.input.name}."
        )
    return own.cnn(samples, seed)


def default_model(samples: Samples, train: np.ndarray, rng: np.random.Generator, seed: int) -> Any:
    """The first of a few models that no later one clearly beats on validation groups."""
    choices = _DEFAULTS[samples.input.name].choices(samples, seed)
    rows = samples.at_most(train, _TRIAL_SAMPLES, rng)
    groups = min(
        len(set(samples.group[rows[samples.label[rows] == k]])) for k in range(len(samples.phases))
    )
    if len(choices) == 1 or groups < 2:
        return choices[0]
    inner, validation = samples.split(rows, rng)
    if len(set(samples.label[inner])) < len(samples.phases):
        return choices[0]
    bootstrap, everyone = Bootstrap(samples.group[validation], rng), np.ones(len(validation))
    best, record = choices[0], None
    for choice in choices:
        right = is_right(fit(choice, samples, inner), samples, validation).astype(float)
        if record is None or interval(bootstrap.mean(right - record, everyone)).low > 0.01:
            best, record = choice, right
        if record.mean() > 0.98:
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
    kind = samples.input
    if not isinstance(kind, Snapshots):
        raise ValueError(
            f"The tensorial kernel takes snapshots, and this dataset holds {kind.name}."
        )
    train, test = samples.split(samples.at_most(samples.labelled, _TRIAL_SAMPLES, rng), rng)
    ranks, shape = range(1, max_rank + 1), (*kind.lattice.shape, kind.site_type.components)
    scores = [
        held_out_accuracy(
            fit(_encoded(tensorial_svm(shape, rank, cluster), samples), samples, train),
            samples,
            test,
            rng,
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
        return "CNN" if isinstance(last, SnapshotCNN) else "multi-channel CNN"
    if not isinstance(getattr(last, "kernel", None), str):
        return (
            "MLP"
            if isinstance(last, MLPClassifier)
            else getattr(last, "__name__", type(last).__name__).replace("<lambda>", "function")
        )
    if steps and isinstance(steps[-1], LatticeTerms):
        return "SVM on lattice averages"
    if steps and isinstance(steps[-1], PowerSpectrum):
        return "translation-invariant quadratic SVM"
    if steps and isinstance(steps[-1], Monomials):
        return f"tensorial SVM of rank {steps[-1].rank}"
    kinds = {
        "poly": {1: "linear", 2: "quadratic"}.get(last.degree, f"degree-{last.degree}"),
        "rbf": "RBF",
    }
    return f"{kinds.get(last.kernel, last.kernel)} SVM"
