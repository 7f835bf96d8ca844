"""Shapley values against the direct shap call, and the share of an epoch spent on loading.

Usage: python benchmarks/attributions.py. The samples are kept in runs/.
"""

import numpy as np
import shap
import torch
from timing import header, row, wall

from phaselens.interpret import CNNClassifier, DualSVM, shap_values
from phaselens.interpret.models.cnn.batches import epoch
from phaselens.physics import BosonEnsemble, SpinEnsemble, simulate


def relative_error(values: np.ndarray, exact: np.ndarray) -> float:
    return float(np.linalg.norm(values - exact) / np.linalg.norm(exact))


def quadratic_svm() -> None:
    windows = {"thermal": (0.1, 0.2), "localized": (8, 10)}
    states = simulate(SpinEnsemble("ising", size=8, disorder=windows, realizations=2000))
    X = states.probability.to_numpy()
    svm = DualSVM(kernel="poly", degree=2).fit(X, states.phase.to_numpy())
    rows, background = X[1::200], X[::80]
    shap_values(svm, rows, background)
    ours, exact = wall(shap_values, svm, rows, background)
    explainer = shap.KernelExplainer(svm.decision_function, background)
    theirs, values = wall(explainer.shap_values, rows, silent=True, l1_reg=False)
    header("20 states at L = 8", "seconds", "relative error")
    row("closed form", ours, 0)
    row("KernelExplainer", theirs, relative_error(values, exact.value.to_numpy()))


def direct_call(cnn: CNNClassifier, frames: np.ndarray, background: np.ndarray) -> np.ndarray:
    """Channels as players, the way shap's documentation has one write a masker."""

    def masker(mask: np.ndarray, sample: np.ndarray) -> np.ndarray:
        return np.where(mask[:, None, None], frames[int(sample[0])], background)

    players = frames.shape[1]
    explainer = shap.PermutationExplainer(cnn.decision_function, masker, seed=0)
    numbers = np.arange(len(frames))[:, None].repeat(players, axis=1)
    return explainer(numbers, max_evals=2 * players + 1, silent=True).values


def network() -> None:
    points = [("mott", 0.032, 0.384), ("superfluid", 0.043, 0.384)]
    plan = BosonEnsemble(points, size=12, beta=50, samples=2000, slices=64)
    run = simulate(plan, "runs/attributions").compute()
    frames, cnn = run.frames.to_numpy(), CNNClassifier(max_epochs=1).fit(run.frames, run.phase)
    training, _ = wall(cnn.set_params(max_epochs=5).fit, run.frames, run.phase)
    rows, rng = np.arange(len(frames)), np.random.default_rng(0)
    loading, _ = wall(lambda: sum(1 for _ in epoch(frames, rows, 64, (64, 12, 12), rng)))
    per_epoch = training / len(cnn.validation_loss_)
    header("epoch of 4,000 samples, s", "loading and augmentation")
    row(per_epoch, f"{loading / per_epoch:.0%}")

    explained, background = frames[7::20], frames[::250]
    few = explained[::20]
    reference = shap_values(cnn, few, np.tile(background, (40, 1, 1, 1)), seed=99).value.to_numpy()
    ours, found = wall(shap_values, cnn, explained, background)
    direct_call(cnn, few[:1], background)
    theirs, values = wall(direct_call, cnn, explained[::5], background)
    deep = shap.DeepExplainer(cnn.network_, torch.tensor(background, dtype=torch.float32))
    tensor = torch.tensor(explained, dtype=torch.float32)
    header("200 samples, L = 12, N = 64", "seconds", "relative error")
    row("shap_values", ours, relative_error(found.value.to_numpy()[::20], reference))
    row(
        "PermutationExplainer (from 40 samples)", 5 * theirs, relative_error(values[::4], reference)
    )
    row(
        "sums of pixels: shap_values",
        wall(shap_values, cnn, explained, background, sum_pixels=True)[0],
        "",
    )
    row("sums of pixels: DeepExplainer", wall(deep.shap_values, tensor)[0], "")


if __name__ == "__main__":
    quadratic_svm()
    network()
