import numpy as np
import pytest
import shap
import torch
from matplotlib import pyplot
from torch import nn

from phaselens.interpret import DualSVM, shap_values, to_shap

RNG = np.random.default_rng(0)
ROWS = RNG.normal(size=(100, 6))
IMAGES = RNG.normal(size=(40, 3, 4, 5)).astype(np.float32)
SVM = DualSVM(kernel="poly", degree=2, coef0=0.5).fit(ROWS, ROWS[:, 0] * ROWS[:, 1] > ROWS[:, 2])


def exact_values(function, rows, background):
    return shap.ExactExplainer(function, shap.maskers.Independent(background))(rows).values


def test_the_closed_form_equals_shaps_exact_explainer():
    found = shap_values(SVM, ROWS[:4], ROWS[10:31])
    assert found.method == "closed form"
    np.testing.assert_allclose(
        found.value, exact_values(SVM.decision_function, ROWS[:4], ROWS[10:31]), atol=1e-9
    )
    assert abs(found.residual).max() < 1e-9


def test_sampled_values_are_within_their_errors_of_the_exact_ones():
    def function(x):
        return np.tanh(x[:, 0] * x[:, 1] * x[:, 2]) + np.maximum(x[:, 3], x[:, 0])

    found = shap_values(function, ROWS[:6], ROWS[20:])
    assert np.all(
        abs(found.value - exact_values(function, ROWS[:6], ROWS[20:])) <= 4 * found.error + 1e-12
    )
    assert not found.value[:, 4:].any()


def test_named_groups():
    single = shap_values(SVM, ROWS[:4], ROWS[10:30]).value
    grouped = shap_values(SVM.decision_function, ROWS[:4], ROWS[10:30], players={"pair": [0, 1]})
    assert grouped.player.values.tolist() == ["pair", "rest"]
    np.testing.assert_allclose(grouped.value[:, 0], single[:, :2].sum("player"), atol=1e-9)
    with pytest.raises(ValueError, match="overlaps"):
        shap_values(SVM, ROWS[:4], ROWS[10:30], players={"a": [0, 1], "b": [1]})


class Network(nn.Module):
    """One function, with its activations written in several ways. It ignores channel 1."""

    def __init__(self, style):
        super().__init__()
        torch.manual_seed(0)
        self.first = nn.Conv2d(3, 6, 3, padding=1, padding_mode="circular")
        self.second, self.flatten, self.head = nn.Conv2d(6, 7, 3), nn.Flatten(), nn.Linear(42, 2)
        self.first.weight.data[:, 1] = 0
        self.one, self.two = (nn.ReLU(inplace=style == "in place") for _ in range(2))
        self.style = style

    def forward(self, x):
        one, two = {"shared": [self.one] * 2, "functional": [torch.relu] * 2}.get(
            self.style, (self.one, self.two)
        )
        logits = 20 * self.head(self.flatten(two(self.second(one(self.first(x))))))
        return logits.softmax(dim=1) if self.style == "softmax" else logits


@pytest.mark.parametrize("style", ["shared", "functional", "in place", "softmax"])
@pytest.mark.parametrize("options", [{}, {"layer": "first"}, {"players": "site"}])
def test_how_activations_are_written_changes_no_value(style, options):
    found, expected = (
        shap_values(Network(s), IMAGES[:2], IMAGES[10:14], **options) for s in (style, "plain")
    )
    np.testing.assert_allclose(found.value, expected.value, atol=1e-4)
    assert abs(found.residual).max() < 1e-4


@pytest.mark.parametrize("style", ["plain", "shared", "functional", "in place", "softmax"])
def test_pixel_values_add_up_and_skip_the_unused_channel(style):
    found = shap_values(Network(style), IMAGES[:3], IMAGES[8:], sum_pixels=True)
    logits = Network("plain")(torch.tensor(IMAGES[:3])).detach().numpy()
    np.testing.assert_allclose(found.output, logits[:, 1] - logits[:, 0], atol=1e-4)
    assert abs(found.residual).max() < 0.15 * found.importance.sum()
    assert not found.value.sel(player=1).any()


def test_the_channels_of_an_identity_layer_get_the_inputs_values():
    network = nn.Sequential(nn.Identity(), Network("plain"))
    inner, outer = (
        shap_values(network, IMAGES[:2], IMAGES[10:14], layer=name) for name in ("0", None)
    )
    np.testing.assert_allclose(inner.value, outer.value, atol=1e-5)


def test_shaps_own_plots_take_the_result():
    explanation = to_shap(shap_values(SVM, ROWS[:20], ROWS[20:40]), ROWS[:20])
    ax = shap.plots.bar(explanation, show=False)
    assert max(bar.get_width() for bar in ax.patches) == pytest.approx(
        abs(explanation.values).mean(axis=0).max()
    )
    pyplot.close("all")
