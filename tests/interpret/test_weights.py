from pathlib import Path

import numpy as np
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, Normalizer, StandardScaler
from sklearn.svm import SVC

from phaselens import interpret
from phaselens.interpret import DualSVM, PowerSpectrum, UniformScaler, quadratic_form
from phaselens.physics import open_dataset

RNG = np.random.default_rng(0)
X, UNSEEN = RNG.normal(2, [1, 2, 3, 0.5, 1, 1], (2, 150, 6))
NAMES = np.where((X[:, 0] - 2) * (X[:, 1] - 2) > 0, "localized", "thermal")


def by_hand(form, rows):
    return np.einsum("ni,ij,nj->n", rows, form.matrix, rows) + rows @ form.linear.values + form.bias


@pytest.mark.parametrize("machine", [DualSVM, SVC])
@pytest.mark.parametrize("steps", [[], [StandardScaler], [MinMaxScaler, UniformScaler]])
@pytest.mark.parametrize(
    "settings",
    [
        {"kernel": "poly", "degree": 2},
        {"kernel": "poly", "degree": 2, "coef0": 0.7},
        {"kernel": "linear"},
    ],
)
def test_the_form_is_the_decision_function(machine, steps, settings):
    model = make_pipeline(*(step() for step in steps), machine(**settings)).fit(X, NAMES)
    form, expected = quadratic_form(model), model.decision_function(UNSEEN)
    assert form.positive == "thermal"
    np.testing.assert_allclose(by_hand(form, UNSEEN), expected, atol=1e-9)
    np.testing.assert_allclose(
        quadratic_form(model, positive="localized")(UNSEEN), -expected, atol=1e-9
    )


def test_each_pair_of_three_phases():
    labels = np.array(list("abc"))[np.arange(150) % 3]
    svc = SVC(kernel="poly", degree=2, decision_function_shape="ovo", tol=1e-9).fit(X, labels)
    ours = DualSVM(kernel="poly", degree=2).fit(X, labels)
    for expected, (first, second) in zip(
        svc.decision_function(UNSEEN).T, ["ab", "ac", "bc"], strict=True
    ):
        for model, slack in ((svc, 1e-9), (ours, 1e-2)):
            form = quadratic_form(model, positive=first, negative=second)
            np.testing.assert_allclose(by_hand(form, UNSEEN), expected, atol=slack)


def test_a_model_on_the_power_spectrum_is_a_form_of_the_spins():
    model = make_pipeline(PowerSpectrum((2, 3, 1)), DualSVM(kernel="linear")).fit(X, NAMES)
    np.testing.assert_allclose(
        by_hand(quadratic_form(model), UNSEEN), model.decision_function(UNSEEN), atol=1e-9
    )


@pytest.mark.parametrize("model", [SVC(), make_pipeline(Normalizer(), SVC(kernel="linear"))])
def test_other_models_are_refused(model):
    with pytest.raises(ValueError, match="quadratic form"):
        quadratic_form(model.fit(X, NAMES))


def test_the_papers_weights_sum_to_zero(localization):
    weights = localization.contrasts[0].form.paper_weights()
    assert abs(weights.sum()) < 1e-9 * abs(weights).sum()


def test_statistics_are_those_of_the_folded_matrix(localization):
    form = localization.contrasts[0].form
    quarter = form.matrix.values[:64, :64]
    off = 2 * quarter[np.triu_indices(64, 1)]
    found = interpret.weight_statistics(form)
    np.testing.assert_allclose(
        [found[name] for name in ("diagonal_mean", "off_diagonal_mean", "off_diagonal_std")],
        [quarter.diagonal().mean(), off.mean(), off.std()],
    )


def test_the_diagonal_carries_the_decision(localization):
    scores = localization.contrasts[0].ablation
    assert scores["diagonal"].low > 0.95
    assert scores["ipr"].low > 0.95
    assert scores["off_diagonal"].high < 0.7


def test_snapshots_and_their_model_from_version_0_2_give_the_answers_they_gave():
    folder = Path(__file__).parents[1] / "data" / "version-1"
    dataset, model = (
        open_dataset(folder / "snapshots.nc"),
        interpret.load_model(folder / "spectrum.npz"),
    )
    rows = dataset.configuration.values.reshape(dataset.sizes["sample"], -1)
    for decide in (model.decision_function, quadratic_form(model)):
        np.testing.assert_allclose(decide(rows), np.loadtxt(folder / "spectrum.txt"), atol=1e-9)
    assert (
        interpret.explain(dataset, model, controls=False).best_observable == "magnetization_squared"
    )
