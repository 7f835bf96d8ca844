"""Other people's models: our accuracy is their own, and copies of them can be trained."""

import copy
import sys

import lightgbm
import numpy as np
import pandas as pd
import pytest
import skl2onnx
import torch
import xgboost
from scipy.special import expit
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV, GroupKFold
from sklearn.multiclass import OneVsOneClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from torch import nn

from phaselens.interpret import shap_values
from phaselens.interpret.models.memorising import honest_accuracy
from phaselens.interpret.models.onnx_files import load_onnx
from phaselens.interpret.models.preparation import prepare, train_copy
from phaselens.interpret.models.torch_modules import forward, with_random_weights
from phaselens.interpret.models.training import CannotRetrain
from phaselens.interpret.split import checked_samples
from phaselens.physics import make_dataset

RNG = np.random.default_rng(0)
GROUP = np.arange(600) % 10
SEEN = GROUP < 7
THREE = RNG.integers(3, size=600)
TWO = THREE % 2
# Only the first row of the lattice knows the class, so scrambled columns would show.
X = RNG.normal(size=(600, 16)) + 0.8 * np.array([0, 2, 1])[THREE, None] * (np.arange(16) // 2 == 1)
NAMES = [f"s{n}" for n in range(16)]
PHASES = np.array(["warm", "cold", "mild"])  # not in the order of the alphabet


def prepared(model, labels=TWO, trained_on=range(7), rows=X, **attrs):
    dataset = make_dataset(rows.reshape(-1, 4, 4), PHASES[labels], groups=GROUP, kind="snapshots")
    return prepare(
        checked_samples(dataset.assign_attrs(attrs)),
        model,
        classes=None,
        trained_on=trained_on,
        tune=False,
        max_training_samples=None,
        seed=0,
    )


def own_score(model, labels=TWO, rows=X):
    return pytest.approx(model.score(rows[~SEEN], labels[~SEEN]))


ESTIMATORS = {
    "ovo": (SVC(decision_function_shape="ovo"), THREE),
    "one against one": (OneVsOneClassifier(LogisticRegression()), THREE),
    "threshold on decisions": (FixedThresholdClassifier(SVC(), threshold=0.6), TWO),
    "threshold on probabilities": (FixedThresholdClassifier(GaussianNB(), threshold=0.8), TWO),
    "class weights": (make_pipeline(StandardScaler(), SVC(class_weight={0: 1, 1: 3})), TWO),
    "calibrated": (CalibratedClassifierCV(SVC()), TWO),
    "xgboost": (xgboost.XGBClassifier(n_estimators=10, n_jobs=1), THREE),
    "lightgbm": (lightgbm.LGBMClassifier(n_estimators=10, n_jobs=1, verbose=-1), TWO),
}


@pytest.mark.parametrize(("model", "labels"), ESTIMATORS.values(), ids=ESTIMATORS)
def test_a_fitted_estimator_keeps_its_own_score_and_its_copy_equals_it(model, labels):
    found = prepared(model.fit(X[SEEN], labels[SEEN]), labels)
    assert found.accuracy().value == own_score(model, labels)
    assert found.output.unit != "label"
    again = train_copy(found.template, found.samples, found.train, found.test)
    np.testing.assert_array_equal(again.votes(found.test), found.votes(found.test))
    if labels is TWO:
        new = np.random.default_rng(1).normal(0.5, 1, (500, 4, 4))
        says_warm = model.predict(new.reshape(-1, 16)) == 0
        assert np.mean((found.ask((0, 1), new) > 0) == says_warm) > 0.98


def test_a_search_over_groups_is_given_them():
    search = GridSearchCV(SVC(), {"C": [1, 10]}, cv=GroupKFold(3))
    found = prepared(search.fit(X[SEEN], TWO[SEEN], groups=GROUP[SEEN]))
    again = train_copy(found.template, found.samples, found.train, found.test)
    assert again.accuracy().value == own_score(search)


def test_native_boosters():
    options = {"nthread": 1, "verbosity": 0}
    data = xgboost.DMatrix(X[SEEN], TWO[SEEN])
    booster = xgboost.train(options | {"objective": "binary:logistic"}, data, 5)
    own = np.mean((booster.predict(xgboost.DMatrix(X[~SEEN])) > 0.5) == TWO[~SEEN])
    assert prepared(booster).accuracy().value == pytest.approx(own)
    options |= {"objective": "multiclass", "num_class": 3, "verbosity": -1}
    booster = lightgbm.train(options, lightgbm.Dataset(X[SEEN], THREE[SEEN]), 5)
    own = np.mean(booster.predict(X[~SEEN]).argmax(axis=1) == THREE[~SEEN])
    assert prepared(booster, THREE).accuracy().value == pytest.approx(own)


@pytest.mark.parametrize(
    "model", [xgboost.XGBClassifier(n_estimators=10, n_jobs=1), SVC(class_weight={0: 1, 1: 2})]
)
def test_an_unfitted_estimator_is_trained_on_the_labels_that_it_needs(model):
    found = prepared(model, trained_on=None)
    assert found.accuracy().low > 0.5
    assert "0 is cold, 1 is warm" in found.notes[-1]


TABLE = pd.DataFrame(X, columns=NAMES).sort_index(axis=1)


@pytest.mark.parametrize(
    ("table", "attrs"),
    [
        (TABLE, {"columns": NAMES}),
        (TABLE, {}),
        (TABLE[["s3", "s2"]], {"columns": NAMES}),
        (TABLE.to_numpy(), {"columns": NAMES}),
    ],
    ids=["by name", "by number", "some columns", "no names"],
)
def test_a_model_gets_its_columns_in_its_own_order(table, attrs):
    model = LogisticRegression().fit(table[SEEN], TWO[SEEN])
    assert prepared(model, **attrs).accuracy().value == own_score(model, rows=table)


def test_columns_are_picked_by_name_and_unknown_ones_are_refused():
    picker = make_pipeline(make_column_transformer((StandardScaler(), ["s2", "s3"])), SVC())
    assert prepared(picker, columns=NAMES).accuracy().value > 0.7
    assert prepared(picker.fit(TABLE[SEEN], TWO[SEEN])).accuracy().value > 0.7
    with_temperature = LogisticRegression().fit(TABLE.assign(T=TWO), TWO)
    with pytest.raises(ValueError, match="named 'T'"):
        prepared(with_temperature, columns=NAMES)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda forest: forest,
        FrozenEstimator,
        lambda forest: CalibratedClassifierCV(FrozenEstimator(forest), cv=2),
        lambda forest: make_pipeline("passthrough", FrozenEstimator(forest)),
    ],
)
def test_no_wrapper_hides_that_a_model_memorised_noise(wrap):
    coins = np.random.default_rng(2).integers(2, size=600)
    model = wrap(RandomForestClassifier(15, random_state=0).fit(X, coins)).fit(X, coins)
    found = prepared(model, coins, trained_on=None)
    honest = honest_accuracy(found, 0.01, np.random.default_rng(0))
    assert found.accuracy().value > 0.95
    assert honest.balanced.low < 0.5
    assert "retrained copy" in honest.note


