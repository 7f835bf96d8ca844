import copy

import dask.array
import numpy as np
import pytest
import torch
from toy_models import planted_frames

from phaselens.interpret import CNNClassifier, CNNRegressor, explain, hidden_channels, shap_values
from phaselens.interpret.models.cnn import batches, estimators
from phaselens.interpret.models.cnn.network import build_network
from phaselens.physics import compress, make_dataset

FRAMES, LABELS = planted_frames(800, channel=2)
TRAIN, TEST = slice(600), slice(600, None)


def small(kind=CNNClassifier, **options):
    return kind(**{"widths": (4, 4), "shift_time": False, "max_epochs": 6} | options)


@pytest.fixture(scope="module")
def network():
    return small().fit(FRAMES[TRAIN], LABELS[TRAIN])


def test_it_learns_and_is_seeded(network):
    assert network.score(FRAMES[TEST], LABELS[TEST]) > 0.98
    again = small().fit(FRAMES[TRAIN], LABELS[TRAIN])
    np.testing.assert_array_equal(again.logits(FRAMES), network.logits(FRAMES))


def test_translations_change_nothing(network):
    moved = np.roll(FRAMES, (1, 4), axis=(2, 3))
    np.testing.assert_allclose(network.logits(moved), network.logits(FRAMES), atol=1e-4)


def test_augmentation_equals_compressing_the_shifted_world_lines():
    lines = np.random.default_rng(0).integers(0, 3, (1, 6, 3, 4))
    found = batches.shifted(compress(lines, 6), np.array([0]), np.array([[4, 1, 2]]))
    expected = compress(np.roll(lines, (-4, 1, 2), axis=(1, 2, 3)), 6)
    np.testing.assert_array_equal(found.transpose(0, 3, 1, 2), expected)


