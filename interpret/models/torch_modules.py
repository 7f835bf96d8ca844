"""Run a PyTorch module, ours or a user's, and leave it as it was."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import nn


def as_tensor(module: nn.Module, values: Any) -> torch.Tensor:
    """A copy of the values, with the module's type and on its device."""
    like = next(module.parameters(), torch.zeros(0))
    return torch.tensor(np.ascontiguousarray(values), dtype=like.dtype, device=like.device)


@contextmanager
def evaluating(module: nn.Module) -> Iterator[None]:
    """Switch off dropout and batch statistics for a while."""
    modes = [(part, part.training) for part in module.modules()]
    module.eval()
    try:
        yield
    finally:
        for part, mode in modes:
            part.training = mode


def forward(module: nn.Module, inputs: np.ndarray) -> np.ndarray:
    """The module's outputs, of shape (sample, output)."""
    with evaluating(module), torch.no_grad():
        parts = [
            module(as_tensor(module, inputs[start : start + 128]))
            for start in range(0, len(inputs), 128)
        ]
    outputs = torch.cat(parts).double().cpu().numpy()
    if len(outputs) != len(inputs):
        raise RuntimeError(f"The network returned {len(outputs)} rows for {len(inputs)} samples.")
    return outputs.reshape(len(inputs), -1)


def accepted_shape(module: nn.Module, example: np.ndarray) -> tuple[int, ...]:
    """The shape in which a module takes one sample: as it is, with a channel axis, or flat."""
    own, failure = example.shape[1:], None
    # An odd batch size, so that no axis of the sample can pass for the batch.
    probe = np.repeat(example[:1], 7, axis=0)
    for shape in (own, (1, *own), (int(np.prod(own)),)):
        try:
            if forward(module, probe.reshape(7, *shape)).shape[1] <= 10:
                return shape
        except (RuntimeError, ValueError) as error:
            failure = failure or error
    raise ValueError(
        f"The network does not turn samples of shape {own} into class scores: {failure}"
    )


def in_double(module: nn.Module) -> nn.Module:
    """A copy in double precision, whose probabilities saturate much later."""
    return copy.deepcopy(module).cpu().double()


def with_random_weights(module: nn.Module, seed: int) -> nn.Module:
    """An untrained copy."""
    fresh = copy.deepcopy(module).cpu()
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        for part in fresh.modules():
            if hasattr(part, "reset_parameters"):
                part.reset_parameters()
    return fresh


def convolutions(module: nn.Module) -> dict[str, nn.Module]:
    """The convolution layers, by name."""
    return {
        name: part
        for name, part in module.named_modules()
        if isinstance(part, nn.Conv1d | nn.Conv2d | nn.Conv3d)
    }


def named_layer(module: nn.Module, name: str) -> nn.Module:
    """A layer by its name in ``named_modules``."""
    layers = dict(module.named_modules())
    if name not in layers:
        raise ValueError(
            f"The network has no layer {name!r}. Its layers are {', '.join(filter(None, layers))}."
        )
    return layers[name]


def layer_output(module: nn.Module, layer: nn.Module, inputs: np.ndarray) -> np.ndarray:
    """What one layer puts out, for each sample."""
    seen: list[torch.Tensor] = []
    # The copy is safe from an in-place activation that follows.
    with layer.register_forward_hook(lambda _, __, output: seen.append(output.clone())):
        forward(module, inputs)
    outputs = torch.cat(seen).cpu().numpy()
    if len(outputs) != len(inputs):
        raise ValueError(
            "This layer runs more than once per sample, so its channels are ambiguous."
        )
    return outputs


def forward_from(
    module: nn.Module, layer: nn.Module, inputs: np.ndarray, replacement: np.ndarray
) -> np.ndarray:
    """The outputs for ``inputs`` when ``layer`` puts out ``replacement`` instead."""
    if type(module) is nn.Sequential and layer in (steps := list(module)):
        return forward(nn.Sequential(*steps[steps.index(layer) + 1 :]), replacement)
    remaining = replacement

    def swap(_: object, __: object, output: torch.Tensor) -> torch.Tensor:
        nonlocal remaining
        part, remaining = remaining[: len(output)], remaining[len(output) :]
        return as_tensor(module, part)

    with layer.register_forward_hook(swap):
        return forward(module, inputs)
