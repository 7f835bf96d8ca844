"""Turn counts of shots into rows that all count the same."""

import numpy as np
import xarray as xr

from phaselens.physics.dataset import model_input, phase_names

MAX_SHOTS = 40_000  # labelled ones, and as many others
_MAX_NUMBERS = 2**25
_MIN_DRAWN = 1000  # of each phase, however small its share
_MAX_COUNTED = 10**9 - 1  # the limit of numpy's draw without replacement


def drawn_shots(dataset: xr.Dataset) -> tuple[xr.Dataset, np.ndarray, list[str]]:
    """A dataset with one row for each shot, the row that each came from, and notes.

    The variable ``weight`` counts the shots. Of very many, a random part is drawn.
    """
    if "weight" not in dataset:
        return dataset, np.arange(dataset.sizes["sample"]), []
    weight = dataset["weight"].to_numpy()
    is_number = dataset["weight"].dims == ("sample",) and weight.dtype.kind in "biuf"
    if not is_number or not np.all(np.isfinite(weight) & (weight >= 0) & (weight % 1 == 0)):
        raise ValueError(
            "The variable 'weight' counts the shots of each sample, so it must hold whole numbers"
            " that are not negative. Rename it if it means something else."
        )
    if (weight == 1).all():
        return dataset.drop_vars("weight"), np.arange(len(weight)), []
    if weight.sum(dtype=float) > _MAX_COUNTED:
        raise ValueError(f"The counts add up to more than the limit of {_MAX_COUNTED:,} shots.")
    counts, rng = weight.astype(np.int64), np.random.default_rng(0)
    names, drawn = phase_names(dataset["phase"]), np.zeros_like(counts)
    limit = min(MAX_SHOTS, _MAX_NUMBERS * len(counts) // model_input(dataset).size)
    for among in names == np.unique(names)[:, None]:
        own, peers = counts[among].sum(), counts[(names == "") == (names[among][0] == "")].sum()
        size = min(own, max(own * limit // max(peers, 1), _MIN_DRAWN))
        drawn[among] = rng.multivariate_hypergeometric(counts[among], size)
    source = rng.permutation(np.repeat(np.arange(len(counts)), drawn))
    note = f"{len(source):,} of the {counts.sum():,} shots were drawn at random and analysed."
    notes = [note] if len(source) < counts.sum() else []
    return dataset.drop_vars("weight").isel(sample=source), source, notes
