"""The weights of a quadratic model, and an SVM's support vectors."""

from functools import partial
from typing import Any

from phaselens.interpret.explanation import Contrast
from phaselens.reports.page import Section, Table, estimate, number, picture
from phaselens.reports.plots import weights as plots

_PARTS = {
    "diagonal": "the diagonal weights alone",
    "off_diagonal": "the off-diagonal weights alone",
    "ipr": "a threshold on the IPR",
}


def weights(contrast: Contrast) -> Section | None:
    """The model's own coefficients, written in the terms of its formula."""
    found, paragraphs, tables, pictures = contrast.discovery, [], [], []
    if found is None:
        return None
    paragraphs.append(
        f"Read off the model's own weights, its output is {found!r}".replace(
            "output is f ≈", "output is about"
        )
    )
    if (own := contrast.weights) is not None:
        folded = " A pattern and its mirror image count as one x here, which halves w_ii."
        paragraphs.append(
            "The x are probabilities, so Σ x² is the IPR. Write the output as Σ w_ij x_i x_j +"
            " b, for"
            f" i ≤ j and with γ² included. Then w_ii has the mean {number(own['diagonal_mean'])}"
            f" and the"
            f" spread {number(own['diagonal_std'])}, and"
            f" {number(own['diagonal_positive'], '.0%')} of them are"
            f" positive. Off the diagonal the mean is {number(own['off_diagonal_mean'])} and the"
            f" spread"
            f" {number(own['off_diagonal_std'])}.{folded * own.attrs['folded']}"
        )
        pictures += [
            picture(
                "The matrix, on up to 256 evenly spaced states.",
                partial(plots.plot_weight_matrix, own),
            ),
            picture(
                "The weights on and off the diagonal. Dashes mark the means.",
                partial(plots.plot_weight_histogram, own),
            ),
        ]
    if contrast.ablation:
        rows = [(words, estimate(contrast.ablation[name])) for name, words in _PARTS.items()]
        tables.append(Table(("Classifier", "Held-out accuracy"), rows))
    for name, symbol in (("momentum", "S(k)"), ("distance", "C(d)")):
        if f"{name}_profile" in found.parts:
            caption = f"The weight of {symbol}. Positive weights favour {contrast.positive}."
            pictures.append(
                picture(caption, partial(plots.plot_profile, found.parts[f"{name}_profile"]))
            )
    return Section("The weights", paragraphs, tables, pictures)


def support_vectors(contrast: Contrast) -> Section | None:
    """How many there are, and where."""
    if (support := contrast.support) is None:
        return None
    svm = support.attrs
    text = (
        f"There are {svm['support_vectors']:,}. Of these {svm['bounded']:,} are at the bound C ="
        f" {number(svm['C'])}, and the rest lie on the margin. γ is {number(svm['gamma'])}, and the"
        f" relative duality gap is {number(svm['duality_gap'], '.0e')}."
    )
    pictures = [picture("The dual variables, largest first.", partial(plots.plot_alpha, support))]
    varying: list[Any] = [
        str(n) for n in support.coords if n != "phase" and len(set(support[n].to_numpy())) > 1
    ]
    if varying:
        pictures.append(
            picture("Where they lie.", partial(plots.plot_support_vectors, support, *varying[:2]))
        )
    return Section("The support vectors", [text], pictures=pictures)
