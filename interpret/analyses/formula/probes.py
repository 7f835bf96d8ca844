"""Real and perturbed samples, with the value of every term on each."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from phaselens.interpret.analyses.formula.candidates import with_candidates
from phaselens.interpret.models.preparation import PreparedModel
from phaselens.interpret.split import Samples
from phaselens.physics.checks import require_memory
from phaselens.physics.inputs.base import InputKind
from phaselens.physics.terms.dictionary import Dictionary, Term

REAL = "real"
# How many of each go into the fit, and how many into the held-out score.
_COUNTS = {"real": (1000, 2500), "perturbed": (2400, 1600), "unrelated": (600, 600)}
_BUDGET, _FEWEST = 2 * 10**7, 0.12  # values in all the probes; the least share of the counts
_MOST_BYTES = 3 * 10**8
_MAX_SET = 6000
_HALVINGS = 7
Ask = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Probes:
    """Samples to ask a model about.

    Attributes
    ----------
    about
        For each probe: how it was ``made``, whether it is ``near`` the data, the dataset's ``row``
        that it came from, that row's ``label`` and ``group``, and whether it is ``held`` out.
    columns, values
        Columns of the ``dictionary``, and their values.
    stored
        By the dataset's row, observables that cannot be computed from a sample.
    """

    kind: InputKind
    dictionary: Dictionary
    samples: np.ndarray
    about: pd.DataFrame
    columns: np.ndarray
    values: np.ndarray
    stored: pd.DataFrame
    notes: list[str] = field(default_factory=list)

    def term(self, column: int) -> Term:
        """What a column of ``values`` is."""
        return self.dictionary.term(int(self.columns[column]))

    @cached_property
    def costs(self) -> np.ndarray:
        return self.dictionary.costs[self.columns]

    @property
    def named(self) -> np.ndarray:
        """The columns of ``values`` that hold named observables, the user's among them."""
        count = self.dictionary.named
        return np.flatnonzero(self.columns < count)

    def where(self, chosen: np.ndarray) -> "Probes":
        """Some of the probes."""
        if chosen.all():
            return self
        about = self.about[chosen].reset_index(drop=True)
        return replace(self, samples=self.samples[chosen], about=about, values=self.values[chosen])

    def narrowed(self, columns: np.ndarray) -> "Probes":
        """The probes with only these columns of ``values``."""
        return replace(self, columns=self.columns[columns], values=self.values[:, columns])

    def with_flips(self, ask: Ask, rng: np.random.Generator) -> "Probes":
        """Add pairs of nearly equal samples on which a model's vote differs, as ``made`` "flip".

        Each perturbation is turned up until the vote changes, by halving the range of strengths.
        """
        real = np.flatnonzero(self.about["made"] == REAL)
        count = max(
            int(self.about["near"].sum() - len(real)) // (3 * len(self.kind.perturbations)), 20
        )
        sources, found = [], []
        for held in (False, True):
            own = real[self.about["held"].to_numpy()[real] == held]
            for perturb in self.kind.perturbations.values():
                source, other = rng.choice(own, (2, count))
                seed, start, partners = (
                    rng.integers(2**63),
                    self.samples[source],
                    self.samples[other],
                )
                before, (low, high) = ask(start) > 0, np.outer([0.0, 1.0], np.ones(count))
                ends = [start, perturb(start, partners, high, np.random.default_rng(seed))]
                flips = (ask(ends[1]) > 0) != before
                ends[0] = start.astype(ends[1].dtype)
                for _ in range(_HALVINGS if flips.any() else 0):
                    middle = (low + high) / 2
                    new = perturb(start, partners, middle, np.random.default_rng(seed))
                    same = (ask(new) > 0) == before
                    low, high = np.where(same, middle, low), np.where(same, high, middle)
                    ends[0][same], ends[1][~same] = new[same], new[~same]
                sources += [source[flips]] * 2
                found += [end[flips] for end in ends]
        samples = np.concatenate(found)
        about = self.about.iloc[np.concatenate(sources)].assign(made="flip")
        values = self.dictionary.measure(samples, self.columns, np.float32)
        return replace(
            self,
            samples=np.concatenate([self.samples, samples]),
            about=pd.concat([self.about, about], ignore_index=True),
            values=np.vstack([self.values, np.nan_to_num(values)]),
        )


