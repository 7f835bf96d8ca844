"""Measurement shots: draw them from states, and estimate a state's IPR from them."""

import numpy as np
import pandas as pd
import xarray as xr

from phaselens.physics.checks import require_memory, whole_number
from phaselens.physics.dataset import batches, model_input, parameter_names
from phaselens.physics.reading.make import make_dataset


def draw_shots(states: xr.Dataset, shots: int, *, seed: int = 0) -> xr.Dataset:
    """Measure every spin of each state ``shots`` times, along z.

    Each outcome is one row of 0s and 1s, and ``weight`` is its count. The coordinate ``group`` is
    the state's own, or else its number, which is also in the coordinate ``state``.
    """
    shots, sites = whole_number("shots", shots, 1), states.attrs.get("sites")
    if "probability" not in states or not sites:
        raise ValueError("Shots need states of a chain of spins, with the attribute 'sites'.")
    outcomes = states.sizes["sample"] * min(shots, states.sizes["basis"])
    require_memory(outcomes * (3 * sites + 100), "Drawing the shots", "Draw fewer.")
    rng, rows = np.random.default_rng(seed), []
    for block in batches(model_input(states).data):
        for probability in block.astype(float):
            counts = rng.multinomial(shots, probability / probability.sum())
            rows.append((seen := np.flatnonzero(counts), counts[seen]))
    state = np.repeat(np.arange(len(rows)), [len(seen) for seen, _ in rows])
    seen, counts = map(np.concatenate, zip(*rows, strict=True))
    patterns = states["basis"].to_numpy()[seen]
    found = make_dataset(
        (patterns[:, None] >> np.arange(sites)[::-1] & 1).astype(np.int8),
        states["phase"].to_numpy()[state],
        groups=states["group"].to_numpy()[state] if "group" in states else state,
        parameters={name: states[name].to_numpy()[state] for name in parameter_names(states)},
        weights=counts,
        samples="rows",
        lattice=(sites,),
        periodic=states.attrs.get("boundary") == "periodic",
        site_type="ising",
    )
    return found.assign_coords(state=("sample", state.astype(str).astype(object)))


def collision_ipr(shots: xr.Dataset, by: str | list[str] | None = None) -> xr.Dataset:
    """The IPR, sum_i p_i**2, of the state behind each set of shots, with its standard error.

    With n_i of N shots in outcome i, it is the share of pairs of shots that are equal:
    sum_i n_i (n_i - 1) / (N (N - 1)). That has no bias, where sum_i (n_i / N)**2 is too large by
    (1 - IPR) / N. The error is the jackknife's, and for no collision it is that of one.

    Parameters
    ----------
    by
        The coordinates that are fixed in one set, which must come from one state. By default
        these are the parameters, the phase, the group and the drawn state. Measurement bases are
        never pooled. The sets come in the order in which they first occur.

    Examples
    --------
    >>> data = make_dataset(["00", "11"], weights=[3, 1], lattice="chain")
    >>> float(collision_ipr(data).ipr[0])  # 3 of the 6 pairs are equal
    0.5
    """
    variable = model_input(shots)
    if variable.name != "configuration":
        raise ValueError("collision_ipr takes shots. For the probabilities of a state, use ipr.")
    if by is None:
        by = [*parameter_names(shots), *(n for n in ("phase", "group", "state") if n in shots)]
    keys = dict.fromkeys([by] if isinstance(by, str) else by)
    keys |= dict.fromkeys(["measurement_basis"] * ("measurement_basis" in shots))
    if unknown := [name for name in keys if name not in shots]:
        raise ValueError(f"The shots have no coordinate {unknown[0]!r}.")
    rows = np.ascontiguousarray(variable.to_numpy().reshape(len(variable), -1) + 0)
    outcome = np.unique(rows.view(f"V{rows[0].nbytes}").ravel(), return_inverse=True)[1]
    sets = pd.DataFrame({name: shots[name].to_numpy() for name in keys}, range(len(rows)))
    index = (
        sets.groupby(list(keys), dropna=False, sort=False).ngroup().to_numpy()
        if keys
        else outcome * 0
    )
    weight = shots["weight"].to_numpy() if "weight" in shots else np.ones(len(rows))
    counts = pd.Series(weight, dtype=float).groupby([index, outcome]).sum()
    n, owner = counts.to_numpy(), counts.index.get_level_values(0).to_numpy()

    total, equal = np.bincount(owner, n), np.bincount(owner, n * (n - 1))
    if total.min() < 3:
        raise ValueError(
            f"A set has only {total.min():.0f} shots, and needs 3. Name the coordinates that fix"
            f" a state with by=; they were {', '.join(keys) or 'none'}."
        )
    pairs = total * (total - 1)
    # Leaving out one shot of an outcome with n shots removes 2 (n - 1) equal pairs.
    scatter = np.bincount(owner, n * (n - 1 - (equal / total)[owner]) ** 2)
    error = 2 * np.sqrt(scatter * (total - 1) / total) / ((total - 1) * (total - 2))
    first = np.unique(index, return_index=True)[1]
    return xr.Dataset(
        {
            "ipr": ("set", equal / pairs),
            "error": ("set", np.where(equal > 0, error, 2 / pairs)),
            "shots": ("set", total.astype(np.int64)),
            "collisions": ("set", equal / 2),
        },
        {name: ("set", sets[name].to_numpy()[first]) for name in keys},
    )
