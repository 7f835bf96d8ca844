"""Classical configurations, or shots, of any site type on any lattice."""

import json
from collections.abc import Callable
from dataclasses import asdict, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import xarray as xr

from phaselens.physics.dataset import batches, model_input, parameter_names
from phaselens.physics.inputs.base import InputKind, Move, Perturbation, WeightLayout, some_samples
from phaselens.physics.inputs.drawings import on_lattice, term_on_lattice
from phaselens.physics.inputs.snapshot_moves import SnapshotMoves
from phaselens.physics.lattice import NAMED, Lattice
from phaselens.physics.lattice.named import HYPERCUBIC
from phaselens.physics.sites import SITE_TYPES, SiteType, site_type_of
from phaselens.physics.sites.recognition import levels_of
from phaselens.physics.terms import orders, planar, products, two_point
from phaselens.physics.terms.dictionary import Term, TermSet


def links_of(lattice: Lattice) -> Lattice:
    """The lattice of the midpoints of the links along a1, a2, ..."""
    if lattice.name not in ("square", "cubic"):
        raise ValueError(f"Links need the square or the cubic lattice, not {lattice.describe()}.")
    return replace(lattice, cell=np.array(lattice.vectors) / 2, name=f"{lattice.name} link")


def lattice_of(dataset: xr.Dataset) -> Lattice:
    """The lattice that the attributes ``lattice`` or ``geometry``, and ``boundary``, describe."""
    variable, attrs = model_input(dataset), dataset.attrs
    if "component" in variable.dims[1:-1]:
        raise ValueError("The dimension 'component' must come last in the configuration.")
    shape = variable.shape[1 : -1 if variable.dims[-1] == "component" else None]
    words = [word.strip() for word in str(attrs.get("boundary", "periodic")).lower().split(",")]
    if not set(words) <= {"open", "periodic"}:
        raise ValueError(f"The boundary must be open or periodic, not {attrs['boundary']!r}.")
    periodic = [word == "periodic" for word in words] if len(words) > 1 else words != ["open"]
    on_links = attrs.get("site_type") in SITE_TYPES and SITE_TYPES[attrs["site_type"]].on_links
    if "geometry" in attrs:
        lattice = Lattice.from_json(attrs["geometry"])
        lattice = lattice if lattice.places else replace(lattice, periodic=periodic)
    else:
        name = attrs.get("lattice")
        name = name if name in NAMED else HYPERCUBIC.get(len(shape) - on_links, "cubic")
        lattice = Lattice.named(name, (*shape, 1, 1)[: len(NAMED[name].vectors)][::-1], periodic)
    lattice = links_of(lattice) if on_links else lattice
    if lattice.shape != shape:
        raise ValueError(
            f"On {lattice.describe()} a sample has the shape {lattice.shape}, not {shape}."
            " Build the dataset with make_dataset."
        )
    return lattice


def _with_every_level(values: np.ndarray, levels: list[float] | None) -> np.ndarray:
    """A part of a dataset may lack a colour or a spin direction, and still has the whole's type."""
    found = None if levels is None else levels_of(values)
    if found is None or not set(found.tolist()) < set(levels or ()):
        return values
    return np.append(values, np.asarray(levels)).reshape(1, -1, 1)


