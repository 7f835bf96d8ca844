"""Thermal averages of lattice bosons by dense diagonalisation. It shares no code with phaselens."""

from itertools import product

import numpy as np
from scipy.special import logsumexp

STEPS = {"triangular": [(1, 0), (0, 1), (-1, 1)], "square": [(1, 0), (0, 1)]}


def exact_averages(
    *, size, t, mu, beta, max_occupation, U=1.0, V=0.0, lattice="triangular", most=99
):
    """The means per site, and W², over the states with at ``most`` so many bosons."""
    sites = list(product(range(size), repeat=2))
    bonds = [
        (index, sites.index(((x + dx) % size, (y + dy) % size)), dx)
        for index, (x, y) in enumerate(sites)
        for dx, dy in STEPS[lattice]
    ]
    states = np.array(list(product(range(max_occupation + 1), repeat=len(sites))))
    x, y = np.transpose(sites)
    wave = np.exp(4j * np.pi / 3 * (x + y / 2)) if lattice == "triangular" else (-1.0) ** (x + y)
    potential = (U / 2 * states * (states - 1) - mu * states).sum(axis=1)
    potential += V * sum(states[:, i] * states[:, j] for i, j, _ in bonds)
    place = (max_occupation + 1) ** np.arange(len(sites))[::-1]

    def spectrum(twist):
        parts = []
        for number in range(min(most, states.sum(axis=1).max()) + 1):
            members = np.flatnonzero(states.sum(axis=1) == number)
            own, forward = states[members], np.zeros((len(members),) * 2, complex)
            for i, j, dx in bonds:
                able = np.flatnonzero((own[:, i] > 0) & (own[:, j] < max_occupation))
                target = np.searchsorted(members, members[able] - place[i] + place[j])
                amplitude = np.sqrt(own[able, i] * (own[able, j] + 1))
                forward[target, able] -= t * amplitude * np.exp(1j * twist * dx / size)
            energies, vectors = np.linalg.eigh(
                np.diag(potential[members]) + forward + forward.conj().T
            )
            weights = np.abs(vectors.T) ** 2
            order = weights @ np.abs(own @ wave) ** 2 / len(sites)
            kinetic = energies - weights @ potential[members]
            parts.append([energies, kinetic, np.full(len(members), number), order])
        return np.hstack(parts)

    table, twist = spectrum(0), 0.02
    log_z, twisted = (logsumexp(-beta * each[0]) for each in (table, spectrum(twist)))
    means = table @ np.exp(-beta * table[0] - log_z) / len(sites)
    # Z(twist) / Z = <cos(twist W1)>, and symmetry gives W² from W1².
    first = 2 * (1 - np.exp(twisted - log_z)) / twist**2
    names = ("energy", "kinetic_energy", "density", "structure_factor")
    return dict(zip(names, means, strict=True)) | {
        "winding_squared": first * (1.5 if lattice == "triangular" else 2)
    }
