"""Terms for quantum states: the IPR's family, and products of spin correlations."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
from scipy.special import entr

from phaselens.physics.lattice import Lattice
from phaselens.physics.terms.dictionary import (
    FAMILIAR,
    NAMED,
    ORIENTED,
    UNNAMED,
    Term,
    TermSet,
    single,
)

_MAX_BASIS_STATES = 1024


def expectations(p: np.ndarray, basis: np.ndarray, masks: np.ndarray) -> np.ndarray:
    """⟨Π σ⟩ over the sites whose bits are set in each mask."""
    total = np.zeros((len(p), len(masks)))
    for start in range(0, len(basis), 4096):
        down = np.bitwise_count(~basis[start : start + 4096, None] & masks) & 1
        total += p[:, start : start + 4096] @ (1.0 - 2 * down)
    return total.round(13)  # what a symmetry forbids is exactly zero


@dataclass(frozen=True)
class SpinStrings:
    """The chain, and the pattern of spins that each basis state stands for."""

    chain: Lattice
    basis: np.ndarray

    @cached_property
    def bits(self) -> np.ndarray:
        return 1 << np.arange(self.chain.sites)[::-1]

    def placements(self, offsets: tuple[int, ...]) -> np.ndarray:
        """The sites of each translated copy of these offsets."""
        return self.chain.placements([tuple((offset, 0) for offset in offsets)])


@dataclass(frozen=True)
class Distribution:
    """Normalised probabilities, with the correlations that several terms share."""

    p: np.ndarray
    strings: SpinStrings | None

    @cached_property
    def spins(self) -> np.ndarray:
        assert self.strings
        return expectations(self.p, self.strings.basis, self.strings.bits)

    @cached_property
    def pairs(self) -> np.ndarray:
        """⟨σ_i σ_j⟩, of shape (sample, i, j)."""
        assert self.strings
        bits = self.strings.bits
        first, second = np.triu_indices(len(bits), 1)
        pairs = np.ones((len(self.p), len(bits), len(bits)))
        values = expectations(self.p, self.strings.basis, bits[first] | bits[second])
        pairs[:, first, second] = pairs[:, second, first] = values
        return pairs


def ipr_family() -> list[TermSet]:
    """The moments of the probabilities and their entropies, which compete as one observable."""
    moment = "I_q = Σ p_i^q"
    forms: list[tuple[str, str, str, str, Callable[[np.ndarray], np.ndarray]]] = [
        (
            "I_2",
            "the inverse participation ratio (IPR)",
            "IPR",
            "IPR = Σ p_i²",
            lambda p: np.vecdot(p, p),
        ),
        ("I_3", "the IPR's third moment", "I_3", moment, lambda p: np.vecdot(p * p, p)),
        ("I_4", "the IPR's fourth moment", "I_4", moment, lambda p: np.vecdot(p * p, p * p)),
        (
            "S_1",
            "the Shannon entropy, of the IPR's family",
            "S_1",
            "S_1 = −Σ p_i ln p_i",
            lambda p: entr(p).sum(axis=1),
        ),
        (
            "S_2",
            "the participation entropy, −ln IPR",
            "S_2",
            "S_2 = −ln Σ p_i²",
            lambda p: -np.log(np.vecdot(p, p)),
        ),
        ("I_1/2", "the IPR's moment of order ½", "I_½", moment, lambda p: np.sqrt(p).sum(axis=1)),
        (
            "p_max",
            "the largest probability, of the IPR's family",
            "p_max",
            "",
            lambda p: p.max(axis=1),
        ),
    ]
    latex = {"IPR": r"\mathrm{IPR}", "I_½": "I_{1/2}", "p_max": r"p_\mathrm{max}"}

    def one(index: int) -> TermSet:
        member, words, symbol, meaning, measure = forms[index]
        term = Term(f"ipr:{member}", words, symbol, latex.get(symbol, symbol), meaning)
        return single(term, lambda state: measure(state.p), NAMED + 0.1 if index else FAMILIAR)

    return [one(index) for index in range(len(forms))]


def spin_observables(strings: SpinStrings) -> list[TermSet]:
    """The named observables of a chain of spins."""
    sites = strings.chain.sites
    signs, (first, second) = (-1.0) ** np.arange(sites), strings.chain.bonds().T
    glass = Term(
        "spin_glass_order",
        "the spin-glass order",
        "χ_SG",
        r"\chi_\mathrm{SG}",
        "χ_SG = Σ ⟨σ_i σ_j⟩² / L",
    )
    uniform = Term(
        "magnetization_squared",
        "the squared magnetization",
        "⟨m²⟩",
        r"\langle m^2 \rangle",
        "m = Σ σ_i / L",
        True,
        pattern=np.ones(sites),
    )
    staggered = Term(
        "staggered_magnetization_squared",
        "the squared staggered magnetization",
        "⟨m_s²⟩",
        r"\langle m_s^2 \rangle",
        "m_s = Σ (−1)^i σ_i / L",
        True,
        pattern=signs,
    )
    bond = Term(
        "neighbour_correlation",
        "the neighbour correlation",
        "C₁",
        "C_1",
        "C₁ is the mean of ⟨σ_i σ_(i+1)⟩",
        cluster=((0, 0), (1, 0)),
    )
    signed = Term(
        "magnetization",
        "the magnetization",
        "⟨m⟩",
        r"\langle m \rangle",
        uniform.definition,
        pattern=np.ones(sites),
    )
    imbalance = Term(
        "staggered_magnetization",
        "the staggered magnetization",
        "⟨m_s⟩",
        r"\langle m_s \rangle",
        staggered.definition,
        pattern=signs,
    )
    frozen = Term(
        "edwards_anderson_order",
        "the Edwards-Anderson order",
        "q_EA",
        r"q_\mathrm{EA}",
        "q_EA = Σ ⟨σ_i⟩² / L",
    )
    sets = [
        single(glass, lambda s: (s.pairs**2).sum(axis=(1, 2)) / sites, FAMILIAR),
        single(staggered, lambda s: s.pairs @ signs @ signs / sites**2, FAMILIAR),
        single(bond, lambda s: s.pairs[:, first, second].mean(axis=1), FAMILIAR),
        single(imbalance, lambda s: s.spins @ signs / sites),
        single(frozen, lambda s: (s.spins**2).mean(axis=1)),
    ]
    if np.ptp(np.bitwise_count(strings.basis)):
        sets.insert(1, single(uniform, lambda s: s.pairs.mean(axis=(1, 2)), FAMILIAR))
        sets.append(single(signed, lambda s: s.spins.mean(axis=1)))
    return sets


def principal_component(example: np.ndarray) -> TermSet:
    """States that lie along one curve order alike under any observable; this rival shows it."""
    centred = example / example.sum(axis=1, keepdims=True)
    centred -= centred.mean(axis=0)
    direction = np.linalg.eigh(centred @ centred.T)[1][:, -1] @ centred
    direction /= np.linalg.norm(direction) or 1
    term = Term(
        "principal_component",
        "the inputs' leading principal component",
        "v·p",
        r"v \cdot p",
        "v is the direction in which the dataset's probabilities vary most",
    )
    return single(term, lambda state: state.p @ direction, ORIENTED + 1)


def _listed(
    terms: list[Term], cost: float, measure: Callable[[Distribution], np.ndarray]
) -> list[TermSet]:
    if not terms:
        return []
    return [TermSet(np.full(len(terms), cost), lambda s, k: measure(s)[:, k], terms.__getitem__)]


def _string_term(groups: Sequence[tuple[int, ...]], averaged: bool) -> Term:
    def index(site: int) -> str:
        return f"i+{site}".removesuffix("+0") if averaged else str(site)

    text = "".join(f"⟨{' '.join(f'σ[{index(k)}]' for k in group)}⟩" for group in groups)
    latex = "".join(
        r"\langle " + " ".join(rf"\sigma_{{{index(k)}}}" for k in group) + r" \rangle"
        for group in groups
    )
    sites = sorted({site for group in groups for site in group})
    local = len(sites) == 1 and not averaged
    return Term(
        f"{'site' if local else 'correlation'} {text}",
        f"the {'mean of' if averaged else 'single site' if local else 'single correlation'} {text}",
        f"mean {text}" if averaged else text,
        rf"\overline{{{latex}}}" if averaged else latex,
        "a mean runs over the sites i" if averaged else "",
        is_local=local,
        cluster=tuple((site, 0) for site in sites),
    )


def spin_products(chain: Lattice, basis: np.ndarray, order: int, reach: int) -> list[TermSet]:
    """Correlations at every distance, their products, longer strings, single sites and pairs."""
    strings, sites = SpinStrings(chain, basis), chain.sites
    distances = [(0, d) for d in range(1, sites // 2 + 1 if chain.periodic[0] else sites)]
    window = list(combinations(range(min(reach, sites)), 2))
    crossed = [[a, b] for a, b in combinations(window, 2) if a[0] == 0] * (order >= 4)
    groupings = [*([pair] for pair in distances), *([pair, pair] for pair in distances), *crossed]
    places = []
    for groups in groupings:
        offsets = sorted({site for group in groups for site in group})
        copies = strings.placements(tuple(offsets))
        places.append([copies[:, np.searchsorted(offsets, group)].T for group in groups])

    def of_pairs(state: Distribution) -> np.ndarray:
        means = (
            np.prod([state.pairs[:, i, j] for i, j in each], axis=0).mean(axis=1) for each in places
        )
        return np.column_stack(list(means))

    longer = [
        (0, *rest)
        for size in range(2, order)
        for rest in combinations(range(1, min(reach, sites)), size)
    ]
    masks = [strings.bits[strings.placements(offsets)].sum(axis=1) for offsets in longer]

    def of_strings(state: Distribution) -> np.ndarray:
        values = expectations(state.p, basis, np.concatenate(masks))
        counts = np.array([len(each) for each in masks])
        return np.add.reduceat(values, np.cumsum(counts) - counts, axis=1) / counts

    pairs = list(combinations(range(sites), 2))
    first, second = np.triu_indices(sites, 1)
    return [
        *_listed([_string_term(groups, True) for groups in groupings], UNNAMED + 0.1, of_pairs),
        *_listed([_string_term([each], True) for each in longer], UNNAMED + 0.4, of_strings),
        *_listed([_string_term([(k,)], False) for k in range(sites)], UNNAMED, lambda s: s.spins),
        *_listed(
            [_string_term([each], False) for each in pairs],
            ORIENTED,
            lambda s: s.pairs[:, first, second],
        ),
        *_listed(
            [_string_term([each, each], False) for each in pairs],
            ORIENTED + 0.2,
            lambda s: s.pairs[:, first, second] ** 2,
        ),
    ]


def basis_states(basis: np.ndarray, example: np.ndarray, mirrored: bool) -> list[TermSet]:
    """The probabilities of single basis states: those that vary most."""
    spread = example.std(axis=0)[: len(basis) // (1 + mirrored)]
    chosen = np.sort(np.argsort(-spread, kind="stable")[:_MAX_BASIS_STATES])
    terms = [
        Term(
            f"probability[{b}]",
            f"the probability of the single basis state {b}",
            f"p[{b}]",
            f"p_{{{b}}}",
        )
        for b in basis[chosen].tolist()
    ]
    return _listed(terms, ORIENTED, lambda state: state.p[:, chosen])
