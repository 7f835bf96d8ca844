"""Every analysis, under the name of the field of ``Contrast`` that holds its finding."""

from phaselens.interpret.analyses import channels, controls, points, symmetries
from phaselens.interpret.analyses.weights import findings as weights

ANALYSES = {
    "points": points.POINTS,
    "experiments": points.EXPERIMENTS,
    "drawings": points.DRAWINGS,
    "correlations": points.CORRELATIONS,
    "untrained": points.UNTRAINED,
    "symmetries": symmetries.SYMMETRIES,
    "form": weights.FORM,
    "discovery": weights.DISCOVERY,
    "weights": weights.WEIGHTS,
    "ablation": weights.ABLATION,
    "overlaps": weights.OVERLAPS,
    "support": weights.SUPPORT,
    "shap": channels.INPUT_CHANNELS,
    "hidden": channels.HIDDEN_CHANNELS,
    "remainder": controls.REMAINDER,
    "refits": controls.REFITS,
    "rivals": controls.RIVALS,
    "controls": controls.CONTROLS,
}
