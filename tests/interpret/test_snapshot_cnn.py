import numpy as np
import pytest

from phaselens.interpret import hidden_channels, load_model, save_model, shap_values
from phaselens.interpret.models.cnn.snapshots import SnapshotCNN
from phaselens.physics import Lattice, make_dataset

QUICK = {"max_epochs": 4, "patience": 2}


def plaquette(links):
    along_x, along_y = links[..., 0], links[..., 1]
    loops = along_x * np.roll(along_y, -1, 2) * np.roll(along_x, -1, 1) * along_y
    return loops.mean(axis=(1, 2))


def gauge(count, rng):
    """Links at T = 0, then as many at T = infinity, and whether each sample is hot."""
    signs = rng.choice([-1, 1], (count, 6, 6))
    cold = np.stack([signs * np.roll(signs, -1, 2), signs * np.roll(signs, -1, 1)], -1)
    return np.r_[cold, rng.choice([-1, 1], cold.shape)], np.repeat([False, True], count)


@pytest.fixture(scope="module")
def on_links():
    links, hot = gauge(300, np.random.default_rng(0))
    return SnapshotCNN.for_dataset(make_dataset(links, hot, site_type="link")).fit(links, hot)


def test_the_output_follows_the_plaquette_within_the_hot_phase(on_links):
    links, hot = gauge(200, np.random.default_rng(1))
    assert on_links.score(links, hot) > 0.99
    assert np.corrcoef(on_links.decision_function(links[hot]), plaquette(links[hot]))[0, 1] < -0.95


def test_the_most_important_hidden_channel_is_the_plaquette(on_links):
    links, hot = gauge(100, np.random.default_rng(2))
    observables = {"plaquette": plaquette(links), "mean": links.mean(axis=(1, 2, 3))}
    found = hidden_channels(on_links, links, links[::25], observables, hot, explained=8)
    last = found.isel(unit=found.layer == "conv2")
    assert last.best[last.importance.argmax("unit")] == "plaquette"


def test_each_link_gets_a_shapley_value_and_they_add_up(on_links):
    links = gauge(4, np.random.default_rng(3))[0]
    found = shap_values(on_links, links[-2:], links[:4])
    assert found.sizes["player"] == 72
    assert abs(found.residual).max() < 1e-3


def test_it_is_saved_and_loaded(on_links, tmp_path):
    links = gauge(4, np.random.default_rng(4))[0]
    save_model(on_links, tmp_path / "cnn.npz")
    np.testing.assert_array_equal(
        load_model(tmp_path / "cnn.npz").logits(links), on_links.logits(links)
    )
    with pytest.raises(ValueError, match="not samples of shape"):
        on_links.predict(links[:, :4])


RNG = np.random.default_rng(5)
CASES = {
    "open chain": ((12,), [0, 1], {"lattice": "chain", "periodic": False}),
    "honeycomb": ((3, 3, 2), [-1, 1], {"lattice": "honeycomb"}),
    "cubic colours": ((3, 3, 3), [0.1, 0.2, 0.3], {"lattice": "cubic", "site_type": "potts"}),
    "angles": ((4, 4), np.linspace(0, 6.2, 100), {"site_type": "angle"}),
    "positions": ((14,), [0, 1], {"lattice": Lattice.from_positions(RNG.random((14, 2)))}),
}


@pytest.mark.parametrize(("shape", "values", "options"), CASES.values(), ids=CASES)
def test_order_is_learned_for_any_site_type_on_any_lattice(shape, values, options):
    rng, ordered = np.random.default_rng(0), np.arange(400) % 4 < 2
    uniform = rng.choice(values, (400, *[1] * len(shape)))
    aligned = (0.95 * ordered > rng.random((400, *shape)).T).T
    samples = np.where(aligned, uniform, rng.choice(values, (400, *shape)))
    model = SnapshotCNN.for_dataset(make_dataset(samples, ordered, **options), **QUICK)
    assert model.fit(samples[::2], ordered[::2]).score(samples[1::2], ordered[1::2]) > 0.9


def test_a_symmetry_that_exchanges_the_phases_is_not_imposed():
    rng, up = np.random.default_rng(0), np.arange(200) % 2
    spins = np.where(0.2 + 0.6 * up > rng.random((200, 5, 5)).T, 1, -1).T
    model = SnapshotCNN.for_dataset(make_dataset(spins, up), **QUICK).fit(spins, up)
    assert not model.symmetric_
    assert model.score(spins, up) > 0.95
