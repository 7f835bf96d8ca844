"""Experiments that a true finding survives, and that a spurious one does not."""

from dataclasses import replace

import numpy as np
import pandas as pd
import xarray as xr
from sklearn.base import clone

from phaselens.interpret.analyses.contrasts import Pair, judge
from phaselens.interpret.analyses.ranking import Verdict
from phaselens.interpret.estimates import Estimate
from phaselens.interpret.explanation import Contrast
from phaselens.interpret.models import training
from phaselens.interpret.models.adapter import Adapter
from phaselens.interpret.models.preparation import PreparedModel, example_inputs, train_copy

_SHUFFLED_SAMPLES = 600  # nearly all become support vectors
_REFIT_SAMPLES = 5000
_JUDGED_SAMPLES = 1500


def shuffled_labels(
    prepared: PreparedModel,
    pairs: list[Pair],
    table: pd.DataFrame,
    level: float,
    rng: np.random.Generator,
) -> list[Verdict]:
    """The verdicts on a model that is trained and tested on shuffled labels."""
    samples, labels = prepared.samples, prepared.samples.label.copy()
    train = samples.at_most(prepared.train, _SHUFFLED_SAMPLES, rng)
    test = samples.at_most(np.intersect1d(prepared.test, table.index), _JUDGED_SAMPLES, rng)
    for rows in (train, test):
        labels[rows] = rng.permutation(labels[rows])
    confused = train_copy(prepared.template, samples, train, test, labels[train])
    return [judge(confused, pair, table, level, labels)[0] for pair in pairs]


def random_weights(
    prepared: PreparedModel, pairs: list[Pair], table: pd.DataFrame, level: float, seed: int
) -> list[Verdict]:
    """The verdicts on an untrained copy of a network."""
    from phaselens.interpret.models.torch_modules import with_random_weights

    untrained = with_random_weights(prepared.output.network, seed + 1)
    blank = replace(
        prepared, output=Adapter(untrained, example_inputs(prepared.samples, prepared.train))
    )
    return [judge(blank, pair, table, level)[0] for pair in pairs]


def refit(
    prepared: PreparedModel,
    pairs: list[Pair],
    contrasts: list[Contrast],
    table: pd.DataFrame,
    level: float,
    times: int,
    rng: np.random.Generator,
) -> None:
    """Retrain on other splits and with other seeds, and count how often each verdict holds."""
    samples = prepared.samples
    pool = np.intersect1d(samples.labelled, table.index)
    agree = np.zeros(len(pairs), int)
    for _ in range(times):
        seeds = {
            name: int(rng.integers(2**31))
            for name in prepared.template.get_params()
            if name.endswith("random_state")
        }
        train, test = samples.split(pool, rng)
        template = clone(prepared.template).set_params(**seeds)
        again = train_copy(
            template,
            samples,
            samples.at_most(train, _REFIT_SAMPLES, rng),
            samples.at_most(test, _JUDGED_SAMPLES, rng),
        )
        for index, (pair, contrast) in enumerate(zip(pairs, contrasts, strict=True)):
            first, new = contrast.verdict, judge(again, pair, table, level)[0]
            agree[index] += first.status == new.status and set(first.observables) <= {
                *new.observables,
                *new.tied_with,
            }
    for contrast, count in zip(contrasts, agree, strict=True):
        contrast.refits = {"agree": int(count), "total": times}


def learning_curve(
    prepared: PreparedModel, final: Estimate, rng: np.random.Generator
) -> xr.DataArray:
    """Held-out accuracy against the number of training samples."""
    samples = prepared.samples
    test = samples.at_most(prepared.test, 2 * _JUDGED_SAMPLES, rng)
    sizes = [
        size
        for size in len(prepared.train) // np.array([64, 16, 4])
        if size >= 10 * len(samples.phases)
    ]
    models = (
        training.fit(prepared.template, samples, samples.at_most(prepared.train, size, rng))
        for size in sizes
    )
    scores = [*(training.held_out_accuracy(model, samples, test, rng) for model in models), final]
    labels = [
        ("training_samples", [*sizes, len(prepared.train)]),
        ("estimate", list(Estimate._fields)),
    ]
    return xr.DataArray(np.array(scores), labels, name="accuracy")


def has_too_few_samples(curve: xr.DataArray, verdict: Verdict) -> bool:
    """Whether the accuracy is poor and still climbing, or far below a plain threshold's.

    A model that has stalled below that threshold despite many samples is just the wrong model.
    """
    value, low, high = curve.transpose("estimate", ...).to_numpy()
    rising = len(value) > 1 and low[-1] > value[-2] + 0.02
    threshold = float(verdict.ranking["threshold_accuracy"].sel(estimate="low").max())
    behind = threshold > high[-1] + 0.05
    return bool(
        value[-1] < 0.95 and (rising or behind) and (rising or curve["training_samples"][-1] < 2000)
    )
