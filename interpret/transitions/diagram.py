"""A phase diagram from samples that have no labels."""

from collections import Counter
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from phaselens.interpret.shots import drawn_shots
from phaselens.interpret.transitions.columns import controlled_parameters, in_one_basis, overlaps
from phaselens.interpret.transitions.neighbours import Neighbours, cells_of
from phaselens.interpret.transitions.presence import Presence, present_orders
from phaselens.physics.cautions import cautions
from phaselens.physics.dataset import model_input, parameter_values, require_finite
from phaselens.physics.inputs import input_kind
from phaselens.physics.inputs.base import InputKind
from phaselens.physics.inputs.phases import candidate_orders, phase_name
from phaselens.physics.terms.dictionary import OWN, Term

_MAX_CELLS, _CELL = 600, 24  # points with fewer samples share a cell, unless each sample is exact
_FEW_SAMPLES = 8
_PROBE = 8


class Condition(NamedTuple):
    """A term's mean lies ``above`` a threshold, or below it. With no threshold it is just large."""

    term: Term
    above: bool
    threshold: float | None

    def written(self, symbol: str) -> str:
        return f"{symbol} {'>' if self.above else '<'} {self.threshold or 0:.3g}"


@dataclass(frozen=True)
class Region:
    """A candidate phase, of so many ``points``.

    ``order_parameters`` names the terms that are ordered in it. ``formula`` and ``latex`` give the
    rule that sets it apart from the others, in the terms' means at a point.
    """

    name: str
    points: int
    order_parameters: tuple[str, ...]
    formula: str
    latex: str
    definitions: tuple[str, ...]


@dataclass(frozen=True)
class PhaseDiagram:
    """The ``phases`` that were found ``along`` one parameter, and perhaps ``by`` another.

    ``points`` has each point's parameters, its ``phase`` (empty where it is uncertain), the
    ``likeliest`` phase, the ``count`` of samples, and the ``mean`` of each ``term`` in a formula.
    """

    along: str
    by: str | None
    phases: dict[str, Region]
    points: xr.Dataset
    size: int | None
    notes: tuple[str, ...] = ()

    @property
    def parameters(self) -> list[str]:
        """The names of the one or two axes."""
        return [self.along] if self.by is None else [self.along, self.by]

    @property
    def finding(self) -> str:
        """The phases, in one sentence."""
        *others, last = self.phases
        if not others and (self.points["phase"] == "").any():
            return f"Only one phase is clear ({last}). The uncertain points may lie in another."
        if not others:
            return f"No boundary was found: every point looks like one phase ({last})."
        return f"There are {len(self.phases)} candidate phases: {', '.join(others)} and {last}."

    @property
    def caution(self) -> str:
        """What one size cannot show."""
        if len(self.phases) == 1:
            return (
                "A transition with no jump, and no order parameter that we list, would be missed."
            )
        return (
            "One size gives candidates, not phases: a crossover can look the same. To test a "
            "boundary, scan across it at three sizes or more."
        )

    def label(self, dataset: xr.Dataset) -> xr.Dataset:
        """The dataset with these phases as its labels, ready for :func:`explain`.

        Samples at an uncertain point, or at none of the diagram's, have no label.
        """
        known, wanted = (
            pd.MultiIndex.from_arrays([each[name].to_numpy() for name in self.parameters])
            for each in (self.points, dataset)
        )
        names = np.append(self.points["phase"].to_numpy(), "")[known.get_indexer(wanted)]
        return dataset.assign_coords(phase=("sample", names.astype(object)))

    def to_dict(self) -> dict[str, Any]:
        """Everything, as ``json`` can write it. An uncertain point's phase is None."""
        table = self.points[["phase", "likeliest", "count"]].to_dataframe()
        return {
            "finding": self.finding,
            "caution": self.caution,
            "along": self.along,
            "by": self.by,
            "size": self.size,
            "notes": list(self.notes),
            "phases": [vars(region) for region in self.phases.values()],
            "points": [
                {name: row[name] for name in (*self.parameters, "likeliest", "count")}
                | {"phase": row["phase"] or None}
                for row in table.to_dict("records")
            ],
        }

    def __repr__(self) -> str:
        lines = [f"- {r.name}, at {r.points} points: {r.formula}" for r in self.phases.values()]
        if uncertain := int((self.points["phase"] == "").sum()):
            lines.append(f"- uncertain, at {uncertain} of the {self.points.sizes['point']} points")
        return "\n".join([self.finding, *lines, self.caution, *self.notes])


