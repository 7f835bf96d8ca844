import cvxpy
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linprog
from sklearn.metrics.pairwise import laplacian_kernel, pairwise_kernels
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks
from toy_models import ising_snapshots

from phaselens.interpret import DualSVM, tune_svm
from phaselens.interpret.models.svm import dual, rough, screen
from phaselens.interpret.models.svm.gram import FeatureGram
from phaselens.interpret.models.svm.kernels import Kernel
from phaselens.physics import ConvergenceError

KERNELS = [
    {"kernel": "linear"},
    {"kernel": "poly", "degree": 2, "gamma": 0.3, "coef0": 1.0},
    {"kernel": "poly", "degree": 3, "gamma": 0.2},
    {"kernel": "rbf", "gamma": 0.2},
]


def blobs(count, distance, seed=0, classes=2):
    rng = np.random.default_rng(seed)
    y = np.arange(count) % classes
    return rng.normal(size=(count, 5)) + distance * np.eye(5)[y], y


def assert_matches_svc(X, y, weights=None, **settings):
    ours = DualSVM(**settings).fit(X, y, weights)
    peer = SVC(tol=1e-9, max_iter=10**8, **settings).fit(X, y, weights)
    signed = peer.dual_coef_[0]
    kernel = peer.decision_function(peer.support_vectors_) - peer.intercept_
    assert ours.dual_objective_ == pytest.approx(abs(signed).sum() - signed @ kernel / 2, rel=1e-5)
    np.testing.assert_allclose(ours.decision_function(X), peer.decision_function(X), atol=2e-3)
    assert ours.duality_gap_ <= ours.tol
    return ours


