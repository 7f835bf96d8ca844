"""Vortices and stiffness, for spins in a plane."""

import numpy as np

from phaselens.physics.lattice import Lattice
from phaselens.physics.lattice.clusters import faces
from phaselens.physics.terms.dictionary import Term, TermSet, single


def _angles(field: np.ndarray) -> np.ndarray:
    return np.arctan2(field[..., 1], field[..., 0])


def vortex_density(field: np.ndarray, loops: np.ndarray) -> np.ndarray:
    """The mean size of the winding number round ``loops``, which lists each loop's sites."""
    turns = _angles(field).T / np.float32(2 * np.pi)
    steps = turns[loops] - turns[np.roll(loops, 1, axis=1)]
    # The steps add up to zero, so the winding is what rounding takes away.
    return np.abs(np.rint(steps).sum(axis=1)).mean(axis=0, dtype=float)


def twist_response(field: np.ndarray, lattice: Lattice) -> tuple[np.ndarray, np.ndarray]:
    """Σ x² cos Δθ / N and (Σ x sin Δθ)² / N over the bonds, averaged over the axes x.

    The helicity modulus is the first less the second over T, with J = 1.
    """
    angles = np.ascontiguousarray(_angles(field).T)
    stiffness, current = np.zeros(len(field)), np.zeros((len(field), lattice.dimensions))
    for pair in lattice.shells[0]:
        first, second = lattice.placements([pair]).T
        twist, step = angles[second] - angles[first], np.diff(lattice.position_of(pair), axis=0)[0]
        stiffness += step @ step * np.cos(twist).sum(axis=0)
        current += np.outer(np.sin(twist).sum(axis=0), step)
    scale = lattice.sites * lattice.dimensions
    return stiffness / scale, (current**2).sum(axis=1) / scale


def vortices_and_currents(lattice: Lattice) -> list[TermSet]:
    """The vortex density, and the part of the helicity modulus that is not the energy."""
    current = Term(
        "spin_current_squared",
        "the squared spin current, which lowers the helicity modulus",
        "I²",
        "I^2",
        "I² = (Σ x sin Δθ)² / N over the bonds, averaged over the axes x",
    )
    sets = [single(current, lambda s: twist_response(s, lattice)[1])] if lattice.is_crystal else []
    if shapes := faces(lattice):
        loops = lattice.placements(shapes)
        meaning = "ρ_v is the number of vortices and antivortices for each face"
        term = Term(
            "vortex_density", "the vortex density", "ρ_v", r"\rho_v", meaning, cluster=shapes[0]
        )
        sets.append(single(term, lambda s: vortex_density(s, loops)))
    return sets
