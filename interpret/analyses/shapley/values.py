"""The one entry point for Shapley values."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import scipy.sparse
import xarray as xr

from phaselens.interpret.analyses.shapley.games import Game, play
from phaselens.interpret.analyses.weights.form import QuadraticForm, choose_pair, quadratic_form
from phaselens.interpret.models.adapter import Adapter, adapted, is_cnn
from phaselens.interpret.models.cnn.snapshots import SnapshotCNN
from phaselens.interpret.models.svm.kernels import row_blocks
from phaselens.physics.dataset import require_finite

_MAX_SAMPLED_PLAYERS = 5000
_PARTS = 8


def shap_values(
    model: Any,
    X: Any,
    background: Any,
    *,
    players: str | Mapping[str, Any] | None = None,
    layer: str | None = None,
    sum_pixels: bool = False,
    positive: object = None,
    negative: object = None,
    seed: int = 0,
) -> xr.Dataset:
    """Share out a model's decision value, or its logit difference, among players.

    A quadratic SVM gets exact values in closed form. Other models are sampled by shap, with one
    ordering of the players for each background sample.

    Parameters
    ----------
    X, background
        The samples to explain, and training samples from which an absent player takes its values.
    players
        "channel" (the default for frames), "site" (for a ``SnapshotCNN``), "feature" (otherwise),
        or a mapping from names to an index or a mask into one sample. Anything left over is the
        player "rest".
    layer
        The name of a network's layer. Its output channels are then the players.
    sum_pixels
        For a network: let every pixel be a player, and add up the values in each group. This
        differs from making the group one player wherever three or more pixels interact.
    positive, negative
        The phases on each side. With more than two phases, both are needed.

    Returns
    -------
    xarray.Dataset
        ``value`` and its sampling ``error`` over (sample, player); ``importance``, the mean of
        |value|, and its error; and per sample the ``output``, the ``baseline`` and the
        ``residual``, which is output - baseline - sum of values. The attributes say what was done.

    Examples
    --------
    >>> product = lambda x: 2 * x[:, 0] * x[:, 1]
    >>> shap_values(product, [[1.0, 3.0, 5.0]], np.zeros((2, 3))).value.values
    array([[3., 3., 0.]])
    """
    inputs, references = np.asarray(X), np.asarray(background)
    if (
        inputs.ndim < 2
        or inputs.shape[1:] != references.shape[1:]
        or not len(inputs)
        or len(references) < 2
    ):
        raise ValueError(
            "X and background must be arrays of samples of one shape, with at least two in the "
            f"background. Their shapes are {inputs.shape} and {references.shape}."
        )
    require_finite(inputs, "X")
    require_finite(references, "the background")
    output = adapted(model, np.concatenate([references[:200], inputs[:200]]), X)
    model = output.model
    pair = choose_pair(output.classes, negative, positive)
    names, owner = _players(players, inputs.shape[1:])
    if isinstance(model, SnapshotCNN) and players in (None, "site"):
        sites = model.kind.lattice.sites
        names, owner = list(range(sites)), np.arange(sites).repeat(len(owner) // sites)
    membership = scipy.sparse.csr_array(
        (np.ones(len(owner)), (np.arange(len(owner)), owner)), shape=(len(owner), len(names))
    )
    count = min(_PARTS, len(references))
    parts = [references[start::count] for start in range(count)]
    if (layer is not None or sum_pixels) and output.network is None:
        raise ValueError("layer and sum_pixels need a PyTorch network.")
    form = None
    if output.feed.order is None:
        with suppress(ValueError):
            form = quadratic_form(
                model, negative=output.classes[pair[0]], positive=output.classes[pair[1]]
            )

    weights = np.array([len(part) for part in parts]) / len(references)
    if form is not None:
        method, final, baseline = "closed form", form(inputs), form(references).mean()
        draws = [values @ membership for values in _closed_form(form, inputs, parts)]
    else:
        final, baseline = output.decision(inputs, *pair), output.decision(references, *pair).mean()
        if sum_pixels:
            from phaselens.interpret.analyses.shapley.networks import pixel_values

            draws, method = pixel_values(
                output, pair, inputs, parts, lambda values: values @ membership, seed
            )
        else:
            names, make_game = _games(output, pair, inputs, names, owner, layer)
            if len(names) > _MAX_SAMPLED_PLAYERS:
                raise ValueError(
                    f"{len(names):,} players are past the limit of {_MAX_SAMPLED_PLAYERS:,} for"
                    " sampling. Group them."
                )
            played = [
                play(make_game(each), len(names), len(inputs), seed + n)
                for n, each in enumerate(references)
            ]
            draws, baseline = (
                [values for values, _ in played],
                np.mean([empty for _, empty in played], axis=0),
            )
            method, weights = "PermutationExplainer", np.full(len(played), 1 / len(played))

    attrs = {
        "method": method,
        "players": (
            "sums of pixel values"
            if sum_pixels
            else f"channels of {layer}"
            if layer
            else "whole groups"
        ),
        "unit": output.unit,
        "positive": output.classes[pair[1]],
        "negative": output.classes[pair[0]],
    }
    labels = {name: c for name, c in getattr(X, "coords", {}).items() if c.dims == ("sample",)}
    return (
        _summarise(np.array(draws), weights, final, baseline)
        .assign_coords(labels | {"player": names})
        .assign_attrs(attrs)
    )


def _closed_form(
    form: QuadraticForm, inputs: np.ndarray, parts: list[np.ndarray]
) -> list[np.ndarray]:
    """Against one background sample b, feature i gets (x - b)_i (M (x + b) + l)_i."""
    x = inputs.reshape(len(inputs), -1).astype(float)
    slope = form.times(x) + form.linear_terms
    own = x * slope
    values = []
    for part in parts:
        b = part.reshape(len(part), -1).astype(float)
        pull = form.times(b)
        values.append(
            own + x * pull.mean(axis=0) - b.mean(axis=0) * slope - (b * pull).mean(axis=0)
        )
    return values


def _games(
    output: Adapter,
    pair: tuple[int, int],
    inputs: np.ndarray,
    names: list[Any],
    owner: np.ndarray,
    layer: str | None,
) -> tuple[list[Any], Callable[[np.ndarray], Game]]:
    """The players' names, and a function from a background sample to the game against it."""

    def contrast(raw: np.ndarray) -> np.ndarray:
        scores = output.scale(raw)
        return scores[:, pair[1]] - scores[:, pair[0]]

    if layer is not None:
        from phaselens.interpret.analyses.shapley.networks import hidden_game
        from phaselens.interpret.models import torch_modules

        part = torch_modules.named_layer(output.network, layer)
        fed = output.feed(inputs)
        channels = torch_modules.layer_output(output.network, part, fed[:1]).shape[1]
        return list(range(channels)), lambda absent: hidden_game(
            output.network, part, contrast, fed, output.feed(absent[None])[0]
        )
    on_frames = is_cnn(output.model) and not isinstance(output.model, SnapshotCNN)
    if on_frames and np.array_equal(owner, _players("channel", inputs.shape[1:])[1]):
        from phaselens.interpret.analyses.shapley.networks import first_layer_game

        return names, lambda absent: first_layer_game(output.network, contrast, inputs, absent)

    def against(absent: np.ndarray) -> Game:
        def game(coalitions: np.ndarray) -> np.ndarray:
            present = coalitions[:, owner].reshape(-1, *absent.shape)
            mixtures = (
                np.where(present, inputs[part, None], absent)
                for part in row_blocks(len(inputs), present.size)
            )
            values = [
                output.decision(block.reshape(-1, *absent.shape), *pair) for block in mixtures
            ]
            return np.concatenate(values).reshape(len(inputs), -1).T

        return game

    return names, against


