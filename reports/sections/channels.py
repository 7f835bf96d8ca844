"""A network's input channels and hidden channels."""

from functools import partial

from phaselens.interpret.estimates import with_error
from phaselens.interpret.explanation import Contrast
from phaselens.reports.page import Section, Table, estimate, number, picture
from phaselens.reports.plots.channels import plot_hidden_channels, plot_importance

_HEADINGS = (
    "Hidden channel",
    "Mean |Shapley value|",
    "Follows, within the phases",
    "Rank correlation",
    "Accuracy lost without it",
)


def channels(contrast: Contrast) -> Section | None:
    """Shapley values, and the term that each hidden channel follows."""
    paragraphs, tables, pictures = [], [], []
    if contrast.shap:
        halves, each = contrast.shap["first_slice"], contrast.shap["channels"]
        sizes = " and ".join(
            f"{with_error(own['importance'].item(), own['importance_error'].item())} for the"
            f" {own['player'].item()}"
            for own in (halves.isel(player=k) for k in range(2))
        )
        paragraphs.append(
            f"The mean size of the Shapley value, in units of the {halves.attrs['unit']}, is"
            f" {sizes}."
            f" The values add up to the output less its baseline within"
            f" {number(each.attrs['largest_residual'], '.0e')}."
        )
        label = "input channel (0 is the first slice)"
        pictures.append(
            picture(
                "Each input channel as one player.",
                lambda ax: plot_importance(each, ax).set_xlabel(label),
            )
        )
    if (hidden := contrast.hidden) is not None:
        ranking = contrast.verdict.ranking
        words = dict(
            zip(ranking["observable"].to_numpy(), ranking["words"].to_numpy(), strict=True)
        )
        leading, rows = hidden.sortby("importance", ascending=False).head(unit=8), []
        for unit in (leading.isel(unit=k) for k in range(leading.sizes["unit"])):
            best = unit["best"].item()
            rows.append(
                (
                    f"{unit['layer'].item()}, {unit['channel'].item()}",
                    with_error(unit["importance"].item(), unit["importance_error"].item()),
                    words.get(best.partition(":")[0], "no term"),
                    estimate(unit["within"].sel(observable=best), ".2f") if best else "",
                    estimate(unit["accuracy_lost"]),
                )
            )
        tables.append(Table(_HEADINGS, rows))
        pictures.append(
            picture(
                "What each hidden channel follows within the phases.",
                partial(plot_hidden_channels, hidden),
            )
        )
    return Section("The network's channels", paragraphs, tables, pictures) if pictures else None
