"""The order parameters that can mark a phase, and what such phases are called."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from phaselens.physics.dataset import batches
from phaselens.physics.inputs.base import InputKind
from phaselens.physics.inputs.states import States
from phaselens.physics.terms.dictionary import Dictionary, Term

# How a term shows its order. An "amplitude" is the square of a sum over one sample's sites, and
# so fluctuates. An "expectation" is exact for each sample. A "count" is zero without its order.
Evidence = Literal["amplitude", "expectation", "count"]
_MAX_MOMENTA = 12


class Known(NamedTuple):
    """A term's phase, and the ``least`` value that is order at all.

    For an amplitude that is N times the term, and three times what independent sites can give.
    A ``uniform`` order is one that a field can impose; ``signed`` names its expectation value.
    A ``last_resort`` is large in every ordered phase, and so counts only if no other order does.
    """

    phase: str
    evidence: Evidence = "amplitude"
    least: float = 3.0
    uniform: bool = False
    signed: str | None = None
    last_resort: bool = False


_KNOWN = {
    "snapshots": {
        "magnetization_squared": Known("ferromagnet", uniform=True),
        "potts_order": Known("ferromagnet", uniform=True),
        "staggered_magnetization_squared": Known("antiferromagnet"),
        "staggered_density_squared": Known("staggered density wave"),
        "imbalance_squared": Known("nearly empty or full", uniform=True),
        "three_sublattice_order": Known("three-sublattice order"),
        "stripe_order": Known("stripes"),
        "bond_nematic_order": Known("bond nematic"),
        "nematic_order": Known("nematic"),
    },
    "frames": {
        "structure_factor": Known("solid", least=0.75),
        "winding_squared": Known("superfluid", "count"),
    },
    "states": {
        "magnetization_squared": Known("ferromagnet", "expectation", 0.4, True, "magnetization"),
        "staggered_magnetization_squared": Known("antiferromagnet", "expectation", 0.4),
        "ipr:I_2": Known("localized", "expectation", 0.05, last_resort=True),
        "spin_glass_order": Known("spin glass", "expectation", 2.0, last_resort=True),
    },
}
_TOGETHER = {frozenset({"solid", "superfluid"}): "supersolid"}


@dataclass(frozen=True)
class Order:
    """A term that may mark a phase, and its ``column`` in the dictionary."""

    term: Term
    column: int
    known: Known
    named: bool = True

    @property
    def noise(self) -> float:
        """The most that independent sites give for N times the term."""
        return self.known.least / 3 if self.known.evidence == "amplitude" else 1.0

    @property
    def can_be_scaled(self) -> bool:
        """Whether its square root is like |m|, and so means the same at every size."""
        return self.term.is_order


def candidate_orders(
    kind: InputKind, probes: Iterable[np.ndarray]
) -> tuple[Dictionary, list[Order]]:
    """The named orders, then the structure factors that lead in some of the ``probes``.

    Each probe is a few samples from one point of the parameters.
    """
    dictionary, known = kind.dictionary(order=2), _KNOWN.get(kind.name, {})
    terms = [dictionary.term(column) for column in range(len(kind.named))]
    orders = [
        Order(term, column, known.get(term.name) or _unnamed(term))
        for column, term in enumerate(terms)
        if term.name in known or (term.is_order and term.name == term.family)
    ]
    rank = {name: place for place, name in enumerate(known)}
    orders.sort(key=lambda order: rank.get(order.term.name, len(rank)))
    columns = dictionary.columns(lambda terms: terms.is_order)
    # The first is k = 0, which is the magnetization again, or just the density.
    columns = columns[columns >= len(kind.named)][1:]
    if not len(columns):
        return dictionary, orders
    # The cheapest leader is a whole star of momenta, and not one direction of it.
    penalty = 1 + 8 * (dictionary.costs[columns] > dictionary.costs[columns].min() + 0.2)
    means = (dictionary.measure(probe, columns).mean(axis=0) / penalty for probe in probes)
    leaders = sorted(((each.max(), columns[each.argmax()]) for each in means), reverse=True)
    for column in list(dict.fromkeys(column for _, column in leaders))[:_MAX_MOMENTA]:
        term = dictionary.term(column)
        orders.append(Order(term, int(column), _unnamed(term), named=False))
    return dictionary, orders


def measured_order(
    kind: InputKind,
    dictionary: Dictionary,
    column: int,
    samples: Any,
    draws: int,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray | None]:
    """|m| as measurements would give it, of shape (sample, measurement), and <m>² if it is known.

    A snapshot is one measurement. A quantum state is measured ``draws`` times, since its
    expectation value would hide the fluctuations.
    """
    pattern = dictionary.term(column).pattern
    if not isinstance(kind, States) or pattern is None:
        return np.sqrt(dictionary.measure(samples, [column]).clip(min=0)), None
    signed = (1 - 2 * (kind.basis[:, None] >> np.arange(len(pattern)) & 1)) @ pattern / len(pattern)
    found, means = [], []
    for block in batches(samples):
        for p in kind.prepare(block).p:
            found.append(np.abs(rng.choice(signed, draws, p=p)))
            means.append(p @ signed)
    return np.array(found), np.square(means)


def _unnamed(term: Term) -> Known:
    return Known(f"order in {term.symbol}")


def phase_name(kind: InputKind, phases: Sequence[str], elsewhere: Sequence[str]) -> str:
    """What a phase is called that has all of these phases' orders, and lacks the others."""
    if phases:
        return _TOGETHER.get(frozenset(phases), " and ".join(phases))
    if "localized" in elsewhere:
        return "delocalized"
    names = {kind.named.term(column).name for column in range(len(kind.named))}
    spins = {"magnetization_squared", "potts_order"} & names and "star" not in names
    return "paramagnet" if spins else "disordered"
