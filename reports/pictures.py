"""The pictures in a report, as data that a page can embed."""

import base64
import io
import warnings
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from matplotlib.axes import Axes

from phaselens.interpret.explanation import Contrast, Explanation
from phaselens.interpret.transitions.boundaries import phase_boundary
from phaselens.interpret.transitions.scan import Scan
from phaselens.reports.plots import channels, curves, verdict, weights
from phaselens.reports.plots.style import MARKERS, label_of, paper_figure, paper_style

_MAX_LINES = 4


class Picture(NamedTuple):
    caption: str
    svg_base64: str


def picture(caption: str, draw: Callable[..., object]) -> Picture:
    """Call ``draw(ax=...)`` on a new figure."""
    buffer = io.BytesIO()
    with paper_style(), warnings.catch_warnings():
        # The text stays text in the picture, so the browser's fonts will have the glyph.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure, ax = paper_figure()
        draw(ax=ax)
        figure.savefig(buffer, format="svg", metadata={"Date": None, "Creator": None})
    return Picture(caption, base64.b64encode(buffer.getvalue()).decode())


def plot_scan(scan: Scan, ax: Axes) -> None:
    """A scan as a few curves or, if there are many, as a map with its boundary."""
    if scan.by is None:
        curves.plot_phase_probability(scan.curves, scan.crossings[None], ax)
    elif len(scan.crossings) <= _MAX_LINES:
        for marker, (value, crossing) in zip(MARKERS, scan.crossings.items(), strict=False):
            label = f"{label_of(scan.by)} = {value:.3g}"
            curves.plot_phase_probability(
                scan.curves.sel({scan.by: value}), crossing, ax, label=label, marker=marker
            )
        ax.legend()
    else:
        curves.plot_phase_map(scan.curves, ax)
        curves.plot_boundary(phase_boundary(scan.curves, scan.along), ax, color="C1")


def study_pictures(result: Explanation) -> dict[str, list[Picture]]:
    """The pictures that concern the whole model, by section."""
    found = defaultdict(list)
    if (curve := result.learning_curve) is not None and len(curve) > 1:
        found["accuracy"].append(
            picture(
                "The learning curve, with 95% intervals.",
                lambda ax: curves.plot_accuracy(curve, ax).set_xscale("log"),
            )
        )
    if result.scan is not None:
        found["scan"].append(
            picture(
                f"The fraction of votes for {result.scan.phase}. Bars and bands are one standard"
                " error.",
                partial(plot_scan, result.scan),
            )
        )
    return found


def contrast_pictures(contrast: Contrast) -> dict[str, list[Picture]]:
    """The pictures for one pair of phases, by section."""
    found = defaultdict(list)

    def add(
        section: str, caption: str, plot: Callable[..., object], *data: object, **options: object
    ) -> None:
        found[section].append(picture(caption, partial(plot, *data, **options)))

    points = contrast.points
    add(
        "verdict",
        "The candidates, with 95% intervals.",
        verdict.plot_ranking,
        contrast.verdict.ranking.head(observable=10),
    )
    shown = {points.attrs["leader"]: "the leading candidate"}
    if "participation_entropy" in points:
        shown = {k: v for k, v in shown.items() if not k.startswith("ipr:")}
        shown |= {
            "ipr:I_2": "the IPR",
            "participation_entropy": "the participation entropy, −ln IPR",
        }
    for name, words in shown.items():
        add(
            "verdict",
            f"The output against {words}, on held-out samples.",
            verdict.plot_decision,
            points,
            name,
        )
        for phase in (contrast.negative, contrast.positive):
            add(
                "within",
                f"Against {words}, within {phase}.",
                verdict.plot_decision,
                points,
                name,
                phase=phase,
            )

    if contrast.weights is not None:
        add(
            "weights",
            "The matrix of the quadratic form, on up to 256 evenly spaced states.",
            weights.plot_weight_matrix,
            contrast.weights,
        )
        add(
            "weights",
            "The weights on and off the diagonal. Dashes mark the means.",
            weights.plot_weight_histogram,
            contrast.weights,
        )
    for name, words in (("momentum", "S(k)"), ("distance", "C(d)")):
        if contrast.discovery and f"{name}_profile" in contrast.discovery.parts:
            caption = (
                f"The weight of {words} by {name}. Positive weights favour {contrast.positive}."
            )
            add(
                "weights",
                caption,
                weights.plot_profile,
                contrast.discovery.parts[f"{name}_profile"],
            )
    if (support := contrast.support) is not None:
        add("support", "The dual variables, largest first.", weights.plot_alpha, support)
        varying = [
            name
            for name in support.coords
            if name != "phase" and len(set(support[name].to_numpy())) > 1
        ]
        if varying:
            add(
                "support",
                "Where the support vectors lie.",
                weights.plot_support_vectors,
                support,
                *varying[:2],
            )
    if contrast.shap:
        add(
            "channels",
            "The first slice against all the differences, as two players.",
            channels.plot_importance,
            contrast.shap["first_slice"],
        )
        add(
            "channels",
            "Each input channel as one player, not as a sum of pixel values.",
            lambda ax: channels.plot_importance(contrast.shap["channels"], ax).set_xlabel(
                "input channel (0 is the first slice)"
            ),
        )
    if contrast.hidden is not None:
        for score, words in (("within", "within the phases"), ("overall", "across the phases")):
            add(
                "channels",
                f"What each hidden channel follows {words}.",
                channels.plot_hidden_channels,
                contrast.hidden,
                score=score,
            )
    return found
