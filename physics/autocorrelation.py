"""Error bars for correlated series."""

import numpy as np
from scipy.fft import irfft, next_fast_len, rfft


def autocorrelation(series: np.ndarray) -> np.ndarray:
    """rho_k along the first axis, from k = 0. A series that is constant has no correlation."""
    size = next_fast_len(2 * len(series))
    power = np.abs(rfft(series - series.mean(axis=0), size, axis=0)) ** 2
    covariance = irfft(power, size, axis=0)[: len(series)]
    varies = np.ptp(series, axis=0) > 1e-12 * np.abs(series).max(axis=0)
    rho = covariance * varies / np.where(varies, covariance[0], 1)
    rho[0] = 1
    return rho


def integrated_time(rho: np.ndarray) -> np.ndarray:
    """The :func:`autocorrelation_time` from rho_k along the first axis."""
    pairs = rho[: len(rho) // 2 * 2].reshape(len(rho) // 2, 2, *rho.shape[1:]).sum(axis=1)
    return np.maximum(np.minimum.accumulate(pairs.clip(min=0)).sum(axis=0) - 0.5, 0.5)


def autocorrelation_time(series: np.ndarray) -> float:
    """The integrated time tau = 1/2 + sum_{k>0} rho_k, so that the mean's variance is 2 tau var/n.

    The sum stops where neighbouring pairs of rho_k stop being positive and falling (Geyer's
    initial monotone sequence), which follows a weak, slow tail further than a fixed window does.

    Examples
    --------
    >>> blocks = np.repeat(np.random.default_rng(0).normal(size=20_000), 8)
    >>> round(autocorrelation_time(blocks))
    4
    """
    return float(integrated_time(autocorrelation(series)))


def standard_error(series: np.ndarray) -> float:
    """The standard error of the mean of one correlated series."""
    if len(series) < 2:
        return float("nan")
    return float(np.sqrt(2 * autocorrelation_time(series) * series.var(ddof=1) / len(series)))
