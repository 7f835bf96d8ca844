"""Structure factors at every momentum, and correlations at every distance."""

from collections.abc import Callable
from functools import lru_cache, partial

import numpy as np
from scipy.sparse import eye_array, vstack

from phaselens.physics.lattice import Cluster, Lattice
from phaselens.physics.lattice.momenta import Displacements, Momenta, momentum_name, star_means
from phaselens.physics.terms.dictionary import ORIENTED, UNNAMED, Term, TermSet
from phaselens.physics.terms.orders import bond_matrix, cluster_mean, pattern_matrix

_MAX_ORIENTED = 2500  # past this, only whole stars are offered


def latex_of(text: str) -> str:
    """A wavevector or a list of steps in LaTeX."""
    return text.replace("π", r"\pi ").replace("√3", r"\sqrt{3}").replace("−", "-").replace("′", "'")


def point_name(point: tuple[int, ...], lattice: Lattice) -> str:
    """A point as its steps along a1, a2, ..., with a letter for its sublattice."""
    letter = chr(ord("A") + point[-1]) if len(lattice.cell) > 1 else ""
    return f"{letter}({', '.join(map(str, point[:-1]))})".replace("-", "−")


def _by_star(
    table: Momenta | Displacements,
    values: Callable[[np.ndarray], np.ndarray],
    describe: Callable[[np.ndarray, bool], Term],
    is_order: bool,
) -> TermSet:
    """The mean over each star and then, on a small lattice, each member of a larger star alone."""
    alone = np.flatnonzero(np.bincount(table.star)[table.star] > 1)
    alone = alone[: len(alone) * (len(table.star) <= _MAX_ORIENTED)]
    members = eye_array(len(table.star), dtype=np.float32, format="csr")[alone]
    matrix = vstack([star_means(table.star, table.copies), members], format="csr")
    stars = len(table.leaders)

    def term(index: int) -> Term:
        if index >= stars:
            return describe(alone[[index - stars]], True)
        rest = np.flatnonzero(table.star == index)
        return describe(np.append(table.leaders[index], rest[rest != table.leaders[index]]), False)

    lengths = np.linalg.norm(table.vectors, axis=1) * (not is_order)
    costs = np.concatenate([UNNAMED + 0 * table.leaders, ORIENTED + 0 * alone])
    costs += 0.1 * np.log1p(lengths[np.append(table.leaders, alone)])
    return TermSet(
        costs, lambda field, columns: (matrix[columns] @ values(field).T).T, term, 2, is_order
    )


@lru_cache(maxsize=4)
def structure_factors(lattice: Lattice) -> TermSet:
    """S(k), averaged over the star of k."""
    momenta = Momenta(lattice)

    def describe(members: np.ndarray, oriented: bool) -> Term:
        k = momentum_name(momenta.vectors[members[0]])
        prime = "′" * oriented

        def times(field: np.ndarray) -> np.ndarray:
            angles = momenta.vectors[members] @ lattice.positions.T
            weights = np.sqrt(momenta.copies[members] / momenta.copies[members].sum())[:, None]
            return pattern_matrix(
                np.vstack([weights * np.cos(angles), weights * np.sin(angles)]), field
            )

        return Term(
            f"structure_factor{'_at' * oriented}({k})",
            f"the structure factor at ({k}){' alone' * oriented}",
            f"S{prime}({k})",
            latex_of(f"S{prime}({k})"),
            f"S{prime}(k) = |Σ s_r exp(−i k·r)|² / N²"
            + (
                ", at that k alone"
                if oriented
                else ", averaged over the rotations and mirror images of k"
            ),
            is_order=True,
            pattern=np.cos(lattice.positions @ momenta.vectors[members[0]]),
            times=times,
        )

    return _by_star(momenta, momenta.structure_factors, describe, True)


@lru_cache(maxsize=4)
def correlations(lattice: Lattice) -> TermSet:
    """The mean of s_i·s_j at each displacement, averaged over its star."""
    displacements = Displacements(lattice)

    def describe(members: np.ndarray, oriented: bool) -> Term:
        pairs: list[Cluster] = [displacements.cluster(index) for index in members]
        start, end = (point_name(point, lattice) for point in pairs[0])
        where = end if len(lattice.cell) == 1 else f"[{start[0]}, {end}]"
        prime = "′" * oriented
        return Term(
            f"correlation{'_along' * oriented}{where}",
            f"the correlation {'along' if oriented else 'at the distance of'} {where}",
            f"C{prime}{where}",
            latex_of(f"C{prime}{where}"),
            f"C{prime}(d) is the mean of s_r·s_(r+d), with d in steps along a1, a2, ..."
            + (", in that direction alone" if oriented else ", over all equivalent directions"),
            cluster=pairs[0],
            times=partial(bond_matrix, lattice, pairs),
        )

    return _by_star(displacements, displacements.correlations, describe, False)


def further_shells(lattice: Lattice) -> list[TermSet]:
    """Correlations past the second shell, for sites that lie on no grid."""

    def term(n: int) -> Term:
        meaning = "C_n is the mean of s_i·s_j over the n-th shell of neighbours"
        return Term(
            f"correlation(shell {n})", f"the correlation in shell {n}", f"C_{n}", f"C_{n}", meaning
        )

    numbered = list(enumerate(lattice.shells, 1))[2:]
    return [
        each for n, shell in numbered for each in cluster_mean(term(n), lattice, shell, UNNAMED)
    ]