def _players(
    players: str | Mapping[str, Any] | None, shape: tuple[int, ...]
) -> tuple[list[Any], np.ndarray]:
    """The players' names, and the player that owns each feature."""
    features = np.arange(int(np.prod(shape)))
    per_channel = len(features) // shape[0]
    players = players or ("channel" if len(shape) == 3 else "feature")
    if players == "channel":
        return list(range(shape[0])), features // per_channel
    if players == "site" and len(shape) == 3:
        return list(range(per_channel)), features % per_channel
    if players in ("feature", "site"):
        return list(range(len(features))), features
    if not isinstance(players, Mapping):
        raise ValueError(
            f"players must be 'channel', 'site', 'feature' or a mapping, not {players!r}."
        )
    owner = np.full(shape, len(players))
    for number, (name, index) in enumerate(players.items()):
        if np.any(owner[index] != len(players)):
            raise ValueError(f"The player {name!r} overlaps another. Each feature has one owner.")
        owner[index] = number
    return [*players, *["rest"] * bool(np.any(owner == len(players)))], owner.ravel()


def _summarise(
    draws: np.ndarray, weights: np.ndarray, output: np.ndarray, baseline: Any
) -> xr.Dataset:
    value = np.tensordot(weights, draws, 1)
    # To first order, each draw moves the importance by the mean of its values times their signs.
    importances = (draws * np.sign(value)).mean(axis=1)
    root = np.sqrt(len(draws))
    between_samples = np.abs(value).std(axis=0) / np.sqrt(len(value))
    return xr.Dataset(
        {
            "value": (("sample", "player"), value),
            "error": (("sample", "player"), draws.std(axis=0, ddof=1) / root),
            "importance": ("player", np.abs(value).mean(axis=0)),
            "importance_error": (
                "player",
                np.hypot(importances.std(axis=0, ddof=1) / root, between_samples),
            ),
            "output": ("sample", output),
            "baseline": ("sample", np.broadcast_to(baseline, len(output)).copy()),
            "residual": ("sample", output - baseline - value.sum(axis=1)),
        }
    )


def to_shap(values: xr.Dataset, data: Any = None) -> Any:
    """A ``shap.Explanation``, for shap's own plots. ``data`` has a number per sample and player."""
    import shap

    return shap.Explanation(
        values["value"].to_numpy(),
        values["baseline"].to_numpy(),
        data=None if data is None else np.asarray(data).reshape(values["value"].shape),
        feature_names=[str(name) for name in values["player"].to_numpy()],
        error_std=values["error"].to_numpy(),
    )
