"""Each Python feature at a usual size and at ten times that, on one core, beside its nearest peer.

Usage: python benchmarks/features.py [NAME ...]. The data are kept in runs/. Each job has a process
of its own, and runs once on a few samples first, so that imports are not counted.
"""

import resource
import sys
from collections.abc import Callable
from multiprocessing import get_context

import numpy as np
import xarray as xr
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits
from timing import header, row, timed

from phaselens import interpret, physics

Job = Callable[[], object]
USUAL = 4000


def _thinned(plan: object, name: str, count: int) -> xr.Dataset:
    dataset = physics.simulate(plan, f"runs/features-{name}", workers=1)
    return dataset.isel(
        sample=np.linspace(0, dataset.sizes["sample"] - 1, count).astype(int)
    ).load()


def states(count: int) -> xr.Dataset:
    """Heisenberg eigenstates at L = 10, half of them on an unlabelled scan."""
    windows = {"thermal": (0.5, 1), "localized": (7, 9)}
    plan = physics.SpinEnsemble(
        "heisenberg",
        size=10,
        disorder=windows,
        scan=np.linspace(0.5, 8, 20),
        realizations=2500,
        scan_realizations=250,
        count=4,
    )
    return _thinned(plan, "states", count)


def world_lines(count: int) -> xr.Dataset:
    """Bosons on the 12 x 12 square lattice, with N = 32."""
    points = [("mott", 0.045, 0.37), ("superfluid", 0.075, 0.37)]
    plan = physics.BosonEnsemble(
        points, size=12, beta=12, lattice="square", samples=5 * USUAL, slices=32, chains=10
    )
    return _thinned(plan, "bosons", count)


def labelled(count: int) -> tuple[np.ndarray, np.ndarray]:
    data = states(count)
    data = data.isel(sample=data["phase"] != "")
    return data["probability"].to_numpy(), data["phase"].to_numpy().astype(str)


def svm(count: int, model: type = interpret.DualSVM) -> Job:
    X, y = labelled(count)
    return lambda: model(kernel="poly", degree=2).fit(X, y).predict(X)


def weights(count: int) -> Job:
    form = interpret.quadratic_form(
        interpret.DualSVM(kernel="poly", degree=2).fit(*labelled(count))
    )
    return lambda: interpret.weight_statistics(form)


def entanglement(count: int) -> Job:
    vectors = np.random.default_rng(0).normal(size=(count, 1024))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    return lambda: physics.entanglement_entropy(xr.DataArray(vectors, dims=("sample", "basis")))


def cnn(count: int, architecture: str = "shared") -> Job:
    run, model = (
        world_lines(count),
        interpret.CNNClassifier(architecture=architecture, max_epochs=2),
    )
    return lambda: model.fit(run["frames"], run["phase"])


def plain_torch(count: int) -> Job:
    """The same network and epochs in a textbook loop, with no augmentation."""
    import torch
    from torch import nn

    run = world_lines(count)
    inputs = torch.tensor(run["frames"].to_numpy())
    data = torch.utils.data.TensorDataset(
        inputs, torch.tensor(run["phase"].values == "mott").long()
    )
    train, held_out = torch.utils.data.random_split(data, (0.8, 0.2))
    first, second = (nn.Conv2d(n, 16, 3, padding=1, padding_mode="circular") for n in (33, 16))
    head = nn.Linear(16, 32), nn.ReLU(), nn.Linear(32, 16), nn.ReLU(), nn.Linear(16, 2)
    network = nn.Sequential(
        first, nn.ReLU(), second, nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten(), *head
    )

    def job() -> None:
        optimiser = torch.optim.AdamW(network.parameters(), 3e-3)
        for _ in range(2):
            for frames, labels in torch.utils.data.DataLoader(train, 64, shuffle=True):
                optimiser.zero_grad()
                torch.nn.functional.cross_entropy(network(frames.float()), labels).backward()
                optimiser.step()
            with torch.no_grad():
                for frames, _ in torch.utils.data.DataLoader(held_out, 256):
                    network(frames.float())

    return job


def shapley(count: int) -> Job:
    run = world_lines(USUAL)
    network = interpret.CNNClassifier(max_epochs=1).fit(run["frames"], run["phase"])
    frames = run["frames"].to_numpy()
    return lambda: interpret.shap_values(network, frames[:: 20 * USUAL // count], frames[::250])


def on(source: Callable[[int], xr.Dataset], function: Callable) -> Callable[[int], Job]:
    def prepare(count: int) -> Job:
        data = source(count)
        return lambda: function(data)

    return prepare


# Name: our job, and the peer's name and job.
FEATURES = {
    "DualSVM": (svm, "SVC", lambda count: svm(count, SVC)),
    "weight_statistics": (weights,),
    "entanglement_entropy": (entanglement,),
    "explain": (on(states, interpret.explain),),
    "scan": (on(states, interpret.scan),),
    "learning_by_confusion": (
        on(
            states,
            lambda d: interpret.learning_by_confusion(d.isel(sample=d.phase == ""), "disorder"),
        ),
    ),
    "CNNClassifier": (cnn,),
    "pooled": (lambda count: cnn(count, "pooled"), "a plain PyTorch loop", plain_torch),
    "shap_values": (shapley,),
    "summarize": (on(world_lines, physics.summarize),),
    "estimate_winding": (on(world_lines, lambda run: physics.estimate_winding(run.frames.values)),),
}


def measure(name: str, position: int, count: int) -> tuple[float, float]:
    """CPU seconds, and the process's peak memory in GiB, the data included."""
    with threadpool_limits(1):
        FEATURES[name][position](USUAL // 4)()
        seconds, _ = timed(FEATURES[name][position](count))
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


if __name__ == "__main__":
    header("job", "seconds", "GiB", "at ten times: seconds", "GiB")
    with get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        for name in sys.argv[1:] or FEATURES:
            for position, label in zip((0, 2), (name, *FEATURES[name][1:2]), strict=False):
                results = [pool.apply(measure, (name, position, n)) for n in (USUAL, 10 * USUAL)]
                row(label, *results[0], *results[1])
