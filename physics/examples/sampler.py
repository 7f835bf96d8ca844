"""One Monte Carlo sampler for Ising, Potts and XY spins on any bonds.

A spin is one of q states on a circle. In units of the temperature, the energy is
sum_b coupling[b] pair[(s_i - s_j) mod q] + sum_i field[s_i], where ``pair`` is even. A negative
index counts from the end, so no difference needs reducing modulo q.
"""

import numpy as np

from phaselens.physics.compiled import compiled

_CLUSTER_SWEEPS = 3  # how often the clusters of one step cover the lattice
_THERMALISATION = 20  # rounds, each as long as two samples


def sample_chain(
    start: np.ndarray,
    bonds: np.ndarray,
    coupling: np.ndarray,
    pair: np.ndarray,
    field: np.ndarray,
    samples: int,
    thinning: int,
    rng: np.random.Generator,
    sweeps: int = 1,
) -> np.ndarray:
    """Snapshots of shape (sample, site) from one thermalised chain, ``thinning`` steps apart.

    A step reflects Wolff clusters, which is what works near a critical point, and then offers
    each spin a new state, ``sweeps`` times, which is what works in a field or with frustration.
    """
    spins, ends = start.astype(np.int64), bonds.ravel()
    order = np.argsort(ends, kind="stable")
    first = np.searchsorted(ends[order], np.arange(len(spins) + 1))
    model = first, ends[order ^ 1], coupling[order // 2], pair, field, sweeps
    # The number of clusters is fixed before sampling: to stop at a total size would be biased.
    clusters = 1
    for _ in range(_THERMALISATION):
        _, size = _steps(spins, *model, clusters, 1, 2 * thinning, rng)
        clusters = min(int(np.ceil(_CLUSTER_SWEEPS * len(spins) / size)), 2 * clusters)
    return _steps(spins, *model, clusters, samples, thinning, rng)[0]


@compiled()
def _steps(
    spins: np.ndarray,
    first: np.ndarray,
    neighbour: np.ndarray,
    coupling: np.ndarray,
    pair: np.ndarray,
    field: np.ndarray,
    sweeps: int,
    clusters: int,
    samples: int,
    thinning: int,
    rng: np.random.Generator,
) -> tuple[np.ndarray, float]:
    """Move ``spins`` along. Returns the snapshots and the mean size of a cluster."""
    sites, states, visited = len(spins), len(pair), 0
    snapshots = np.empty((samples, sites), np.int16)
    members, inside = np.empty(sites, np.int64), np.zeros(sites, np.bool_)
    for step in range(samples * thinning):
        for _ in range(clusters):
            seed = int(rng.random() * sites)
            mirror = (2 * spins[seed] + 1 + int(rng.random() * (states - 1))) % states
            members[0], inside[seed], size, done, cost = seed, True, 1, 0, 0.0
            while done < size:
                i, done = members[done], done + 1
                old = spins[i]
                new = mirror - old + states * (old > mirror)
                cost += field[new] - field[old]
                for k in range(first[i], first[i + 1]):
                    j = neighbour[k]
                    if not inside[j]:
                        strain = coupling[k] * (pair[new - spins[j]] - pair[old - spins[j]])
                        if strain > 0 and strain > rng.standard_exponential():
                            members[size], inside[j], size = j, True, size + 1
            accepted = cost < rng.standard_exponential()
            for i in members[:size]:
                inside[i] = False
                if accepted:
                    spins[i] = mirror - spins[i] + states * (spins[i] > mirror)
            visited += size
        for _, i in np.ndindex(sweeps, sites):
            old, new = spins[i], int(rng.random() * states)
            if new != old:
                cost = field[new] - field[old]
                for k in range(first[i], first[i + 1]):
                    other = spins[neighbour[k]]
                    cost += coupling[k] * (pair[new - other] - pair[old - other])
                if cost < rng.standard_exponential():
                    spins[i] = new
        snapshots[step // thinning] = spins
    return snapshots, visited / (samples * thinning * clusters)
