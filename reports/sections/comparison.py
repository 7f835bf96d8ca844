"""Several models side by side."""

from phaselens.interpret.comparing import Comparison
from phaselens.reports.page import Section, Table, estimate


def sections(result: Comparison) -> list[Section]:
    """The table of results, and the agreement between the models."""
    table, names = result.table(), list(result.results)
    rows = [
        [
            name,
            *(
                ""
                if name == other
                else estimate(result.agreement.sel(model=name, other=other), ".2f")
                for other in names
            ),
        ]
        for name in names
    ]
    text = (
        "The rank correlation of their outputs within the phases, on the same held-out samples."
        " Models that compute the same thing reach 1, whatever their scale."
    )
    return [
        Section("The models", tables=[Table(("Model", *table.columns), list(table.itertuples()))]),
        Section("How far they agree", [text], [Table(("", *names), rows)]),
    ]
