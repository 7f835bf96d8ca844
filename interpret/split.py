"""A dataset as a classifier meets it: inputs, labels and groups, checked and split."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr

from phaselens.interpret.chains import Chains, find_chains
from phaselens.interpret.copies import first_copies
from phaselens.interpret.estimates import Estimate
from phaselens.interpret.proportions import Unlike, share_interval
from phaselens.interpret.shots import drawn_shots
from phaselens.physics.checks import require_memory
from phaselens.physics.dataset import model_input, phase_names, require_finite
from phaselens.physics.inputs import input_kind
from phaselens.physics.inputs.base import InputKind

MAX_PHASES = 10
MIN_PER_PHASE = 12
_ENOUGH_TO_TEST = 40
_GROUPS_OF_MODELS = {
    "bosons": "Markov chain",
    "ising": "disorder realization",
    "heisenberg": "disorder realization",
}


@dataclass(frozen=True)
class Samples:
    """Rows that all count the same.

    Attributes
    ----------
    dataset, source
        The rows, and where each is in the dataset that was given. They differ for counted shots.
    label
        Indexes ``phases``, and is -1 where the phase is unknown.
    group
        The independent unit: a group, or a block of a chain. A copy is in its ``original``'s.
    """

    dataset: xr.Dataset
    variable: xr.DataArray
    input: InputKind
    phases: list[str]
    label: np.ndarray
    group: np.ndarray
    split_by: str
    chains: Chains
    original: np.ndarray
    source: np.ndarray
    amplitudes: bool = False  # whether the model takes these, and not the probabilities
    doubt: str | None = None  # why no test on these samples can be believed, as a sentence
    notes: tuple[str, ...] = ()  # what was done to the samples, for the report

    @property
    def inputs(self) -> Any:
        """The model's input, which may be a lazy array."""
        return (self.dataset["amplitude"] if self.amplitudes else self.variable).data

    @property
    def columns(self) -> list[str] | None:
        """The name of each element of a flattened sample, if they came from a table."""
        names = self.dataset.attrs.get("columns")
        return None if names is None else [str(name) for name in names]

    @property
    def labelled(self) -> np.ndarray:
        return np.flatnonzero(self.label >= 0)

    @property
    def unlabelled(self) -> np.ndarray:
        return np.flatnonzero(self.label < 0)

    def as_amplitudes(self) -> Self:
        """The same states, for a model that takes their real amplitudes."""
        return replace(self, amplitudes=True, input=replace(self.input, amplitudes=True))  # type: ignore[type-var]

    def flat(self, rows: np.ndarray) -> np.ndarray:
        """Rows as floats, since products of small integers would wrap round."""
        size = 8 * len(rows) * int(np.prod(self.inputs.shape[1:]))
        require_memory(2 * size, f"Holding {len(rows):,} samples", "Lower max_training_samples.")
        return np.asarray(self.inputs[rows], dtype=float).reshape(len(rows), -1)

    def split(self, rows: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Training and test rows, with no group on both sides and every phase on each.

        Every parameter value that has two groups is tested. Training rows that are close in time
        to a test row are left out.
        """
        share = np.clip(_ENOUGH_TO_TEST / len(rows), 0.25, 0.5)
        strata = self.chains.stratum[self.original[rows]]
        train, test = split_groups(self.label[rows], self.group[rows], rng, share, strata)
        apart = self.chains.apart(rows[train], rows[test])
        # Only a chain that is too short anyway would lose most of its phase's training rows.
        left, before = (
            np.bincount(self.label[r], minlength=MAX_PHASES) for r in (apart, rows[train])
        )
        starved = (left < before / 3)[self.label[rows[train]]]
        return np.union1d(apart, rows[train][starved]), rows[test]

    def notes_on_test(self, test: np.ndarray) -> list[str]:
        """Say so if the test rows cannot show how much the groups differ."""
        whole = test[~self.chains.cut[test]]
        groups = pd.Series(self.group[test]).groupby(self.label[test]).nunique()
        if not np.any(groups[self.label[whole]] == 1):
            return []
        return [
            "A phase is tested on a single group, so the intervals may leave out differences"
            " between groups. Eight or more in each phase would show them."
        ]

    def unseen(self, seen: np.ndarray) -> np.ndarray:
        """The labelled rows that are neither among the ``seen`` ones nor copies of them."""
        return self.labelled[~np.isin(self.original[self.labelled], self.original[seen])]

    def accuracy(
        self,
        correct: np.ndarray,
        rows: np.ndarray,
        margins: np.ndarray | None = None,
        level: float = 0.025,
        balanced: bool = False,
        unlike: Unlike | None = None,
    ) -> Estimate:
        """The share of these rows that are ``correct``, with ``level`` in each tail.

        ``margins`` are the decision values, signed so that right is positive.
        """
        copies = np.bincount(self.original[rows])[self.original[rows]]
        return Estimate(
            *share_interval(
                correct,
                self.group[rows],
                self.label[rows],
                self.chains.stratum[rows],
                balanced=balanced,
                level=level,
                margins=margins,
                unlike=unlike,
                independent=float(np.sum(1 / (2 * self.chains.time[rows] * copies))),
            )
        )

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
    labels: np.ndarray,
    groups: np.ndarray,
    rng: np.random.Generator,
    share: float = 0.25,
    strata: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Indices for training and for testing. ``share`` of the groups of each phase are held out.

    So are as many in each of the ``strata``. They are spread evenly over the groups' order.
    """
    group, label = pd.factorize(groups, sort=True)[0], pd.factorize(labels)[0]
    # Groups are dealt out by the set of phases that they hold, and by their first stratum.
    contents = np.zeros(group.max() + 1, np.int64)
    np.bitwise_or.at(contents, group, 1 << label)
    first = pd.Series(label if strata is None else strata).groupby(group).min()
    first[first.groupby([contents, first]).transform("size") == 1] = -1
    hands = list(first.groupby([contents, first]).indices.values())
    for _ in range(100):
        held = np.zeros(len(contents), bool)
        for members in hands:
            size = max(round(share * len(members)), 1) if len(members) > 1 else rng.integers(2)
            edges = np.linspace(0, len(members), size + 1).round().astype(int)
            held[members[rng.integers(edges[:-1], edges[1:])]] = True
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
    model_input(dataset)
    if "phase" not in dataset:
        raise ValueError("The dataset has no 'phase' coordinate, so there is nothing to learn.")
    dataset, source, notes = drawn_shots(dataset)
    variable, names = model_input(dataset), phase_names(dataset["phase"])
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
    kind, counted = input_kind(dataset), len(set(source)) < len(source)
    grouped_by = dataset.attrs.get(
        "grouped_by", _GROUPS_OF_MODELS.get(dataset.attrs.get("model", ""), "group")
    )
    # Counted shots have no order in time, and their repeats are declared.
    chains = find_chains(dataset, variable.data, label, order, kind, grouped_by, counted)
    original = np.arange(len(label))
    if not counted:
        original = first_copies(variable.data, label, kind)
    if copies := np.count_nonzero(chains.unit[original] != chains.unit):
        notes.append(
            f"Some samples ({copies:,}) equal others, perhaps under a symmetry, and may be copies."
            " Each was kept on the same side of the split as the one that it equals."
        )
    whole = "group" in dataset and not chains.cut[label >= 0].any()
    blocks = "block of shots" if counted else "block of consecutive samples"
    return Samples(
        dataset,
        variable,
        kind,
        order,
        label,
        chains.unit[original],
        grouped_by if whole else blocks,
        chains,
        original,
        source,
        doubt=chains.doubt,
        notes=(*notes, *chains.notes),
    )
