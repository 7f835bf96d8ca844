"""Run a PyTorch module, ours or a user's, and leave it as it was."""

import copy
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch import nn

from phaselens.interpret.models.feeding import in_batches
from phaselens.interpret.models.training import CannotRetrain


def plain_module(model: Any) -> nn.Module:
    """The module inside a compiled or an exported one, whose layers can be watched."""
    if isinstance(model, torch.export.ExportedProgram):
        return model.module()
    return getattr(model, "_orig_mod", model)


def as_tensor(module: nn.Module, values: Any) -> torch.Tensor:
    """A copy of the values, with the module's type and on its device."""
    floats = (t for t in chain(module.parameters(), module.buffers()) if t.is_floating_point())
    like = next(floats, torch.zeros(0))
    first = next(part for part in module.modules() if not any(True for _ in part.children()))
    dtype = torch.long if isinstance(first, nn.Embedding) else like.dtype
    return torch.tensor(np.ascontiguousarray(values), dtype=dtype, device=like.device)


@contextmanager
def evaluating(module: nn.Module) -> Iterator[None]:
    """Switch off dropout and batch statistics for a while. Exported modules refuse ``eval``."""
    training = [part for part in module.modules() if getattr(part, "training", False)]
    for part in training:
        part.training = False
    try:
        yield
    finally:
        for part in training:
            part.training = True


def class_scores(output: Any) -> torch.Tensor:
    """The scores among what a module returns: its ``logits``, or the first of several things."""
    if isinstance(output, Mapping):
        return output["logits"] if "logits" in output else next(iter(output.values()))
    return output[0] if isinstance(output, tuple | list) else output


def forward(module: nn.Module, inputs: np.ndarray) -> np.ndarray:
    """The module's outputs, of shape (sample, output)."""
    fixed = _fixed_batch_size(module)

    def run(batch: np.ndarray) -> torch.Tensor:
        # A batch of one loses its axis in a module that ends in squeeze().
        scores = class_scores(module(as_tensor(module, batch)))
        return scores.reshape(1, -1) if len(batch) == 1 else scores

    with evaluating(module), torch.no_grad():
        parts = in_batches(run, inputs, fixed or 128, exact=fixed is not None)
    if (rows := sum(map(len, parts))) != len(inputs):
        raise RuntimeError(f"The network returned {rows} rows for {len(inputs)} samples.")
    # Apple's GPUs have no double precision, so the move comes first.
    return torch.cat([part.reshape(len(part), -1) for part in parts]).cpu().double().numpy()


def _fixed_batch_size(module: nn.Module) -> int | None:
    """A module that was exported without a dynamic batch axis takes one size only."""
    if not isinstance(module, torch.fx.GraphModule):
        return None
    example = module.graph.find_nodes(op="placeholder")[0].meta.get("val")
    return example.shape[0] if example is not None and isinstance(example.shape[0], int) else None


def copied(module: nn.Module) -> nn.Module:
    """A deep copy. ``deepcopy`` alone refuses the weights that ``weight_norm`` derives."""
    derived = {
        id(value): value.detach().clone()
        for part in module.modules()
        for value in vars(part).values()
        if isinstance(value, torch.Tensor) and not value.is_leaf
    }
    return copy.deepcopy(module, derived)


def in_double(module: nn.Module, example: np.ndarray) -> nn.Module:
    """A copy in double precision, whose probabilities saturate much later, if one can run."""
    try:
        precise = copied(module).cpu().double()
        forward(precise, example)
    except (RuntimeError, TypeError):  # it casts its input, or holds something that has no copy
        return module
    return precise


def with_random_weights(module: nn.Module, seed: int) -> nn.Module:
    """An untrained copy. Raises :class:`CannotRetrain` if there can be none."""
    trained = plain_module(module)
    try:
        with torch.no_grad():  # or a scripted module's copy would be tied to the original
            fresh = copied(trained).cpu()
    except (RuntimeError, TypeError) as error:
        raise CannotRetrain(f"The network cannot be copied: {error}") from error
    if not any(True for _ in fresh.parameters()):
        raise CannotRetrain("The network has no parameters to draw afresh.")
    with torch.random.fork_rng(devices=[]), torch.no_grad():
        torch.default_generator.manual_seed(seed)
        for part in fresh.modules():
            if hasattr(part, "reset_parameters"):
                part.reset_parameters()
        # Scripted layers, bare parameters and parametrizations are not reached by that.
        for new, old in zip(fresh.parameters(), trained.parameters(), strict=True):
            if new.is_floating_point() and torch.equal(new, old.cpu()):
                new.normal_(std=float(old.float().square().mean().sqrt()))
        for name, buffer in fresh.named_buffers():
            if name.endswith(("running_mean", "running_var")):
                buffer.fill_(name.endswith("var"))
    return fresh


def convolutions(module: nn.Module) -> dict[str, nn.Module]:
    """The convolution layers, by name."""
    return {
        name: part
        for name, part in module.named_modules()
        if isinstance(part, nn.Conv1d | nn.Conv2d | nn.Conv3d)
    }


def activation_after(module: nn.Module, name: str) -> str | None:
    """The name of the activation that directly follows a layer in a ``Sequential``, if one does."""
    parent, _, own = name.rpartition(".")
    if type(block := module.get_submodule(parent)) is not nn.Sequential:
        return None
    # By position, since ``named_children`` leaves out an activation that is used twice.
    steps = list(block._modules.items())
    after = steps[[key for key, _ in steps].index(own) + 1 :][:1]
    uses = [part for _, part in module.named_modules(remove_duplicate=False)]
    for key, step in after:
        if type(step).__module__ == nn.ReLU.__module__ and uses.count(step) == 1:
            return f"{parent}.{key}".lstrip(".")
    return None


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
    outputs = torch.cat(seen).cpu()
    outputs = outputs.to(torch.promote_types(outputs.dtype, torch.float32))
    if len(outputs) != len(inputs):
        raise ValueError(
            "This layer runs more than once per sample, so its channels are ambiguous."
        )
    return outputs.numpy()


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
        return torch.tensor(part).to(output)

    with layer.register_forward_hook(swap):
        return forward(module, inputs)
