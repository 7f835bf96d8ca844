"""How often explain names the right rule, a wrong one, or none.

    python benchmarks/findings.py first|second [SEEDS] [WORD]

Each rule is disguised by a rising function, which changes with the seed.
"""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from planted_rules import FIRST, SECOND, Rule, data, unrelated
from scipy.special import expit
from scipy.stats import spearmanr

from phaselens.interpret import explain
from phaselens.physics.dataset import model_input

WRONG_BELOW, EXACT_ABOVE = 0.95, 0.999
DISGUISES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "plain": lambda z: z,
    "tanh": np.tanh,
    "probability": lambda z: expit(3 * z).astype(np.float32),
    "exponential": lambda z: np.expm1(z.clip(max=30)),
    "vote": lambda z: (z > 0) * 1,
}


def trial(rule: Rule, seed: int) -> dict[str, Any]:
    """Explain one planted rule, and test the formula on unrelated inputs."""
    dataset = data(rule.system, seed)
    values = rule.value(model_input(dataset).to_numpy().astype(float))
    first = (dataset.phase == dataset.phase[0]).to_numpy()
    centre = (values[first].mean() + values[~first].mean()) / 2
    if abs(np.mean((values > centre) == first) - 0.5) < 0.2:
        # The rule does not follow the phases, so it gives the labels itself.
        centre = values.mean()
        dataset = dataset.assign_coords(
            phase=("sample", np.where(values > centre, "a", "b").astype(object))
        )
    disguise = list(DISGUISES)[seed % len(DISGUISES)]

    def model(samples: np.ndarray) -> np.ndarray:
        return DISGUISES[disguise]((rule.value(samples) - centre) / values.std())

    result = explain(dataset, model, trained_on=[], controls=False, seed=seed)
    formula, match = result.formula, np.nan
    if formula and formula.measure:
        inputs = unrelated(rule.system, np.random.default_rng(seed))
        match = min(
            spearmanr(rounded(formula(x)), rounded(rule.value(x))).statistic for x in inputs
        )
    return {
        "system": rule.system,
        "rule": rule.name,
        "inside": rule.inside,
        "disguise": disguise,
        "status": result.verdict.status,
        "match": np.nan_to_num(match),
        "real": formula.real.value if formula else np.nan,
        "perturbed": formula.perturbed.value if formula and formula.perturbed else np.nan,
        "formula": str(formula),
    }


def rounded(values: np.ndarray) -> np.ndarray:
    """Without the rounding errors that would break ties."""
    return np.round((values - values.mean()) / (values.std() or 1) + 0.123456, 4)


def summary(trials: pd.DataFrame) -> pd.DataFrame:
    """The counts in the manual's table."""
    explained = trials["status"] == "explained"
    counts = pd.DataFrame(
        {
            "trials": 1,
            "exact": explained & (trials["match"] >= EXACT_ABOVE),
            "explained, close": explained
            & trials["match"].between(WRONG_BELOW, EXACT_ABOVE, "left"),
            "explained, wrong": explained & (trials["match"] < WRONG_BELOW),
            "partly": trials["status"] == "partly",
            "no claim": trials["status"].isin(["unexplained", "nothing"]),
        }
    )
    return counts.groupby(trials["inside"].map({True: "inside", False: "outside"})).sum()


def main(which: str = "first", seeds: str = "5", word: str = "") -> None:
    rules = [r for r in {"first": FIRST, "second": SECOND}[which] if word in f"{r.system} {r.name}"]
    rows = []
    for seed in range(int(seeds)):
        for rule in rules:
            rows.append(trial(rule, seed))
            print(
                *(f"{v:.3f}" if isinstance(v, float) else v for v in rows[-1].values()),
                sep=" | ",
                flush=True,
            )
    trials = pd.DataFrame(rows)
    print(summary(trials).to_string())
    partly = trials[trials["status"] == "partly"]
    print(
        "Shares where partly:",
        partly[["real", "perturbed"]].quantile([0, 0.5, 1]).round(2),
        sep="\n",
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
