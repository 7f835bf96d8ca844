"""WindingCNN, against the winding numbers that the Monte Carlo counts from every hop."""

import numpy as np
import pytest

from phaselens.interpret import load_model, save_model
from phaselens.interpret.models.cnn.winding import WindingCNN
from phaselens.physics import coarsen, sample_bosons

pytestmark = pytest.mark.filterwarnings("ignore::phaselens.physics.ChainWarning")


@pytest.fixture(scope="module", params=[("triangular", 0.045), ("square", 0.075)])
def trained(request):
    lattice, t = request.param
    run = sample_bosons(
        size=6, t=t, mu=0.384, beta=16, lattice=lattice, samples=400, slices=64, thermalisation=300
    )
    train, test = run.isel(sample=run.group > 0), run.isel(sample=run.group == 0)
    return WindingCNN(width=8, steps=250).fit(train.frames, train.winding), test


def test_it_counts_the_winding_on_either_lattice(trained):
    network, test = trained
    truth = test.winding_squared.values
    assert network.lattice_ == test.attrs["lattice"]
    error = abs(network.predict(test.frames) - truth).mean()
    assert error < abs(truth - np.median(truth)).mean() / 4
    assert np.mean(network.predict_winding(test.frames) == test.winding.values) > 0.9


def test_running_time_backwards_reverses_the_winding(trained):
    network, test = trained
    frames = test.frames.values[:20]
    backwards = np.concatenate([frames[:, :1], -frames[:, :0:-1]], axis=1)
    there, back = (network.predict_winding(f, rounded=False) for f in (frames, backwards))
    assert abs(there).max() > 0.5
    np.testing.assert_allclose(back, -there, atol=1e-4)


def test_one_boson_is_followed_round_a_lattice_of_another_shape(trained):
    frames = np.zeros((1, 9, 5, 8), np.int8)
    frames[0, 1:, 2] = np.roll(np.eye(8), 1, axis=1) - np.eye(8)
    assert trained[0].predict_winding(frames).tolist() == [[1, 0]]


def test_it_is_saved(trained, tmp_path):
    network, test = trained
    save_model(network, tmp_path / "model.npz")
    found = load_model(tmp_path / "model.npz").predict(test.frames, rounded=False)
    np.testing.assert_array_equal(found, network.predict(test.frames, rounded=False))


def test_it_warns_where_the_frames_do_not_give_the_labels(trained):
    _, test = trained
    with pytest.warns(UserWarning, match="a constant's"):
        WindingCNN(width=8, steps=100).fit(test.frames, test.winding[::-1])


def test_wrong_input_is_named(trained):
    _, test = trained
    with pytest.raises(ValueError, match="and not W²"):
        WindingCNN().fit(test.frames, test.winding_squared)
    with pytest.raises(ValueError, match="not closed world lines"):
        WindingCNN().fit(abs(test.frames), test.winding)
    with pytest.raises(ValueError, match="triangular or square"):
        WindingCNN().fit(0 * coarsen(test.frames, 2), test.winding)
