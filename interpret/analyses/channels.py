"""What the input channels and the hidden channels of a network contribute."""

import numpy as np
import xarray as xr

from phaselens.interpret.analyses.case import Analysis, Case

_SAMPLES, _EXPLAINED, _BACKGROUND = 1000, 64, 8
_NUMBERS = 5 * 10**5  # in the inputs, whose hidden layers are many times as large


def _is_network(case: Case) -> bool:
    return case.fitted is not None and case.prepared.output.network is not None


def _background(case: Case) -> np.ndarray:
    """As many samples from each phase, so that the baseline lies between them."""
    samples, train, rng = case.prepared.samples, case.training_rows, case.rng()
    chosen = [rng.permutation(train[samples.label[train] == k])[:_BACKGROUND] for k in case.pair]
    return np.asarray(samples.inputs[np.concatenate(chosen)])


def _input_channels(case: Case) -> dict[str, xr.Dataset]:
    from phaselens.interpret.analyses.shapley.values import shap_values

    prepared, samples = case.prepared, case.prepared.samples
    some = np.asarray(samples.inputs[samples.at_most(case.rows, _EXPLAINED, case.rng())])
    halves = {"first slice": np.s_[0], "differences": np.s_[1:]}
    sides: dict = prepared.sides(case.pair)
    found = {
        name: shap_values(prepared.output, some, _background(case), players=players, **sides)
        for name, players in (("channels", "channel"), ("first_slice", halves))
    }
    return {
        name: values.assign_attrs(largest_residual=float(abs(values["residual"]).max()))
        for name, values in found.items()
    }


def _has_convolutions(case: Case) -> bool:
    if not _is_network(case):
        return False
    from phaselens.interpret.models.torch_modules import convolutions

    return bool(convolutions(case.prepared.output.network))


def _hidden_channels(case: Case) -> xr.Dataset:
    from phaselens.interpret.analyses.shapley.channels import hidden_channels

    prepared, samples = case.prepared, case.prepared.samples
    sites = samples.input.lattice.sites if samples.input.lattice else samples.inputs[0].size
    rows = samples.at_most(case.rows, int(np.clip(_NUMBERS // sites, 40, _SAMPLES)), case.rng())
    # One form of each observable is enough, since the match is by ranks.
    families = case.table.columns.str.partition(":").get_level_values(0)
    table = case.table.loc[rows, ~families.duplicated()]
    sides: dict = prepared.sides(case.pair)
    return hidden_channels(
        prepared.output,
        np.asarray(samples.inputs[rows]),
        _background(case),
        table,
        samples.label[rows] == case.pair[1],
        samples.group[rows],
        **sides,
    )


INPUT_CHANNELS = Analysis(
    lambda case: _is_network(case) and case.prepared.samples.variable.sizes.get("channel", 0) > 1,
    _input_channels,
)
HIDDEN_CHANNELS = Analysis(_has_convolutions, _hidden_channels)
