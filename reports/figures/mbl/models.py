"""The first paper's classifiers, and what the figures ask of them.

The paper does not say how it scales the features. Its γ = 400 suits raw probabilities, and its
γ = 2^−(L+6) suits probabilities times 2^L, so each kernel gets those.
"""

from functools import cache
from typing import Any

import numpy as np
import xarray as xr

from phaselens.interpret import DualSVM, Estimate, accuracy, mlp, phase_boundary, phase_probability
from phaselens.physics import batches
from phaselens.reports.figures.comparison import estimates, stacked
from phaselens.reports.figures.mbl.plans import MIDDLE, SCALES
from phaselens.reports.figures.simulations import Simulations

NARROWER = 10**0.5  # one step up in the search over γ
SEEDS = 3  # of the perceptron
_HIDDEN = 200


def main_size(data: Simulations) -> int:
    """The size that the paper studies in detail, or the nearest at this scale."""
    return min(max(SCALES[data.scale]), 12)


def diagram_sizes(data: Simulations) -> list[int]:
    """The three sizes of the phase diagram."""
    return [size for size, effort in SCALES[data.scale].items() if effort.all_energies][-3:]


def polynomial(degree: int, C: float = 1.0) -> DualSVM:
    """The homogeneous kernel (400 x·x')^degree, and the plain x·x' for degree 1."""
    return DualSVM(kernel="poly", degree=degree, gamma=400.0 if degree > 1 else 1.0, C=C)


def rbf(size: int, factor: float = 1.0) -> DualSVM:
    """The RBF kernel, with ``factor`` times the paper's γ."""
    return DualSVM(kernel="rbf", gamma=factor * 2.0 ** (size - 6))


def fit(model: Any, states: xr.Dataset) -> Any:
    """Train on a dataset's probabilities."""
    return model.fit(states["probability"].to_numpy(), states["phase"].to_numpy().astype(str))


@cache
def trained(data: Simulations, size: int, kind: str, setting: float = 1.0, seed: int = 0) -> Any:
    """The "quadratic", "rbf" or "mlp" model on the whole training set.

    ``setting`` is the factor on RBF's γ, or the scale of the perceptron's starting weights.
    """
    builders = {
        "quadratic": lambda: polynomial(2),
        "rbf": lambda: rbf(size, setting),
        "mlp": lambda: mlp(_HIDDEN, seed, weight_scale=setting),
    }
    return fit(builders[kind](), data[f"ising-{size}-train"])


def _searched(data: Simulations, size: int, candidates: dict[float, Any], dim: str) -> xr.Dataset:
    """Each candidate's accuracy on ``validation`` states, and where it ``crosses`` at ε = 59/60."""
    states, scan = data[f"ising-{size}-validation"].compute(), middle_states(data, size).compute()
    curves = {key: thermal_probability(model, scan) for key, model in candidates.items()}
    table = stacked(curves, dim).squeeze("energy_density", drop=True)
    return xr.Dataset(
        {
            "validation": estimates({key: score(m, states) for key, m in candidates.items()}, dim),
            "crosses": table["crossing"],
            "crosses_error": table["crossing_error"],
        }
    )


@cache
def gamma_search(data: Simulations) -> xr.Dataset:
    """RBF models at several multiples of the paper's γ."""
    size = main_size(data)
    factors = (1e-3, 1e-2, 0.1, 1 / NARROWER, 1.0, NARROWER)
    svms = {factor: trained(data, size, "rbf", factor) for factor in factors}
    total = sum(data.plans[f"ising-{size}-train"].lengths)
    support = "gamma_factor", [len(svm.support_) / total for svm in svms.values()]
    return _searched(data, size, svms, "gamma_factor").assign(support_by_gamma=support)


@cache
def scale_search(data: Simulations) -> xr.Dataset:
    """Perceptrons with several scales of starting weights, at the middle one of the sizes."""
    size = diagram_sizes(data)[1]
    networks = {
        scale: trained(data, size, "mlp", scale, 0) for scale in (0.1, 1.0, 3.0, 10.0, 30.0)
    }
    return _searched(data, size, networks, "weight_scale").assign(searched_size=size)


def chosen(data: Simulations, size: int, kind: str) -> dict[int, Any]:
    """By seed: "rbf" with the paper's γ, or "mlp" with the best scale on validation states."""
    if kind == "rbf":
        return {0: trained(data, size, kind, 1.0)}
    scale = scale_search(data)["validation"].sel(estimate="value").idxmax().item()
    return {seed: trained(data, size, kind, scale, seed) for seed in range(SEEDS)}


def predict(model: Any, states: xr.Dataset) -> np.ndarray:
    """The phase of each state, from a dataset that may not fit in memory."""
    return np.concatenate([model.predict(block) for block in batches(states["probability"].data)])


def score(model: Any, states: xr.Dataset) -> Estimate:
    """The accuracy, with an interval over realizations."""
    return accuracy(
        predict(model, states) == states["phase"].to_numpy(), states["group"].to_numpy()
    )


def middle_states(data: Simulations, size: int) -> xr.Dataset:
    """The scan at ε = 59/60."""
    scan = data[f"ising-{size}-scan"]
    return scan.isel(sample=np.isclose(scan["energy_density"], MIDDLE))


def thermal_probability(model: Any, states: xr.Dataset) -> xr.Dataset:
    """P(thermal) over disorder and energy density, with its ``crossing`` and ``crossing_error``."""
    parameters = {name: states[name] for name in ("disorder", "energy_density")}
    curves = phase_probability(predict(model, states) == "thermal", parameters, states["group"])
    boundary = phase_boundary(curves, "disorder").rename(value="crossing", error="crossing_error")
    return (
        curves.drop_dims("replica")
        .assign(boundary.drop_vars("status"))
        .assign_attrs(phase="thermal")
    )


def sample_counts(data: Simulations, size: int) -> dict[str, Any]:
    """Attributes that say how much data stands behind a result."""
    train, test = (sum(data.plans[f"ising-{size}-{name}"].lengths) for name in ("train", "test"))
    return {"size": size, "samples": f"L = {size}; {train:,} train, {test:,} test"}
