"""Train any estimator on some rows of a dataset."""

from typing import Any

import numpy as np
from sklearn.base import clone

from phaselens.interpret.estimates import Bootstrap, Estimate
from phaselens.interpret.models.adapter import is_cnn
from phaselens.interpret.split import Samples


class CannotRetrain(ValueError):
    """A model cannot be trained again, or given random weights. The message is the reason."""


def fit(template: Any, samples: Samples, rows: np.ndarray, labels: np.ndarray | None = None) -> Any:
    """Train a fresh copy of ``template`` on some rows, with the phases' names as its classes."""
    names = np.array(samples.phases)[samples.label[rows] if labels is None else labels]
    if is_cnn(template):
        return clone(template).fit(samples.inputs[rows], names, samples.group[rows])
    return clone(template).fit(samples.flat(rows), names)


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
    return Bootstrap(samples.group[rows], rng).accuracy(is_right(model, samples, rows))
