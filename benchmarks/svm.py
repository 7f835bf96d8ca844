"""DualSVM against Intel's SVC: fit on eigenstates and predict as many, on one core.

Usage: python benchmarks/svm.py [screen | L ...], with scikit-learn-intelex installed.
"screen" times DualSVM with and without its first pass. The states are kept in runs/.
"""

import sys

import numpy as np
from sklearnex.svm import SVC
from threadpoolctl import threadpool_limits
from timing import header, ratio, row, timed

from phaselens.interpret import DualSVM
from phaselens.physics import SpinEnsemble, simulate

TRAIN = {"thermal": (0.1, 0.2), "localized": (8, 10)}, [19 / 60, 59 / 60]
TEST = {"thermal": (0.05, 0.45), "localized": (9, 12)}, np.array([19, 31, 43, 59]) / 60
QUADRATIC = {"kernel": "poly", "degree": 2, "gamma": 400.0}


def states(size: int, name: str, windows: dict, densities: list) -> tuple[np.ndarray, np.ndarray]:
    count = 5 if size <= 10 else 25  # neighbouring states per target, to save realizations
    plan = SpinEnsemble(
        "ising",
        size=size,
        disorder=windows,
        energy_densities=densities,
        count=count,
        realizations=(9000 if size <= 10 else 4500) // (count * len(densities)),
    )
    dataset = simulate(plan, f"runs/svm-{name}-{size}", workers=1)
    return dataset.probability.to_numpy(), dataset.phase.to_numpy()


def compare(size: int) -> None:
    (X, y), (unseen, truth) = states(size, "train", *TRAIN), states(size, "test", *TEST)
    # The paper's gamma for RBF, 2**-(L + 6), applies to probabilities times 2**L.
    for settings in (QUADRATIC, {"kernel": "rbf", "gamma": 2.0 ** (size - 6)}):
        models = DualSVM(**settings), SVC(cache_size=4000, n_jobs=1, **settings)
        for model in models:
            model.fit(X[::20], y[::20]).predict(X[:20])
        times, votes = np.empty((2, 2, 3)), [None, None]
        for repeat in range(times.shape[2]):
            for side, model in enumerate(models):
                times[side, 0, repeat] = timed(model.fit, X, y)[0]
                times[side, 1, repeat], votes[side] = timed(model.predict, unseen)
        row(
            size,
            len(X),
            settings["kernel"],
            *(f"{fit:.2f} + {predict:.2f}" for fit, predict in times.mean(axis=2)),
            ratio(*times.sum(axis=1)[::-1]),
            f"{np.mean(votes[0] == truth):.2%}",
            f"{np.mean(votes[0] == votes[1]):.2%}",
        )


def without_the_screen() -> None:
    X, y = states(10, "train", *TRAIN)
    DualSVM(**QUADRATIC).fit(X[::20], y[::20])
    header("states", "support vectors", "default, s", "screen=False, s", "largest change in f")
    for step in (60, 6, 1):
        (fast, one), (slow, other) = (
            timed(DualSVM(screen=screen, **QUADRATIC).fit, X[::step], y[::step])
            for screen in (True, False)
        )
        change = np.abs(one.decision_function(X) - other.decision_function(X)).max()
        row(len(X[::step]), len(one.support_), fast, slow, f"{change:.0e}")


if __name__ == "__main__":
    threadpool_limits(1)
    if sys.argv[1:] == ["screen"]:
        without_the_screen()
        sys.exit()
    times = "fit + predict, s", "Intel's SVC, s", "speed-up"
    header("L", "states", "kernel", *times, "accuracy", "same class")
    for argument in sys.argv[1:] or [10, 12]:
        compare(int(argument))
