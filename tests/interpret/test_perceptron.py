import numpy as np
import pytest
from sklearn.base import clone
from toy_models import ising_snapshots

from phaselens.interpret import mlp
from phaselens.physics import SpinEnsemble, simulate


def states(energies, realizations, seed):
    windows = {"thermal": (0.1, 0.2), "localized": (8, 10)}
    plan = SpinEnsemble(
        "ising",
        size=9,
        disorder=windows,
        energy_densities=energies,
        realizations=realizations,
        seed=seed,
    )
    run = simulate(plan, workers=1)
    return run.probability.values, run.phase.values.astype(str)


def test_it_carries_over_to_unseen_energies_which_small_weights_do_not():
    seen, unseen = states([19 / 60, 59 / 60], 400, 0), states([31 / 60, 43 / 60], 100, 1)
    model = mlp().fit(*seen)
    assert model.score(*unseen) > 0.97
    assert model[-1].n_iter_ < 200
    assert mlp(weight_scale=0.1).fit(*seen).score(*unseen) < 0.9


def test_snapshots_give_the_same_answers_in_any_units():
    temperatures = np.tile([1.9, 3.4], 250)
    spins, hot = ising_snapshots(temperatures, sweeps=50).reshape(500, -1), temperatures > 2
    first, second = (
        mlp().fit(rows[:400], hot[:400]).predict_proba(rows[400:])[:, 1]
        for rows in (spins, 3e-7 * (spins + 1))
    )
    assert np.mean((first > 0.5) == hot[400:]) > 0.92
    np.testing.assert_allclose(first, second, atol=1e-3)


def test_a_product_of_two_sites_gets_the_small_weights_that_it_needs():
    spins = np.random.default_rng(0).choice([-1, 1], (1200, 30))
    bond = spins[:, 3] * spins[:, 7]
    model = mlp().fit(spins[:1000], bond[:1000])
    assert model[-1].weight_scale_ is None
    assert model.score(spins[1000:], bond[1000:]) > 0.9


def test_its_settings_survive_a_clone_and_are_checked():
    model = clone(mlp(7, seed=3, weight_scale=-1.0).set_params(perceptron__alpha=0.5))
    assert (model[-1].alpha, model[-1].random_state) == (0.5, 3)
    with pytest.raises(ValueError, match="weight_scale must be greater than 0"):
        model.fit(np.eye(4), [0, 1, 0, 1])
