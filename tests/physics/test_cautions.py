import numpy as np
import pytest

from phaselens import physics
from phaselens.physics.cautions import cautions


def reopened(dataset, folder):
    physics.save_dataset(dataset, folder / "saved.nc", overwrite=True)
    return physics.open_dataset(folder / "saved.nc")


def test_degenerate_states_are_counted_in_a_store_and_in_a_selection(tmp_path):
    def levels(size, disorder, rng):
        return np.diag([0.0, 0.0, 1.0, 2.0 + disorder])

    plan = physics.SpinEnsemble(levels, size=2, scan=[1], energy_densities=[0, 2], realizations=3)
    with pytest.warns(physics.DegeneracyWarning):
        states = reopened(physics.simulate(plan, tmp_path / "store", workers=1), tmp_path)
    (sentence,) = cautions(states)
    assert sentence.startswith("3 of the 6 states")
    assert cautions(states.isel(sample=states.energy_density == 2)) == []


def test_short_thermalisation_and_split_chains_are_named(tmp_path):
    def run(**options):
        points = [("a", 0.1, 0.4), ("b", 0.2, 0.4)]
        plan = physics.BosonEnsemble(points, size=3, beta=2.0, samples=400, **options)
        return reopened(physics.simulate(plan, workers=1), tmp_path)

    (sentence,) = cautions(run(thermalisation=64))
    assert sentence.startswith("At t=0.1, mu=0.4 and 1 more point, thermalisation")
    sound = run()
    assert cautions(sound) == []
    sound["sweep_mean"][(sound.group == 5).values, 2] += 1
    (sentence,) = cautions(sound)
    assert sentence.startswith("At t=0.2, mu=0.4 the chains disagree: their density")


def test_a_users_own_columns_raise_no_caution():
    spins = np.random.default_rng(0).choice([-1, 1], (4, 16))
    columns = {"degenerate": np.ones(4), "thermalised": np.zeros(4)}
    assert cautions(physics.make_dataset(spins, observables=columns)) == []
