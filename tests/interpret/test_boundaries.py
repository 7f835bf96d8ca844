import numpy as np
import pytest
from scipy.special import expit

from phaselens import interpret
from phaselens.interpret import crossing, phase_probability
from phaselens.physics import make_dataset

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
    ("mean", "outcome", "place"), [(jump, "stays put", 0.425), (lambda x: 3 * x, "moves", 0.5)]
)
def test_the_window_control_tells_a_transition_from_a_smooth_change(mean, outcome, place):
    found = interpret.scan(ramp(mean), "linear")
    assert found.window_control.outcome == outcome
    assert found.crossings[None].value == pytest.approx(place, abs=0.03)


def test_learning_by_confusion_finds_a_jump_and_invents_none():
    found = interpret.learning_by_confusion(ramp(jump), "g", model="linear")
    assert abs(found.peak - 0.425) <= found.peak_error < 0.1
    assert interpret.learning_by_confusion(ramp(lambda x: 3 * x), "g", model="linear").peak is None
