"""The experiments behind the formula, and the controls."""

from functools import partial

from phaselens.interpret.analyses.formula.formula import share_text
from phaselens.interpret.explanation import Contrast
from phaselens.reports.page import Section, Table, estimate, number, picture
from phaselens.reports.plots.verdict import plot_experiments


def experiments(contrast: Contrast) -> Section | None:
    """The formula's terms, and its agreement with the model in each experiment."""
    formula = contrast.formula
    if formula is None or contrast.experiments is None:
        return None
    paragraphs = [
        "In real samples many observables rise and fall together. So we change the samples in ways"
        " that pull them apart, and ask the model again. If it computes the formula, all the points"
        " in the picture lie on one curve.",
        f"The {'' if contrast.verdict.observables else 'best '}formula is {formula}, or in LaTeX"
        f" {formula.latex}. It is larger in {formula.positive}. With a threshold at"
        f" {number(formula.threshold)} its accuracy is {estimate(formula.accuracy)}.",
    ]
    if contrast.untrained:
        paragraphs.append(
            f"On the unlabelled samples it accounts for {share_text(contrast.untrained)}."
        )
    if rest := contrast.remainder:
        paragraphs.append(
            f"On perturbed samples it leaves {share_text(rest.share)}. For a model that saw a"
            f" quarter of the samples,"
            f" that share grows by {estimate(rest.growth)}. Between two models that saw different"
            f" groups, what it leaves has a rank correlation of {estimate(rest.shared, '.2f')}."
        )
    coefficients = [
        (
            part.words.removeprefix("the "),
            part.symbol,
            estimate(value, ".4g") if index else f"{number(value.value)} (sets the scale)",
        )
        for index, (part, value) in enumerate(
            zip(formula.parts, formula.terms.values(), strict=True)
        )
    ]
    measure = "Votes that agree" if formula.hard else "Rank correlation with the output"
    tables = [
        Table(("Term", "Symbol", "Coefficient"), coefficients),
        Table(
            ("Experiment", measure),
            [(way, number(r, ".3f")) for way, r in formula.agreement.items()],
        ),
    ]
    shown = picture(
        "The output against the formula, on held-out samples.",
        partial(plot_experiments, contrast.experiments),
    )
    return Section("The experiments", paragraphs, [t for t in tables if t.rows], [shown])


def controls(contrast: Contrast) -> Section | None:
    """Refits, shuffled labels, random weights and symmetries."""
    paragraphs, tables = [], []
    if refits := contrast.refits:
        paragraphs.append(
            f"Retrained on half of the groups, {refits['agree']} of {refits['total']} copies of the"
            " model lead to the same term."
        )
    if shuffled := contrast.controls.get("shuffled_labels"):
        outcome = (
            "chance, as it should be"
            if shuffled.status == "nothing"
            else "above chance: this control failed"
        )
        paragraphs.append(
            f"With shuffled labels the accuracy is {estimate(shuffled.balanced_accuracy)}. That"
            f" is {outcome}."
        )
    if blank := contrast.controls.get("random_weights"):
        same = blank.observables and blank.best_observable == contrast.verdict.best_observable
        outcome = (
            f"The same term leads its formula, which accounts for {share_text(blank.within)}."
            if same
            else "It does not follow the leading term."
        )
        paragraphs.append(
            f"With random weights the network's accuracy is {estimate(blank.balanced_accuracy)}."
            f" {outcome}"
        )
    if (found := contrast.symmetries) is not None:
        rows = [
            (
                own["symmetry"].item(),
                "yes" if own["in_data"] else "no",
                "yes" if own["broken"] else "no",
                estimate(own["change"], ".0%"),
            )
            for own in (found.isel(symmetry=k) for k in range(found.sizes["symmetry"]))
        ]
        headings = (
            "Symmetry",
            "The data have it",
            "The model breaks it",
            "Change, against the variation within the phases",
        )
        tables.append(Table(headings, rows))
    return Section("Controls and symmetries", paragraphs, tables) if paragraphs or tables else None
