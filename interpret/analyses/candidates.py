"""The observables that a model's output is compared with."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import entr

from phaselens.interpret.analyses.weights.discovery import momentum_name
from phaselens.interpret.models.features import UniformScaler
from phaselens.interpret.split import Samples
from phaselens.physics import snapshots
from phaselens.physics.bosons.frames import estimate_winding
from phaselens.physics.bosons.lattice import LATTICES
from phaselens.physics.dataset import batches
from phaselens.physics.spins import observables

# A column named "family:member" is one of several forms of the same observable.
Measure = Callable[[np.ndarray], dict[str, np.ndarray]]
_NOT_PHYSICS = {
    "residual",
    "degenerate",
    "participation_entropy",
    "operators",
    "thinning",
    "thermalised",
    "phase",
    "group",
}
_WORDS = {
    "ipr": "the inverse participation ratio (IPR)",
    "spin_glass_order": "the spin-glass order",
    "magnetization_squared": "the squared magnetization",
    "staggered_magnetization_squared": "the squared staggered magnetization",
    "winding_squared": "the squared winding number",
    "principal_component": "the inputs' leading principal component",
}


def in_words(name: str) -> str:
    """A candidate's name as it reads in a sentence."""
    return _WORDS.get(name, f"the {name.replace('_', ' ')}")


