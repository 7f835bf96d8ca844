"""Quantum states, as the probabilities of basis states."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import xarray as xr

from phaselens.physics.dataset import model_input
from phaselens.physics.inputs.base import InputKind, Move, Perturbation, some_samples, swap_some
from phaselens.physics.lattice import Lattice
from phaselens.physics.terms import quantum
from phaselens.physics.terms.dictionary import TermSet

Generator = np.random.Generator


@dataclass
class States(InputKind):
    """Probabilities or, for a model that was fitted on them, real ``amplitudes``.

    ``example`` holds some states, which show the sector: the basis states that are ever used, and
    whether a pattern always has the probability of its mirror image.
    """

    basis: np.ndarray
    example: np.ndarray
    lattice: Lattice | None = None
    amplitudes: bool = False
    name = "states"
    max_training_samples = 20_000
    not_observables = frozenset({"residual", "degenerate", "participation_entropy", "energy"})
    legend = "p_i is the probability of basis state i, and σ = ±1 is the spin along z"

    @classmethod
    def of(cls, dataset: xr.Dataset) -> Self:
        variable, sites = model_input(dataset), dataset.attrs.get("sites")
        periodic = dataset.attrs.get("boundary") == "periodic"
        chain = Lattice.named("chain", int(sites), periodic) if sites and sites > 1 else None
        example = some_samples(variable, min(2**22, 400 * variable.shape[1])).astype(float)
        return cls(variable[variable.dims[1]].to_numpy(), example, chain)

    def describe(self) -> str:
        spins = f"{self.lattice.sites} spins in " if self.lattice else ""
        return f"states of {spins}{len(self.basis):,} basis states"

    def _probabilities(self, samples: np.ndarray) -> np.ndarray:
        rows = samples.astype(float)
        return rows**2 if self.amplitudes else rows.clip(min=0)

    def prepare(self, samples: np.ndarray) -> quantum.Distribution:
        rows = self._probabilities(samples.reshape(len(samples), -1))
        return quantum.Distribution(rows / rows.sum(axis=1, keepdims=True), self._strings)

    @cached_property
    def _strings(self) -> quantum.SpinStrings | None:
        return quantum.SpinStrings(self.lattice, self.basis) if self.lattice else None

    def named_terms(self) -> list[TermSet]:
        spins = quantum.spin_observables(self._strings) if self._strings else []
        return [*quantum.ipr_family(), *spins, quantum.principal_component(self.example)]

    def further_terms(self, order: int, reach: int | None) -> list[TermSet]:
        spins = (
            quantum.spin_products(self.lattice, self.basis, order, reach or 5)
            if self.lattice
            else []
        )
        return [*spins, *quantum.basis_states(self.basis, self.example, self._is_mirrored)]

    @cached_property
    def _is_mirrored(self) -> bool:
        slack = 1e-9 * self.example.max()
        return len(self.basis) % 2 == 0 and np.allclose(
            self.example, self.example[:, ::-1], 1e-5, slack
        )

    @cached_property
    def _free(self) -> np.ndarray:
        """The basis states that a perturbation may change; the rest are empty or follow them."""
        used = self.example.any(axis=0)
        # Sparse states leave most of the basis empty by chance, and not by a symmetry.
        used |= np.count_nonzero(self.example) < 0.5 * len(self.example) * used.sum()
        return np.flatnonzero(used[: len(used) // (1 + self._is_mirrored)])

    def _valid(self, move: Perturbation) -> Perturbation:
        def apply(
            samples: np.ndarray, others: np.ndarray, strength: np.ndarray, rng: Generator
        ) -> np.ndarray:
            own, rest = (self._probabilities(each) for each in (samples, others))
            free = move(own[:, self._free], rest[:, self._free], strength, rng)
            new = np.zeros_like(own)
            new[:, self._free] = free
            new += new[:, ::-1] * self._is_mirrored
            lost = ~new.any(axis=1)
            new[lost] = own[lost]
            new *= (own.sum(axis=1) / new.sum(axis=1))[:, None]
            return np.copysign(np.sqrt(new), samples) if self.amplitudes else new

        return apply

    @property
    def perturbations(self) -> dict[str, Perturbation]:
        def powered(
            p: np.ndarray, _: np.ndarray, strength: np.ndarray, rng: Generator
        ) -> np.ndarray:
            exponent = 1.5 ** (strength * rng.choice([-1, 1], len(p)))
            return (p / p.max(axis=1, keepdims=True).clip(1e-300)) ** exponent[:, None]

        moves: dict[str, Perturbation] = {
            "swap basis states": lambda p, _, strength, rng: swap_some(p, strength, rng),
            "raise to a power": powered,
            "mix with another state": lambda p, q, strength, _: p + strength[:, None] * (q - p),
            "add noise": lambda p, _, strength, rng: (
                p * np.exp(strength[:, None] * rng.standard_normal(p.shape))
            ),
        }
        found = {name: self._valid(move) for name, move in moves.items()}
        return found | ({"rearrange the spins": self._rearranged} if self.lattice else {})

    def _with_patterns(self, samples: np.ndarray, patterns: np.ndarray) -> np.ndarray | None:
        """The samples with basis state i renamed ``patterns[i]``, if that stays in the sector."""
        order = np.argsort(self.basis)
        source = order[np.searchsorted(self.basis, patterns, sorter=order).clip(max=len(order) - 1)]
        used = np.isin(np.arange(len(order)), self._free)
        used |= used[::-1] & self._is_mirrored
        stays = np.array_equal(self.basis[source], patterns) and np.array_equal(used[source], used)
        return samples[:, source] if stays else None

    def _reordered(self, sites: np.ndarray) -> np.ndarray:
        return (self.basis[:, None] >> sites & 1) @ (1 << np.arange(len(sites)))

    def _rearranged(
        self, samples: np.ndarray, _: np.ndarray, strength: np.ndarray, rng: Generator
    ) -> np.ndarray:
        """Put the sites in another order and, where the sector allows it, flip some."""
        assert self.lattice
        result, sites = samples.astype(float), self.lattice.sites
        for start in range(min(len(samples), 16)):
            own, patterns = result[start::16], self._reordered(rng.permutation(sites))
            for choice in (patterns ^ int(rng.integers(2**sites)), patterns):
                if (new := self._with_patterns(own, choice)) is not None:
                    result[start::16] = np.where(strength[start::16, None] > 0.1, new, own)
                    break
        return result

    @property
    def unrelated(self) -> dict[str, Move]:
        def drawn(roughness: float) -> Move:
            # One roughness at a time, or the IPR alone would put the states in order.
            move = self._valid(
                lambda p, _, __, rng: np.exp(roughness * rng.standard_normal(p.shape))
            )
            return lambda samples, rng: move(samples, samples, np.ones(len(samples)), rng)

        return {"smooth random states": drawn(0.7), "rough random states": drawn(2.5)}

    @property
    def symmetries(self) -> dict[str, Move]:
        if not self.lattice:
            return {}
        sites = self.lattice.sites
        renamed = {"reversing the chain": self._reordered(np.arange(sites)[::-1])}
        if not self._is_mirrored:
            renamed["flipping every spin"] = self.basis ^ (2**sites - 1)
        order = np.arange(len(self.basis))[None]
        sources = {name: self._with_patterns(order, new) for name, new in renamed.items()}

        def move(source: np.ndarray) -> Move:
            return lambda samples, _: samples[:, source[0]]

        return {name: move(source) for name, source in sources.items() if source is not None}

    def picture(self, sample: np.ndarray) -> xr.DataArray:
        return xr.DataArray(self.prepare(sample[None]).p[0], dims="basis state", name="probability")
