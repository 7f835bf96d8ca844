"""Turn rows of amplitudes or probabilities into the variables of a dataset."""

from typing import Any

import numpy as np

from phaselens.physics.checks import require_memory
from phaselens.physics.reading import kinds
from phaselens.physics.reading.names import option
from phaselens.physics.spins.hamiltonians import basis_labels, quspin_expansion
from phaselens.physics.spins.observables import half_chain_entropy, moment


def state_variables(
    rows: np.ndarray, kind: str, basis: Any, sites: int | None, attrs: dict[str, Any]
) -> tuple[dict[str, Any], dict[str, Any]]:
    if hasattr(basis, "get_proj"):
        projector, sites = quspin_expansion(basis)
        if kind != "amplitudes" or rows.shape[1] != projector.shape[1]:
            raise ValueError(
                f"This QuSpin basis takes {projector.shape[1]} amplitudes, not {rows.shape[1]}"
                f" {kind}."
            )
        require_memory(32 * len(rows) * projector.shape[0], "Expanding the states", "Pass fewer.")
        rows, basis = (projector @ rows.T).T, None
    elif basis is None and (usual := kinds.full_basis(rows.shape[1])) and sites in (None, usual[1]):
        basis, sites, words = usual
        attrs["notes"].append(
            f"The basis was taken to be {words}, in ascending or descending order."
        )
    elif basis is not None and sites is None:
        sites = int(np.max(basis)).bit_length()
    patterns = basis_labels(rows.shape[1], basis, sites)
    if kind == "probabilities" and (rows.dtype.kind == "c" or rows.min() < -1e-9 * rows.max()):
        raise ValueError(
            f"Probabilities cannot be complex or negative. For amplitudes, set {option('kind')}."
        )
    require_memory(24 * rows.size, "Holding the states", "Pass fewer.")
    probability = np.abs(rows).astype(float) ** 2 if kind == "amplitudes" else rows.astype(float)
    norms = probability.sum(axis=1)
    if not norms.all():
        raise ValueError(f"Sample {norms.argmin()} is all zeros, which is no state.")
    variables = {"probability": probability, "ipr": moment(probability) / norms**2}
    if kind == "amplitudes":
        variables["amplitude"] = rows
    if sites:
        attrs["sites"] = sites
    if sites and kind == "amplitudes":
        parts = np.array_split(np.arange(len(rows)), -(-len(rows) * 2**sites // 2**23))
        entropies = (
            half_chain_entropy(rows[p] / np.sqrt(norms[p, None]), patterns, sites) for p in parts
        )
        variables["entanglement_entropy"] = np.concatenate(list(entropies))
    return variables, {"basis": patterns}
