"""The dual SVM as a scikit-learn classifier."""

from collections.abc import Callable
from itertools import combinations
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import lapack
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_array
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from phaselens.interpret.models.svm.gram import FeatureGram, Gram
from phaselens.interpret.models.svm.kernels import Coordinates, Kernel, expansion, row_blocks
from phaselens.physics.checks import finite_number, whole_number

_KERNELS = ("linear", "poly", "rbf", "precomputed")


class DualSVM(ClassifierMixin, BaseEstimator):
    """A support-vector classifier whose dual problem is stated in cvxpy.

    cvxpy solves up to 300 samples alone. With more, pairwise steps (SMO) first find α to about
    1e-5, and cvxpy then solves for the α that are not on a bound.

    f(x) = sum_i α_i y_i K(x_i, x) + b, where y = +1 is ``classes_[1]``. More than two classes are
    fitted pair by pair, as in ``sklearn.svm.SVC``.

    Parameters
    ----------
    kernel
        "linear", "poly" for (gamma x.x' + coef0)**degree, "rbf" for exp(-gamma |x - x'|**2),
        "precomputed", or a function of two arrays of rows that returns their Gram matrix.
    gamma
        A number, or "scale" for 1 / (n_features * X.var()), which frees the fit from X's units.
    C
        The bound on each α_i, multiplied by the sample's and the class's weight.
    class_weight
        A factor for each class, or "balanced" to give every class the same total weight.
    tol
        The largest relative duality gap, over all samples. A fit that misses it raises
        :class:`ConvergenceError`. Where C is so large that rounding errors exceed ``tol``, their
        size takes its place, up to 1e-3; ``duality_gap_`` says what was reached.
    max_iter
        The most working sets to solve.
    screen
        False leaves out the first pass, so that cvxpy finds every α. It is slower, and gives the
        same decision function.

    Attributes
    ----------
    alpha_ : ndarray of shape (n_samples,)
        The dual variables. With more than two classes there is a row for each pair in
        ``pairs_``, and likewise for ``at_bound_``, ``dual_objective_`` and ``duality_gap_``.
    support_, support_vectors_
        The indices, in ascending order, and the rows of the samples with α > 0.
    at_bound_ : ndarray of shape (n_support,)
        True where α is at its bound. The other support vectors lie on the margin.
    dual_coef_ : ndarray of shape (n_pairs, n_support)
        α y, where the second class of each pair is positive.
    intercept_ : ndarray of shape (n_pairs,)
    duality_gap_ : float
        (primal - dual) / dual.

    Examples
    --------
    >>> svm = DualSVM(kernel="linear", C=10.0).fit([[0.0], [2.0], [5.0]], ["a", "b", "b"])
    >>> svm.alpha_.round(9), svm.intercept_.round(9)
    (array([0.5, 0.5, 0. ]), array([-1.]))
    """

    def __init__(
        self,
        *,
        kernel: str | Callable[[np.ndarray, np.ndarray], np.ndarray] = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        C: float = 1.0,
        class_weight: dict[Any, float] | str | None = None,
        tol: float = 1e-6,
        max_iter: int = 100,
        screen: bool = True,
    ) -> None:
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.C = C
        self.class_weight = class_weight
        self.tol = tol
        self.max_iter = max_iter
        self.screen = screen

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        return tags

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Solve the dual for each pair of classes."""
        # Predicting with a saved model does not need cvxpy, which is slow to import.
        from phaselens.interpret.models.svm.dual import solve_dual

        self._check_parameters()
        rows, labels = validate_data(self, X, y, dtype=np.float64, order="C")
        check_classification_targets(labels)
        weights = _sample_weights(sample_weight, len(rows))
        self.classes_ = np.unique(labels[weights > 0])
        if len(self.classes_) < 2:
            raise ValueError(
                f"An SVM needs two classes, but the samples hold one class only: {self.classes_}."
            )
        upper = self.C * weights * self._class_weights(labels, weights)
        self.gamma_ = self._resolve_gamma(rows, weights)
        self.pairs_ = np.array(list(combinations(range(len(self.classes_)), 2)))

        signed, solutions = np.zeros((len(self.pairs_), len(rows))), []
        for coefficients, (negative, positive) in zip(
            signed, self.classes_[self.pairs_], strict=True
        ):
            members = np.flatnonzero(((labels == negative) | (labels == positive)) & (upper > 0))
            signs = np.where(labels[members] == positive, 1.0, -1.0)
            gram, origin = self._gram(rows, members)
            solution = solve_dual(
                gram,
                signs,
                upper[members],
                tol=self.tol,
                max_rounds=self.max_iter,
                screened=self.screen,
            )
            coefficients[members] = signs * solution.alpha
            if origin is not None:
                shift = self._kernel().gamma * (coefficients @ rows) @ origin
                solution = solution._replace(bias=solution.bias - shift)
            solutions.append(solution)

        def per_pair(values: Any) -> Any:
            return np.asarray(values)[0] if len(solutions) == 1 else np.asarray(values)

        self.support_ = np.flatnonzero(signed.any(axis=0))
        self.support_vectors_ = rows[self.support_]
        self.dual_coef_ = signed[:, self.support_]
        self.intercept_ = np.array([solution.bias for solution in solutions])
        self.alpha_ = per_pair(np.abs(signed))
        self.at_bound_ = per_pair(np.abs(self.dual_coef_) == upper[self.support_])
        self.dual_objective_ = per_pair([solution.objective for solution in solutions])
        self.duality_gap_ = per_pair([solution.gap for solution in solutions])
        self.n_iter_ = max(solution.rounds for solution in solutions)
        return self

    def pair_decisions(self, X: ArrayLike) -> np.ndarray:
        """f(x) for each pair in ``pairs_``, positive for the pair's second class."""
        check_is_fitted(self)
        rows = validate_data(self, X, dtype=np.float64, order="C", reset=False)
        if self.kernel == "precomputed":
            return rows[:, self.support_] @ self.dual_coef_.T + self.intercept_
        if callable(self.kernel):
            parts = row_blocks(len(rows), len(self.support_))
            sums = [self.kernel(rows[p], self.support_vectors_) @ self.dual_coef_.T for p in parts]
            return np.vstack(sums) + self.intercept_
        kernel = self._kernel()
        coordinates = Coordinates(kernel, self.support_vectors_)
        centres = coordinates(self.support_vectors_)
        functions = [
            expansion(kernel, centres[w != 0], w[w != 0], len(rows)) for w in self.dual_coef_
        ]
        blocks = (coordinates(rows[part]) for part in row_blocks(*rows.shape))
        values = [np.column_stack([function(block) for function in functions]) for block in blocks]
        return np.vstack(values) + self.intercept_

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """f(x), positive for ``classes_[1]``. With more classes, the votes for each class."""
        values = self.pair_decisions(X)
        if len(self.classes_) == 2:
            return values[:, 0]
        negative, positive = np.eye(len(self.classes_))[self.pairs_.T]
        votes = (values > 0) @ positive + (values <= 0) @ negative
        # The summed values break ties, and are squeezed so that they never outweigh a vote.
        confidence = values @ (positive - negative)
        return votes + confidence / (3 * (np.abs(confidence) + 1))

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The class of each row."""
        values = self.decision_function(X)
        return self.classes_[
            (values > 0).astype(int) if values.ndim == 1 else values.argmax(axis=1)
        ]

    def _check_parameters(self) -> None:
        if not callable(self.kernel) and self.kernel not in _KERNELS:
            raise ValueError(
                f"kernel must be one of {_KERNELS} or a function, not {self.kernel!r}."
            )
        finite_number("C", self.C, positive=True)
        finite_number("tol", self.tol, positive=True)
        whole_number("degree", self.degree, 1)
        whole_number("max_iter", self.max_iter, 1)
        if self.gamma != "scale":
            finite_number("gamma, unless it is 'scale',", self.gamma, positive=True)
        if finite_number("coef0", self.coef0) < 0 and self.kernel == "poly":
            raise ValueError(
                f"coef0={self.coef0} can make the polynomial kernel indefinite, and then the dual "
                "has no unique maximum. Use coef0 >= 0."
            )

    def _class_weights(self, labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
        used = weights > 0
        factors = compute_class_weight(
            self.class_weight, classes=self.classes_, y=labels[used], sample_weight=weights[used]
        )
        if not np.all(np.isfinite(factors) & (factors > 0)):
            raise ValueError(f"Class weights must be greater than 0, not {self.class_weight}.")
        per_sample = np.zeros(len(labels))
        per_sample[used] = factors[np.searchsorted(self.classes_, labels[used])]
        return per_sample

    def _resolve_gamma(self, rows: np.ndarray, weights: np.ndarray) -> float:
        if self.gamma != "scale":
            return float(self.gamma)
        if self.kernel not in ("poly", "rbf"):
            return 1.0
        mean = np.average(rows.mean(axis=1), weights=weights)
        parts = row_blocks(len(rows), 64 * rows.shape[1])
        spread = np.concatenate([((rows[part] - mean) ** 2).sum(axis=1) for part in parts])
        return 1 / (float(np.average(spread, weights=weights)) or 1.0)

    def _kernel(self) -> Kernel:
        if self.kernel == "linear":
            return Kernel("poly")
        return Kernel(str(self.kernel), self.gamma_, self.degree, float(self.coef0))

    def _gram(self, rows: np.ndarray, members: np.ndarray) -> tuple[Gram, np.ndarray | None]:
        """The members' Gram matrix, and the origin that a linear kernel was moved to."""
        if self.kernel == "precomputed":
            if rows.shape[0] != rows.shape[1]:
                raise ValueError(f"A precomputed kernel must be square, not {rows.shape}.")
            return _checked(Gram(lambda i, j: rows[np.ix_(i, j)], len(rows)).subset(members)), None
        own = rows if len(members) == len(rows) else rows[members]
        if callable(function := self.kernel):
            gram = Gram(lambda i, j: np.asarray(function(own[i], own[j]), float), len(members))
            return _checked(gram), None
        kernel = self._kernel()
        # Moving the origin changes only a linear model's bias, and keeps the kernel's digits.
        origin = own.mean(axis=0) if kernel.is_linear else None
        own = own if origin is None else own - origin
        gram = FeatureGram.of(kernel, own)
        with np.errstate(over="ignore"):
            if not gram.unit < 1e150:
                raise ValueError("The kernel's values overflow. Lower gamma or the degree.")
        return gram, origin


