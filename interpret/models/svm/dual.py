"""The soft-margin dual, stated in cvxpy and solved on working sets.

maximise  sum_i α_i - ½ sum_ij α_i α_j y_i y_j K_ij   subject to  y·α = 0,  0 <= α_i <= C_i
"""

import warnings
from contextlib import suppress
from typing import NamedTuple

import cvxpy as cp
import numpy as np
from scipy import sparse
from scipy.linalg import lapack, solve_triangular

from phaselens.interpret.models.svm import screen
from phaselens.interpret.models.svm.gram import Gram
from phaselens.interpret.models.svm.interior import interior_alpha
from phaselens.physics import ConvergenceError

WHOLE = 300  # a problem this small goes to cvxpy whole, with every bound
_MAX_WORKING_SET = 12_000
_MAX_BOUNDED = 6000  # cvxpy holds a dense matrix many times over
_PATIENCE = 8  # rounds with no gain in the objective
_WORST_ROUNDING = 1e-3  # of the margin, in an accepted fit
_SOLVER_SETTINGS = {
    "canon_backend": "SCIPY",  # twice as fast as the default on a dense matrix
    "eps_abs": 1e-10,
    "eps_rel": 1e-12,
    "eps_duality_gap_abs": 1e-10,
    "eps_duality_gap_rel": 1e-13,
    "reg_lower_limit": 1e-14,  # the default slows a singular kernel with a large C
    "reg_finetune_lower_limit": 1e-17,
}


class DualSolution(NamedTuple):
    alpha: np.ndarray
    bias: float
    objective: float
    gap: float
    rounds: int


class _Block(NamedTuple):
    """The dual on a working set, with every other α held where it is."""

    kernel: np.ndarray
    y: np.ndarray
    alpha: np.ndarray
    upper: np.ndarray
    gradient: np.ndarray

    def moved_to(self, alpha: np.ndarray) -> "_Block":
        change = self.kernel @ (self.y * (alpha - self.alpha))
        return self._replace(alpha=alpha, gradient=self.gradient - change)

    def centred(self, imbalance: float) -> "_Block":
        """The same problem about the samples' mean, if that lies far from the kernel's origin."""
        diagonal, mean = self.kernel.diagonal(), self.kernel.mean(axis=1)
        if not 0 < np.max(diagonal - 2 * mean + mean.mean()) < 0.01 * diagonal.min():
            return self
        gradient = self.gradient + imbalance * mean
        kernel = self.kernel - mean - (mean - mean.mean())[:, None]
        return self._replace(kernel=kernel, gradient=gradient - gradient.mean())

    def only(self, keep: np.ndarray) -> "_Block":
        return _Block(self.kernel[np.ix_(keep, keep)], *(values[keep] for values in self[1:]))


class _Basis:
    """The coordinates in which cvxpy sees a step in α.

    cvxpy takes ten times longer to read a dense matrix than LAPACK to factorise it. So a large
    problem without bounds is ``whitened``: its Cholesky factor makes the curvature the identity.
    """

    def __init__(self, curvature: np.ndarray, *, whitened: bool) -> None:
        self.factor, self.curvature, self.backend = None, curvature, "dense"
        if whitened:
            # A ridge the size of the rounding errors lets a singular kernel through.
            ridge = 1e-14 * len(curvature) * curvature.diagonal().max()
            np.fill_diagonal(curvature, curvature.diagonal() + ridge)
            self.factor, failed = lapack.dpotrf(curvature.T, overwrite_a=True)
            if failed:
                raise np.linalg.LinAlgError
            self.curvature, self.backend = sparse.eye_array(len(curvature), format="csc"), "sparse"

    def coefficients(self, of_step: np.ndarray) -> np.ndarray:
        """A linear function of the step, as one of cvxpy's variable."""
        return self._solve(of_step, "T")

    def step(self, variable: np.ndarray) -> np.ndarray:
        return self._solve(variable, "N")

    def _solve(self, vector: np.ndarray, transpose: str) -> np.ndarray:
        if self.factor is None:
            return vector
        return solve_triangular(self.factor, vector, trans=transpose, check_finite=False)


