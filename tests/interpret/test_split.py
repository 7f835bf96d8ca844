"""Training and test share nothing, and the interval on an accuracy means what it says."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from scipy.signal import lfilter
from sklearn.ensemble import ExtraTreesClassifier
from toy_models import ising_snapshots

from phaselens.interpret.models.preparation import prepare
from phaselens.interpret.split import checked_samples
from phaselens.physics import make_dataset

COVERAGE = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/intervals.py"))
T = np.repeat([1.0, 1.5, 1.9, 2.8, 3.2, 3.6], 120)
SPINS = ising_snapshots(T, sweeps=60)


def split(dataset, seed=0):
    samples = checked_samples(dataset)
    return samples, *samples.split(samples.labelled, np.random.default_rng(seed))


def prepared(dataset, model, trained_on=None):
    options = {"classes": None, "tune": False, "max_training_samples": None, "seed": 0}
    return prepare(checked_samples(dataset), model, trained_on=trained_on, **options)


def chain(rng, memory, length, size=6):
    steps = rng.normal(size=(length, size, size))
    steps[1:] *= np.sqrt(1 - memory**2)
    return lfilter([1], [1, -memory], steps, axis=0)


COPIES = {
    "exact": ([-1, 1], lambda s: s, {}),
    "moved, turned and flipped": ([-1, 1], lambda s: -np.roll(np.rot90(s, 1, (1, 2)), 2, 1), {}),
    "holes for particles": ([0, 1], lambda s: 1 - s[:, ::-1], {}),
    "colours renamed": ([0, 1, 2], lambda s: np.array([1, 0, 2])[s], {"site_type": "potts"}),
    "angles rotated": (
        np.linspace(0, 6.28, 999),
        lambda s: (s + 1) % (2 * np.pi),
        {"site_type": "angle"},
    ),
}


@pytest.mark.parametrize(("values", "change", "options"), COPIES.values(), ids=COPIES)
def test_copies_stay_on_one_side(values, change, options):
    rng = np.random.default_rng(0)
    base, labels = rng.choice(values, (200, 6, 6)), rng.integers(2, size=200)
    again = rng.integers(200, size=150)
    source = np.r_[np.arange(200), again]
    samples, train, test = split(
        make_dataset(np.r_[base, change(base[again])], labels[source], **options)
    )
    assert not set(source[train]) & set(source[test])
    assert len(train) + len(test) == len(source)
    assert "copies" in samples.notes[0]


def test_copies_are_found_on_a_lattice_with_two_sites_in_its_cell():
    rng = np.random.default_rng(0)
    source, spins = rng.integers(200, size=300), rng.choice([-1, 1], (200, 5, 5, 2))
    _, train, test = split(make_dataset(spins[source], source % 2, lattice="honeycomb"))
    assert not set(source[train]) & set(source[test])


def test_a_repeated_set_of_tiny_samples_teaches_nothing():
    rng = np.random.default_rng(0)
    spins, labels = rng.choice([-1, 1], (400, 3, 3)), rng.integers(2, size=400)
    forest = ExtraTreesClassifier(10, random_state=0)
    found = prepared(make_dataset(np.r_[spins, spins], np.r_[labels, labels]), forest)
    assert found.accuracy().low < 0.5


def test_a_users_model_is_not_tested_on_copies_of_what_it_saw():
    rng = np.random.default_rng(0)
    spins, labels = rng.choice([-1, 1], (200, 6, 6)), np.arange(200) % 2
    spins[150:170] = spins[:20]
    dataset = make_dataset(spins, labels, groups=np.arange(200) // 50)
    found = prepared(dataset, lambda s: s[:, 0, 0] / 2, trained_on=[0, 1])
    assert set(found.test) == {*range(100, 150), *range(170, 200)}


@pytest.mark.parametrize(
    "dataset",
    [
        make_dataset(SPINS, T < 2.3),
        make_dataset(SPINS, T < 2.3, groups=T < 2.3),
        make_dataset(SPINS, T < 2.3, parameters={"T": T}),
        make_dataset(SPINS, T < 2.3, parameters={"T": T}, groups=np.arange(720) // 120),
        make_dataset(SPINS[:, 0, :5], T < 2.3, lattice="chain"),
    ],
    ids=["sorted", "a group per phase", "parameter", "a group per temperature", "five qubits"],
)
def test_ordinary_data_are_kept_whole_and_tested_at_every_temperature(dataset):
    samples, train, test = split(dataset)
    assert (samples.doubt, samples.notes) == (None, ())
    assert len(train) + len(test) == len(T)
    assert np.all(np.abs(np.unique(T[test], return_counts=True)[1] - 30) < 12)
    assert len(set(T[test])) == 6


def test_training_keeps_its_distance_from_the_test_along_a_chain():
    rng = np.random.default_rng(0)
    field = np.r_[chain(rng, 0.9, 2000), chain(rng, 0.9, 2000) + 1]
    samples, train, test = split(make_dataset(field, np.arange(4000) // 2000, kind="snapshots"))
    assert samples.doubt is None
    same_chain = train[:, None] // 2000 == test // 2000
    assert 0.9 ** np.abs(train[:, None] - test)[same_chain].min() < 0.15
    assert len(train) > 1500


@pytest.mark.parametrize("chains", [1, 3])
def test_slow_chains_of_one_distribution_are_no_evidence(chains):
    for seed in range(10):
        rng = np.random.default_rng(seed)
        spins = np.sign(np.vstack([chain(rng, 0.998, 300) for _ in range(2 * chains)]))
        groups = np.arange(len(spins)) // 300
        assert "too short" in checked_samples(make_dataset(spins, groups % 2, groups=groups)).doubt


def test_a_slowly_turning_magnet_still_differs_from_a_paramagnet():
    rng = np.random.default_rng(0)
    cold = rng.normal(0, 0.1, (300, 1, 1)).cumsum(axis=0) + rng.normal(0, 0.4, (300, 6, 6))
    angles = np.r_[cold % (2 * np.pi), rng.uniform(0, 2 * np.pi, cold.shape)]
    assert (
        checked_samples(make_dataset(angles, np.arange(600) // 300, site_type="angle")).doubt
        is None
    )


def test_a_smooth_sweep_is_no_slow_chain():
    width = np.linspace(1, 3, 200)
    profiles = np.exp(-np.outer(width, np.linspace(0, 2, 16)))
    states = make_dataset(profiles / profiles.sum(axis=1)[:, None], width > 2)
    field = make_dataset(profiles, width > 2, parameters={"w": width}, kind="snapshots")
    table = make_dataset(profiles, width > 2, kind="features")
    for samples, train, test in map(split, (states, field, table)):
        assert samples.doubt is None
        assert len(train) + len(test) == 200


def test_a_realization_with_a_parameter_value_of_its_own_is_never_cut():
    rng, group = np.random.default_rng(0), np.arange(12).repeat(60)
    field = rng.normal(size=(12, 6, 6))[group] + 2 * rng.normal(size=(720, 6, 6))
    _, train, test = split(
        make_dataset(np.sign(field), group < 6, parameters={"W": group}, groups=group)
    )
    assert not set(group[train]) & set(group[test])


def test_counts_are_obeyed_without_expanding_them():
    outcomes = np.array([[1, 1, 1, 1], [1, -1, 1, -1]] * 2)
    dataset = make_dataset(outcomes, ["a", "a", "b", "b"], lattice="chain", samples="rows")
    counted = dataset.assign(weight=("sample", np.array([9, 1, 2, 8]) * 10**7))
    found = prepared(counted, lambda s: 0.5 - s.mean(axis=1))
    assert found.samples.dataset.sizes["sample"] <= 40_000
    assert "200,000,000 shots" in found.notes[0]
    accuracy = found.accuracy()
    assert abs(accuracy.value - 0.85) < accuracy.high - accuracy.low < 0.02
    with pytest.raises(ValueError, match="whole numbers"):
        checked_samples(dataset.assign(weight=("sample", [0.1, 0.2, 0.3, 0.4])))


@pytest.mark.parametrize("chains", [1, 4, 40])
def test_720_right_of_720_reads_above_99_in_100(chains):
    rng, high = np.random.default_rng(0), np.arange(2880) >= 1440
    field = rng.normal(size=(2880, 3, 3)) + 4 * high[:, None, None] - 2
    dataset = make_dataset(field, high, groups=np.arange(2880) * chains // 1440, kind="snapshots")
    found = prepared(dataset, lambda x: x.mean(axis=(1, 2)))
    assert abs(len(found.test) - 720) < 10
    assert found.accuracy().low > 0.99


@pytest.mark.parametrize(
    "name",
    ["one chain, τ = 4.5", "two chains, τ = 4.5", "4 realizations that hold half of the noise"],
)
def test_intervals_cover_and_are_not_too_wide(name):
    covered, width, refused = COVERAGE["coverage"](COVERAGE["CASES"][name], range(40))
    assert covered >= 0.9
    assert width < 2
    assert not refused