class Snapshots(InputKind):
    """Values of one ``site_type`` on a ``lattice``. If ``conserved``, all have the same sum."""

    name = "snapshots"
    max_training_samples = 6000
    lattice: Lattice

    def __init__(self, lattice: Lattice, site_type: SiteType, conserved: bool = False) -> None:
        if lattice.sites < 2:
            raise ValueError("A snapshot needs at least two sites.")
        self.lattice, self.site_type, self.legend = lattice, site_type, site_type.legend
        self.conserved = conserved

    @classmethod
    def of(cls, dataset: xr.Dataset) -> Self:
        variable, lattice = model_input(dataset), lattice_of(dataset)
        whole = isinstance(variable.data, np.ndarray)
        values = variable.data if whole else some_samples(variable, 2**25)
        values = values.reshape(len(values), lattice.sites, -1)
        site_type = site_type_of(
            _with_every_level(values, dataset.attrs.get("levels")), dataset.attrs.get("site_type")
        )
        sums = values[:: 1 + values.size // 2**22].sum(axis=(1, 2), dtype=float)
        conserved = site_type.components == 1 and len(sums) >= 8 and not np.ptp(sums)
        return cls(site_type.arranged(lattice, values), site_type, conserved)

    @classmethod
    def from_json(cls, text: str) -> Self:
        """The kind that :meth:`to_json` wrote."""
        lattice, name, settings = json.loads(text)
        return cls(Lattice.from_json(lattice), SITE_TYPES[name](**settings))

    def to_json(self) -> str:
        """The lattice and the site type as text, to store with a model."""
        return json.dumps([self.lattice.to_json(), self.site_type.name, asdict(self.site_type)])

    def describe(self) -> str:
        lattice = self.lattice.describe().replace(" link", "")
        return f"snapshots of the site type {self.site_type.name}, on {lattice}"

    def by_site(self, samples: Any) -> np.ndarray:
        """Raw samples, flat or not, in the shape (sample, site, component)."""
        array = np.asarray(samples)
        return array.reshape(len(array), self.lattice.sites, -1)

    def field(self, samples: Any) -> np.ndarray:
        """The site type's encoding, of shape (sample, site, component). See ``Lattice.on_grid``."""
        return np.ascontiguousarray(self.site_type.encode(self.by_site(samples)))

    def prepare(self, samples: np.ndarray) -> np.ndarray:
        return self.field(samples)

    def named_terms(self) -> list[TermSet]:
        return self.site_type.named_terms(self.lattice)

    def further_terms(self, order: int, reach: int | None) -> list[TermSet]:
        lattice, site_type = self.lattice, self.site_type
        sites = orders.single_sites(lattice, site_type.components)
        if not lattice.is_crystal:
            return [*two_point.further_shells(lattice), sites]
        reach = reach or products.default_reach(lattice, site_type.components)

        def products_of(factors: Callable[[np.ndarray], np.ndarray], letter: str) -> list[TermSet]:
            def of_factors(terms: TermSet) -> TermSet:
                return replace(terms, measure=lambda s, k: terms.measure(factors(s), k))

            return [
                of_factors(terms)
                for groupings in site_type.groupings(order)
                for terms in products.products(lattice, groupings, reach, site_type.bracket, letter)
            ]

        several = products_of(site_type.factors, "s")
        if site_type.is_empty_or_full:
            # A product of four occupations is a sum of fifteen products of spins.
            of_numbers = products_of(lambda s: (s + 1) / 2, "n")
            several += [replace(each, costs=each.costs + 0.3, degree=None) for each in of_numbers]
        return [
            two_point.structure_factors(lattice),
            two_point.correlations(lattice),
            *several,
            sites,
        ]

    @cached_property
    def _moves(self) -> SnapshotMoves:
        return SnapshotMoves(self.lattice, self.site_type, self.conserved)

    @property
    def perturbations(self) -> dict[str, Perturbation]:
        return self._moves.perturbations()

    @property
    def unrelated(self) -> dict[str, Move]:
        return self._moves.unrelated()

    @property
    def symmetries(self) -> dict[str, Move]:
        return self._moves.symmetries()

    @property
    def weight_layout(self) -> WeightLayout | None:
        affine, lattice = self.site_type.affine, self.lattice
        if affine is None or lattice.name not in HYPERCUBIC.values():
            return None
        return (*lattice.shape, self.site_type.components), affine

    def picture(self, sample: np.ndarray) -> xr.DataArray:
        shades = self.site_type.shade(self.by_site(sample[None]))[0]
        return on_lattice(self.lattice, shades, self.site_type.colours, self.site_type.on_links)

    def drawing(self, term: Term) -> xr.DataArray | None:
        return term_on_lattice(self.lattice, term, self.site_type.on_links)

    def with_parameters(self, dataset: xr.Dataset) -> dict[str, np.ndarray]:
        planar_spins = self.site_type.rotates and self.site_type.components == 2
        if not planar_spins or not self.lattice.is_crystal or "T" not in parameter_names(dataset):
            return {}
        blocks = batches(model_input(dataset).data)
        parts = np.hstack([planar.twist_response(self.field(b), self.lattice) for b in blocks])
        temperature = dataset["T"].to_numpy()
        return {
            "helicity_modulus": parts[0] - parts[1] / np.where(temperature, temperature, np.inf)
        }