def _maximise(block: _Block, imbalance: float, *, bounded: bool) -> tuple[np.ndarray, bool]:
    """The one statement of the dual. Returns the block's α, and whether the solver converged.

    The variable is the step from the present α, α = block.alpha + unit * step, so that each
    round refines the last. ``unit`` gives the kernel a diagonal of one, whatever its scale.
    """
    block = block.centred(imbalance)
    diagonal = block.kernel.diagonal()
    lengths = np.sqrt(np.where(diagonal > 0, diagonal, diagonal.max() or 1.0))
    # The size of a typical α_i |x_i|: set by the margin, or by C if that is smaller.
    unit = np.median(np.minimum(1 / lengths, block.upper * lengths)) / lengths
    worth = float(np.median(unit))  # what the objective gains from a unit step
    signed = block.y * unit / worth
    slope = signed * block.gradient
    curvature = block.kernel * (signed * worth)
    curvature *= signed[:, None]
    try:
        basis = _Basis(curvature, whitened=not bounded and len(unit) > WHOLE)
    except np.linalg.LinAlgError:
        return block.alpha, False
    box = [-block.alpha / unit, (block.upper - block.alpha) / unit]

    step = cp.Variable(len(unit), bounds=box if bounded else None)
    loss = cp.quad_form(step, cp.psd_wrap(basis.curvature)) / 2 - basis.coefficients(slope) @ step
    balance = basis.coefficients(signed) @ step == -imbalance / worth
    problem = cp.Problem(cp.Minimize(loss), [balance])

    # The duality gap over all samples judges the accuracy, not the solver's own warning.
    with warnings.catch_warnings(), suppress(cp.SolverError):
        warnings.filterwarnings("ignore", "Solution may be inaccurate")
        steps = 60 if bounded else 10
        problem.solve(cp.PIQP, backend=basis.backend, max_iter=steps, **_SOLVER_SETTINGS)
    if step.value is None or not np.isfinite(step.value).all():
        return block.alpha, False
    alpha = block.alpha + unit * basis.step(step.value)
    if bounded:
        # An interior-point solver stops just short of a bound. One is active where its
        # multiplier outweighs the distance to it, which needs no cut-off in the data's units.
        push = slope - curvature @ step.value - signed * balance.dual_value
        at_zero, at_upper = -push > step.value - box[0], push > box[1] - step.value
        alpha = np.select([at_zero, at_upper], [0, block.upper], alpha.clip(0, block.upper))
    return alpha, problem.status == cp.OPTIMAL


def _solve_free(block: _Block, guess: np.ndarray, imbalance: float) -> np.ndarray | None:
    """Solve for the α that ``guess`` leaves free, without their bounds. None if one breaks."""
    free = (guess > 0) & (guess < block.upper)
    if not free.any():
        return None
    imbalance += block.y @ (guess - block.alpha)
    solved, _ = _maximise(block.moved_to(guess).only(free), imbalance, bounded=False)
    if np.any((solved < 0) | (solved > block.upper[free])) or np.array_equal(solved, guess[free]):
        return None
    alpha = guess.copy()
    alpha[free] = solved
    return alpha


def _solve_block(block: _Block, imbalance: float, screened: bool) -> tuple[np.ndarray, bool]:
    if screened:
        # Leaving out bounds that are known to be inactive costs one factorisation, not twenty.
        guess, gradient, steps = block.alpha.copy(), block.gradient.copy(), 100 * len(block.y)
        if screen.improve_pairs(block.kernel, block.y, guess, block.upper, gradient, 1e-7, steps):
            alpha = _solve_free(block, guess, imbalance)
            if alpha is not None:
                return alpha, True
    if len(block.y) > _MAX_BOUNDED:
        part = screen.working_set(*block[1:], newcomers=4 * WHOLE, limit=_MAX_BOUNDED, reach=np.inf)
        alpha = block.alpha.copy()
        alpha[part], converged = _solve_block(block.only(part), imbalance, screened)
        return alpha, converged
    rough, converged = _maximise(block, imbalance, bounded=True)
    polished = _solve_free(block, rough, imbalance) if converged else None
    return rough if polished is None else polished, converged