def test_it_streams_from_a_lazy_array_in_pieces(monkeypatch):
    for module in (batches, estimators):
        monkeypatch.setattr(module, "BUFFER_BYTES", FRAMES.nbytes // 8)
    lazy = dask.array.from_array(FRAMES[TRAIN], chunks=(50, -1, -1, -1))
    seen = list(batches.epoch(lazy, np.arange(600), 32, (1, 1, 1), np.random.default_rng(0)))
    rows, frames = map(np.concatenate, zip(*seen, strict=True))
    assert sorted(rows) == list(range(600))
    np.testing.assert_array_equal(frames, FRAMES[rows])
    assert small(max_epochs=4).fit(lazy, LABELS[TRAIN]).score(FRAMES[TEST], LABELS[TEST]) > 0.95


def test_regression():
    target = FRAMES[:, 2].sum(axis=(1, 2))
    assert (
        small(CNNRegressor).fit(FRAMES[TRAIN], target[TRAIN]).score(FRAMES[TEST], target[TEST])
        > 0.9
    )


def test_three_phases():
    labels = np.arange(800) % 3
    frames = FRAMES + labels[:, None, None, None]
    assert small().fit(frames[TRAIN], labels[TRAIN]).score(frames[TEST], labels[TEST]) > 0.95


@pytest.mark.parametrize("sum_pixels", [False, True])
def test_the_planted_channel_gets_the_attribution(network, sum_pixels):
    found = shap_values(network, FRAMES[TEST][:20], FRAMES[:16], sum_pixels=sum_pixels)
    assert found.importance.drop_sel(player=2).max() < 0.1 * found.importance.sel(player=2)
    assert abs(found.residual).max() < 1e-3 * found.output.std()
    assert found.method == ("DeepExplainer" if sum_pixels else "PermutationExplainer")


@pytest.mark.parametrize("periodic", [True, False])
@pytest.mark.parametrize("architecture", estimators.ARCHITECTURES)
def test_the_short_cut_through_the_first_layer_changes_nothing(architecture, periodic):
    network = small(architecture=architecture, periodic=periodic, max_epochs=1)
    network.fit(FRAMES[TRAIN], LABELS[TRAIN])
    plain = torch.nn.Sequential(*network.network_)
    fast, slow = (shap_values(model, FRAMES[:5], FRAMES[10:16]).value for model in (network, plain))
    np.testing.assert_allclose(fast, slow, atol=1e-4)


def test_a_hidden_channel_is_matched_to_what_it_computes():
    convolution, head = torch.nn.Conv2d(5, 2, 1), torch.nn.Linear(2, 1)
    convolution.weight.data, convolution.bias.data = (
        torch.eye(5)[[2, 4], :, None, None],
        torch.ones(2),
    )
    head.weight.data, head.bias.data = torch.tensor([[10.0, 0.0]]), torch.tensor([-15.0])
    layers = convolution, torch.nn.ReLU(), torch.nn.AdaptiveAvgPool2d(1), torch.nn.Flatten(), head
    means = {f"mean {n}": FRAMES[:, n].mean(axis=(1, 2)) for n in range(5)}
    found = hidden_channels(torch.nn.Sequential(*layers), FRAMES, FRAMES[:8], means, LABELS)
    assert found.best.values.tolist() == ["mean 2", "mean 4"]
    np.testing.assert_allclose(found.accuracy_lost.sel(estimate="value"), [0.5, 0], atol=0.01)
    assert found.importance[0] > 1
    assert found.importance[1] == 0


def test_explain_opens_the_channels_and_its_controls_find_nothing():
    dataset = make_dataset(
        FRAMES, LABELS, kind="frames", observables={"planted": FRAMES[:, 2].mean(axis=(1, 2))}
    )
    result = explain(dataset, small(), refits=0)
    (contrast,) = result.contrasts
    assert result.best_observable == "planted"
    assert contrast.shap["channels"].importance.argmax("player") == 2
    assert set(contrast.hidden.layer.values) == {"conv1", "conv2"}
    assert {name: verdict.best_observable for name, verdict in contrast.controls.items()} == {
        "shuffled_labels": None,
        "random_weights": None,
    }


@pytest.mark.parametrize("periodic", [True, False])
def test_our_layers_compute_what_pytorchs_do(periodic):
    ours = build_network((3, 4, 5), 2, widths=(6, 7), dense=(8, 4), periodic=periodic, seed=0)
    stock = copy.deepcopy(ours)
    stock.conv1.__class__ = stock.conv2.__class__ = torch.nn.Conv2d
    stock.pool = torch.nn.AdaptiveAvgPool2d(1)
    frames = torch.randn(9, 3, 4, 5, generator=torch.Generator().manual_seed(0))
    torch.testing.assert_close(ours[:7](frames), stock[:7](frames))


@pytest.fixture(scope="module")
def world_lines():
    """The default network, on world lines whose classes differ only in how often a site changes."""
    rng = np.random.default_rng(0)
    flips = rng.random((800, 8, 4, 5)) < np.where(LABELS, 0.3, 0.1)[:, None, None, None]
    frames = compress((rng.integers(0, 2, (800, 1, 4, 5)) + flips) % 2, 8)
    return CNNClassifier(max_epochs=3).fit(frames[TRAIN], LABELS[TRAIN]), frames


def test_the_default_network_treats_all_times_alike(world_lines):
    network, frames = world_lines
    assert network.score(frames[TEST], LABELS[TEST]) > 0.97
    shuffled = np.roll(frames[:, [0, 5, 2, 8, 1, 3, 7, 4, 6]], 2, axis=3)
    np.testing.assert_allclose(network.logits(shuffled), network.logits(frames), atol=1e-3)


def test_the_default_network_can_be_opened(world_lines):
    network, frames = world_lines
    pixels = shap_values(network, frames[TEST][:10], frames[:8], sum_pixels=True)
    assert pixels.method == "DeepExplainer"
    assert pixels.importance.argmin("player") == 0
    known = {"changes": abs(frames[TEST, 1:]).sum((1, 2, 3)), "first": frames[TEST, 0].sum((1, 2))}
    found = hidden_channels(network, frames[TEST], frames[:4], known, LABELS[TEST], explained=4)
    assert found.best[found.importance.argmax("unit")] == "changes"


def test_the_dense_network_can_read_a_position():
    frames = FRAMES.copy()
    frames[:, 2] = 0
    frames[np.arange(800), 2, 2 + LABELS, 2] = 1
    dense = small(architecture="dense", periodic=False).fit(frames[TRAIN], LABELS[TRAIN])
    assert dense.score(frames[TEST], LABELS[TEST]) > 0.95
    with pytest.raises(ValueError, match="shared, pooled, dense"):
        small(architecture="deep").fit(FRAMES, LABELS)


def test_a_rare_class_counts_as_much_as_a_common_one():
    rare = np.arange(800) % 10 == 0
    network = small(max_epochs=2).fit(np.zeros((800, 2, 3, 3)), rare)
    assert network.predict_proba(np.zeros((1, 2, 3, 3)))[0, 1] == pytest.approx(0.5, abs=0.1)


def test_half_precision_frames_are_taken(network):
    again = small().fit(FRAMES[TRAIN].astype(np.float16), LABELS[TRAIN])
    np.testing.assert_array_equal(again.logits(FRAMES), network.logits(FRAMES))
