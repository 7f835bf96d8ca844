"""The first paper's classifiers, and what the figures ask of them.

The paper does not say how it scales the features. Its γ = 400 suits raw probabilities, and its
γ = 2^−(L+6) suits probabilities times 2^L, so each kernel gets those.
"""

from functools import cache
from typing import Any

import numpy as np
import xarray as xr
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from phaselens.interpret import DualSVM, Estimate, accuracy, mlp, phase_boundary, phase_probability
from phaselens.physics import batches
from phaselens.reports.figures.mbl.plans import MIDDLE, SCALES
from phaselens.reports.figures.simulations import Simulations

NARROWER = 10**0.5  # one step up in the search over γ
NETWORKS = {"mlp": "both layers trained", "frozen": "hidden layer left random"}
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


def frozen_mlp(size: int) -> Pipeline:
    """The MLP with its hidden layer left at random. The sum of those ReLUs measures √IPR."""
    weights = np.random.default_rng(0).normal(size=(2**size, _HIDDEN))
    return make_pipeline(
        FunctionTransformer(lambda x: (x @ weights).clip(0)), StandardScaler(), LogisticRegression()
    )


def fit(model: Any, states: xr.Dataset) -> Any:
    """Train on a dataset's probabilities."""
    return model.fit(states["probability"].to_numpy(), states["phase"].to_numpy().astype(str))


@cache
def trained(data: Simulations, size: int, kind: str) -> Any:
    """The "quadratic", "rbf", "mlp" or "frozen" model on the whole training set."""
    builders = {
        "quadratic": lambda: polynomial(2),
        "rbf": lambda: rbf(size),
        "mlp": lambda: mlp(_HIDDEN),
        "frozen": lambda: frozen_mlp(size),
    }
    return fit(builders[kind](), data[f"ising-{size}-train"])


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