def _polished(gram: Gram, y: np.ndarray, upper: np.ndarray, alpha: np.ndarray) -> np.ndarray | None:
    """Solve for the free α of a guess, with the others on their bounds. None if that fails."""
    free = np.flatnonzero((alpha > 0) & (alpha < upper))
    if not 0 < len(free) <= _MAX_WORKING_SET:
        return None
    gradient = y[free] - gram.dot(y * alpha, free)
    block = _Block(gram.block(free, free), y[free], alpha[free], upper[free], gradient)
    if (solved := _solve_free(block, block.alpha, y @ alpha)) is None:
        return None
    alpha = alpha.copy()
    alpha[free] = solved
    return alpha


def _relative_gap(alpha: np.ndarray, upper: np.ndarray, margin: np.ndarray) -> tuple[float, float]:
    """The dual objective, and the primal's excess over it as a fraction of it."""
    norm = alpha @ margin  # |w|², since y·α = 0
    dual = alpha.sum() - norm / 2
    # Any w gives an upper bound. Stretching ours a little lifts the margin's own samples clear
    # of the hinge, where a large C would multiply their rounding errors.
    shortfall = np.max(1 - margin[alpha < upper], initial=0)
    stretches = (1.0, 1 + 2 * shortfall + 1e-15)
    primal = min(s**2 * norm / 2 + upper @ np.maximum(1 - s * margin, 0) for s in stretches)
    return float(dual), float(abs(primal - dual) / dual) if dual > 0 else np.inf


def _length(kernel: np.ndarray, weights: np.ndarray) -> float:
    """An upper limit on |sum_i weights_i φ(x_i)|, which allows for rounding."""
    without_cancelling = np.abs(weights) @ np.sqrt(np.abs(kernel.diagonal()))
    return float(np.sqrt(abs(weights @ kernel @ weights) + 1e-10 * without_cancelling**2))


