"""Classical data whose order parameters are known."""

import numpy as np


def ising_snapshots(temperatures, size=8, coupling=1, sweeps=150, seed=0):
    """One independent heat-bath run of the square-lattice Ising model for each temperature."""
    rng, beta = np.random.default_rng(seed), 1 / np.asarray(temperatures)[:, None, None]
    board = np.indices((size, size)).sum(axis=0) % 2
    spins = rng.choice([-1, 1], (len(beta), 1, 1)) * np.ones((size, size), np.int8)
    for step in range(2 * sweeps):
        field = sum(np.roll(spins, shift, axis) for shift in (1, -1) for axis in (1, 2))
        up = rng.random(spins.shape) * (1 + np.exp(-2 * beta * field)) < 1
        spins = np.where(board == step % 2, 2 * up - 1, spins)
    return (spins * coupling**board).astype(np.int8)


def nematic_snapshots(count, size=6, seed=0):
    """Unit vectors that lie along ± a random director in half the samples, and labels."""
    rng = np.random.default_rng(seed)
    ordered = np.arange(count) % 2 == 0
    director = rng.normal(size=(count, 1, 1, 3))
    director *= (rng.uniform(2, 4, count) * ordered)[:, None, None, None] / np.linalg.norm(
        director, axis=-1, keepdims=True
    )
    spins = rng.choice([-1, 1], (count, size, size, 1)) * director
    spins = spins + rng.normal(size=spins.shape)
    spins /= np.linalg.norm(spins, axis=-1, keepdims=True)
    return spins, np.where(ordered, "nematic", "isotropic")


def planted_frames(count, channel, channels=5, size=6, seed=0):
    """Noise, where only one channel knows the class; and the classes."""
    rng = np.random.default_rng(seed)
    labels = np.arange(count) % 2
    frames = rng.integers(-1, 2, (count, channels, size, size))
    frames[:, channel] = rng.random((count, size, size)) < 0.2 + 0.6 * labels[:, None, None]
    return frames.astype(np.int8), labels
