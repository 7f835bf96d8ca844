"""A dataset as a classifier meets it: inputs, labels and groups, checked and split."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from phaselens.physics.checks import require_memory
from phaselens.physics.dataset import consecutive_blocks, model_input, phase_names, require_finite

MAX_PHASES = 10
MIN_PER_PHASE = 12
_ENOUGH_TO_TEST = 40


@dataclass(frozen=True)
class Samples:
    """``label`` indexes ``phases``, and is -1 where the phase is unknown."""

    dataset: xr.Dataset
    variable: xr.DataArray
    phases: list[str]
    label: np.ndarray
    group: np.ndarray
    split_by: str
    amplitudes: bool = False  # whether the model takes these, and not the probabilities
    doubt: str | None = None  # why no test on these samples can be believed, as a sentence
    notes: tuple[str, ...] = ()  # what was done to the samples, for the report

    @property
    def kind(self) -> str:
        return str(self.variable.name)

    @property
    def inputs(self) -> Any:
        """The model's input, which may be a lazy array."""
        return (self.dataset["amplitude"] if self.amplitudes else self.variable).data

    @property
    def labelled(self) -> np.ndarray:
        return np.flatnonzero(self.label >= 0)

    @property
    def unlabelled(self) -> np.ndarray:
        return np.flatnonzero(self.label < 0)

    def flat(self, rows: np.ndarray) -> np.ndarray:
        """Rows as floats, since products of small integers would wrap round."""
        size = 8 * len(rows) * int(np.prod(self.inputs.shape[1:]))
        require_memory(2 * size, f"Holding {len(rows):,} samples", "Lower max_training_samples.")
        return np.asarray(self.inputs[rows], dtype=float).reshape(len(rows), -1)

    def split(self, rows: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Training and test rows, with no group on both sides and every phase on each."""
        share = np.clip(_ENOUGH_TO_TEST / len(rows), 0.25, 0.5)
        train, test = split_groups(self.label[rows], self.group[rows], rng, share)
        return rows[train], rows[test]

    def at_most(self, rows: np.ndarray, limit: int, rng: np.random.Generator) -> np.ndarray:
        """A random subset of about ``limit`` rows, in order, that keeps a few of every phase."""
        if len(rows) <= limit:
            return rows
        kept = []
        for among in self.label[rows] == np.unique(self.label[rows])[:, None]:
            size = max(round(limit * among.mean()), 5)
            kept.append(rng.permutation(rows[among])[:size])
        return np.sort(np.concatenate(kept))


def split_groups(
    labels: np.ndarray, groups: np.ndarray, rng: np.random.Generator, share: float = 0.25
) -> tuple[np.ndarray, np.ndarray]:
    """Indices for training and for testing. ``share`` of the groups of each phase are held out."""
    group, label = pd.factorize(groups)[0], pd.factorize(labels)[0]
    # Groups are dealt out by the set of phases that they hold.
    contents = np.zeros(group.max() + 1, np.int64)
    np.bitwise_or.at(contents, group, 1 << label)
    for _ in range(100):
        held = np.zeros(len(contents), bool)
        for kind in np.unique(contents):
            members = rng.permutation(np.flatnonzero(contents == kind))
            size = max(round(share * len(members)), 1) if len(members) > 1 else rng.integers(2)
            held[members[:size]] = True
        test = held[group]
        if len(set(label[test])) == len(set(label[~test])) == label.max() + 1:
            return np.flatnonzero(~test), np.flatnonzero(test)
    raise ValueError(
        "Every phase needs samples from at least two groups (realizations, chains or files), one "
        "to train on and one to test on. Add groups, or name a finer grouping."
    )


def checked_samples(dataset: xr.Dataset) -> Samples:
    """Read a dataset's labels and groups, and refuse one that no classifier could use."""
    if not isinstance(dataset, xr.Dataset):
        raise TypeError(
            f"Expected an xarray.Dataset, not {type(dataset).__name__}. "
            "Build one with make_dataset(inputs, labels), or read_data(path)."
        )
    variable = model_input(dataset)
    if "phase" not in dataset:
        raise ValueError("The dataset has no 'phase' coordinate, so there is nothing to learn.")
    names = phase_names(dataset["phase"])
    phases, counts = np.unique(names[names != ""], return_counts=True)
    if not 2 <= len(phases) <= MAX_PHASES:
        found = {0: "no labelled samples", 1: f"one class only ({''.join(phases)})"}
        many = f"{len(phases)} labels. Label a continuous parameter by windows"
        raise ValueError(
            f"A classifier needs 2 to {MAX_PHASES} phases, but the data have "
            f"{found.get(len(phases), many)}."
        )
    if counts.min() < MIN_PER_PHASE:
        raise ValueError(
            f"Phase {phases[counts.argmin()]} has {counts.min()} samples. Training and testing "
            f"need at least {MIN_PER_PHASE} of each phase."
        )
    if variable.dtype.kind == "c":
        raise ValueError(f"{variable.name} must be real. For amplitudes, use make_dataset.")
    require_finite(variable.data, variable.name)
    # The last phase is the positive one, and by convention that is "localized".
    order = sorted(phases, key=lambda name: name == "localized")
    label = pd.Index(order).get_indexer(names)
    if "group" in dataset:
        group = pd.factorize(dataset["group"].to_numpy(), use_na_sentinel=False)[0]
        default = {
            "bosons": "Markov chain",
            "ising": "disorder realization",
            "heisenberg": "disorder realization",
        }
        split_by = dataset.attrs.get(
            "grouped_by", default.get(dataset.attrs.get("model", ""), "group")
        )
    else:
        # Neighbouring rows of one simulation are correlated, so keep them together.
        group, split_by = consecutive_blocks(label, 60), "block of consecutive samples"
    return Samples(dataset, variable, order, label, group, split_by)
