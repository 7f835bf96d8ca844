"""Scan several sizes of one system, and scale the order parameter that the model learned."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from phaselens.interpret.analyses.formula.probes import make_probes
from phaselens.interpret.analyses.verdict import formula_of
from phaselens.interpret.estimates import above_threshold, with_error
from phaselens.interpret.models.preparation import PreparedModel
from phaselens.interpret.shots import drawn_shots
from phaselens.interpret.transitions.boundaries import extrapolate
from phaselens.interpret.transitions.columns import controlled_parameters, in_one_basis, overlaps
from phaselens.interpret.transitions.moments import Series
from phaselens.interpret.transitions.points import binned
from phaselens.interpret.transitions.scaling import Scaling, judge_series
from phaselens.interpret.transitions.scan import Scan, prepared_scan
from phaselens.physics.cautions import cautions
from phaselens.physics.dataset import batches, model_input, parameter_values, phase_names
from phaselens.physics.inputs import input_kind
from phaselens.physics.inputs.phases import candidate_orders, measured_order

OrderParameter = str | Callable[[np.ndarray], np.ndarray]
_TRIAL_SAMPLES = 600  # of each phase, to choose an order parameter by
_SEPARATES = 0.7
_DRAWS = 6000  # measurements of the states at each point


@dataclass(frozen=True)
class SizeScan:
    """The ``scans`` of several sizes, smallest first, and what they say together.

    ``scalings`` and ``extrapolated`` have the keys of each scan's ``crossings``. The second is the
    straight line in 1/L through those, which has a limit with or without a transition.
    """

    scans: list[Scan]
    scalings: dict[float | None, Scaling]
    extrapolated: dict[float | None, xr.Dataset]
    notes: tuple[str, ...] = ()

    @property
    def scaling(self) -> Scaling:
        """The verdict, where there is one line to judge."""
        if len(self.scalings) > 1:
            raise ValueError(f"Each value of {self.scans[0].by} has its own verdict, in scalings.")
        return next(iter(self.scalings.values()))

    @property
    def extrapolations(self) -> list[str]:
        """The lines in 1/L, in sentences."""
        return [
            f"The classifier's crossings, 1/L → 0{self.scans[0].line(key)}: "
            f"{with_error(fit['limit'], fit['error'])}. That is the method of Zhang, Wang and "
            "Wang. It follows the training windows, and is not a critical point."
            for key, fit in self.extrapolated.items()
        ]

    def __repr__(self) -> str:
        first = self.scans[0]
        if len(self.scans) == 1:
            return "\n".join([repr(first), *self.notes])
        verdicts = [
            repr(scaling) if key is None else f"At {first.by} = {key:.4g}: {scaling!r}"
            for key, scaling in self.scalings.items()
        ]
        sizes = [f"L = {scan.size}: {line}" for scan in self.scans for line in scan.findings]
        return "\n".join([*verdicts, *self.notes, "", *sizes, *self.extrapolations])


def scan_sizes(
    datasets: Sequence[xr.Dataset],
    model: Any = None,
    *,
    phase: str | None = None,
    along: str | None = None,
    by: str | None = None,
    order_parameter: OrderParameter | None = None,
    basis: str | None = None,
    controls: bool = True,
    seed: int = 0,
) -> SizeScan:
    """Is there a transition between the labelled phases, where, and of what class?

    Each size is scanned as by :func:`scan`. Then :func:`finite_size_scaling` is applied to the
    symmetry-breaking term in the formula of the middle size's model. If that has none, the named
    order parameter that best separates the phases is used, and the ``notes`` say so.
    """
    datasets = _by_size([in_one_basis(dataset, basis) for dataset in _listed(datasets)])
    scans, middle = [], len(datasets) // 2
    notes: list[str] = []
    for index, dataset in enumerate(datasets):
        prepared, found = prepared_scan(dataset, model, phase, along, by, controls, seed)
        if index == 0:
            phase, along, by = found.phase, found.along, found.by
        if found.by != by:
            raise ValueError(f"{found.by} varies at L = {found.size} only. Choose one value of it.")
        if index == middle > 0 and order_parameter is None:
            order_parameter = _learned(prepared, datasets, notes, seed)
        scans.append(found)
        notes += [f"L = {found.size}: " * (middle > 0) + each for each in cautions(dataset)]
    assert along
    keys = [key for key in scans[0].crossings if all(key in each.crossings for each in scans)]
    if not keys:
        raise ValueError(f"The sizes have no value of {by} in common.")
    scalings, extrapolated = {}, {}
    for key in keys:
        crossings = [each.crossings[key] for each in scans]
        if len(scans) > 1 and all(each.status == "one" for each in crossings):
            values, errors = np.transpose([(each.value, each.error) for each in crossings])
            extrapolated[key] = extrapolate([each.size or 0 for each in scans], values, errors)
        line = [each if key is None else _at(each, str(by), key) for each in datasets]
        doubts = [Scan.caution] if len(scans) == 1 else [each.doubt for each in scans if each.doubt]
        scalings[key] = (
            Scaling(None, along, reasons=tuple(doubts))
            if doubts
            else _scaled(line, along, order_parameter, seed)
        )
    return SizeScan(scans, scalings, extrapolated, tuple(notes))


def finite_size_scaling(
    datasets: Sequence[xr.Dataset],
    along: str | None = None,
    order_parameter: OrderParameter | None = None,
    *,
    basis: str | None = None,
    seed: int = 0,
) -> Scaling:
    """Transition, crossover or undecided, from one dataset for each size. No model is trained.

    ``order_parameter`` is a term's name, such as "stripe_order", or a function from a batch of
    samples to one number for each, normalised like |m|. By default it is the named one that best
    separates the phases or, if there are no labels, the two ends of the range.
    """
    datasets = _by_size([in_one_basis(dataset, basis) for dataset in _listed(datasets)])
    varying = controlled_parameters(datasets[0])
    if along is None and not varying:
        raise ValueError("No parameter varies between the samples.")
    along = along or varying[0]
    table = pd.DataFrame({name: parameter_values(datasets[0], name) for name in {along, *varying}})
    if len(table.drop_duplicates()) > table[along].nunique():
        raise ValueError(
            f"{' and '.join(varying)} vary. Select one line through them, or use scan_sizes."
        )
    if order_parameter is None:
        order_parameter = _separating(datasets[-1], along, datasets, None)
    return _scaled(datasets, along, order_parameter, seed)


def _listed(datasets: Sequence[xr.Dataset]) -> list[xr.Dataset]:
    if isinstance(datasets, xr.Dataset) or not len(datasets):
        raise ValueError("Expected a list with one dataset for each size.")
    return list(datasets)


def _by_size(datasets: list[xr.Dataset]) -> list[xr.Dataset]:
    kinds = [input_kind(dataset) for dataset in datasets]
    sizes = [kind.length for kind in kinds]
    if len(sizes) > 1 and None in sizes:
        raise ValueError("To compare sizes, each needs a lattice, or for states a number of sites.")
    if len(set(sizes)) < len(sizes):
        raise ValueError(f"Scaling needs different sizes, not L = {', '.join(map(str, sizes))}.")
    if len({(kind.name, kind.lattice and kind.lattice.name, kind.legend) for kind in kinds}) > 1:
        listed = "; ".join(kind.describe() for kind in kinds)
        raise ValueError(f"The sizes must be of one system, but they hold {listed}.")
    return [datasets[index] for index in np.argsort([size or 0 for size in sizes])]


def _at(dataset: xr.Dataset, name: str, value: float) -> xr.Dataset:
    return dataset.isel(sample=np.flatnonzero(binned(parameter_values(dataset, name)) == value))


def _learned(
    prepared: PreparedModel, datasets: list[xr.Dataset], notes: list[str], seed: int
) -> str | None:
    probes, formula = make_probes(prepared, np.random.default_rng([seed, 2])), None
    if not prepared.samples.doubt:
        formula = formula_of(prepared, probes, (0, len(prepared.samples.phases) - 1), seed).formula
    own = formula.order_parameter if formula and formula.status != "unexplained" else None
    chosen = _separating(prepared.samples.dataset, None, datasets, own)
    size = prepared.samples.input.length
    learned = f"At L = {size} the model's formula is {formula}"
    if chosen and chosen == own:
        notes.append(f"{learned}. Its symmetry-breaking term, {own}, was scaled.")
    elif chosen:
        why = (
            f"At L = {size} no formula explains the model"
            if not formula or formula.status == "unexplained"
            else f"{learned}, which has no order parameter{' that every size shows' * bool(own)}"
        )
        notes.append(f"{why}. So {chosen}, which best separates the windows, was scaled.")
    return chosen


def _separating(
    dataset: xr.Dataset, along: str | None, datasets: list[xr.Dataset], favourite: str | None
) -> str | None:
    """The order parameter that parts the phases, or else the ends of the range, if one does."""
    names = phase_names(dataset["phase"]) if "phase" in dataset else np.array([""])
    if len(set(names) - {""}) < 2:
        values = parameter_values(dataset, str(along))
        low, high = np.quantile(values, [0.2, 0.8])
        names = np.select([values <= low, values >= high], ["low", "high"], "")
    rng, inputs = np.random.default_rng(0), model_input(dataset).data
    sides = [
        np.asarray(inputs[np.sort(rng.permutation(np.flatnonzero(names == name))[:_TRIAL_SAMPLES])])
        for name in sorted(set(names) - {""})
    ]
    kind = input_kind(dataset)
    dictionary, orders = candidate_orders(kind, sides)
    noise = {order.term.name: order.noise for order in orders}
    columns = {order.term.name: order.column for order in orders if order.can_be_scaled}
    if favourite is not None and favourite not in columns:
        columns[favourite] = dictionary.column(favourite)
    sizes = np.sqrt(dictionary.measure(np.concatenate(sides), list(columns.values())).clip(min=0))
    label = np.repeat(np.arange(len(sides)), list(map(len, sides)))
    rises = {}
    for name, size in zip(columns, sizes.T, strict=True):
        means = pd.Series(size).groupby(label).mean()
        pair = np.isin(label, [means.idxmin(), means.idxmax()])
        ordered = label[pair] == means.idxmax()
        right = pd.Series(above_threshold(size[pair], ordered, size[pair]) == ordered)
        large = kind.lattice and kind.lattice.sites * means.max() ** 2 > 2 * noise.get(name, 1)
        if large and right.groupby(ordered).mean().mean() > _SEPARATES:
            rises[name] = means.max() - means.min()
    # Whatever freezes out in the ordered phase separates the phases too, but hardly changes.
    good = [name for name, rise in rises.items() if rise >= 0.5 * max(rises.values())]
    for name in sorted(good, key=lambda name: name != favourite):
        if all(_has_term(each, name) for each in datasets):
            return name
    return None


def _has_term(dataset: xr.Dataset, name: str) -> bool:
    dictionary = input_kind(dataset).dictionary(order=2)
    columns = dictionary.columns(lambda terms: terms.is_order)
    return any(dictionary.term(column).name == name for column in columns)


def _scaled(
    datasets: list[xr.Dataset], along: str, order_parameter: OrderParameter | None, seed: int
) -> Scaling:
    if order_parameter is None:
        return Scaling(
            None,
            along,
            reasons=("No order parameter that all the sizes have tells the phases apart.",),
            advice="A transition may still break no symmetry that we list. Give your own quantity "
            "as order_parameter, or collapse any observable with collapse().",
        )
    rng = np.random.default_rng([seed, 2])
    series = [_series(dataset, along, order_parameter, rng) for dataset in datasets]
    name = order_parameter if isinstance(order_parameter, str) else "the order parameter"
    return judge_series(series, name, along, seed)


def _series(
    dataset: xr.Dataset, along: str, order_parameter: OrderParameter, rng: np.random.Generator
) -> Series:
    dataset = drawn_shots(dataset)[0]
    dataset = dataset.isel(sample=np.flatnonzero(np.isfinite(parameter_values(dataset, along))))
    kind, inputs, x = input_kind(dataset), model_input(dataset).data, dataset[along].to_numpy()
    point = np.unique(binned(x), return_inverse=True)[1]
    groups = dataset["group"].to_numpy() if "group" in dataset else point
    if kind.lattice is None:
        raise ValueError("Scaling needs a lattice, or for states a number of sites.")
    extent = kind.lattice.length, kind.lattice.sites
    if callable(order_parameter):
        order = np.concatenate([np.ravel(order_parameter(block)) for block in batches(inputs)])
        if order.shape != x.shape or not np.isfinite(order).all():
            raise ValueError("order_parameter must return one finite number for each sample.")
        return Series(*extent, x, np.abs(order), groups)
    dictionary = kind.dictionary(order=2)
    if not _has_term(dataset, order_parameter):
        known = [each.term.name for each in candidate_orders(kind, [])[1] if each.can_be_scaled]
        raise ValueError(
            f"{order_parameter!r} is no order parameter of {kind.describe()}. The named ones are: "
            f"{', '.join(known) or 'none'}."
        )
    column = dictionary.column(order_parameter)
    draws = -(-_DRAWS * (point.max() + 1) // len(x))
    order, overlap = measured_order(kind, dictionary, column, inputs, draws, rng)
    if overlap is None:
        overlap = overlaps(kind, dictionary.term(column), dataset, point)
    x, groups = (np.repeat(each, order.shape[1]) for each in (x, groups))
    overlap = None if overlap is None else np.repeat(overlap, order.shape[1])
    return Series(*extent, x, order.ravel(), groups, overlap)
