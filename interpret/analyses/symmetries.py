"""Which of the data's symmetries a model breaks."""

import numpy as np
import xarray as xr

from phaselens.interpret.analyses.case import Analysis, Case
from phaselens.interpret.estimates import Bootstrap, Estimate, interval, ratio

_BROKEN = 0.05  # of the output's variation within the phases
_ERRORS = 5  # by which an observable must shift, to show that the data lack a symmetry
_NUMBERS = 2 * 10**6


def _symmetries(case: Case) -> xr.Dataset:
    """For each symmetry: the ``change`` of the output, and whether the data have it (``in_data``).

    The change is half the mean squared difference, as a share of the variation within the phases,
    so that it is 1 for an output that is scrambled within them.
    """
    prepared, samples, rng = case.prepared, case.prepared.samples, case.rng()
    limit = np.clip(_NUMBERS // np.prod(samples.inputs.shape[1:]), 40, 600)
    rows = samples.at_most(case.rows, int(limit), rng)
    inputs, named = np.asarray(samples.inputs[rows]), samples.input.named
    output, before = prepared.ask(case.pair, inputs), named.measure(inputs)
    bootstrap, labels = Bootstrap(samples.group[rows], rng), samples.label[rows]
    variation = np.maximum(
        bootstrap.scatter(output, labels), 0.01 * bootstrap.scatter(output, 0 * labels)
    )
    changes, in_data = [], []
    for move in samples.input.symmetries.values():
        moved = move(inputs, rng)
        changes.append(
            interval(
                ratio(bootstrap.sum((prepared.ask(case.pair, moved) - output) ** 2) / 2, variation)
            )
        )
        shifts = (named.measure(moved) - before).T
        means = np.array(
            [bootstrap.mean(shift, labels == k) for shift in shifts for k in case.pair]
        )
        slack = _ERRORS * np.nanstd(means[:, 1:], axis=1) + 1e-4 * np.abs(before).max(
            axis=0
        ).repeat(2)
        in_data.append(bool(np.all(np.abs(means[:, 0]) <= slack)))
    return xr.Dataset(
        {
            "change": (("symmetry", "estimate"), np.array(changes)),
            "broken": ("symmetry", [each.low > _BROKEN for each in changes]),
            "in_data": ("symmetry", in_data),
        },
        {"symmetry": list(samples.input.symmetries), "estimate": list(Estimate._fields)},
    )


SYMMETRIES = Analysis(
    lambda case: bool(case.fitted and case.prepared.samples.input.symmetries), _symmetries
)
