from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import lfilter
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from phaselens import interpret
from phaselens.interpret import crossing, phase_probability
from phaselens.physics import make_dataset
from phaselens.physics.examples.example import example

X = np.repeat(np.linspace(0, 4, 11), 200)


def test_the_crossings_error_covers_the_truth_with_correlated_groups():
    pulls = []
    for seed in range(40):
        votes = np.random.default_rng(seed).random(len(X) // 5) < expit(2 * (1.7 - X[::5]))
        found = crossing(phase_probability(votes.repeat(5), {"x": X}, np.arange(len(X)) // 5))
        pulls.append((found.value - 1.7) / found.error)
    assert abs(np.mean(pulls)) < 0.6
    assert 0.6 < np.std(pulls) < 1.4


def test_no_crossing_and_several_are_said():
    assert crossing(phase_probability(X >= 0, {"x": X})).status == "none"
    several = crossing(phase_probability(abs(X - 2) < 1, {"x": X}))
    assert several.status == "several"
    assert several.positions == pytest.approx((1, 3))
    assert np.isnan(several.value)


def test_a_boundary_line_and_the_confused_region():
    y = np.arange(len(X)) % 2
    curves = phase_probability(expit(3 * (1.2 + 1.2 * y - X)), {"x": X, "y": y})
    np.testing.assert_allclose(interpret.phase_boundary(curves, "x")["value"], [1.2, 2.4])
    confused = interpret.confused_region(curves).sel(y=0)
    np.testing.assert_allclose(confused.x[confused], [0.8, 1.2, 1.6])


def test_accuracy_counts_groups_and_not_samples():
    correct = np.arange(100) % 5 > 0
    once = interpret.accuracy(correct, np.arange(100))
    copied = interpret.accuracy(correct.repeat(50), np.arange(100).repeat(50))
    assert copied == pytest.approx(once, abs=0.01)


def ramp(mean):
    """Spins whose mean follows a parameter."""
    x = np.repeat(np.linspace(0, 1, 21), 120)
    spins = np.random.default_rng(0).normal(mean(x)[:, None], 1, (len(x), 16))
    windows = {"low": "g<=0.25", "high": "g>=0.75"}
    return make_dataset(spins, parameters={"g": x}, windows=windows, lattice="4x4")


def jump(x):
    return 1.5 * (x > 0.42)


@pytest.mark.parametrize(
    ("mean", "outcome", "place"), [(jump, "undecided", 0.425), (lambda x: 3 * x, "moves", 0.5)]
)
def test_moving_the_windows_can_only_refute_a_crossing(mean, outcome, place):
    found = interpret.scan(ramp(mean), "linear")
    assert found.window_control.outcome == outcome
    assert found.crossings[None].value == pytest.approx(place, abs=0.03)
    assert "never a transition" in repr(found)


def test_learning_by_confusion_finds_a_jump_and_invents_none():
    found = interpret.learning_by_confusion(ramp(jump), "g", model="linear")
    assert abs(found.peak - 0.425) <= found.peak_error < 0.1
    assert interpret.learning_by_confusion(ramp(lambda x: 3 * x), "g", model="linear").peak is None


def test_learning_by_confusion_searches_each_line_alone():
    x, line = np.tile(np.repeat(np.arange(10.0), 60), 2), np.repeat([0, 1], 600)
    spins = np.random.default_rng(0).normal(2.0 * (x > 2.5 + 3 * line)[:, None], 1, (1200, 16))
    data = make_dataset(spins, parameters={"g": x, "h": line}, lattice="4x4")
    found = interpret.learning_by_confusion(data, "g", by="h", model="linear")
    assert found.peak.values.tolist() == [2.5, 5.5]


def test_the_interval_allows_for_one_short_chain_at_each_point():
    x, covered, widths, values = np.repeat(np.linspace(-4, 4, 21), 300), 0, [], []
    for seed in range(60):
        noise = np.random.default_rng(seed).normal(size=(21, 800))
        scores = x + lfilter([np.sqrt(1 - 0.97**2)], [1, -0.97], noise)[:, 500:].ravel()
        found = crossing(phase_probability(scores > 0, {"x": x}, x, scores=scores))
        covered += found.interval[0] < 0 < found.interval[1]
        widths.append(np.ptp(found.interval))
        values.append(found.value)
    assert covered >= 53
    assert np.mean(widths) < 2 * 3.92 * np.std(values)


def test_the_error_includes_retraining():
    """Few samples to train on and many to scan, so that training decides the crossing."""
    x = np.concatenate([np.repeat([-1, 1], 40), np.repeat(np.linspace(-0.6, 0.6, 7), 200)])
    found = []
    for seed in range(16):
        spins = np.random.default_rng(seed).normal(x[:, None], 2, (len(x), 9))
        data = make_dataset(
            spins,
            groups=np.arange(len(x)),
            parameters={"g": x},
            windows={"low": "g<-0.9", "high": "g>0.9"},
            lattice="3x3",
        )
        found.append(interpret.scan(data, LogisticRegression(), controls=False).crossings[None])
    assert sum(each.interval[0] < 0 < each.interval[1] for each in found) >= 13
    assert np.mean([each.retraining / each.error for each in found]) > 0.6


def states(g, peaked, windows, **parameters):
    p = np.random.default_rng(0).dirichlet(np.full(64, 20.0), len(g))
    p[:, 0] += peaked
    p /= p.sum(axis=1, keepdims=True)
    return make_dataset(p, parameters={"g": g, **parameters}, windows=windows)


def test_one_state_at_each_point_gives_the_step_and_no_blank_cell():
    g, d = (each.ravel() for each in np.meshgrid(np.linspace(0, 3, 41), np.linspace(0, 1, 5)))
    data = states(g, 5 * (g > 1.01 + d / 2), {"spread": "g<0.4", "peaked": "g>2.2"}, D=d)
    found = interpret.scan(data)
    assert (found.along, found.by) == ("g", "D")
    assert found.curves.probability.notnull().all()
    for value, own in found.crossings.items():
        assert own.value == pytest.approx(1.01 + value / 2, abs=0.04)
        assert 0.01 < own.error < 0.075


def test_single_coin_flips_seldom_have_a_crossing():
    flips = np.random.default_rng(0).random((100, 41)) < 0.5
    found = [crossing(phase_probability(row, {"x": np.arange(41)})).status for row in flips]
    assert found.count("one") <= 5


def test_a_drift_that_cannot_be_measured_is_said_in_words():
    found = interpret.scan(ramp(jump), "linear")
    control = found.window_control.assign(drift=np.nan, drift_error=np.nan)
    assert "no drift to measure" in repr(replace(found, window_control=control))


def test_the_scan_runs_along_the_parameter_that_was_set():
    data = example("ising", size=6, temperatures=[1.5, 1.7, 2.3, 3, 3.5], samples=60)
    spins, rows = data.configuration.values, np.arange(300)
    energy = -(spins * np.roll(spins, 1, 1)).mean(axis=(1, 2))
    others = {"U": energy, "row": rows, "run": rows % 3, "beta": 1 / data["T"].values}
    data = data.assign_coords({name: ("sample", each) for name, each in others.items()})
    assert interpret.scan(data, controls=False).along == "T"
    with pytest.raises(ValueError, match="nothing to scan along"):
        interpret.scan(data.drop_vars(["T", "U", "row", "beta"]))


def test_bases_are_never_pooled():
    data = ramp(jump)
    data = data.assign_coords(measurement_basis=("sample", np.resize(["X", "Z"], 2520)))
    with pytest.raises(ValueError, match="bases X, Z"):
        interpret.scan(data)
    assert interpret.scan(data, "linear", basis="Z", controls=False).curves["count"].max() == 60