def candidate_table(
    samples: Samples, rows: np.ndarray, train: np.ndarray, own: Mapping[str, Any] | None
) -> pd.DataFrame:
    """The value of every candidate on ``rows``. Any choice among them is made on ``train``.

    The candidates are the built-in ones for this kind of data, the dataset's per-sample
    variables, and ``own``: arrays, names of variables, or functions of one sample.
    """
    measure = {"probability": _of_states, "configuration": _of_snapshots, "frames": _of_frames}
    samples = replace(samples, amplitudes=False)
    built_in = measure[samples.kind](samples, samples.flat(train[:: -(-len(train) // 200)]))
    own = dict(own or {})
    functions = {name: value for name, value in own.items() if callable(value)}
    parts = []
    for block in batches(samples.inputs, rows):
        block = block.astype(float)
        columns = built_in(block) | {name: _apply(name, f, block) for name, f in functions.items()}
        parts.append(pd.DataFrame(columns))
    table = pd.concat(parts).set_axis(rows)

    dataset = samples.dataset
    skipped = _NOT_PHYSICS | ({"ipr", "energy"} if samples.kind == "probability" else set())
    for name, values in dataset.data_vars.items():
        if (
            values.dims == ("sample",)
            and values.dtype.kind in "biuf"
            and name not in skipped
            and name not in table
        ):
            column = values.to_numpy()[rows].astype(float)
            if np.isfinite(column).all():
                table[str(name)] = column
    for name, value in own.items():
        if name not in functions:
            if isinstance(value, str) and value not in dataset:
                raise ValueError(f"The dataset has no variable {value!r} to use as a candidate.")
            table[name] = _checked(
                name, dataset[value] if isinstance(value, str) else value, len(samples.label)
            )[rows]
    # A conserved quantity varies only by rounding, in which a monotone fit would still find order.
    varies = np.ptp(table.to_numpy(), axis=0) > 1e-9 * table.abs().max()
    return table.loc[:, varies]


def _apply(name: str, function: Callable[[np.ndarray], float], block: np.ndarray) -> np.ndarray:
    try:
        values = [function(sample) for sample in block]
    except Exception as error:
        raise ValueError(
            f"The candidate {name!r} failed on a sample of shape {block.shape[1:]}: {error}"
        ) from error
    return _checked(name, values, len(block))


def _checked(name: str, values: Any, size: int) -> np.ndarray:
    column = np.asarray(values, dtype=float)
    if column.shape != (size,) or not np.isfinite(column).all():
        raise ValueError(
            f"The candidate {name!r} must give one finite number per sample; it gave shape"
            f" {column.shape} for {size} samples."
        )
    return column


def _of_states(samples: Samples, example: np.ndarray) -> Measure:
    sites = samples.dataset.attrs.get("sites")
    basis = samples.variable["basis"].to_numpy() if sites else None
    example = example / example.sum(axis=1, keepdims=True)
    centred = example[:: -(-len(example) // 500)] - example.mean(axis=0)
    direction = np.linalg.eigh(centred @ centred.T)[1][:, -1] @ centred

    def measure(block: np.ndarray) -> dict[str, np.ndarray]:
        p = block / block.sum(axis=1, keepdims=True)
        squares = p * p
        columns = {
            "ipr:I_2": squares.sum(axis=1),
            "ipr:I_3": np.vecdot(squares, p),
            "ipr:I_4": np.vecdot(squares, squares),
            "ipr:S_1": entr(p.clip(min=0)).sum(axis=1),
        }
        if sites and basis is not None:
            pairs = observables.pair_correlations(p, basis, sites)
            first, second = np.triu_indices(sites, 1)
            columns |= {
                "spin_glass_order": observables.spin_glass_from_pairs(pairs, sites),
                "magnetization_squared": (sites + 2 * pairs.sum(axis=1)) / sites**2,
                "staggered_magnetization_squared": (
                    (sites + 2 * pairs @ (-1.0) ** (second - first)) / sites**2
                ),
                "neighbour_correlation": pairs[:, second - first == 1].mean(axis=1),
            }
            if np.ptp(np.bitwise_count(basis)) == 0:
                del columns["magnetization_squared"]
        # States that lie along one curve order alike under any observable; this rival shows it.
        return columns | {"principal_component": p @ direction}

    return measure


def _of_snapshots(samples: Samples, example: np.ndarray) -> Measure:
    shape = snapshots.lattice_shape(samples.variable)
    extent, scaler = shape[:-1], UniformScaler().fit(example)
    occupations = not scaler.two_valued_ and example.min() >= 0
    periodic = samples.dataset.attrs.get("boundary", "periodic") == "periodic"

    def as_spins(rows: np.ndarray) -> np.ndarray:
        return scaler.transform(rows.reshape(len(rows), -1)).reshape(-1, *shape)

    # The strongest peak, chosen without the labels, at any momentum but 0 and (π, π, ...).
    steps = snapshots.momenta(extent)
    elsewhere = steps.any(axis=1) & np.any(2 * steps != extent, axis=1)
    peak = (snapshots.structure_factors(as_spins(example)).std(axis=0) * elsewhere).argmax()

    def measure(block: np.ndarray) -> dict[str, np.ndarray]:
        spins, columns = as_spins(block), {}
        for name, staggered in (("magnetization", False), ("staggered_magnetization", True)):
            mean = snapshots.magnetization(spins, staggered).round(12)
            if occupations and not staggered:
                columns["density"] = mean[:, 0]
                continue
            columns[f"{name}_squared"] = (mean**2).sum(axis=1)
            for component in range(shape[-1]):
                columns[name if shape[-1] == 1 else f"{name}:component {component}"] = mean[
                    :, component
                ]
        columns["neighbour_correlation"] = snapshots.neighbour_correlation(spins, periodic=periodic)
        if min(extent) > 2:
            columns["second_neighbour_correlation"] = snapshots.neighbour_correlation(
                spins, second=True, periodic=periodic
            )
        if elsewhere.any():
            columns[f"structure_factor:S({momentum_name(steps[peak], extent)})"] = (
                snapshots.structure_factors(spins)[:, peak].round(14)
            )
        if shape[-1] > 1:
            columns["nematic_order"] = snapshots.nematic_order(spins)
        elif not scaler.two_valued_:
            columns["site_variance"] = spins.reshape(len(spins), -1).var(axis=1)
        return columns

    return measure


def _of_frames(samples: Samples, example: np.ndarray) -> Measure:
    """Our own samples come with exact observables; for others, estimate them from the frames."""
    if "kinetic_energy" in samples.dataset:
        return lambda block: {"density": block[:, 0].mean(axis=(1, 2))}
    frames = example.reshape(-1, *samples.inputs.shape[1:])
    peak = 1 + snapshots.structure_factors(frames[:, 0, ..., None])[:, 1:].std(axis=0).argmax()
    # Pairing up hundreds of bosons in every difference would take longer than the training.
    few_hops = np.abs(frames[:, 1:]).sum(axis=(2, 3)).mean() < 100
    conserved = not frames[:, 1:].sum(axis=(2, 3)).any()
    winds = few_hops and conserved and samples.dataset.attrs.get("boundary") != "open"
    lattice = "triangular" if samples.dataset.attrs.get("lattice") == "triangular" else "square"

    def measure(block: np.ndarray) -> dict[str, np.ndarray]:
        return {
            "density": block[:, 0].mean(axis=(1, 2)),
            "structure_factor": snapshots.structure_factors(block[:, 0, ..., None])[:, peak],
            "kinetic_energy": -np.abs(block[:, 1:]).mean(axis=(1, 2, 3)),
        } | (
            {"winding_squared": LATTICES[lattice].squared_length(estimate_winding(block, lattice))}
            if winds
            else {}
        )

    return measure
