"""Error bars for correlated series."""

import numpy as np
from scipy.fft import irfft, next_fast_len, rfft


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
    if np.ptp(series) <= 1e-12 * np.abs(series).max():
        return 0.5
    size = next_fast_len(2 * len(series))
    covariance = irfft(np.abs(rfft(series - series.mean(), size)) ** 2, size)[
        : len(series) // 2 * 2
    ]
    pairs = covariance.reshape(-1, 2).sum(axis=1) / covariance[0]
    return max(float(np.minimum.accumulate(pairs.clip(min=0)).sum()) - 0.5, 0.5)


def standard_error(series: np.ndarray) -> float:
    """The standard error of the mean of one correlated series."""
    if len(series) < 2:
        return float("nan")
    return float(np.sqrt(2 * autocorrelation_time(series) * series.var(ddof=1) / len(series)))
