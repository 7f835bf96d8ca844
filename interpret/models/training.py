"""Train any estimator on some rows of a dataset."""

import math
from typing import Any

import numpy as np
from sklearn.base import clone

from phaselens.interpret.estimates import Estimate
from phaselens.interpret.models.adapter import is_cnn
from phaselens.interpret.models.recipes import Recipe, frozen_parts, recipe_for
from phaselens.interpret.split import Samples


class CannotRetrain(ValueError):
    """A model cannot be trained again, or given random weights. The message is the reason."""


def _as_recipe(template: Any, samples: Samples, balance: bool) -> Recipe:
    if isinstance(template, Recipe):
        return template
    size = math.prod(samples.inputs.shape[1:])
    return recipe_for(template, samples.phases, size, samples.columns).set_params(balance=balance)


def fit(
    template: Any,
    samples: Samples,
    rows: np.ndarray,
    labels: np.ndarray | None = None,
    *,
    balance: bool = True,
) -> Any:
    """Train a fresh copy of ``template`` on some rows, so that it predicts the phases' names.

    The classes are balanced, unless the estimator has weights of its own or copies a fitted model.
    """
    names = np.array(samples.phases)[samples.label[rows] if labels is None else labels]
    if any(hasattr(part, "predict") for part in frozen_parts(template)):
        raise CannotRetrain("The model is frozen, so fitting it again would change nothing.")
    inputs = samples.inputs[rows] if is_cnn(template) else samples.flat(rows)
    model = template if is_cnn(template) else _as_recipe(template, samples, balance)
    try:
        model = clone(model).fit(inputs, names, samples.group[rows])
    except (ImportError, MemoryError):
        raise
    except Exception as error:  # a user's estimator may raise anything
        reason = " ".join(str(error).split())[:300]
        raise CannotRetrain(
            f"Fitting the model failed ({type(error).__name__}): {reason}"
        ) from error
    return model.model_ if isinstance(model, Recipe) and model.in_our_terms else model


def predictions(model: Any, samples: Samples, rows: np.ndarray) -> np.ndarray:
    """The names that a model from :func:`fit` gives to some rows."""
    return model.predict(samples.inputs[rows] if is_cnn(model) else samples.flat(rows))


def is_right(model: Any, samples: Samples, rows: np.ndarray) -> np.ndarray:
    """Whether a model from :func:`fit` gives each row its label."""
    return predictions(model, samples, rows) == np.array(samples.phases)[samples.label[rows]]


def held_out_accuracy(
    model: Any, samples: Samples, rows: np.ndarray, rng: np.random.Generator
) -> Estimate:
    """The accuracy of a model from :func:`fit`."""
    return samples.accuracy(is_right(model, samples, rows), rows)
