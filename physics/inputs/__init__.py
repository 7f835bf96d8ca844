"""What a model sees. Nothing outside this folder and `sites` asks which kind it is."""

import xarray as xr

from phaselens.physics.dataset import model_input
from phaselens.physics.inputs.base import InputKind
from phaselens.physics.inputs.features import Features
from phaselens.physics.inputs.frames import Frames
from phaselens.physics.inputs.snapshots import Snapshots
from phaselens.physics.inputs.states import States

KINDS: dict[str, type[InputKind]] = {
    "probability": States,
    "frames": Frames,
    "configuration": Snapshots,
    "feature": Features,
}


def input_kind(dataset: xr.Dataset) -> InputKind:
    """The kind of the dataset's input, which knows its observables and how to perturb it."""
    variable = model_input(dataset)
    return KINDS["feature" if "feature" in variable.dims else str(variable.name)].of(dataset)


def observables(dataset: xr.Dataset) -> xr.Dataset:
    """Every named observable of every sample, with the dataset's labels and parameters.

    Examples
    --------
    >>> from phaselens.physics import make_dataset
    >>> found = observables(make_dataset([[1, -1, 1, -1], [1, 1, 1, 1]], lattice="chain"))
    >>> found.staggered_magnetization_squared.values, found.neighbour_correlation.values
    (array([1., 0.]), array([-1.,  1.]))
    """
    kind, variable = input_kind(dataset), model_input(dataset)
    columns = kind.observables(variable.data) | kind.with_parameters(dataset)
    labels = {name: each for name, each in dataset.coords.items() if each.dims == ("sample",)}
    return xr.Dataset({name: ("sample", values) for name, values in columns.items()}, labels)