def test_a_frozen_or_a_failing_model_says_that_it_cannot_be_retrained():
    found = prepared(FrozenEstimator(SVC().fit(X, TWO)))
    with pytest.raises(CannotRetrain, match="frozen"):
        train_copy(found.template, found.samples, found.train, found.test)
    with pytest.raises(CannotRetrain, match="'C' parameter"):
        prepared(SVC(C=-1))


@pytest.mark.parametrize(
    "model",
    [
        "linear",
        LogisticRegression(),
        GaussianNB(),
        LinearDiscriminantAnalysis(),
        KNeighborsClassifier(25),
    ],
)
def test_training_balances_the_classes(model):
    rng = np.random.default_rng(3)
    rare = (rng.random(600) < 0.15).astype(int)
    found = prepared(model, rare, rows=rng.normal(size=(600, 16)) + 0.2 * rare[:, None])
    # Halfway between the two classes, an unbalanced model says "cold" less than 1 time in 20.
    assert 0.2 < np.mean(found.ask((0, 1), rng.normal(0.1, 1, (500, 4, 4))) > 0) < 0.8


def test_a_users_own_class_weights_are_kept():
    weights = {"warm": 1, "cold": 5}
    assert prepared(SVC(class_weight=weights)).output.model.class_weight == weights


def signal(samples):
    return samples[:, 0, 2] + samples[:, 0, 3] - 2


@pytest.mark.parametrize(
    "function",
    [
        lambda x: expit(8 * signal(x)).astype(np.float32),
        lambda x: 0.5 + signal(x) / 20,
        lambda x: np.floor(signal(x)).astype(int),
        lambda x: (signal(x) > 0) + (signal(x) > 30) * 1,
    ],
    ids=["float32", "leaves 0 to 1", "counts", "a new label"],
)
def test_answers_far_from_the_data_are_finite_and_in_order(function):
    far = np.linspace(-50, 50, 101)[:, None, None] * np.ones((4, 4))
    answers = prepared(function).ask((1, 0), far)
    assert np.isfinite(answers).all()
    np.testing.assert_array_equal(np.sign(np.diff(answers)), np.sign(np.diff(1.0 * function(far))))


