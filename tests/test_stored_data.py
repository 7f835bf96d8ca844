"""Files in format version 1. Never write them again: every release must open them."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

from phaselens.interpret import load_model
from phaselens.physics import BosonEnsemble, open_dataset, simulate

DATA = Path(__file__).parent / "data" / "version-1"


@pytest.mark.parametrize("name", ["spins", "bosons"])
def test_a_store_opens_whole(name):
    xr.testing.assert_identical(open_dataset(DATA / name), open_dataset(DATA / f"{name}.nc"))


def test_a_stored_chain_carries_on(tmp_path):
    plan = BosonEnsemble([("a", 0.1, 0.4)], size=3, beta=2.0, samples=9, slices=2, chains=1)
    longer = simulate(plan, shutil.copytree(DATA / "bosons", tmp_path / "copy"))
    assert longer.sizes["sample"] == 9
    xr.testing.assert_equal(longer.isel(sample=slice(6)), open_dataset(DATA / "bosons.nc"))


@pytest.mark.parametrize(("name", "data"), [("svm", "spins"), ("cnn", "bosons")])
def test_a_model_gives_the_answers_it_gave(name, data):
    dataset = open_dataset(DATA / f"{data}.nc")
    inputs = dataset.frames if name == "cnn" else dataset.probability.values
    found = load_model(DATA / f"{name}.npz").decision_function(inputs)
    np.testing.assert_allclose(found, np.loadtxt(DATA / f"{name}.txt"), atol=1e-4)


@pytest.mark.filterwarnings("ignore:Computing")
def test_a_lost_chunk_of_an_old_store_is_computed_again(tmp_path):
    plan = BosonEnsemble([("a", 0.1, 0.4)], size=3, beta=2.0, samples=6, slices=2, chains=1)
    copy = shutil.copytree(DATA / "bosons", tmp_path / "copy")
    (copy / "energy/c/0/0").unlink()
    xr.testing.assert_equal(simulate(plan, copy), simulate(plan))
