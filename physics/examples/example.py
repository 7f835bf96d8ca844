"""Sample an example, and label it."""

import math
from functools import cache
from itertools import product
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from phaselens.physics.checks import finite_number, require_memory, whole_number
from phaselens.physics.dataset import build_dataset
from phaselens.physics.examples.gauge import sample_links
from phaselens.physics.examples.sampler import sample_chain
from phaselens.physics.examples.systems import EXAMPLES, Parameters, System
from phaselens.physics.lattice import Lattice
from phaselens.physics.reading.snapshots import snapshot_variables

_ANGLES = 4096  # an XY spin points in one of so many directions
_GAP = 0.15  # the windows start this far from the transition
# Default temperatures, in units of the transition's or of the system's scale.
_NEAR = (0.7, 0.775, 0.85, 0.9, 0.95, 1.0, 1.05, 1.1, 1.15, 1.25, 1.35)
_WIDE = (0.4, 0.5, 0.6, 0.85, 1.0, 1.2, 1.5, 2.0, 2.5, 3.0)
_COLD, _HOT = 0.6, 2.0
_PILOT_SIZE = 18


def example(
    name: str,
    *,
    size: int | None = None,
    temperatures: ArrayLike | None = None,
    samples: int = 200,
    chains: int = 4,
    thinning: int = 2,
    labelled: bool = True,
    seed: int = 0,
    **parameters: ArrayLike,
) -> xr.Dataset:
    """Snapshots of a classical model whose answer is known, on a periodic lattice.

    Each has the parameter ``T``. The phases are "ordered" up to 15% below the transition and
    "disordered" from 15% above it, and the samples between have no label. Without a transition
    they are "cold" and "hot". The attribute ``critical_temperature`` is exact where it is known,
    and otherwise the peak of the susceptibility at L = 18.

    Parameters
    ----------
    name
        "ising" (with ``field=0``), "honeycomb", "triangular" (``field=3``), "j1j2" (``j2=1``),
        "potts" (``q=3``), "xy", "gauge", "chain" (``field=0``) or "paramagnet" (``field=1``).
    size
        The number of cells along each side: by default 12, and 64 for the chain.
    samples, chains, thinning
        The snapshots at each temperature, the independent chains that share them, which are the
        groups, and the Monte Carlo steps from one snapshot to the next. Near a first-order
        transition a chain is slow, and needs a ``thinning`` of ten or more.
    labelled
        With False no sample has a phase.
    parameters
        A list for ``field`` or ``j2`` makes a grid, with that name as a second parameter.

    Examples
    --------
    >>> data = example("potts", q=4, size=6, temperatures=[0.5, 0.9, 2], samples=8)
    >>> data.configuration.shape, data.phase.values[::8].tolist()
    ((24, 6, 6), ['ordered', '', 'disordered'])
    """
    if name not in EXAMPLES:
        raise ValueError(f"The example must be one of {', '.join(EXAMPLES)}, not {name!r}.")
    system = EXAMPLES[name]
    size = whole_number("size", system.size if size is None else size, 3)
    if size % system.period:
        raise ValueError(
            f"size={size} cannot hold the order of {system.description}, which needs a multiple "
            f"of {system.period}. Try size={size + -size % system.period}."
        )
    chains = min(whole_number("chains", chains, 1), whole_number("samples", samples, 1))
    whole_number("thinning", thinning, 1), whole_number("seed", seed, 0)
    axes = _parameter_axes(name, parameters)
    models = [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]
    if temperatures is None:
        middle = models[len(models) // 2]
        critical = _transition(name, **middle)
        factors = _NEAR if critical else (0.2, 5.0) if system.site_type == "link" else _WIDE
        temperatures = np.round(np.multiply(factors, critical or system.scale), 4)
    levels = _numbers("temperatures", temperatures, positive=True)
    lattice = Lattice.named(system.lattice, size)
    count = len(models) * len(levels) * samples
    require_memory(
        8 * count * lattice.sites, f"Sampling {count:,} snapshots", "Lower size or samples."
    )

    blocks, rows = [], []
    for model, temperature, chain in product(models, levels, range(chains)):
        key = np.array([temperature, *model.values()], float).view(np.uint64).tolist()
        rng = np.random.default_rng([seed, size, chain, *key])
        length = samples // chains + (chain < samples % chains)
        blocks.append(_snapshots(system, lattice, model, temperature, length, thinning, rng))
        phase = _phase(temperature, _transition(name, **model), system) if labelled else ""
        rows.append({"phase": phase, "T": temperature} | model)
    group = np.repeat(np.arange(len(blocks)), list(map(len, blocks)))
    columns = {key: np.array([row[key] for row in rows])[group] for key in rows[0]}
    varying = ["T", *(key for key, values in axes.items() if len(values) > 1)]
    attrs: dict[str, Any] = {"model": "example", "example": name, "notes": [], "seed": seed}
    attrs |= {"grouped_by": "Markov chain"}
    attrs |= {key: values[0] for key, values in axes.items() if key not in varying}
    if labelled and len(models) == 1 and (critical := _transition(name, **models[0])):
        attrs["critical_temperature"] = critical
    variables, layout = snapshot_variables(
        np.concatenate(blocks), lattice, attrs, site_type=system.site_type
    )
    variables |= {"group": group} | {key: columns[key] for key in ("phase", *varying)}
    return build_dataset(variables, attrs, parameters=varying, **layout)


def _numbers(name: str, values: ArrayLike, positive: bool = False) -> list[float]:
    found = [finite_number(name, value, positive=positive) for value in np.ravel(values).tolist()]
    if not found or len(set(found)) < len(found):
        raise ValueError(f"{name} must be one or more different numbers, not {values!r}.")
    return found


def _parameter_axes(name: str, given: dict[str, Any]) -> dict[str, list[float]]:
    defaults = EXAMPLES[name].parameters
    if unknown := set(given) - set(defaults):
        raise ValueError(
            f"The example {name!r} has no parameter {min(unknown)!r}. It has "
            f"{', '.join(defaults) or 'none'}."
        )
    return {
        key: [whole_number(key, value, 2, 64)] if key == "q" else _numbers(key, value)
        for key, value in {**defaults, **given}.items()
    }


def _phase(temperature: float, critical: float | None, system: System) -> str:
    if critical is None:
        names, low, high = ("cold", "hot"), _COLD * system.scale, _HOT * system.scale
    else:
        names, low, high = ("ordered", "disordered"), (1 - _GAP) * critical, (1 + _GAP) * critical
    # The default temperatures are rounded, and those on a window's edge belong to it.
    return names[0] if temperature < low + 1e-4 else names[1] if temperature > high - 1e-4 else ""


def _snapshots(
    system: System,
    lattice: Lattice,
    model: Parameters,
    temperature: float,
    samples: int,
    thinning: int,
    rng: np.random.Generator,
) -> np.ndarray:
    if system.site_type == "link":
        return sample_links(lattice.length, temperature, samples, rng)
    states = int(model.get("q", _ANGLES if system.site_type == "angle" else 2))
    angles = 2 * np.pi * np.arange(states) / states
    shells, orders = _bonds_and_symmetries(lattice, len(system.couplings(model)))
    spins = sample_chain(
        system.ground(lattice.points, model),
        np.vstack(shells),
        np.repeat(system.couplings(model), list(map(len, shells))) / temperature,
        -1.0 * (angles == 0) if system.site_type == "potts" else -np.cos(angles),
        -model.get("field", 0) * np.cos(angles) / temperature,
        samples,
        thinning,
        rng,
        system.sweeps,
    )
    # A cold chain never leaves its stripes' direction or its sublattice, so move it by symmetry.
    for choices in orders:
        spins = np.take_along_axis(spins, rng.choice(choices, samples), axis=1)
    values: dict[str, np.ndarray] = {
        "ising": np.array([1, -1], np.int8),
        "angle": angles.astype(np.float32),
    }
    return values.get(system.site_type, np.arange(states).astype(np.int8))[spins].reshape(
        samples, *lattice.shape
    )


@cache
def _bonds_and_symmetries(
    lattice: Lattice, shells: int
) -> tuple[list[np.ndarray], list[np.ndarray]]:
    steps = [[step] + [0] * (lattice.dimensions - 1) for step in range(6)]
    return (
        [lattice.bonds(shell + 1) for shell in range(shells)],
        [np.array([lattice.translation(step) for step in steps]), np.array(lattice.symmetries)],
    )


@cache
def _transition(name: str, **model: float) -> float | None:
    """The critical temperature, or else the peak of the susceptibility on a small lattice."""
    system = EXAMPLES[name]
    known = system.transition(model)
    if known is None or not math.isnan(known):
        return known
    lattice, rng = Lattice.named(system.lattice, _PILOT_SIZE), np.random.default_rng(0)
    ground = 1 - 2 * system.ground(lattice.points, model).reshape(lattice.shape)
    waves = np.abs(np.fft.fft2(ground - ground.mean() * (ground.std() > 0))) > 1e-6

    def susceptibility(temperature: float, samples: int) -> float:
        spins = _snapshots(system, lattice, model, temperature, samples, 1, rng)
        order = np.linalg.norm(np.fft.fft2(spins)[:, waves | waves.T], axis=1)
        return float(order.var() / temperature)

    scale = max(np.abs(system.couplings(model)))
    peak = max(scale * np.geomspace(0.2, 5, 24), key=lambda each: susceptibility(each, 30))
    levels = peak * np.linspace(0.85, 1.15, 11)
    heights = np.array([susceptibility(each, 250) for each in levels])
    return round(float(np.average(levels, weights=(heights - 0.6 * heights.max()).clip(0))), 3)
