"""Ground states whose phase diagram is known."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import eigsh

from phaselens.physics import make_dataset


def ising_ground_states(sites, fields):
    """Of the periodic chain H = -Σ σᶻσᶻ - g Σ σˣ, which is critical at g = 1 with ν = 1."""
    basis = np.arange(2**sites)
    spins = 1.0 - 2 * (basis[:, None] >> np.arange(sites) & 1)
    bonds = sparse.diags_array((spins * np.roll(spins, 1, axis=1)).sum(axis=1))
    flips = sum(sparse.eye_array(len(basis), format="csr")[basis ^ 1 << k] for k in range(sites))
    vectors = [
        eigsh(-bonds - g * flips, 1, which="SA", v0=np.ones(len(basis)))[1][:, 0] for g in fields
    ]
    return make_dataset(
        np.square(vectors),
        parameters={"g": fields},
        kind="probabilities",
        sites=sites,
        samples="rows",
    )
