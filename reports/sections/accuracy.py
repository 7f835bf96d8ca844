"""How the model was tested, and what was done to the data."""

from phaselens.interpret.explanation import Explanation
from phaselens.interpret.sentences import baseline
from phaselens.reports.page import Section, picture
from phaselens.reports.plots.curves import plot_accuracy


def accuracy(result: Explanation) -> Section:
    """The split, the notes, and the learning curve."""
    counts, curve = result.counts, result.learning_curve
    text = (
        f"The {result.model_name} was tested on {counts['test']:,} samples in"
        f" {counts['test_groups']:,} groups, with {counts['train']:,} other samples on the training"
        f" side. The split is by {result.split_by}. What is explained is its"
        f" {result.explained_output}."
        " Brackets hold 95% intervals, and ± is one standard error."
    )
    pictures = []
    if curve is not None and len(curve) > 1:
        pictures.append(
            picture(
                "The learning curve, with 95% intervals.",
                lambda ax: plot_accuracy(curve, ax).set_xscale("log"),
            )
        )
    return Section("Training and testing", [text, baseline(result)], pictures=pictures)