def make_probes(
    prepared: PreparedModel,
    rng: np.random.Generator,
    candidates: Mapping[str, Any] | None = None,
    order: int = 4,
    reach: int | None = None,
    perturbed: bool = True,
) -> Probes:
    """Probes from the training groups, to fit a formula, and from the test groups, to score it.

    Without ``perturbed`` there are only real samples and named terms, which is enough to rank them.
    """
    samples, kind = prepared.samples, prepared.samples.input
    dictionary, stored, notes = with_candidates(
        samples, kind.dictionary(order, reach) if perturbed else kind.named, candidates
    )
    scale = _scale(samples, len(dictionary))

    parts, tables = [], []
    for held, pool in enumerate(_sides(prepared, rng)):
        real, near, far = (math.ceil(scale * each[held]) for each in _COUNTS.values())
        rows = samples.at_most(pool, real, rng)
        inputs, labels = np.asarray(samples.inputs[rows]), samples.label[rows]
        # Each phase is perturbed equally often, however few its samples.
        chance = 1 / np.bincount(labels)[labels] / len(set(labels))
        made: list[tuple[str, bool, np.ndarray, np.ndarray]] = [
            (REAL, True, np.arange(len(rows)), inputs)
        ]
        for name, perturb in kind.perturbations.items() if perturbed else ():
            source, other = rng.choice(
                len(rows), (2, -(-near // len(kind.perturbations))), p=chance
            )
            made.append(
                (
                    name,
                    True,
                    source,
                    perturb(inputs[source], inputs[other], rng.random(len(source)), rng),
                )
            )
        for name, draw in kind.unrelated.items() if perturbed else ():
            source = rng.choice(len(rows), -(-far // len(kind.unrelated)), p=chance)
            made.append((name, False, source, draw(inputs[source], rng)))
        for name, close, source, new in made:
            parts.append(new)
            tables.append(
                pd.DataFrame({"made": name, "near": close, "row": rows[source], "held": bool(held)})
            )
    about = pd.concat(tables, ignore_index=True)
    about = about.assign(label=samples.label[about["row"]], group=samples.group[about["row"]])
    everything = np.concatenate(parts)
    del parts, made

    columns = _screened(
        dictionary, prepared, everything[~about["held"]][:: 1 + (~about["held"]).sum() // 400]
    )
    values = dictionary.measure(everything, columns, np.float32)
    usable = np.ones(len(columns), bool)
    for column in np.flatnonzero(~np.isfinite(values[:, : dictionary.named]).all(axis=0)):
        name, real_rows = dictionary.term(int(column)).name, about["made"] == REAL
        if not np.isfinite(values[real_rows, column]).all():
            raise ValueError(f"The candidate {name!r} must give one finite number per sample.")
        notes.append(
            f"The candidate {name} is not finite on all perturbed samples, so it was compared on"
            f" real samples only."
        )
        stored[name] = (
            pd.Series(values[real_rows, column], about["row"][real_rows]).groupby(level=0).first()
        )
        usable[column] = False
    probes = Probes(kind, dictionary, everything, about, columns, values, stored, notes)
    return probes if usable.all() else probes.narrowed(np.flatnonzero(usable))


def _scale(samples: Samples, terms: int) -> float:
    """The share of the usual counts that samples of this size can afford."""
    size, more = math.prod(samples.inputs.shape[1:]), min(len(samples.phases) / 2, 2)
    usual = sum(map(sum, _COUNTS.values())) * more
    weight = usual * size * samples.inputs.dtype.itemsize
    fewest = np.clip(_MOST_BYTES / weight, _FEWEST / 3, _FEWEST)
    scale = np.clip(_BUDGET / (usual * max(size, min(terms, 2 * _MAX_SET) // 3)), fewest, 1)
    require_memory(3 * scale * weight, "Perturbing the samples", "Use smaller samples.")
    return float(scale * more)


def _sides(prepared: PreparedModel, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Rows to fit on and rows to score on. A model that saw none of them is tested on all."""
    if np.intersect1d(prepared.train, prepared.test).size:
        return prepared.samples.split(prepared.test, rng)
    return prepared.train, prepared.test


def _screened(dictionary: Dictionary, prepared: PreparedModel, some: np.ndarray) -> np.ndarray:
    """Every column, but of a huge set only the simplest and those that follow the model."""
    large = [each for each in dictionary.sets if len(each.costs) > _MAX_SET]
    kept = [dictionary.columns(lambda each: len(each.costs) <= _MAX_SET)]
    if large:
        phases = range(1, len(prepared.samples.phases))
        outputs = np.column_stack(
            [pd.Series(prepared.ask((0, k), some)).rank(pct=True) for k in phases]
        )
        outputs = (outputs - outputs.mean(axis=0)).astype(np.float32)
    for terms in large:
        columns = dictionary.columns(lambda each, terms=terms: each is terms)  # type: ignore[misc]
        values = dictionary.measure(some, columns, np.float32)
        values -= values.mean(axis=0)
        spread = np.sqrt(np.einsum("ij,ij->j", values, values)).clip(min=1e-30)
        follows = np.abs(outputs.T @ values).max(axis=0) / spread
        kept += [
            columns[np.argsort(key, kind="stable")[: _MAX_SET // 4]]
            for key in (-follows, terms.costs)
        ]
    return np.unique(np.concatenate(kept))
