"""Terms for frames: those of the first slice, and those of the changes in imaginary time."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from phaselens.physics.bosons.frames import estimate_winding
from phaselens.physics.lattice import Lattice
from phaselens.physics.terms import orders, products, two_point
from phaselens.physics.terms.dictionary import FAMILIAR, UNNAMED, Term, TermSet, single


@dataclass(frozen=True)
class WorldLines:
    """Frames of shape (sample, channel, site)."""

    frames: np.ndarray

    @cached_property
    def first(self) -> np.ndarray:
        """The first slice, as a field."""
        return np.ascontiguousarray(self.frames[:, 0, :, None])

    @cached_property
    def slices(self) -> np.ndarray:
        """Every slice, as a field of shape (sample, site, time)."""
        steps = max(self.frames.shape[1] - 1, 1)
        return self.frames[:, :steps].cumsum(axis=1).swapaxes(1, 2)

    @property
    def changes(self) -> np.ndarray:
        return self.frames[:, 1:]


def _of_first_slice(terms: TermSet) -> TermSet:
    return replace(terms, measure=lambda lines, k: terms.measure(lines.first, k))


def _over_time(terms: TermSet) -> TermSet:
    """A quadratic term of one slice, averaged over them all."""
    term = terms.term(0)
    mean = replace(
        term,
        name=f"{term.family}:mean over time",
        words=f"{term.words}, averaged over imaginary time",
        symbol=f"⟨{term.symbol}⟩_τ",
        latex=rf"\langle {term.latex} \rangle_\tau",
    )
    only = np.zeros(1, int)
    return single(
        mean,
        lambda s: terms.measure(s.slices, only)[:, 0] / s.slices.shape[-1],
        terms.costs[0] + 0.2,
    )


def named_terms(lattice: Lattice, channels: int, count_winding: bool) -> list[TermSet]:
    """The density, the solid's order, and what stands for the kinetic energy and the winding."""
    density = Term("density", "the density", "n", "n", "n = Σ s_i / N")
    variance = Term("site_variance", "the variance of the occupations", "Var s", r"\mathrm{Var}\,s")
    spatial = [*orders.neighbour_correlations(lattice)[:1]]
    for terms in orders.sublattice_orders(lattice, 1, orders.Wording("density", "n"))[:1]:
        solid = replace(
            terms.term(0),
            name="structure_factor",
            words="the solid's structure factor",
            symbol="S(Q)",
            latex="S(Q)",
            definition="S(Q) = |Σ s_r exp(i Q·r)|² / N², at the solid's wavevector Q",
        )
        spatial.append(replace(terms, term=[solid].__getitem__, costs=np.array([FAMILIAR])))
    sets = [
        single(density, lambda s: s.first.mean(axis=(1, 2), dtype=float), FAMILIAR),
        *map(_of_first_slice, spatial),
        single(variance, lambda s: s.first.var(axis=(1, 2), dtype=float)),
    ]
    if channels == 1:
        return sets
    hops = Term(
        "kinetic_energy",
        "the kinetic energy, as the count of changes shows it",
        "K",
        "K",
        "K = −⟨|Δ|⟩, over the sites and the differences",
    )
    squares = Term(
        "kinetic_energy:squared changes",
        "the mean squared change",
        "⟨Δ²⟩",
        r"\langle \Delta^2 \rangle",
    )
    wandering = Term(
        "temporal_variance",
        "the variance of the occupations in imaginary time",
        "Var_τ s",
        r"\mathrm{Var}_\tau\,s",
    )
    sets += [
        *map(_over_time, spatial),
        single(hops, lambda s: -np.abs(s.changes).mean(axis=(1, 2), dtype=float), FAMILIAR),
        single(squares, lambda s: (s.changes**2).mean(axis=(1, 2), dtype=float)),
        single(wandering, lambda s: s.slices.var(axis=2).mean(axis=1, dtype=float)),
    ]
    if count_winding:
        term = Term(
            "winding_squared",
            "the squared winding number",
            "W²",
            "W^2",
            "W is estimated from the frames",
        )
        name, vectors = (
            ("square" if lattice.name == "chain" else lattice.name),
            np.array(lattice.vectors),
        )

        def winding(lines: WorldLines) -> np.ndarray:
            frames = lines.frames.reshape(*lines.frames.shape[:2], -1, lattice.extent[0])
            steps = estimate_winding(frames, name)[:, : lattice.dimensions]
            return ((steps @ vectors) ** 2).sum(axis=1)

        sets.append(single(term, winding, FAMILIAR))
    return sets


def further_terms(lattice: Lattice, channels: int, order: int, reach: int | None) -> list[TermSet]:
    """The first slice's two-point functions and products, and the changes in each channel."""
    reach = reach or products.default_reach(lattice, 1)
    several = [
        each
        for size in range(3, order + 1)
        for each in products.products(lattice, ((tuple(range(size)),),), reach, "")
    ]
    first = [two_point.structure_factors(lattice), two_point.correlations(lattice), *several]
    sets = [*map(_of_first_slice, [*first, orders.single_sites(lattice, 1)])]
    if channels == 1:
        return sets

    def by_channel(index: int) -> Term:
        size, k = divmod(index, channels - 1)
        body = f"|Δ_{k + 1}|" if size else f"Δ_{k + 1}"
        return Term(
            f"channel_{'changes' if size else 'mean'}[{k + 1}]",
            f"the mean {'size of the changes' if size else 'value'} in channel {k + 1}",
            f"⟨{body}⟩",
            rf"\langle {body} \rangle".replace(f"Δ_{k + 1}", rf"\Delta_{{{k + 1}}}"),
        )

    def channel_means(lines: WorldLines, columns: np.ndarray) -> np.ndarray:
        return np.hstack([lines.changes.mean(axis=2), np.abs(lines.changes).mean(axis=2)])[
            :, columns
        ]

    def between(shell: int) -> TermSet:
        bonds = lattice.bonds(shell)
        term = Term(
            f"change_correlation(shell {shell})",
            f"the correlation of the changes in shell {shell} of the neighbours",
            f"⟨Δ Δ⟩_{shell}",
            rf"\langle \Delta \Delta \rangle_{shell}",
            cluster=lattice.shells[shell - 1][0],
        )
        return single(
            term,
            lambda s: orders.mean_product(s.changes.swapaxes(1, 2), bonds) / (channels - 1),
            UNNAMED,
        )

    lagged = Term(
        "change_correlation(time)",
        "the correlation of successive changes",
        "⟨Δ Δ⟩_τ",
        r"\langle \Delta \Delta \rangle_\tau",
    )
    return [
        *sets,
        *map(between, range(1, min(len(lattice.shells), 3) + 1)),
        single(lagged, lambda s: (s.changes * np.roll(s.changes, 1, 1)).mean(axis=(1, 2)), UNNAMED),
        TermSet(np.full(2 * (channels - 1), UNNAMED + 0.2), channel_means, by_channel),
    ]
