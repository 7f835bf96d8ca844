"""The explicit quadratic form of a fitted model."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse
import xarray as xr
from numpy.typing import ArrayLike
from sklearn import preprocessing
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC, NuSVC
from sklearn.utils.validation import check_is_fitted

from phaselens.interpret.models.features import UniformScaler
from phaselens.interpret.models.svm.classifier import DualSVM, pair_index
from phaselens.interpret.models.svm.kernels import Kernel, Points, expansion, is_mirrored
from phaselens.physics.checks import require_memory
from phaselens.physics.dataset import batches, phase_names

_AFFINE = (
    UniformScaler,
    preprocessing.StandardScaler,
    preprocessing.MinMaxScaler,
    preprocessing.MaxAbsScaler,
    preprocessing.RobustScaler,
)


@dataclass(frozen=True)
class QuadraticForm:
    """f(x) = x.matrix.x + linear.x + bias, which is positive in the phase ``positive``.

    The matrix is kept as sum_k coefficients_k v_k v_k, over the rows v_k of ``vectors`` (for an
    SVM, its support vectors). It includes gamma², and is built only on request. A model that is
    the same at every site has no such vectors, and an ``operator`` multiplies by its matrix.
    """

    vectors: np.ndarray
    coefficients: np.ndarray
    linear_terms: np.ndarray
    bias: float
    negative: str
    positive: str
    labels: np.ndarray
    operator: Callable[[np.ndarray], np.ndarray] | None = None

    def __repr__(self) -> str:
        return (
            f"<QuadraticForm of {len(self.labels):,} features, from {len(self.vectors):,} vectors;"
            f" positive for {self.positive} and negative for {self.negative}>"
        )

    def __call__(self, X: ArrayLike) -> np.ndarray:
        """f(x) for each row."""
        rows = np.asarray(X, dtype=float).reshape(-1, len(self.labels))
        if not len(self.vectors):
            squares = [np.vecdot(block, self.times(block)) for block in batches(rows)]
            return np.concatenate(squares) + rows @ self.linear_terms + self.bias
        expanded = expansion(
            Kernel("poly", degree=2), Points(self.vectors), self.coefficients, len(rows)
        )
        return expanded(Points(rows)) + rows @ self.linear_terms + self.bias

    def block(self, indices: np.ndarray | slice) -> xr.DataArray:
        """The matrix's rows and columns at these positions."""
        labels = self.labels[indices]
        require_memory(
            8 * len(labels) ** 2,
            f"A matrix of {len(labels):,} rows",
            "Use .block(indices) or .diagonal.",
        )
        vectors = self.vectors[:, indices]
        values = (vectors.T * self.coefficients) @ vectors
        if self.operator:
            values = np.vstack([rows[:, indices] for rows in self._rows(indices)])
        return xr.DataArray(
            values,
            {"basis": labels, "other": labels},
            ("basis", "other"),
            attrs={"positive": self.positive},
        )

    def _rows(self, indices: np.ndarray | slice) -> Iterator[np.ndarray]:
        """The matrix's rows at these positions, a few at a time."""
        every = np.arange(len(self.labels))
        for some in np.array_split(every[indices], -(-len(every[indices]) * len(every) // 2**22)):
            yield self.times((some[:, None] == every).astype(float))

    @cached_property
    def matrix(self) -> xr.DataArray:
        """The symmetric matrix, labelled by basis state."""
        return self.block(slice(None))

    @property
    def linear(self) -> xr.DataArray:
        return xr.DataArray(self.linear_terms, {"basis": self.labels}, "basis")

    @property
    def diagonal(self) -> xr.DataArray:
        values = self.coefficients @ self.vectors**2
        if self.operator:
            rows = (row for block in self._rows(slice(None)) for row in block)
            values = np.array([row[index] for index, row in enumerate(rows)])
        return xr.DataArray(values, {"basis": self.labels}, "basis")

    @property
    def mean_diagonal(self) -> float:
        """The mean of the diagonal. With an ``operator`` it is the same at every site."""
        some = np.arange(min(len(self.labels), 6))
        return float(
            self.block(some).values.diagonal().mean() if self.operator else self.diagonal.mean()
        )

    def paper_weights(self) -> xr.DataArray:
        """The coefficients w_ij of x_i x_j for i <= j: twice the matrix above its diagonal."""
        return self.matrix.copy(data=np.triu(self.matrix) + np.triu(self.matrix, 1))

    def times(self, rows: np.ndarray) -> np.ndarray:
        """``rows @ matrix``, without the matrix."""
        if self.operator:
            return self.operator(rows.reshape(-1, len(self.labels))).reshape(rows.shape)
        return (rows @ self.vectors.T * self.coefficients) @ self.vectors

    @cached_property
    def squared_norm(self) -> float:
        """The sum of the matrix's squared elements."""
        if self.operator:
            return float(sum(np.sum(rows**2) for rows in self._rows(slice(None))))
        return float(
            self.coefficients @ (self(self.vectors) - self.vectors @ self.linear_terms - self.bias)
        )

    @property
    def is_mirrored(self) -> bool:
        """Whether the model treats x_i and x_ī (all spins flipped) as one feature."""
        return len(self.vectors) > 0 and is_mirrored(self.vectors)

    def folded(self) -> "QuadraticForm":
        """The same function of the sums x_i + x_ī, for the first half of the basis.

        Unfolded, the element (i, ī) is a second copy of the diagonal, and passes for an
        off-diagonal weight.
        """
        if not self.is_mirrored:
            raise ValueError("This model was not trained on mirror-symmetric probabilities.")
        half = len(self.labels) // 2
        return replace(
            self,
            vectors=self.vectors[:, :half],
            linear_terms=self.linear_terms[:half],
            labels=self.labels[:half],
        )

    def reversed(self) -> "QuadraticForm":
        """The form with the other phase positive."""
        return QuadraticForm(
            self.vectors,
            -self.coefficients,
            -self.linear_terms,
            -self.bias,
            self.positive,
            self.negative,
            self.labels,
            self.operator and (lambda rows: -self.times(rows)),
        )

    def before(self, slope: np.ndarray, offset: np.ndarray) -> "QuadraticForm":
        """The form of x, if this one is the form of slope * x + offset."""
        linear = slope * (self.linear_terms + 2 * self.times(offset))
        return replace(
            self,
            vectors=self.vectors * slope,
            linear_terms=linear,
            bias=float(self(offset)[0]),
            operator=self.operator and (lambda rows: self.times(rows * slope) * slope),
        )


def quadratic_form(
    model: Any, *, positive: object = None, negative: object = None, basis: ArrayLike | None = None
) -> QuadraticForm:
    """Open up a ``DualSVM`` or an ``SVC`` of degree at most 2, or a pipeline that ends in one.

    Scalers in a pipeline are undone, so the form is that of the raw features. By default it equals
    ``decision_function``, whose positive phase is the second in sorted order.

    Parameters
    ----------
    positive, negative
        The phases on each side. With more than two phases, both are needed.
    basis
        A label for each feature, such as ``dataset.basis``; by default 0, 1, 2, ...

    Examples
    --------
    >>> svm = DualSVM(kernel="poly", degree=2, gamma=1.0).fit([[0.0], [2.0]], ["in", "out"])
    >>> form = quadratic_form(svm)
    >>> form.matrix.round(9).item(), round(form.bias, 9), form.positive
    (0.5, -1.0, 'out')
    """
    *steps, svm = model_steps(model)
    if not isinstance(svm, DualSVM | SVC | NuSVC):
        raise ValueError(
            f"{type(svm).__name__} is not a support-vector classifier, so it has no quadratic form."
        )
    check_is_fitted(svm)
    classes = list(phase_names(svm.classes_))
    first, second = choose_pair(classes, negative, positive)
    form = _svm_form(svm, min(first, second), max(first, second), classes)
    for step in reversed(steps):
        form = _through(step, form)
    if basis is not None:
        if np.shape(basis) != form.labels.shape:
            raise ValueError(f"basis has {np.size(basis)} labels for {len(form.labels)} features.")
        form = replace(form, labels=np.asarray(basis))
    return form if first < second else form.reversed()


def model_steps(model: Any) -> list[Any]:
    """The fitted steps of a model, with any search or nested pipeline unwrapped."""
    if hasattr(model, "best_estimator_"):
        return model_steps(model.best_estimator_)
    if isinstance(model, Pipeline):
        return [
            inner
            for _, step in model.steps
            if step not in (None, "passthrough")
            for inner in model_steps(step)
        ]
    return [model]


def choose_pair(classes: list[str], negative: object, positive: object) -> tuple[int, int]:
    """The indices of the negative and the positive class. Of two classes, none need be named."""
    asked = [None if name is None else phase_names([name])[0] for name in (negative, positive)]
    rest = [name for name in classes if name not in asked]
    if len(classes) == 2:
        asked = [name or rest.pop(0) for name in asked]
    if not set(asked) <= set(classes) or asked[0] == asked[1]:
        raise ValueError(f"Name two of the model's phases {classes} as positive= and negative=.")
    return classes.index(str(asked[0])), classes.index(str(asked[1]))


def _svm_form(svm: Any, first: int, second: int, classes: list[str]) -> QuadraticForm:
    degree = svm_degree(svm)
    if degree is None or degree not in (1, 2):
        kind = (
            f"a polynomial kernel of degree {degree}"
            if svm.kernel == "poly"
            else f"kernel={svm.kernel!r}"
        )
        raise ValueError(
            f"Only a polynomial kernel of degree 1 or 2 is a quadratic form, not {kind}."
        )
    pair = pair_index(first, second, len(classes))
    vectors, dual = (
        a.toarray() if scipy.sparse.issparse(a) else a
        for a in (svm.support_vectors_, svm.dual_coef_)
    )
    if isinstance(svm, DualSVM) or len(classes) == 2:
        weights, bias = dual[pair], svm.intercept_[pair]
    else:
        # libsvm packs each vector's coefficients by rival class, and favours the pair's first.
        owner = np.repeat(np.arange(len(classes)), svm.n_support_)
        weights = -(dual[second - 1] * (owner == first) + dual[first] * (owner == second))
        bias = -svm.intercept_[pair]
    vectors, weights = vectors[weights != 0], weights[weights != 0]
    gamma, coef0 = 1.0, 0.0
    if svm.kernel == "poly":
        gamma, coef0 = svm.gamma_ if isinstance(svm, DualSVM) else svm._gamma, svm.coef0
    linear = degree * gamma * coef0 ** (degree - 1) * (weights @ vectors)
    squares = slice(None if degree == 2 else 0)
    return QuadraticForm(
        vectors[squares],
        gamma**2 * weights[squares],
        linear,
        float(bias + coef0**degree * weights.sum()),
        classes[first],
        classes[second],
        np.arange(len(linear)),
    )


def is_quadratic(model: Any) -> bool:
    """Whether :func:`quadratic_form` can open this fitted model."""
    *steps, svm = model_steps(model)
    degree = svm_degree(svm)
    for step in reversed(steps):
        if degree == 1 and getattr(step, "is_quadratic", False):
            degree = 2
        elif not _is_affine(step):
            return False
    return degree in (1, 2)


def svm_degree(svm: Any) -> int | None:
    """The degree of an SVM's polynomial kernel."""
    if not isinstance(svm, DualSVM | SVC | NuSVC) or svm.kernel not in ("linear", "poly"):
        return None
    return 1 if svm.kernel == "linear" else svm.degree


def _is_affine(step: Any) -> bool:
    return isinstance(step, _AFFINE) and not getattr(step, "clip", False)


def _through(step: Any, form: QuadraticForm) -> QuadraticForm:
    if getattr(step, "is_quadratic", False) and not len(form.vectors) and not form.operator:
        operator, linear, constant, (slope, offset) = step.as_quadratic(form.linear_terms)
        size = len(linear)
        inner = replace(
            form,
            vectors=np.zeros((0, size)),
            linear_terms=linear,
            bias=form.bias + constant,
            labels=np.arange(size),
            operator=operator,
        )
        return inner.before(np.full(size, slope), np.full(size, offset))
    if not _is_affine(step):
        raise ValueError(
            f"After {type(step).__name__}, the model is not a quadratic form of the raw features."
        )
    # Probe in the scaler's own units, where neither the slope nor the offset loses digits.
    ends = np.outer([0.0, 1.0], np.ones(len(form.labels)))
    zero, one = np.asarray(step.inverse_transform(ends))
    return form.before(1 / (one - zero), -zero / (one - zero))