class _Search:
    """The α of all samples, and the moves that improve it."""

    def __init__(self, gram: Gram, y: np.ndarray, upper: np.ndarray, screened: bool) -> None:
        self.gram, self.y, self.upper = gram, y, upper
        self.screened = self.may_jump = screened and len(y) > WHOLE
        self.alpha, self.gradient, self.stalled = np.zeros(len(y)), y.copy(), False
        # The most that each gradient can be off by: zero if it was found in double precision.
        self.error = np.zeros(len(y))
        if self.screened:
            self.alpha, self.gradient, self.error, self.stalled = screen.guess_alpha(gram, y, upper)

    def _refine(self, doubtful: np.ndarray) -> None:
        """Find these samples' gradients in double precision, unless that is done."""
        rows = np.flatnonzero(doubtful & (self.error > 0))
        if len(rows):
            self.gradient[rows] = self.y[rows] - self.gram.dot(self.y * self.alpha, rows)
            self.error[rows] = 0

    def solve_working_set(self, rounds: int) -> bool:
        """Solve for the free α and the worst violators. Returns whether the solver converged."""
        gram, y, alpha, gradient = self.gram, self.y, self.alpha, self.gradient
        guessed = self.screened and rounds == 1
        if not guessed:
            self._refine(self.error > 0)
        work = gram.everyone
        if len(y) > WHOLE:
            work = screen.working_set(
                y,
                alpha,
                self.upper,
                gradient,
                newcomers=WHOLE * min(rounds, 4),
                limit=_MAX_WORKING_SET if self.screened else _MAX_BOUNDED,
                reach=2e-3 if guessed else np.inf,
            )
        kernel = gram.block(work, work)
        if guessed:
            held = y * alpha
            held[work] = 0
            outside = y[work] - gram.dot(held, work)
            gradient[work] = outside - kernel @ (y * alpha)[work]
        block = _Block(kernel, y[work], alpha[work], self.upper[work], gradient[work])
        alpha[work], converged = _solve_block(block, y @ alpha, self.screened)
        if guessed:
            # f(x) = w.φ(x) moves by at most |Δw| |φ(x)|.
            moved = _length(kernel, block.y * (alpha[work] - block.alpha))
            self.error += moved * np.sqrt(np.abs(gram.diagonal))
            gradient[work], self.error[work] = outside - kernel @ (y * alpha)[work], 0
        else:
            self.error[:] = np.inf
        return converged

    def jump(self) -> bool:
        """Start afresh from the interior-point guess, once. Returns whether that worked."""
        if not self.may_jump:
            return False
        self.may_jump = False
        # Where a low rank is the trouble, about as many samples lie on the margin.
        rank = 2 * int(np.count_nonzero((self.alpha > 0) & (self.alpha < self.upper))) + WHOLE
        guess = interior_alpha(self.gram, self.y, self.upper, rank)
        return guess is not None and self.restart(guess)

    def restart(self, guess: np.ndarray) -> bool:
        """Take up a guess. Returns whether cvxpy could solve for its free α."""
        polished = _polished(self.gram, self.y, self.upper, guess)
        self.alpha = guess if polished is None else polished
        self.error[:] = np.inf
        return polished is not None

    def _refine_near_margin(self) -> None:
        """Leave rough only samples with α = 0 that are surely beyond the margin.

        These add nothing to the gap and break no condition, whatever their exact gradient.
        """
        y, alpha = self.y, self.alpha
        free = (alpha > 0) & (alpha < self.upper)
        doubtful = np.ones(len(y), bool)
        if free.any() and not self.error[free].any():
            bias = screen.best_bias(y, alpha, self.upper, self.gradient)
            doubtful = (alpha > 0) | (y * (bias - self.gradient) <= self.error)
        self._refine(doubtful)

    def check(self, rounds: int) -> tuple[DualSolution, float]:
        """The present solution, and its error on all samples in the units of ``tol``."""
        y, alpha, upper = self.y, self.alpha, self.upper
        self._refine_near_margin()
        bias = screen.best_bias(y, alpha, upper, self.gradient)
        objective, gap = _relative_gap(alpha, upper, 1 + y * (bias - self.gradient))
        floor, ceiling = screen.bias_interval(y, alpha, upper, self.gradient)
        # The gap bounds the decision values only by its square root, so ask for both.
        violation = floor.max() - ceiling.min()
        error = max(gap, violation / 10, abs(y @ alpha) / (alpha.sum() or 1.0))
        return DualSolution(alpha.copy(), bias, objective, gap, rounds), error


def solve_dual(
    gram: Gram, y: np.ndarray, upper: np.ndarray, *, tol: float, max_rounds: int, screened: bool
) -> DualSolution:
    """Solve on a working set, swap in the samples that break the KKT conditions, and repeat."""
    search = _Search(gram, y, upper, screened)
    may_restart, objectives, rounded = upper.max() * gram.unit > 1e3, [], []
    for rounds in range(1, max_rounds + 1):
        solved = (
            (search.stalled and search.jump()) or search.solve_working_set(rounds) or search.jump()
        )
        if not solved and may_restart:
            # Overlapping classes with a huge C defeat the solver from a cold start. But the same
            # samples sit at the bound for a smaller C, and that solution scales up.
            may_restart = False
            easier = solve_dual(
                gram, y, upper / 32, tol=tol, max_rounds=max_rounds, screened=screened
            )
            search.restart(easier.alpha * 32)
        solution, error = search.check(rounds)
        if error <= tol:
            return solution
        # Large α that cancel leave a rounding error in f, which no further round can remove.
        if error <= min(2e-15 * solution.alpha.sum() * gram.unit, _WORST_ROUNDING):
            rounded.append(solution)
        if len(rounded) == 3:
            return min(rounded, key=lambda each: each.gap)
        objectives.append(solution.objective)
        if len(objectives) - np.argmax(objectives) > _PATIENCE:
            break
    raise ConvergenceError(
        f"The dual did not converge in {rounds} rounds: the relative duality gap is "
        f"{solution.gap:.1e}, and tol is {tol:.1e}. C times the largest kernel value is "
        f"{upper.max() * gram.unit:.1e}; where the classes overlap, rounding errors grow with it. "
        "Lower C or gamma, or raise tol or max_iter."
    )
