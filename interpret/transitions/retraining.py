"""How far a crossing moves when the model is trained on other samples, or on other windows."""

import numpy as np
import xarray as xr

from phaselens.interpret.models.adapter import is_cnn
from phaselens.interpret.models.preparation import PreparedModel, train_copy
from phaselens.interpret.models.training import CannotRetrain
from phaselens.interpret.split import split_groups
from phaselens.interpret.transitions.boundaries import Crossing, crossing, phase_probability
from phaselens.interpret.transitions.points import binned, zeros_of

_REFITS, _NETWORK_REFITS = 8, 4
_MAX_SAMPLES = 3000  # to train a copy on, and to ask it about on each line
_NEAR = 3  # points on each side of a crossing


class Refits:
    """Copies of a model, each trained on half of its training groups.

    They scatter about as much as models would that were trained on new data of the full size.
    The first two share no group, so every training sample is new to one of them. A model that was
    given already fitted has no copies: the crossing is then its own.
    """

    def __init__(self, prepared: PreparedModel, rng: np.random.Generator) -> None:
        self.prepared, self.rng = prepared, rng
        self.copies: list[PreparedModel] = []
        samples, train = prepared.samples, prepared.train
        label, group = samples.label[train], samples.group[train]
        fewest = min(len(set(group[label == each])) for each in set(label))
        if not prepared.trained_here or fewest < 2:
            return
        strata = samples.chains.stratum[train]
        count = _NETWORK_REFITS if is_cnn(prepared.template) else _REFITS
        splits = [
            split_groups(label, rng.permutation(group.max() + 1)[group], rng, 0.5, strata)
            for _ in range(count - 1)
        ]
        halves = [train[half] for half in (*splits[0], *(each[0] for each in splits[1:]))]
        used = [samples.at_most(half, _MAX_SAMPLES, rng) for half in halves]
        try:
            self.copies = [
                train_copy(prepared.template, samples, own, prepared.test) for own in used
            ]
        except CannotRetrain:
            return  # half the samples are too few for this model
        self.second_half = samples.group[halves[1]]

    def unseen_votes(self, rows: np.ndarray) -> np.ndarray:
        """Votes on training rows, from a copy that has not seen them if there is one."""
        votes = np.zeros(len(rows), int)
        if not self.copies:
            return self.prepared.votes(rows) if len(rows) else votes
        second = np.isin(self.prepared.samples.group[rows], self.second_half)
        for copy, among in zip(self.copies, (second, ~second), strict=False):
            if among.any():
                votes[among] = copy.votes(rows[among])
        return votes

    def crossings(
        self,
        phase: int,
        rows: np.ndarray,
        parameters: dict[str, np.ndarray],
        found: dict[float | None, Crossing],
    ) -> dict[float | None, list[float]]:
        """Each copy's crossing on each line, from the samples near the model's own."""
        along, *others = (binned(values.astype(float)) for values in parameters.values())
        places: dict[float | None, list[float]] = {key: [] for key in found}
        for key, own in found.items():
            if own.status != "one" or not self.copies:
                continue
            line = others[0] == key if others else np.isfinite(along)
            x = np.unique(along[line])
            reach = max(_NEAR, len(x) // 4)
            x = x[max(np.searchsorted(x, own.value) - reach, 0) :][: 2 * reach]
            near = np.flatnonzero(line & np.isin(along, x))
            near = np.sort(self.rng.permutation(near)[: max(_MAX_SAMPLES // len(found), 600)])
            x, point, count = np.unique(along[near], return_inverse=True, return_counts=True)
            votes = [copy.votes(rows[near]) == phase for copy in self.copies]
            excess = np.array([np.bincount(point, each) / count - 0.5 for each in votes])
            sign = np.sign(excess.mean(axis=0) @ (x - x.mean()))
            zeros = zeros_of(x, sign * excess, count)
            # Copies that saw a share f of the samples scatter with the variance (1 - f) / f.
            share = np.array([len(copy.train) / len(self.prepared.train) for copy in self.copies])
            places[key] = (
                own.value + (zeros - zeros.mean()) * np.sqrt(share / (1 - share))
            ).tolist()
        return places


def window_control(
    prepared: PreparedModel,
    rows: np.ndarray,
    along: str,
    retraining: float,
    rng: np.random.Generator,
) -> xr.Dataset | None:
    """Retrain on the lower halves of both phases' windows, then on the upper halves.

    A model that reads any smooth quantity crosses near the windows' ``midpoint``, and so follows
    it. ``drift`` is the crossing's shift over the midpoint's: 1 if it only echoes the windows. The
    attribute ``outcome`` is "moves" or else "undecided", since a crossing may stay where it is
    with no transition at all. None if the windows cannot be halved, or the model retrained.
    """
    samples, train = prepared.samples, prepared.train
    values = samples.dataset[along].to_numpy()
    train = train[np.isfinite(values[train])]
    sides = [train[samples.label[train] == label] for label in (0, 1)]
    levels = [np.unique(values[side]) for side in sides]
    if min(map(len, levels)) < 2 or not np.any(samples.label[rows] < 0):
        return None
    rows = samples.at_most(rows, 2 * _MAX_SAMPLES, rng)
    found, midpoints = [], []
    for half in (0, 1):
        parts = [
            side[np.isin(values[side], np.array_split(own, 2)[half])]
            for side, own in zip(sides, levels, strict=True)
        ]
        if min(len(set(samples.group[part])) for part in parts) < 2:
            return None
        used = samples.at_most(np.sort(np.concatenate(parts)), _MAX_SAMPLES, rng)
        try:
            votes = train_copy(prepared.template, samples, used, rows).votes(rows) == 0
        except CannotRetrain:
            return None
        found.append(crossing(phase_probability(votes, {along: values[rows]}, samples.group[rows])))
        midpoints.append(np.mean([values[part].mean() for part in parts]))
    shift = midpoints[1] - midpoints[0]
    errors = np.hypot([each.error for each in found], np.sqrt(2) * retraining)
    drift, error = (found[1].value - found[0].value) / shift, np.hypot(*errors) / shift
    return xr.Dataset(
        {
            "midpoint": ("windows", midpoints),
            "crossing": ("windows", [each.value for each in found]),
            "error": ("windows", errors),
            "drift": drift,
            "drift_error": error,
        },
        {"windows": ["lower halves", "upper halves"]},
        {"outcome": "moves" if abs(drift) > 2 * error else "undecided"},
    )
