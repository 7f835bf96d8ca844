"""The first screen: how sure we are, the formula's terms, and what the samples look like."""

from functools import partial

import numpy as np

from phaselens.interpret.analyses.formula.formula import share_text
from phaselens.interpret.explanation import Contrast, Explanation
from phaselens.reports.page import Picture, Table, estimate, picture
from phaselens.reports.plots.samples import is_planar, plot_samples, plot_terms

_TERMS = 6
_GRADES = {
    "explained": "the model computes this formula",
    "partly": "the formula is only part of the model",
    "unexplained": "no short formula fits",
    "nothing": "nothing is claimed",
}


def cards(result: Explanation) -> list[tuple[str, str, str]]:
    """Each card's heading, figure and remark."""
    verdict, formula = result.verdict, result.formula
    value, _, interval = estimate(result.accuracy).partition(" ")
    found = [("Held-out accuracy", value, interval)]
    if len(result.contrasts) == 1:
        found.insert(0, ("Verdict", verdict.status, _GRADES[verdict.status]))
    if formula and len(result.contrasts) == 1:
        shares = {"real": formula.real, "perturbed": formula.perturbed}
        for name, share in shares.items():
            value, _, interval = share_text(share).partition(" ") if share else ("untested", "", "")
            found.append((f"Share, {name}", value, interval))
    if result.scan and result.scan.by is None:
        remark = "one size cannot show a transition"
        found.append((f"Crossing in {result.scan.along}", str(result.scan.crossings[None]), remark))
    return found


def pairs(result: Explanation) -> Table:
    """The finding for each pair of several phases."""

    def row(contrast: Contrast) -> list[str]:
        formula, claimed = contrast.formula, bool(contrast.verdict.observables)
        return [
            f"{contrast.negative}, {contrast.positive}",
            estimate(contrast.verdict.balanced_accuracy),
            contrast.verdict.status,
            formula.parts[0].words.removeprefix("the ") if formula and claimed else "",
            formula.text if formula and claimed else "",
            *(
                share_text(s) if s else ""
                for s in ((formula.real, formula.perturbed) if formula else (None, None))
            ),
        ]

    headings = (
        "Phases",
        "Accuracy",
        "Verdict",
        "Leading term",
        "Formula",
        "Share, real",
        "Share, perturbed",
    )
    return Table(headings, [row(contrast) for contrast in result.contrasts])


def definitions(result: Explanation) -> str:
    """What the symbols in the claimed formulas stand for."""
    formulas = [
        each.formula for each in result.contrasts if each.formula and each.verdict.observables
    ]
    return " ".join(dict.fromkeys(f"{line}." for each in formulas for line in each.definitions))


def pictures(result: Explanation, samples: bool = True) -> list[Picture]:
    """Samples of each phase, and the terms of the formulas that are claimed."""
    found = []
    for phase, shown in result.examples.items() if samples else ():
        caption = f"Samples of {phase}{', in part' * shown[0].attrs.get('cropped', False)}."
        planar = is_planar(shown[0])
        wide = planar and np.ptp(shown[0]["x"].data) > 1.3 * np.ptp(shown[0]["y"].data)
        shown = shown[: 2 if wide else None]
        columns = len(shown) if planar else 1
        found.append(picture(caption, partial(plot_samples, shown), columns, 1.15))
    claimed = [each for each in result.contrasts if each.verdict.observables]
    if terms := dict([item for each in claimed for item in each.drawings.items()][:_TERMS]):
        caption = "The sites in a term, or their weights (red positive, blue negative)."
        found.append(picture(caption, partial(plot_terms, terms), len(terms), 1.15))
    return found
