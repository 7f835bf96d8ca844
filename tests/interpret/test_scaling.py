import numpy as np
import pytest
from toy_quantum import ising_ground_states

from phaselens.interpret.transitions.collapse import collapse
from phaselens.interpret.transitions.sizes import finite_size_scaling, scan_sizes
from phaselens.physics.examples.example import example


def sizes(name, low, high, lengths=(6, 10, 16), points=11, **options):
    options = {"samples": 400, "thinning": 1, "chains": 2} | options
    temperatures = np.linspace(low, high, points)
    return [example(name, size=size, temperatures=temperatures, **options) for size in lengths]


def holds(estimate, value):
    return estimate.low < value < estimate.high


@pytest.fixture(scope="module")
def ising():
    return sizes("ising", 1.9, 2.7)


def test_the_ising_model_has_onsagers_transition(ising):
    found = scan_sizes(ising[::-1], controls=False)
    scaling = found.scaling
    assert (scaling.transition, scaling.kind) == ("transition", "continuous")
    assert scaling.order_parameter == "magnetization_squared"
    assert holds(scaling.critical_point, 2 / np.log(1 + np.sqrt(2)))
    assert (
        scaling.critical_point.high - scaling.critical_point.low
        < 0.05 * scaling.critical_point.value
    )
    assert holds(scaling.nu, 1)
    assert holds(scaling.beta_over_nu, 1 / 8)
    assert "was scaled" in found.notes[0]
    assert "not a critical point" in found.extrapolations[0]


def test_too_few_sizes_or_a_range_that_misses_is_undecided(ising):
    assert "Add a larger size" in finite_size_scaling(ising[:2]).advice
    for keep, advice in (
        (lambda t: t > 2.35, "below T = 2.38"),
        (lambda t: t < 2.15, "above T = 2.14"),
    ):
        part = [each.isel(sample=keep(each["T"])).drop_vars("phase") for each in ising]
        found = finite_size_scaling(part, order_parameter="magnetization_squared")
        assert (found.transition, found.critical_point) == ("undecided", None)
        assert advice in found.advice


def test_the_parameter_may_run_either_way_and_the_order_be_ones_own(ising):
    cooled = [each.assign_coords(beta=1 / each["T"]).drop_vars("T") for each in ising]
    found = finite_size_scaling(cooled, order_parameter=lambda spins: spins.mean(axis=(1, 2)))
    assert holds(found.critical_point, np.log(1 + np.sqrt(2)) / 2)


@pytest.mark.parametrize(
    ("name", "low", "high", "options"),
    [
        ("chain", 0.4, 3, {"lengths": (12, 24, 48)}),
        ("paramagnet", 0.3, 3, {}),
        ("ising", 1.8, 4, {"field": 0.03}),
    ],
)
def test_no_transition_is_invented(name, low, high, options):
    found = finite_size_scaling(sizes(name, low, high, **options))
    assert (found.transition, found.critical_point, found.nu) == ("crossover", None, None)


def test_the_xy_model_has_a_critical_phase():
    found = finite_size_scaling(sizes("xy", 0.7, 1.2, (8, 14, 24)))
    assert (found.kind, found.nu) == ("BKT", None)
    assert holds(found.critical_point, 0.893)


def test_the_ten_state_potts_model_is_first_order():
    found = finite_size_scaling(sizes("potts", 0.66, 0.78, (6, 9, 12), q=10, thinning=3))
    assert (found.kind, found.nu) == ("first order", None)
    assert found.critical_point.value == pytest.approx(1 / np.log(1 + np.sqrt(10)), rel=0.02)


def test_one_ground_state_at_each_point_gives_the_quantum_critical_point():
    found = finite_size_scaling(
        [ising_ground_states(n, np.linspace(0.6, 1.4, 13)) for n in (6, 8, 12)]
    )
    assert found.transition == "transition"
    assert found.critical_point.value == pytest.approx(1, abs=0.04)
    assert holds(found.critical_point, 1)


def test_without_an_order_parameter_nothing_is_claimed():
    found = finite_size_scaling(sizes("gauge", 0.4, 3, samples=60))
    assert (found.transition, found.order_parameter) == ("undecided", None)


def test_a_collapse_recovers_planted_exponents_within_its_intervals():
    x, size = np.linspace(0.8, 1.3, 21), np.array([[8], [16], [32]])
    exact = size**1.5 / (1 + ((x - 1.02) * size ** (1 / 0.7) / 12 - 0.5) ** 2)
    hits, widths = [], []
    for seed in range(10):
        noisy = exact * (1 + 0.02 * np.random.default_rng(seed).normal(size=exact.shape))
        found = collapse(x, size, noisy, 0.02 * exact, power=None)
        hits += [holds(found.critical_point, 1.02), holds(found.nu, 0.7), holds(found.power, 1.5)]
        widths.append(found.nu.high - found.nu.low)
    assert np.mean(hits) > 0.85
    assert np.median(widths) < 0.2
    wrong = collapse(x, size, noisy, 0.02 * exact, power=0.5)
    assert wrong.points.used.mean() < 0.5 < found.points.used.mean()


def test_mistakes_are_named(ising):
    with pytest.raises(ValueError, match="different sizes"):
        finite_size_scaling([ising[0], ising[0]])
    with pytest.raises(ValueError, match="of one system"):
        finite_size_scaling([ising[0], example("xy", size=4, samples=4)])
    with pytest.raises(ValueError, match="named ones are: magnetization_squared"):
        finite_size_scaling(ising, order_parameter="energy")
    with pytest.raises(ValueError, match="at least two sizes"):
        collapse([1, 2, 3], 8, [1, 2, 3], 0.1)