def pair_index(first: int, second: int, classes: int) -> int:
    """The place of two classes, first < second, in the order (0, 1), (0, 2), ..., (1, 2), ..."""
    return first * (2 * classes - first - 1) // 2 + second - first - 1


def _sample_weights(sample_weight: ArrayLike | None, size: int) -> np.ndarray:
    if sample_weight is None:
        return np.ones(size)
    weights = check_array(sample_weight, ensure_2d=False, dtype=float, input_name="sample_weight")
    if weights.shape != (size,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but there are {size} samples.")
    if weights.min() < 0 or not weights.any():
        raise ValueError("Sample weights must not be negative, and must not all be zero.")
    return weights


def _checked(gram: Gram) -> Gram:
    """Refuse a user's kernel if a sample of it is not a Gram matrix."""
    some = np.random.default_rng(0).permutation(gram.everyone)[:2000]
    block = gram.block(some, some)
    if block.shape != (len(some),) * 2 or not np.isfinite(block).all():
        raise ValueError(
            f"The kernel must return a finite matrix of shape {(len(some),) * 2} for two arrays "
            f"of {len(some)} rows; it returned shape {block.shape}."
        )
    # Wide enough for a matrix that was rounded to single precision.
    slack = 1e-6 * np.sqrt(len(some)) * np.abs(block).max() + 1e-300
    if np.abs(block - block.T).max() > slack or lapack.dpotrf(block + slack * np.eye(len(some)))[1]:
        raise ValueError(
            "The kernel is not symmetric and positive semidefinite, so the dual is not convex. "
            "Pass inner products or similarities, not distances."
        )
    return gram
