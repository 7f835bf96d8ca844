"""Find samples that are copies of others, also under a symmetry, and not repeats by chance."""

from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from phaselens.interpret.memory import small_batches
from phaselens.physics.dataset import batches
from phaselens.physics.inputs.base import InputKind
from phaselens.physics.inputs.views import spectrum, symbols

_TOLERANCE = 2e-6  # relative; single precision and six printed digits stay inside it
# The number of other samples that are expected to equal one by chance. Above the first figure it
# rightly repeats. Below the second it is surely a copy. In between it is one if such are common.
_LIKELY, _IMPOSSIBLE, _COMMON = 0.05, 1e-10, 0.05
_MAX_LEVELS = 12


def first_copies(inputs: Any, label: np.ndarray, kind: InputKind) -> np.ndarray:
    """For each row, the row that it is a copy of, or itself. Unlabelled rows are left alone."""
    original, rows = np.arange(len(label)), np.flatnonzero(label >= 0)
    parts = small_batches(inputs, rows)
    alike = _clusters(np.vstack([_signatures(spectrum(kind, part)) for part in parts]))
    repeated = np.bincount(alike)[alike] > 1
    if not repeated.any():
        return original
    exact = -1 - np.arange(len(rows))
    exact[repeated] = pd.factorize(
        np.array([hash(x.tobytes()) for block in batches(inputs, rows[repeated]) for x in block])
    )[0]
    chance = np.zeros(len(rows))
    for phase in np.unique(label[rows[repeated]]):
        among = label[rows] == phase
        chance[among & repeated] = among.sum() * _probabilities(
            inputs, kind, rows[among], rows[among & repeated]
        )
    symmetries = 16 * (
        kind.lattice.sites if kind.lattice else 1
    )  # translations, the point group and a flip
    links = [
        _links(classes, label[rows], expected)
        for classes, expected in ((exact, chance), (alike, chance * symmetries))
    ]
    family = _components(np.hstack(links), len(rows))
    original[rows] = rows[np.unique(family, return_index=True)[1][family]]
    return original


def _signatures(amplitudes: np.ndarray) -> np.ndarray:
    squares = amplitudes**2
    norms = [amplitudes.sum(axis=1), np.einsum("ij,ij->i", squares, squares) ** 0.25]
    return np.log(np.column_stack([*norms, amplitudes.max(axis=1)]) + 1e-300)


def _clusters(marks: np.ndarray) -> np.ndarray:
    """The same number for rows that agree within the tolerance."""
    distinct, index = np.unique(np.round(marks * 4 / _TOLERANCE), axis=0, return_inverse=True)
    pairs = KDTree(distinct).query_pairs(4, p=np.inf, output_type="ndarray")
    return _components(pairs.T, len(distinct))[index.ravel()]


def _components(pairs: np.ndarray, size: int) -> np.ndarray:
    graph = scipy.sparse.coo_array((np.ones(pairs.shape[1]), tuple(pairs)), shape=(size, size))
    return connected_components(graph, directed=False)[1]


def _links(classes: np.ndarray, label: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """Pairs of rows, of shape (2, pair), of which one is a copy of the other."""
    table = pd.DataFrame({"kind": classes, "label": label, "row": np.arange(len(label))})
    alike = table.groupby(["label", "kind"])["row"]
    times, counts = alike.transform("size").to_numpy(), alike.size().groupby("label")
    # Copying treats all samples alike, so one that far outnumbers the rest is a ground state.
    usual, kinds = (figure.loc[label].to_numpy() for figure in (counts.median(), counts.size()))
    expected = pd.Series(expected).groupby([label, classes]).transform("max").to_numpy()
    natural = (expected > _LIKELY) | (times >= 10 * usual) | (kinds <= 3)
    surplus = pd.Series(~natural & table["kind"].duplicated()).groupby(label).transform("mean")
    natural |= (expected > _IMPOSSIBLE) & (surplus.to_numpy() < _COMMON)
    # Where every count has a common factor, the whole set was repeated, natural repeats and all.
    factor = np.gcd.reduce(times) if counts.size().sum() >= 12 else 1
    table["turn"] = np.where(natural, alike.cumcount() % (times // factor), -1)
    table["label"] = np.where(natural, label, -1)
    first = table.groupby(["label", "kind", "turn"])["row"].transform("first")
    return np.vstack([table["row"], first])


def _probabilities(inputs: Any, kind: InputKind, phase: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Roughly how probable some samples are, by the best of three simple models of their phase.

    They take each site alone, given the sites before it, or given the sample's commonest value.
    Samples of continuous values have no probability.
    """
    step = -(-len(phase) * symbols(kind, inputs[phase[:1]]).size // 2**20)
    known = symbols(kind, inputs[phase[::step]])
    levels = np.unique(known)
    if len(levels) > _MAX_LEVELS:
        return np.zeros(len(rows))
    base, found = len(levels), []
    steps = [(-2, 2), *((axis, 1) for axis in range(1, known.ndim - 1))]
    # Round a short ring, the site before is also the site after, or the site itself.
    steps = [(axis, back) for axis, back in steps if known.shape[axis] > 2 * back]

    def coded(samples: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
        values = np.searchsorted(levels, samples).clip(max=base - 1)
        before = np.zeros_like(values)
        before[..., 1:] = values[..., :-1]
        for axis, back in steps:
            before = before * base + np.roll(values, back, axis)
        place = np.broadcast_to(np.arange(values[0].size), (len(values), values[0].size))
        values = values.reshape(place.shape)
        commonest = np.argmax([(values == level).sum(axis=1) for level in range(base)], axis=0)
        return values, [place, before.reshape(place.shape), commonest[:, None] + 0 * place]

    values, contexts = coded(known)
    tables = []
    for context, size in zip(
        contexts, (values.shape[1], base ** (len(steps) + 1), base), strict=True
    ):
        seen = np.bincount((context * base + values).ravel(), minlength=size * base)
        counts = seen.reshape(size, base) + 0.5 / base
        tables.append(np.log(counts / counts.sum(axis=1, keepdims=True)))
    for block in small_batches(inputs, rows):
        values, contexts = coded(symbols(kind, block))
        logs = [t[context, values].sum(axis=1) for t, context in zip(tables, contexts, strict=True)]
        found.append(np.exp(np.max(logs, axis=0)))
    return np.concatenate(found)
