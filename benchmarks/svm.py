"""DualSVM against scikit-learn's SVC: fit 18,000 states and predict as many, on one core.

Usage: python benchmarks/svm.py [L ...]. The states are kept in runs/.
"""

import sys

import numpy as np
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits
from timing import header, row, timed

from phaselens.interpret import DualSVM
from phaselens.physics import SpinEnsemble, simulate

TRAIN = {"thermal": (0.1, 0.2), "localized": (8, 10)}, [19 / 60, 59 / 60]
TEST = {"thermal": (0.05, 0.45), "localized": (9, 12)}, np.array([19, 31, 43, 59]) / 60


def states(size: int, name: str, windows: dict, densities: list) -> tuple[np.ndarray, np.ndarray]:
    count = 5 if size <= 10 else 25  # neighbouring states per target, to save realizations
    plan = SpinEnsemble(
        "ising",
        size=size,
        disorder=windows,
        energy_densities=densities,
        count=count,
        realizations=9000 // (count * len(densities)),
    )
    dataset = simulate(plan, f"runs/svm-{name}-{size}", workers=1)
    return dataset.probability.to_numpy(), dataset.phase.to_numpy()


def compare(size: int) -> None:
    (X, y), (unseen, truth) = states(size, "train", *TRAIN), states(size, "test", *TEST)
    # The paper's gamma for RBF, 2**-(L + 6), applies to probabilities times 2**L.
    for settings in (
        {"kernel": "poly", "degree": 2, "gamma": 400.0},
        {"kernel": "rbf", "gamma": 2.0 ** (size - 6)},
    ):
        DualSVM(**settings).fit(X[::30], y[::30])
        results = []
        for model in (DualSVM(**settings), SVC(cache_size=2000, **settings)):
            results.append((timed(model.fit, X, y)[0], *timed(model.decision_function, unseen)))
        (fit, predict, ours), (their_fit, their_predict, theirs) = results
        row(
            size,
            settings["kernel"],
            f"{fit:.1f} + {predict:.1f}",
            f"{their_fit:.1f} + {their_predict:.1f}",
            f"{(their_fit + their_predict) / (fit + predict):.1f}x",
            f"{np.mean((ours > 0) == (truth == 'thermal')):.2%}",
            f"{np.mean((ours > 0) == (theirs > 0)):.2%}",
        )


if __name__ == "__main__":
    threadpool_limits(1)
    header("L", "kernel", "fit + predict, s", "SVC, s", "speed-up", "accuracy", "same class as SVC")
    for argument in sys.argv[1:] or [10, 12]:
        compare(int(argument))
