"""Where the entanglement entropy varies most between realizations: a boundary with no model.

The criterion is that of Kjäll, Bardarson and Pollmann, arXiv:1403.1568.
"""

import numpy as np
import xarray as xr
from scipy.ndimage import uniform_filter1d

from phaselens.interpret import phase_probability

_CLEANEST = 0.3  # below this δJ, the variance is that between the clean chain's levels
_REACH = 2.2  # the fit covers this factor in δJ on either side of the highest points


def peak_of(disorder: np.ndarray, variance: np.ndarray) -> float:
    """The top of a parabola in ln δJ, fitted round the highest points. NaN if there is none.

    Examples
    --------
    >>> disorder = np.linspace(0.2, 5, 25)
    >>> round(peak_of(disorder, 4 - np.log(disorder / 1.7) ** 2), 6)
    1.7
    """
    x, y = np.log(disorder[disorder > _CLEANEST]), variance[disorder > _CLEANEST]
    near = abs(x - x[uniform_filter1d(y, 3).argmax()]) < np.log(_REACH)
    if near.sum() < 3:
        return np.nan
    curvature, slope, _ = np.polyfit(x[near], y[near], 2)
    top = -slope / (2 * curvature) if curvature < 0 else np.nan
    return float(np.exp(top)) if x[near][0] <= top <= x[near][-1] else np.nan


def variance_peak(states: xr.Dataset) -> xr.Dataset:
    """The ``entropy_variance`` over disorder, and its ``peak`` at each energy density."""
    entropy = states["entanglement_entropy"].to_numpy()
    axes = {name: states[name] for name in ("energy_density", "disorder")}
    # With one seed, both moments are resampled over the same realizations.
    first, second = (phase_probability(entropy**n, axes, states["group"]) for n in (1, 2))
    replicas, disorder = second["replicas"] - first["replicas"] ** 2, first["disorder"].to_numpy()
    peak, again = (
        xr.apply_ufunc(
            lambda row: peak_of(disorder, row),
            table,
            input_core_dims=[["disorder"]],
            vectorize=True,
        )
        for table in (first["variance"], replicas)
    )
    found = again.notnull().mean("replica") > 0.8
    return xr.Dataset(
        {
            "entropy_variance": first["variance"],
            "entropy_variance_error": replicas.std("replica"),
            "peak": peak.where(found),
            "peak_error": again.where(found, 0).std("replica").where(found),
        }
    )
