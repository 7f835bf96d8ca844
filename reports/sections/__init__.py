"""The report's sections: one for each kind of finding. Each gives None where it has none."""

from phaselens.interpret.explanation import Explanation
from phaselens.reports.page import Section
from phaselens.reports.sections import accuracy, agreement, channels, controls, crossing, weights

OF_A_CONTRAST = (
    controls.experiments,
    agreement.agreement,
    weights.weights,
    weights.support_vectors,
    channels.channels,
    controls.controls,
)
OF_THE_MODEL = (crossing.crossing, accuracy.accuracy)
_ILLUSTRATED_PAIRS = 6


def details(result: Explanation) -> list[Section]:
    """The sections that are folded away under the first screen."""
    found = []
    for contrast in result.contrasts[:_ILLUSTRATED_PAIRS]:
        prefix = f"{contrast.negative} against {contrast.positive}: " * (len(result.contrasts) > 1)
        for section in filter(None, (draw(contrast) for draw in OF_A_CONTRAST)):
            title = prefix + (
                section.title[0].lower() + section.title[1:] if prefix else section.title
            )
            found.append(Section(title, section.paragraphs, section.tables, section.pictures))
    return [*found, *filter(None, (draw(result) for draw in OF_THE_MODEL))]