def phase_diagram(
    dataset: xr.Dataset,
    along: str | None = None,
    by: str | None = None,
    *,
    basis: str | None = None,
    seed: int = 0,
) -> PhaseDiagram:
    """Find the phases along one or two parameters, with no labels and no model to train.

    A phase is a set of points that have the same orders, and no jump of an observable between
    them. The points need not lie on a grid. Only the samples themselves are read, and no stored
    observable. By default the axes are the parameters that vary. Shots that were measured in
    several bases need a ``basis``.
    """
    dataset, _, notes = drawn_shots(in_one_basis(dataset, basis))
    notes = [*cautions(dataset), *notes]
    axes = _axes(dataset, along, by, notes)
    places = np.column_stack([parameter_values(dataset, name) for name in axes]).astype(float)
    if not (finite := np.isfinite(places).all(axis=1)).all():
        notes.append(
            f"{np.sum(~finite):,} samples with no finite {' or '.join(axes)} were left out."
        )
        dataset, places = dataset.isel(sample=np.flatnonzero(finite)), places[finite]
    variable = model_input(dataset)
    require_finite(variable.data, variable.name)
    kind, rng = input_kind(dataset[[variable.name]]), np.random.default_rng(seed)
    points, point, count = np.unique(places, axis=0, return_inverse=True, return_counts=True)
    cell = _cells(kind, points, count, notes)
    sample_cell = cell[point]
    graph = Neighbours(pd.DataFrame(points).groupby(cell).mean().to_numpy())
    members = pd.Series(sample_cell).groupby(sample_cell).indices.values()
    probes = (np.asarray(variable.data[rows[:: -(-len(rows) // _PROBE)]]) for rows in members)

    dictionary, orders = candidate_orders(kind, probes)
    # At a first-order transition the simplest local observables jump, as the energy does.
    simple = np.flatnonzero(kind.named.costs < OWN).tolist()
    named = [column for column in simple if _is_plain(kind.named.term(column))]
    columns = list(dict.fromkeys([*(order.column for order in orders), *named]))
    values = dictionary.measure(variable.data, columns)
    groups = dataset["group"].to_numpy() if "group" in dataset else sample_cell
    sites = kind.lattice.sites if kind.lattice else 1
    found = present_orders(orders, values[:, : len(orders)], sample_cell, groups, graph, sites, rng)

    imposed = [each for each in found if _is_imposed(each, kind, dataset, sample_cell, graph)]
    found = [each for each in found if not any(each is other for other in imposed)]
    notes += [
        f"The samples point one way, as in a field, so {each.order.term.words} marks no phase."
        for each in imposed
    ]
    terms = [dictionary.term(column) for column in columns]
    region, rules, doubtful = _regions(found, terms, pd.DataFrame(values), sample_cell, graph)
    sure = np.bincount(region[cell], ~doubtful[cell]).astype(int)
    phases, names = _named(kind, found, rules, sure)
    likeliest = names[region[cell]]
    used = list(dict.fromkeys(each.term for rule in rules for each in rule))
    means = pd.DataFrame(values[:, [terms.index(term) for term in used]]).groupby(point).mean()
    table = xr.Dataset(
        {
            "phase": ("point", np.where(doubtful[cell], "", likeliest)),
            "likeliest": ("point", likeliest),
            "count": ("point", count),
            "mean": (("point", "term"), means.to_numpy()),
        },
        {name: ("point", column) for name, column in zip(axes, points.T, strict=True)}
        | {"term": [term.name for term in used], "symbol": ("term", [t.symbol for t in used])},
    )
    second = axes[1] if len(axes) > 1 else None
    return PhaseDiagram(axes[0], second, phases, table, kind.length, tuple(notes))


def _axes(dataset: xr.Dataset, along: str | None, by: str | None, notes: list[str]) -> list[str]:
    given, varying = [name for name in (along, by) if name], controlled_parameters(dataset)
    table = pd.DataFrame({name: parameter_values(dataset, name) for name in [*given, *varying]})
    if len(set(given)) < len(given) or not (given or varying):
        raise ValueError("A diagram needs one parameter that varies, or two different ones.")
    distinct = len(table[given].drop_duplicates()) if given else 1
    others = [
        name
        for name in varying
        if name not in given and len(table[[*given, name]].drop_duplicates()) > distinct
    ]
    if not given and len(others) > 2:
        raise ValueError(
            f"The parameters {', '.join(others)} all vary. Choose the axes with along and by."
        )
    axes = [*given, *others]
    if reserved := {"phase", "likeliest", "count", "mean", "term", "symbol", "point"} & {*axes[:2]}:
        raise ValueError(f"A diagram uses the name {reserved.pop()!r}. Rename that parameter.")
    if axes[2:]:
        notes.append(f"Samples with different {', '.join(axes[2:])} were pooled at each point.")
    return axes[:2]


def _cells(kind: InputKind, points: np.ndarray, count: np.ndarray, notes: list[str]) -> np.ndarray:
    exact = all(order.known.evidence == "expectation" for order in candidate_orders(kind, [])[1])
    cell = np.arange(len(points))
    if len(points) > _MAX_CELLS or (np.median(count) < _FEW_SAMPLES and not exact):
        cell = cells_of(points, count, max(1 if exact else _CELL, count.sum() // _MAX_CELLS))
        notes.append(f"The {len(points):,} points were pooled into {cell.max() + 1} small cells.")
    if cell.max() < 2:
        raise ValueError(
            f"A diagram needs at least 3 points with about {_CELL} samples each, or with one "
            f"quantum state each. There are {count.sum():,} samples at {len(points):,} points."
        )
    return cell


def _is_plain(term: Term) -> bool:
    """Whether a term is the same for states that a symmetry relates. A signed order is not."""
    return term.name == term.family and (term.pattern is None or term.name == "density")


def _regions(
    found: list[Presence],
    terms: list[Term],
    values: pd.DataFrame,
    cell: np.ndarray,
    graph: Neighbours,
) -> tuple[np.ndarray, list[list[Condition]], np.ndarray]:
    """Each cell's region, each region's rule, and the cells that are in doubt."""
    by_cell = values.groupby(cell)
    means, errors = by_cell.mean().to_numpy(), by_cell.sem().fillna(0).to_numpy()
    sides = [each.present for each in found]
    cuts = [(each.order.term, each.threshold) for each in found]
    doubtful = np.any([np.zeros(len(means), bool), *(each.doubtful for each in found)], axis=0)
    jumps, (first, second) = graph.jumps(means, errors), graph.edges.T
    for column in np.argsort(-jumps.sum(axis=0), kind="stable"):
        for edge in np.flatnonzero(jumps[:, column]):
            region = _numbered(sides, len(means))
            if region[first[edge]] != region[second[edge]]:
                continue
            # A jump parts two phases only if it runs right across the region.
            inside = region == region[first[edge]]
            threshold = means[graph.edges[edge], column].mean()
            above = means[:, column] > threshold
            parted = inside[first] & inside[second] & (above[first] != above[second])
            clear = ~graph.border(inside) & inside
            if jumps[parted].any(axis=1).mean() > 0.7 and len(set(above[clear])) > 1:
                sides.append(np.where(inside, above, -1))
                cuts.append((terms[column], float(threshold)))

    region = _numbered(sides, len(means))
    doubtful |= [
        len(near) > 1 and region[k] not in region[near] for k, near in enumerate(graph.around)
    ]
    # A region with hardly any sure point is a sliver along a boundary, or noise.
    sure = np.bincount(region, ~doubtful)
    enough = (sure > len(region) // 100) & (sure + np.bincount(region) >= 4)
    kept = np.flatnonzero(enough | (sure == sure.max()))
    stray = ~np.isin(region, kept)
    distances = np.linalg.norm(graph.places[stray, None] - graph.places[~stray], axis=2)
    region[stray] = region[~stray][distances.argmin(axis=1)]
    examples = [np.flatnonzero((region == each) & ~stray)[0] for each in kept]
    rules = [
        [
            Condition(term, bool(side[k]), threshold)
            for side, (term, threshold) in zip(sides, cuts, strict=True)
            if side[k] >= 0 and (side[k] or np.any(side[examples] == 1))
        ]
        for k in examples
    ]
    return np.searchsorted(kept, region), rules, stray | (doubtful & (len(kept) > 1))


def _numbered(sides: list[np.ndarray], count: int) -> np.ndarray:
    """One number for each combination, in the order in which they are met."""
    combined = np.unique(np.array([np.zeros(count), *sides]).T, axis=0, return_inverse=True)[1]
    return pd.factorize(combined)[0]


def _is_imposed(
    found: Presence, kind: InputKind, dataset: xr.Dataset, cell: np.ndarray, graph: Neighbours
) -> bool:
    """Whether samples share the order's direction even just past its edge, as in a field.

    Inside a phase they may share it too, since a chain need not ever turn round. So an order with
    no edge counts as imposed only if it falls lower than a spontaneous one could.
    """
    edge = graph.border(found.present) & ~found.present
    if found.threshold is None:
        edge = found.mean < 0.4
    if not (found.order.known.uniform and edge.any()):
        return False
    rows = np.flatnonzero(edge[cell])
    part, signed = dataset.isel(sample=rows), found.order.known.signed
    overlap = (
        kind.observables(model_input(part).data, lambda term: term.name == signed)[signed] ** 2
        if signed
        else overlaps(kind, found.order.term, part, cell[rows])
    )
    if overlap is None:
        return False
    return np.median(pd.Series(overlap).groupby(cell[rows]).mean() / found.mean[edge]) > 0.6


def _named(
    kind: InputKind, found: list[Presence], rules: list[list[Condition]], sure: np.ndarray
) -> tuple[dict[str, Region], np.ndarray]:
    orders = {each.order.term.name: each.order for each in found}
    ordered = [
        tuple(each.term.name for each in rule if each.above and each.term.name in orders)
        for rule in rules
    ]
    every = [order.known.phase for order in orders.values()]
    stems = [phase_name(kind, [orders[n].known.phase for n in own], every) for own in ordered]
    repeats, regions = Counter(stems), {}
    for index, (stem, own, rule) in enumerate(zip(stems, ordered, rules, strict=True)):
        name = f"{stem} {stems[: index + 1].count(stem)}" if repeats[stem] > 1 else stem
        rule = sorted(rule, key=lambda each: not each.above)
        regions[name] = Region(
            name,
            int(sure[index]),
            own,
            " and ".join(each.written(each.term.symbol) for each in rule) or "no order was found",
            r",\quad ".join(each.written(each.term.latex) for each in rule),
            tuple(dict.fromkeys(each.term.definition or each.term.words for each in rule)),
        )
    return regions, np.array(list(regions), dtype=object)
