"""The Ising gauge theory in two dimensions, H = -sum_plaquettes product of four links."""

import numpy as np


def sample_links(
    size: int, temperature: float, samples: int, rng: np.random.Generator
) -> np.ndarray:
    """Independent samples of shape (sample, y, x, direction), the link to x + 1 first.

    The plaquettes are independent but for their product, which is 1 on a torus, so they are
    drawn exactly. The links that they leave open are coin flips, which covers every gauge.
    """
    plaquettes, odd = np.empty((samples, size, size), np.int8), np.ones(samples, bool)
    while odd.any():
        flipped = rng.logistic(size=(odd.sum(), size, size)) > 2 / temperature
        plaquettes[odd] = np.where(flipped, -1, 1)
        odd = plaquettes.prod(axis=(1, 2)) < 0
    along_x, along_y = rng.choice(np.array([-1, 1], np.int8), (2, samples, size, size))
    # The plaquettes of one column multiply to the two loops round the torus on either side of it.
    loops = along_y.prod(axis=1)
    columns = plaquettes.prod(axis=1)
    along_y[:, 0] *= loops * loops[:, :1] * columns.cumprod(axis=1) * columns
    steps = plaquettes * along_y * np.roll(along_y, -1, axis=2)
    along_x = along_x[:, :1] * steps.cumprod(axis=1) * steps
    return np.stack([along_x, along_y], axis=-1).astype(np.int8)
