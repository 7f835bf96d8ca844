"""A user's model may have seen the test samples. A retrained copy that does worse is believed."""

from typing import NamedTuple

import numpy as np

from phaselens.interpret.estimates import Estimate
from phaselens.interpret.models.preparation import PreparedModel, train_copy
from phaselens.interpret.models.recipes import thawed
from phaselens.interpret.models.training import CannotRetrain

_MAX_TRAINING = 20_000
_ADVICE = "Pass trained_on= with the groups that it saw, or [] if it saw none of these."


class HonestAccuracy(NamedTuple):
    """``tested`` is the model that the accuracies belong to: the one given, or its copy."""

    plain: Estimate
    balanced: Estimate
    note: str | None
    tested: PreparedModel


def honest_accuracy(
    prepared: PreparedModel, level: float, rng: np.random.Generator
) -> HonestAccuracy:
    """The accuracy on samples that the model did not see.

    The plain interval is at 95%. The balanced one has ``level`` in each tail, for a test.
    """
    tested, plain, note = prepared, prepared.accuracy(), None
    if not prepared.surely_unseen:
        try:
            copy = _retrained(prepared, rng)
        except CannotRetrain as reason:
            note = (
                f"The accuracy is held-out only if the model was trained on other data. {reason}"
                f" {_ADVICE}"
            )
        else:
            again = copy.accuracy()
            if again.high >= plain.value:
                note = (
                    "The model may have seen the test samples, but a retrained copy that did not"
                    f" scores {again:.1%}."
                )
            else:
                note = (
                    f"The model scores {plain.value:.1%} on the test samples, but may have seen"
                    f" them. The accuracy given is that of a retrained copy that did not. {_ADVICE}"
                )
                tested, plain = copy, again
    return HonestAccuracy(plain, tested.accuracy(level, balanced=True), note, tested)


def _retrained(prepared: PreparedModel, rng: np.random.Generator) -> PreparedModel:
    if prepared.template is None:
        raise CannotRetrain("A model of this kind cannot be retrained to check that.")
    train = prepared.samples.at_most(prepared.train, _MAX_TRAINING, rng)
    return train_copy(thawed(prepared.template), prepared.samples, train, prepared.test)
