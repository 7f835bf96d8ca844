"""Train the second paper's network, and apply it."""

from functools import lru_cache

import numpy as np
import xarray as xr

from phaselens.interpret import CNNClassifier, shap_values
from phaselens.physics import coarsen
from phaselens.reports.figures.comparison import over_seeds, stacked
from phaselens.reports.figures.qmc.plans import SCALES
from phaselens.reports.figures.simulations import Simulations

ARCHITECTURES = {"dense": "the paper's", "pooled": "pooled", "shared": "time-shared"}
DEFAULT = "shared"


@lru_cache(4)
def _loaded(data: Simulations, name: str) -> xr.Dataset:
    dataset = data[name]
    return dataset.load() if dataset.nbytes < 2**32 else dataset


def frames(data: Simulations, name: str, slices: int) -> xr.Dataset:
    """A simulation, coarsened to so many differences."""
    return coarsen(_loaded(data, name), slices)


def classifiers(
    data: Simulations, train: xr.Dataset, architecture: str = DEFAULT
) -> dict[int, CNNClassifier]:
    """The network for each seed, trained on a dataset's frames."""
    effort = SCALES[data.scale]
    return {
        seed: CNNClassifier(
            architecture=architecture, max_epochs=effort.epochs, random_state=seed
        ).fit(train["frames"], train["phase"])
        for seed in range(effort.seeds)
    }


def setting(run: xr.Dataset) -> str:
    """The size of a simulation, in words."""
    length = round(float(run["operators"].mean()), -3)
    return f"L = {run.attrs['size']}, β = {run.attrs['beta']:g}, strings of {length:,.0f}"


def probability(network: CNNClassifier, run: xr.Dataset, phase: str) -> np.ndarray:
    """The network's output for one phase."""
    return network.predict_proba(run["frames"])[:, list(network.classes_).index(phase)]


def attribution(
    networks: dict[int, CNNClassifier], train: xr.Dataset, test: xr.Dataset
) -> xr.Dataset:
    """The mean |Shapley value| of the first slice, and of all the differences."""
    rng = np.random.default_rng(0)
    explained, background = (
        run["frames"][np.sort(rng.permutation(run.sizes["sample"])[:n])]
        for run, n in ((test, 100), (train, 16))
    )
    players = {"first slice": np.s_[0], "differences": np.s_[1:]}
    values = {
        seed: shap_values(network, explained, background, players=players)[
            ["importance", "importance_error"]
        ]
        for seed, network in networks.items()
    }
    return over_seeds(stacked(values, "seed"), "importance").drop_attrs()


def attribution_in_words(result: xr.Dataset) -> str:
    """The result of :func:`attribution`."""
    columns = (result[name].to_numpy() for name in ("player", "importance", "importance_error"))
    return "; ".join(
        f"{name} {value:.2f} ± {error:.2f}" for name, value, error in zip(*columns, strict=True)
    )
