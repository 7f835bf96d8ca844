"""Attributions that need to look inside a PyTorch network."""

import warnings
from collections.abc import Callable

import numpy as np
import shap
import torch
from torch import nn

from phaselens.interpret.analyses.shapley.games import Game, own_random_state
from phaselens.interpret.models import torch_modules
from phaselens.interpret.models.adapter import Adapter
from phaselens.interpret.models.scales import Probabilities

Contrast = Callable[[np.ndarray], np.ndarray]  # from the network's raw outputs to one number each


def first_layer_game(
    network: nn.Sequential, contrast: Contrast, inputs: np.ndarray, background: np.ndarray
) -> Game:
    """The game of our CNN's input channels, without repeating its first layer.

    That layer is a sum over the input channels, so a coalition's is a sum over its members.
    """
    first, rest = network[1], network[2:]

    @torch.no_grad()
    def game(coalitions: np.ndarray) -> np.ndarray:
        members = torch_modules.as_tensor(network, coalitions)
        absent = network.standardise(torch_modules.as_tensor(network, background[None]))
        empty, without = first(absent).permute(0, 2, 3, 1), first.contributions(absent)
        outputs = []
        for sample in inputs:
            present = network.standardise(torch_modules.as_tensor(network, sample[None]))
            parts = (first.contributions(present) - without).flatten(1)
            activations = torch.addmm(empty.reshape(1, -1), members, parts).view(
                -1, *empty.shape[1:]
            )
            outputs.append(contrast(rest(activations.permute(0, 3, 1, 2)).cpu().double().numpy()))
        return np.column_stack(outputs)

    return game


def hidden_game(
    network: nn.Module,
    layer: nn.Module,
    contrast: Contrast,
    inputs: np.ndarray,
    background: np.ndarray,
) -> Game:
    """The game whose players are the channels of one layer's output."""
    present = torch_modules.layer_output(network, layer, inputs)
    absent = torch_modules.layer_output(network, layer, background[None])

    def game(coalitions: np.ndarray) -> np.ndarray:
        members = coalitions.reshape(*coalitions.shape, *[1] * (absent.ndim - 2))
        outputs = []
        for sample, own in zip(inputs, present, strict=True):
            repeated = np.broadcast_to(sample, (len(coalitions), *sample.shape))
            outputs.append(
                contrast(
                    torch_modules.forward_from(
                        network, layer, repeated, np.where(members, own, absent)
                    )
                )
            )
        return np.column_stack(outputs)

    return game


class _Difference(nn.Module):
    """One logit less another, as a network with one output."""

    def __init__(self, output: Adapter, negative: int, positive: int) -> None:
        super().__init__()
        self.inner, self.feed, self.pair = output.network, output.feed, (negative, positive)
        self.logarithm = isinstance(output.scale, Probabilities)

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        raw = torch_modules.class_scores(self.inner(self.feed(inputs.clone())))
        raw = raw.reshape(len(inputs), -1)
        if self.logarithm:
            raw = raw.log() if raw.shape[1] > 1 else raw.logit()
        if raw.shape[1] == 1:
            return raw * (self.pair[1] - self.pair[0])
        return (raw[:, self.pair[1]] - raw[:, self.pair[0]])[:, None]


def pixel_values(
    output: Adapter,
    pair: tuple[int, int],
    inputs: np.ndarray,
    parts: list[np.ndarray],
    reduce: Callable[[np.ndarray], np.ndarray],
    seed: int,
) -> tuple[list[np.ndarray], str]:
    """Each pixel's value, passed through ``reduce``, against each part of the background.

    ``DeepExplainer`` sees only activations that are modules and run once. Where its values do not
    add up, expected gradients take over. Returns also the name of the explainer that was used.
    """
    network = _Difference(output, *pair)
    samples = torch_modules.as_tensor(network, inputs)
    backgrounds = [torch_modules.as_tensor(network, part) for part in parts]
    final = output.decision(inputs, *pair)
    gaps = [final - output.decision(part, *pair).mean() for part in parts]

    def flat(values: np.ndarray) -> np.ndarray:
        if np.shape(values) != (*inputs.shape, 1):
            raise RuntimeError(f"shap returned shape {np.shape(values)}, not {(*inputs.shape, 1)}.")
        return values.reshape(len(inputs), -1)

    with torch_modules.evaluating(network), own_random_state(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "unrecognized nn.Module|.*backward hook")
        try:
            results = []
            for background, gap in zip(backgrounds, gaps, strict=True):
                # It leaves its hooks behind when it fails, so it gets a copy. We check the sum.
                explainer = shap.DeepExplainer(torch_modules.copied(network), background)
                values = flat(explainer.shap_values(samples, check_additivity=False))
                if np.abs(values.sum(axis=1) - gap).max() > 1e-3 * np.abs(gaps).max():
                    break
                results.append(reduce(values))
            else:
                return results, "DeepExplainer"
        except (RuntimeError, AssertionError, AttributeError):
            pass
        explainers = (shap.GradientExplainer(network, background) for background in backgrounds)
        return [
            reduce(flat(e.shap_values(samples, nsamples=100, rseed=seed + n)))
            for n, e in enumerate(explainers)
        ], "GradientExplainer"