@parametrize_with_checks(
    [DualSVM(), DualSVM(kernel="linear"), DualSVM(kernel="poly", degree=2, coef0=1.0)]
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize("settings", KERNELS)
@pytest.mark.parametrize("distance", [1, 7], ids=["overlapping", "separable"])
@pytest.mark.parametrize("count", [120, 1200], ids=["whole", "working-set"])
def test_it_matches_svc(settings, distance, count):
    assert_matches_svc(*blobs(count, distance), **settings)


def test_duplicate_rows_and_weights():
    X, y = blobs(200, 1.5)
    X, y = np.vstack([X, X, X[:30]]), np.concatenate([y, y, 1 - y[:30]])
    weights = np.random.default_rng(0).uniform(0.1, 3, len(y))
    assert_matches_svc(X, y, weights, class_weight={0: 0.5, 1: 2.0}, **KERNELS[1])


@pytest.mark.parametrize("unit", [1e-8, 1e-3, 1e3, 1e8])
@pytest.mark.parametrize("count", [120, 900])
def test_the_kernels_size_changes_only_the_units(unit, count):
    X, y = blobs(count, 2)
    peer = SVC(kernel="poly", degree=2, gamma=1.0, tol=1e-9).fit(X, y)
    ours = DualSVM(kernel="poly", degree=2, gamma=unit**0.5, C=1 / unit).fit(X, y)
    np.testing.assert_allclose(ours.decision_function(X), peer.decision_function(X), atol=5e-3)


def test_every_alpha_at_the_bound():
    svm = assert_matches_svc(*blobs(2000, 0.1), kernel="linear", C=1e-5)
    assert svm.at_bound_.all()
    assert len(svm.support_) == 2000


@given(seed=st.integers(0, 10**6), power=st.floats(-3, 3), settings=st.sampled_from(KERNELS))
def test_the_kkt_conditions_hold(seed, power, settings):
    (X, y), C = blobs(60, 1.5, seed), 10**power
    svm, signs = DualSVM(C=C, **settings).fit(X, y), 2 * y - 1
    options = {name: value for name, value in ({"coef0": 0} | settings).items() if name != "kernel"}
    kernel = pairwise_kernels(X, metric=settings["kernel"], filter_params=True, **options)
    margin = signs * (kernel @ (svm.alpha_ * signs) + svm.intercept_)
    assert 0 <= svm.alpha_.min() <= svm.alpha_.max() <= C
    assert svm.alpha_ @ signs == pytest.approx(0, abs=1e-6 * svm.alpha_.sum())
    assert np.all(margin[svm.alpha_ < C] > 1 - 1e-4)
    assert np.all(margin[svm.alpha_ > 0] < 1 + 1e-4)


@pytest.mark.parametrize("settings", [{"kernel": "poly", "degree": 2, "gamma": 400.0}, {}])
def test_screening_changes_no_answer(states, settings):
    X, y = states.probability.values[:2800], states.phase.values[:2800]
    fast, plain = (DualSVM(screen=screened, **settings).fit(X, y) for screened in (True, False))
    np.testing.assert_array_equal(fast.support_, plain.support_)
    np.testing.assert_allclose(fast.alpha_, plain.alpha_, atol=1e-5 * plain.alpha_.max())
    np.testing.assert_allclose(fast.decision_function(X), plain.decision_function(X), atol=1e-4)


def peaked_and_flat(count=1500):
    """Mirrored probabilities. Class 0 has nearly all its weight on a few of them."""
    rng, y = np.random.default_rng(0), np.arange(count) % 2
    half = np.exp(
        rng.normal(size=(count, 256)) * rng.uniform(0.2, 1, (count, 1)) * 14 ** (1 - y)[:, None]
    )
    half /= half.sum(axis=1, keepdims=True)
    return np.hstack([half, half[:, ::-1]]), y


@pytest.mark.parametrize("negligible", [rough._NEGLIGIBLE, 1e-2])
@pytest.mark.parametrize("coef0", [0.0, 2.0])
@pytest.mark.parametrize("signed", [False, True])
def test_the_screens_gradient_is_within_its_stated_error(monkeypatch, negligible, coef0, signed):
    monkeypatch.setattr(rough, "_NEGLIGIBLE", negligible)
    X, y = peaked_and_flat(700)
    X = X * np.random.default_rng(1).choice([-1, 1], X.shape) if signed else X
    signs, gram = 2.0 * y - 1, FeatureGram.of(Kernel("poly", 30.0, 2, coef0), X)
    guess = screen.guess_alpha(gram, signs, np.ones(len(y)))
    exact = signs - (30 * X @ X.T + coef0) ** 2 @ (signs * guess.alpha)
    assert rough.RoughPoints(gram.points).skips
    assert 1e-5 < np.max(np.abs(guess.gradient - exact) / guess.error) < 1


@pytest.mark.parametrize("nudge", [0, 0.003, 0.03])
def test_samples_that_the_check_skips_are_beyond_the_margin(monkeypatch, nudge):
    def solve_badly(block, *_):
        return block.alpha * (1 - nudge * np.random.default_rng(0).random(len(block.y))), True

    monkeypatch.setattr(dual, "_solve_block", solve_badly)
    X, y = peaked_and_flat()
    signs, gram = 2.0 * y - 1, FeatureGram.of(Kernel("poly", 30.0, 2), X)
    search = dual._Search(gram, signs, np.ones(len(y)), screened=True)
    search.solve_working_set(1)
    solution, _ = search.check(1)
    exact, skipped = signs - (30 * X @ X.T) ** 2 @ (signs * solution.alpha), search.error > 0
    assert skipped.any()
    assert np.all(np.abs(search.gradient - exact) <= search.error + 1e-10)
    assert np.all((signs * (solution.bias - exact))[skipped] > 0)
    assert not solution.alpha[skipped].any()


@pytest.mark.parametrize("negligible", [rough._NEGLIGIBLE, 0.1])
def test_the_reported_gap_is_that_of_all_samples(monkeypatch, negligible):
    monkeypatch.setattr(rough, "_NEGLIGIBLE", negligible)
    X, y = peaked_and_flat()
    svm, signs = DualSVM(kernel="poly", degree=2, gamma=30.0).fit(X, y), 2 * y - 1
    products = (30 * X @ X.T) ** 2 @ (svm.alpha_ * signs)
    margin = signs * (products + svm.intercept_)
    assert np.all(margin[svm.alpha_ < 1] > 1 - 1e-5)
    assert np.all(margin[svm.alpha_ > 0] < 1 + 1e-5)
    norm = products @ (svm.alpha_ * signs)
    gap = (norm / 2 + np.maximum(1 - margin, 0).sum()) / (svm.alpha_.sum() - norm / 2) - 1
    assert svm.duality_gap_ == pytest.approx(gap, abs=1e-9)


@pytest.mark.parametrize("screened", [True, False])
@pytest.mark.parametrize("copies", [1, 2], ids=["regular", "singular"])
def test_more_margin_samples_than_a_working_set_holds(monkeypatch, screened, copies):
    monkeypatch.setattr(dual, "_MAX_WORKING_SET", 1400)
    monkeypatch.setattr(dual, "_MAX_BOUNDED", 1300)
    X, y = (part.repeat(copies, axis=0) for part in blobs(1600 // copies, 1))
    peer = SVC(gamma=8.0, C=10.0, tol=1e-9).fit(X, y)
    ours = DualSVM(gamma=8.0, C=10.0, screen=screened).fit(X, y)
    assert np.count_nonzero(~ours.at_bound_) > 1400 // copies
    np.testing.assert_allclose(ours.decision_function(X), peer.decision_function(X), atol=1e-4)


def test_the_returned_alpha_is_cvxpys_and_not_the_screens(monkeypatch):
    X, y = blobs(900, 2)
    honest = DualSVM().fit(X, y).alpha_
    improve, solve = screen.improve_pairs, cvxpy.Problem.solve

    def sloppy_pairs(kernel, signs, alpha, upper, *rest):
        converged = improve(kernel, signs, alpha, upper, *rest)
        if kernel.dtype == float:  # the last pass before cvxpy
            alpha[alpha < upper] *= 0.99
        return converged

    def sloppy_solve(problem, *arguments, **options):
        solve(problem, *arguments, **options)
        problem.variables()[0].value += 1e-6

    with monkeypatch.context() as patch:
        patch.setattr(screen, "improve_pairs", sloppy_pairs)
        np.testing.assert_allclose(DualSVM().fit(X, y).alpha_, honest, atol=1e-9)
    monkeypatch.setattr(cvxpy.Problem, "solve", sloppy_solve)
    moved = DualSVM(tol=1e-2).fit(X, y).alpha_ - honest
    np.testing.assert_allclose(moved, 1e-6 * ((honest > 0) & (honest < 1)), atol=1e-9)


@pytest.mark.parametrize(
    ("size", "count", "degree"), [(8, 1500, 1), (4, 1500, 2), (4, 200, 2), (8, 1000, 3)]
)
def test_unscaled_overlapping_snapshots_converge_with_a_large_c(size, count, degree):
    y = np.arange(count) % 2
    X = ising_snapshots(2.2 + 0.2 * y, size=size, sweeps=40).reshape(count, -1).astype(float)
    svm = DualSVM(kernel="poly", degree=degree, gamma=1.0, C=1e4).fit(X, y)
    signs, kernel = 2 * y - 1, (X @ X.T) ** degree
    margin = signs * (kernel @ (svm.alpha_ * signs) + svm.intercept_)
    assert np.all(margin[svm.alpha_ < 1e4] > 1 - 1e-3)
    assert np.all(margin[svm.alpha_ > 0] < 1 + 1e-3)
    assert svm.alpha_ @ signs == pytest.approx(0, abs=1e-6 * svm.alpha_.sum())
    if degree == 1:
        # So large a C leaves only the hinge loss, whose minimum is a linear programme.
        balance = np.vstack([X.T * signs, signs])
        least = -linprog(-np.ones(count), A_eq=balance, b_eq=0 * balance[:, 0], bounds=(0, 1)).fun
        assert np.maximum(1 - margin, 0).sum() == pytest.approx(least, rel=1e-5)


@pytest.mark.parametrize("count", [240, 2400])
def test_balanced_classes_get_an_even_vote(count):
    X, y = blobs(count, 0.7)
    keep = (y == 0) | (np.arange(count) % 10 == 1)
    balanced = assert_matches_svc(X[keep], y[keep], kernel="linear", class_weight="balanced")
    plain = DualSVM(kernel="linear").fit(X[keep], y[keep])
    assert plain.predict(X).mean() < 0.15
    assert balanced.predict(X).mean() == pytest.approx(0.5, abs=0.12)


def test_precomputed_and_callable_kernels():
    X, y = blobs(500, 2)
    gram = laplacian_kernel(X)
    expected = SVC(kernel="precomputed", tol=1e-9).fit(gram, y).decision_function(gram)
    for kernel, rows in (("precomputed", gram), (laplacian_kernel, X)):
        found = DualSVM(kernel=kernel).fit(rows, y).decision_function(rows)
        np.testing.assert_allclose(found, expected, atol=1e-4)


def test_three_classes_match_svc():
    X, y = blobs(300, 2, classes=3)
    ours, peer = (model.fit(X, y).decision_function(X) for model in (DualSVM(), SVC(tol=1e-9)))
    np.testing.assert_allclose(ours, peer, atol=1e-4)


def test_small_integers_do_not_wrap_round():
    spins = np.random.default_rng(0).choice([-1, 1], (40, 1024))
    narrow, wide = (
        DualSVM(kernel="poly", degree=2).fit(spins.astype(kind), np.arange(40) % 2).alpha_
        for kind in (np.int8, float)
    )
    np.testing.assert_array_equal(narrow, wide)


def test_an_unconverged_fit_raises():
    with pytest.raises(ConvergenceError, match="duality gap"):
        DualSVM(screen=False, max_iter=1).fit(*blobs(1500, 1))


def test_an_indefinite_kernel_is_refused():
    X, y = blobs(50, 1)
    with pytest.raises(ValueError, match="indefinite"):
        DualSVM(kernel="poly", coef0=-1.0).fit(X, y)
    with pytest.raises(ValueError, match="not distances"):
        DualSVM(kernel="precomputed").fit(np.linalg.norm(X[:, None] - X, axis=-1), y)


def test_tuning_is_not_fooled_by_copies_within_a_group():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(60, 20)).repeat(3, axis=0), (np.arange(60) % 2).repeat(3)
    assert tune_svm(DualSVM(), X, y, np.arange(180) // 3).best_score_ < 0.7
