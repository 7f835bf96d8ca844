"""Each named observable against the output, on real samples."""

from functools import partial

from phaselens.interpret.explanation import Contrast
from phaselens.reports.page import Section, Table, estimate, picture
from phaselens.reports.plots.verdict import plot_ranking


def agreement(contrast: Contrast) -> Section:
    """The ranking, as a table and a picture."""
    verdict, rows = contrast.verdict, []
    names = verdict.ranking["observable"].to_numpy()
    for own in (verdict.ranking.sel(observable=name) for name in names):
        words = own["words"].item() + ", compared on real samples only" * bool(own["real_only"])
        shares = (estimate(own[name].clip(0), ".0%") for name in ("within", "overall"))
        rows.append((words, *shares, estimate(own["threshold_accuracy"])))
    correlations = "; ".join(
        f"{estimate(value, '.2f')} {name}" for name, value in contrast.correlations.items()
    )
    leader = (
        verdict.ranking["words"]
        .sel(observable=contrast.points.attrs["leader"].partition(":")[0])
        .item()
    )
    return Section(
        "Each observable alone, on real samples",
        [
            "Any two quantities that separate the phases agree overall, and many agree within the"
            " phases too. So this table alone does not show what the model computes. A share is the"
            " part of the output's variance that a rising or falling function of the observable"
            " accounts for.",
            f"The rank correlation of the output with the {leader} is {correlations}.",
        ],
        [
            Table(
                (
                    "Observable",
                    "Share, within the phases",
                    "Share, overall",
                    "Accuracy of a threshold on it",
                ),
                rows,
                [k for k, name in enumerate(names) if name in verdict.observables],
            )
        ],
        [
            picture(
                "The ten best, with 95% intervals.",
                partial(plot_ranking, verdict.ranking.head(observable=10)),
            )
        ],
    )