def test_float32_probabilities_have_finite_shapley_values():
    def function(rows):
        return expit(30 * rows[:, 2]).astype(np.float32)

    assert abs(shap_values(function, X[:5], X[5:9]).residual).max() < 1e-9


class Changed(nn.Module):
    def __init__(self, inner, change):
        super().__init__()
        self.inner, self.change = inner, change

    def forward(self, x):
        return self.change(self.inner, x)


def network():
    """The sign of `signal`, by way of a convolution."""
    layers = nn.Sequential(nn.Conv2d(1, 1, 1), nn.Dropout(), nn.Flatten(), nn.Linear(16, 2))
    weight = torch.zeros(2, 16)
    weight[1, 2:4] = 1
    values = torch.ones(1, 1, 1, 1), torch.zeros(1), weight, torch.tensor([0.0, -2])
    layers.load_state_dict(dict(zip(layers.state_dict(), values, strict=True)))
    return layers.eval()


def normalised(wrap):
    layers = network()
    wrap(layers[0])
    return layers


IMAGES = torch.tensor(X, dtype=torch.float32).reshape(-1, 1, 4, 4)
FORMS = {
    "in training": lambda: network().train(),
    "scripted": lambda: torch.jit.script(network()),
    "traced": lambda: torch.jit.trace(network(), IMAGES[:3]),
    "exported for one batch size": lambda: torch.export.export(network(), (IMAGES[:4],)),
    "compiled": lambda: torch.compile(network(), backend="eager"),
    "bfloat16": lambda: network().bfloat16(),
    "parametrized": lambda: normalised(nn.utils.parametrizations.weight_norm),
    "weight_norm": lambda: normalised(nn.utils.weight_norm),
    "casts": lambda: Changed(network(), lambda inner, x: inner(x.float()).softmax(1)),
    "indexes": lambda: Changed(network(), lambda inner, x: inner(x[:, :, :, :])),
    "returns a pair": lambda: Changed(network(), lambda inner, x: (inner(x), x)),
}


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
@pytest.mark.parametrize("make", FORMS.values(), ids=FORMS)
def test_every_form_of_a_network_votes_alike_and_can_be_given_random_weights(make):
    found = prepared(make())
    own = np.mean((signal(X.reshape(-1, 4, 4)) > 0)[~SEEN] == TWO[~SEEN])
    assert found.accuracy().value == pytest.approx(own, abs=0.006)
    trained = found.output.network
    before = copy.deepcopy(trained.state_dict())
    outputs = forward(with_random_weights(trained, 0), IMAGES.numpy())
    assert abs(np.corrcoef(outputs @ [-1, 1], signal(X.reshape(-1, 4, 4)))[0, 1]) < 0.8
    assert all(torch.equal(value, before[name]) for name, value in trained.state_dict().items())


def test_a_network_with_no_weights_cannot_be_given_random_ones():
    with pytest.raises(CannotRetrain, match="no parameters"):
        with_random_weights(nn.Flatten(), 0)


@pytest.mark.parametrize(
    ("model", "labels", "options"),
    [
        (LogisticRegression(), PHASES[THREE], None),
        (RandomForestClassifier(5, random_state=0), TWO, {"zipmap": False}),
        (SVC(), TWO, None),
    ],
)
def test_an_onnx_file_keeps_its_models_own_score(model, labels, options, tmp_path):
    rows = X.astype(np.float32)
    graph = skl2onnx.to_onnx(model.fit(rows[SEEN], labels[SEEN]), rows[:1], options=options)
    (tmp_path / "model.onnx").write_bytes(graph.SerializeToString())
    found = prepared(load_onnx(tmp_path / "model.onnx"), TWO if labels is TWO else THREE)
    assert found.accuracy().value == own_score(model, labels)
    assert found.output.unit != "label"


def test_a_bad_onnx_file_and_a_missing_runtime_are_named(tmp_path, monkeypatch):
    (tmp_path / "model.onnx").write_text("weights")
    with pytest.raises(ValueError, match="cannot be run as an ONNX model"):
        load_onnx(tmp_path / "model.onnx")
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(ImportError, match=r"\[onnx\]"):
        load_onnx(tmp_path / "model.onnx")
