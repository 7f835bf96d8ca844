"""What a network reads: its input channels, and the physics in its hidden ones."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike
from scipy.stats import rankdata

from phaselens.interpret.analyses.shapley.values import shap_values
from phaselens.interpret.analyses.weights.form import choose_pair
from phaselens.interpret.estimates import (
    Bootstrap,
    Estimate,
    correlation,
    interval,
    rank_correlation,
)
from phaselens.interpret.models.adapter import adapted

_MIN_CORRELATION = 0.3


def hidden_channels(
    model: Any,
    X: Any,
    background: Any,
    observables: Mapping[str, ArrayLike] | pd.DataFrame,
    in_positive_phase: ArrayLike,
    groups: ArrayLike | None = None,
    *,
    positive: object = None,
    negative: object = None,
    explained: int = 64,
    seed: int = 0,
) -> xr.Dataset:
    """Match each channel of each convolution to the observable that it follows best.

    A channel's activity is its mean over the sites, after the activation that follows it in a
    ``Sequential``, and otherwise that of its positive part. On the held-out samples ``X``,
    the result gives Spearman's correlation with each observable ``within`` the phases and
    ``overall``; the ``best`` observable within them, or "" if none is surely above 0.3; the
    Shapley ``importance`` on ``explained`` of the samples; and the ``accuracy_lost`` when the
    channel is switched off, by fixing it at its mean over the background.
    """
    from phaselens.interpret.models import torch_modules

    references, truth = np.asarray(background), np.asarray(in_positive_phase, dtype=bool)
    output = adapted(model, references)
    if output.network is None or not (layers := torch_modules.convolutions(output.network)):
        raise ValueError("The model is not a PyTorch network with a convolution layer.")
    inputs = output.feed(np.asarray(X))
    pair = choose_pair(output.classes, negative, positive)
    groups = np.arange(len(inputs)) if groups is None else np.asarray(groups)
    table = pd.DataFrame(observables)
    bootstrap, everyone = Bootstrap(groups, np.random.default_rng(seed)), np.ones(len(inputs))
    correct = (output.decision(np.asarray(X), *pair) > 0) == truth
    some = np.asarray(X)[:: -(-len(inputs) // explained)]

    def ranks_within(values: np.ndarray, activity: np.ndarray) -> np.ndarray:
        """Scaled by the activity's spread, so that a phase in which it rests cannot decide."""
        ranks = np.zeros(len(values))
        for among in filter(np.any, (truth, ~truth)):
            centred = (rankdata(values[among]) - 0.5) / among.sum() - 0.5
            ranks[among] = centred * activity[among].std()
        return ranks

    records = []
    for name in layers:
        activation = torch_modules.activation_after(output.network, name)
        layer = torch_modules.named_layer(output.network, activation or name)
        lowest = -np.inf if activation else 0
        shares = shap_values(
            output,
            some,
            references,
            layer=activation or name,
            positive=positive,
            negative=negative,
            seed=seed,
        )
        maps = torch_modules.layer_output(output.network, layer, inputs)
        resting = torch_modules.layer_output(output.network, layer, output.feed(references))
        for channel in range(maps.shape[1]):
            own = maps[:, channel].copy()
            # The next layer gets its usual average input.
            maps[:, channel] = resting[:, channel].clip(min=lowest).mean()
            scores = output.scale(torch_modules.forward_from(output.network, layer, inputs, maps))
            maps[:, channel] = own
            lost = correct.astype(float) - ((scores[:, pair[1]] > scores[:, pair[0]]) == truth)
            activity = own.clip(min=lowest).reshape(len(own), -1).mean(axis=1)
            columns = table.to_numpy().T
            own_ranks = ranks_within(activity, activity)
            within = np.array(
                [correlation(own_ranks, ranks_within(c, activity), bootstrap) for c in columns]
            )
            sure = np.nan_to_num(np.maximum(within[:, 1], -within[:, 2]))
            records.append(
                xr.Dataset(
                    {
                        "within": (("observable", "estimate"), within),
                        "overall": (
                            ("observable", "estimate"),
                            np.array([rank_correlation(activity, c, bootstrap) for c in columns]),
                        ),
                        "best": table.columns[sure.argmax()]
                        if sure.max() > _MIN_CORRELATION
                        else "",
                        "accuracy_lost": (
                            "estimate",
                            list(interval(bootstrap.mean(lost, everyone))),
                        ),
                        "importance": shares["importance"].to_numpy()[channel],
                        "importance_error": shares["importance_error"].to_numpy()[channel],
                        "layer": name,
                        "channel": channel,
                    }
                )
            )
    labels = {"observable": list(table.columns), "estimate": list(Estimate._fields)}
    return xr.concat(records, "unit").set_coords(["layer", "channel"]).assign_coords(labels)
