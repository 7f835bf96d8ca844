"""Turn rows of amplitudes or probabilities into the variables of a dataset."""

from typing import Any

import numpy as np

from phaselens.physics.checks import require_memory
from phaselens.physics.reading import kinds
from phaselens.physics.reading.names import option
from phaselens.physics.spins.hamiltonians import basis_labels
from phaselens.physics.spins.observables import moment
from phaselens.physics.spins.patterns import Patterns, spin_patterns
from phaselens.physics.spins.quspin_bases import quspin_expansion


def state_variables(
    rows: np.ndarray, kind: str, basis: Any, sites: int | None, attrs: dict[str, Any]
) -> tuple[dict[str, Any], dict[str, Any]]:
    if kind == "probabilities" and (rows.dtype.kind == "c" or rows.min() < -1e-9 * rows.max()):
        raise ValueError(
            f"Probabilities cannot be complex or negative. For amplitudes, set {option('kind')}."
        )
    patterns: Patterns | None
    if hasattr(basis, "get_proj"):
        rows, patterns = _from_quspin(rows, kind, basis)
        labels = patterns.basis
    else:
        labels, sites = _labels(rows.shape[1], basis, sites, attrs["notes"])
        patterns = spin_patterns(labels, sites) if sites else None
    require_memory(40 * rows.size, "Holding the states", "Pass fewer.")
    probability = np.abs(rows).astype(float) ** 2 if kind == "amplitudes" else rows.astype(float)
    norms = probability.sum(axis=1)
    if not norms.all():
        raise ValueError(f"Sample {norms.argmin()} is all zeros, which is no state.")
    variables = {"probability": probability, "ipr": moment(probability) / norms**2}
    if kind == "amplitudes":
        variables["amplitude"] = rows
    if patterns:
        attrs |= patterns.attrs
    if patterns and kind == "amplitudes":
        variables["entanglement_entropy"] = patterns.entropy(rows / np.sqrt(norms[:, None]))
    return variables, {"basis": labels}


def _from_quspin(rows: np.ndarray, kind: str, basis: Any) -> tuple[np.ndarray, Patterns]:
    if rows.shape[1] != basis.Ns:
        raise ValueError(f"This QuSpin basis takes {basis.Ns} {kind}, not {rows.shape[1]}.")
    projector, patterns = quspin_expansion(basis)
    if kind == "probabilities":
        if np.diff(projector.indptr).max() > 1:
            raise ValueError(
                "The states of this QuSpin basis interfere on a pattern, so their probabilities "
                "do not give the patterns' probabilities. Pass amplitudes."
            )
        projector = abs(projector).power(2)
    require_memory(32 * len(rows) * projector.shape[0], "Expanding the states", "Pass fewer.")
    return (projector @ rows.T).T, patterns


def _labels(
    size: int, basis: Any, sites: int | None, notes: list[str]
) -> tuple[np.ndarray, int | None]:
    """Each amplitude's label, and the number of spins if the labels are their patterns."""
    if basis is None and (usual := kinds.full_basis(size)) and sites in (None, usual[1]):
        basis, sites, words = usual
        notes.append(f"The basis was taken to be {words}, in ascending or descending order.")
    elif basis is not None and sites is None:
        sites = max(int(basis_labels(size, basis, None).max()).bit_length(), 1)
        notes.append(
            f"The basis was taken to be patterns of {sites} two-level sites. For other particles, "
            "pass the QuSpin basis itself."
        )
    return basis_labels(size, basis, sites), sites
