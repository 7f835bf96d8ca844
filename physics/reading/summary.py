"""What was read, in words."""

import numpy as np
import pandas as pd
import xarray as xr

from phaselens.physics.dataset import model_input, parameter_names, phase_names
from phaselens.physics.inputs import input_kind
from phaselens.physics.reading.names import listed


def what_was_read(dataset: xr.Dataset) -> str:
    """One line: the samples, their lattice and site type, the labels, groups and parameters."""
    size = dataset.sizes["sample"]
    counts = dataset["weight"].to_numpy() if "weight" in dataset else np.ones(size, int)
    amount = (
        f"{counts.sum():,} shots in {size:,} rows" if "weight" in dataset else f"{size:,} samples"
    )
    columns = f" ({listed(dataset['feature'].to_numpy())})" if "feature" in dataset.coords else ""
    parts = [f"{amount}: {input_kind(dataset).describe()}{columns}"]
    if "measurement_basis" in dataset:
        parts.append(f"bases {listed(pd.unique(dataset['measurement_basis'].to_numpy()))}")
    phases = (
        pd.Series(counts).groupby(phase_names(dataset.get("phase", [""] * size)), sort=False).sum()
    )
    labels = (f"{name or 'none'} ({count:,})" for name, count in phases.items())
    parts.append(f"labels {listed(labels)}" if any(phases.index) else "no labels")
    if "group" in dataset:
        by = f" by {dataset.attrs['grouped_by']}" if "grouped_by" in dataset.attrs else ""
        parts.append(f"{len(pd.unique(dataset['group'].to_numpy())):,} groups{by}")
    else:
        parts.append("no groups")
    ranges = (
        f"{n} from {dataset[n].min().item():g} to {dataset[n].max().item():g}"
        for n in parameter_names(dataset)
    )
    return "; ".join([*parts, f"parameters {listed(ranges)}"])


def some_samples(dataset: xr.Dataset, count: int = 3) -> str:
    """The first, a middle and the last sample, with their labels and parameters."""
    lines = []
    for index in np.unique(np.linspace(0, dataset.sizes["sample"] - 1, count).astype(int)):
        one = dataset.isel(sample=index)
        beside = [
            n
            for n in ("phase", "measurement_basis", "weight", *parameter_names(dataset))
            if n in one
        ]
        values = np.asarray(model_input(dataset).data[index])
        lines += [
            ", ".join(
                [
                    f"Sample {index:,}",
                    *(f"{n} = {one[n].item()}" for n in beside if one[n].item() != ""),
                ]
            ),
            np.array2string(values, 100, 3, threshold=150, edgeitems=4),
        ]
    return "\n".join(lines)
