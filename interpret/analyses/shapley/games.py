"""Shapley values of cooperative games, sampled by shap's ``PermutationExplainer``.

A player that is absent takes its values from one background sample. Each background sample gets
its own ordering of the players, which costs far less for the same error than trying every
ordering on the whole background.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

# From coalitions of shape (coalition, player) to the outputs, of shape (coalition, sample).
Game = Callable[[np.ndarray], np.ndarray]


@contextmanager
def own_random_state() -> Iterator[None]:
    """shap seeds numpy's global generator; put the user's state back afterwards."""
    state = np.random.get_state()  # noqa: NPY002
    try:
        yield
    finally:
        np.random.set_state(state)  # noqa: NPY002


def play(game: Game, players: int, samples: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Values (sample, player) from one ordering and its reverse, and the empty game's output."""
    import shap

    with own_random_state():
        explainer = shap.PermutationExplainer(
            lambda coalitions: game(np.asarray(coalitions) > 0.5),
            lambda mask, x: (mask * x)[None],
            seed=seed,
        )
        result = explainer(
            np.ones((1, players)),
            max_evals=2 * players + 1,
            batch_size=2 * players + 1,
            silent=True,
        )
    values = np.asarray(result.values)
    # shap has moved this axis before, and drops it when there is one output.
    if values.shape not in ((1, players, samples), (1, players) if samples == 1 else None):
        raise RuntimeError(
            f"shap returned shape {values.shape}, not (1, {players} players, {samples} outputs)."
        )
    return values.reshape(players, samples).T, np.reshape(result.base_values, samples)
