"""The diagonal against the off-diagonal, for a quadratic form of probabilities."""

import numpy as np
import xarray as xr
from scipy.special import comb

from phaselens.interpret.analyses.weights.form import QuadraticForm
from phaselens.interpret.estimates import Estimate, above_threshold, accuracy
from phaselens.physics.spins.hamiltonians import spin_values
from phaselens.physics.spins.observables import moment, pair_correlations

_SHOWN = 256


def weight_statistics(form: QuadraticForm) -> xr.Dataset:
    """Summarise the weights w_ii = matrix_ii and w_ij = 2 matrix_ij, with mirror pairs folded.

    The means and spreads are exact, and never build the matrix. ``block`` is the matrix on up to
    256 evenly spaced basis states, and ``off_diagonal`` holds that block's w_ij.
    """
    folded = form.is_mirrored
    form = form.folded() if folded else form
    diagonal = form.diagonal
    pairs = comb(len(diagonal), 2)
    total = form.coefficients @ form.vectors.sum(axis=1) ** 2
    mean = (total - float(diagonal.sum())) / pairs
    mean_square = 2 * (form.squared_norm - float((diagonal**2).sum())) / pairs
    block = form.block(np.unique(np.linspace(0, len(diagonal) - 1, _SHOWN).astype(int)))
    return xr.Dataset(
        {
            "diagonal": diagonal,
            "block": block.rename(basis="row", other="column"),
            "off_diagonal": ("pair", 2 * block.to_numpy()[np.triu_indices(len(block), 1)]),
            "diagonal_mean": diagonal.mean(),
            "diagonal_std": diagonal.std(),
            "diagonal_positive": (diagonal > 0).mean(),
            "off_diagonal_mean": mean,
            "off_diagonal_std": np.sqrt(max(mean_square - mean**2, 0)),
            "total": total,
        },
        attrs={"positive": form.positive, "folded": int(folded)},
    )


def ablation(
    form: QuadraticForm,
    train: tuple[np.ndarray, np.ndarray],
    test: tuple[np.ndarray, np.ndarray],
    groups: np.ndarray,
) -> dict[str, Estimate]:
    """Test accuracy of the diagonal alone, the off-diagonal alone, and the IPR alone.

    ``train`` and ``test`` are pairs (probabilities, whether the phase is ``form.positive``), and
    ``groups`` are the test samples'. Each part keeps the model's linear term and bias. The IPR
    gets its threshold from the training samples.
    """
    mirrored = form.is_mirrored
    form = form.folded() if mirrored else form
    diagonal = form.diagonal.to_numpy()

    rows, truth = test
    x = (rows + rows[:, ::-1])[:, : len(diagonal)] if mirrored else rows
    own = x**2 @ diagonal
    votes = {
        "diagonal": own + x @ form.linear_terms + form.bias > 0,
        "off_diagonal": form(x) - own > 0,
        "ipr": above_threshold(moment(train[0]), train[1], moment(rows)),
    }
    return {name: accuracy(vote == truth, groups) for name, vote in votes.items()}


def weight_overlaps(form: QuadraticForm, sites: int | None) -> dict[str, float]:
    """The share of the matrix that lies along that of each quadratic observable: their cos².

    Observables that rise together on all the data, as the IPR and the spin-glass order do, can
    still have very different matrices. Probabilities sum to one, so the uniform direction is
    left out.
    """
    basis, mirrored = form.labels, form.is_mirrored
    form = form.folded() if mirrored else form
    size = len(form.labels)
    centred = form.vectors - form.vectors.mean(axis=1, keepdims=True)
    uniform = np.full(size, size**-0.5)
    column = form.times(uniform)
    norm = form.squared_norm - 2 * column @ column + (column @ uniform) ** 2
    overlaps = {"ipr": float((form.coefficients @ moment(centred)) ** 2 / (norm * (size - 1)))}
    if sites:
        basis = basis[:size]
        spins = spin_values(basis, sites)
        first, second = np.triu_indices(sites, 1)
        patterns = (spins[:, first] * spins[:, second]).astype(float)
        patterns -= patterns.mean(axis=0)
        along = form.coefficients @ (pair_correlations(centred, basis, sites) ** 2).sum(axis=1)
        overlaps["spin_glass_order"] = float(
            along**2 / (norm * np.sum((patterns.T @ patterns) ** 2))
        )
    return overlaps
