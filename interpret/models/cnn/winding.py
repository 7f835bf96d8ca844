"""A network that counts how often the world lines wind round the lattice."""

import warnings
from collections.abc import Iterator
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from phaselens.interpret.models.cnn.batches import BUFFER_BYTES, checked_frames
from phaselens.physics.checks import finite_number, whole_number
from phaselens.physics.dataset import batches

_PER_STEP = 128  # differences
_CHECKED = 32_768  # differences on which the trained network is scored
_CROSS_TERM = {"triangular": 1, "square": 0}  # of W1 W2 in W²


class WindingCNN(RegressorMixin, BaseEstimator):
    """Predicts W² from frames, with one small network that reads every difference in turn.

    Between two slices the bosons' net displacement equals the difference's dipole moment, up to
    whole turns round the lattice. The network estimates the displacement, and the estimate is
    rounded to the nearest value that the dipole allows. The sum over time is the winding.

    Parameters
    ----------
    width
        The number of channels in each of the two convolutions.
    steps
        The number of training steps, each on about 128 differences.
    lattice
        "triangular", where W² = W1² + W1 W2 + W2², or "square", where W² = W1² + W2². By default
        it is read from the directions in which the bosons hop.
    device
        A PyTorch device; by default a GPU if there is one.

    Attributes
    ----------
    lattice_ : str
    training_error_, constant_error_ : float
        The mean error in W² on some training samples, and that of the best constant.
    """

    def __init__(
        self,
        *,
        width: int = 16,
        steps: int = 2000,
        learning_rate: float = 1e-2,
        lattice: str | None = None,
        device: str | None = None,
        random_state: int = 0,
    ) -> None:
        self.width = width
        self.steps = steps
        self.learning_rate = learning_rate
        self.lattice = lattice
        self.device = device
        self.random_state = random_state

    def fit(self, X: Any, y: ArrayLike) -> Self:
        """Train on frames and their ``winding``: (W1, W2) along x and y, for each sample."""
        from phaselens.interpret.models.cnn import displacement, network

        whole_number("width", self.width, 1)
        steps = whole_number("steps", self.steps, 20)
        rate = finite_number("learning_rate", self.learning_rate, positive=True)
        frames, winding = checked_frames(X), np.asarray(y, dtype=float)
        if winding.shape != (len(frames), 2) or np.any(winding != np.rint(winding)):
            raise ValueError(
                f"The targets must be the whole numbers (W1, W2) of each of the {len(frames)}"
                f" samples, such as run.winding, and not W². They have the shape {winding.shape}."
            )
        if self.lattice not in (None, *_CROSS_TERM):
            raise ValueError(f"lattice must be {' or '.join(_CROSS_TERM)}, not {self.lattice!r}.")
        rng = np.random.default_rng(self.random_state)
        slices = max(frames.shape[1] - 1, 1)
        each = -(-_PER_STEP // slices)
        # Training never gets through more samples than this, so a large store is not read whole.
        most = min(steps * each, BUFFER_BYTES * len(frames) // frames.nbytes + 1)
        rows = np.sort(rng.permutation(len(frames))[:most])
        frames, winding = np.asarray(frames[rows]), winding[rows]
        differences, some = (
            _differences(frames),
            slice(None, None, -(-len(rows) * slices // _CHECKED)),
        )
        self.lattice_ = self.lattice or _lattice_of(differences[some])

        def draws() -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
            while True:
                chosen = rng.integers(len(rows), size=each)
                yield differences[chosen], dipoles(differences[chosen]), winding[chosen]

        self.weights_: dict[str, np.ndarray] = {}
        self.__dict__.pop("network_", None)
        displacement.train(self.network_, draws(), steps, rate)
        self.weights_ = network.weights_of(self.network_)

        truth = self._squared(winding[some])
        self.training_error_ = float(np.abs(self.predict(frames[some]) - truth).mean())
        self.constant_error_ = float(np.abs(truth - np.median(truth)).mean())
        if not self.training_error_ <= self.constant_error_:
            warnings.warn(
                f"The network's mean error in W² is {self.training_error_:.2f}, and a constant's is"
                f" {self.constant_error_:.2f}. Too many bosons may move between two of these"
                f" {slices} slices: store more of them.",
                stacklevel=2,
            )
        return self

    @cached_property
    def network_(self) -> Any:
        from phaselens.interpret.models.cnn import displacement, network

        check_is_fitted(self, "weights_")
        module = displacement.Displacement(self.width, self.random_state)
        network.load_weights(module, self.weights_)
        return module.to(network.choose_device(self.device))

    def predict_winding(self, X: Any, *, rounded: bool = True) -> np.ndarray:
        """(W1, W2) for each sample. Without the rounding it is the network's own estimate."""
        from phaselens.interpret.models.cnn.displacement import displacements

        module, totals = self.network_, []
        for block in batches(checked_frames(X)):
            differences = _differences(block)
            turns = displacements(module, differences) / block.shape[:1:-1]
            # The dipoles add up to zero over time, which leaves the whole turns.
            totals.append((np.rint(turns - dipoles(differences)) if rounded else turns).sum(1))
        return np.concatenate(totals)

    def predict(self, X: Any, *, rounded: bool = True) -> np.ndarray:
        """W² for each sample."""
        return self._squared(self.predict_winding(X, rounded=rounded))

    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """R² of the predicted W². ``y`` holds (W1, W2), as in ``fit``, or W² itself."""
        truth = np.asarray(y)
        return super().score(X, self._squared(truth) if truth.ndim == 2 else truth, sample_weight)

    def _squared(self, winding: np.ndarray) -> np.ndarray:
        return (winding**2).sum(axis=1) + _CROSS_TERM[self.lattice_] * winding.prod(axis=1)


def _differences(frames: np.ndarray) -> np.ndarray:
    differences = frames[:, 1:]
    if not differences.size or any(differences.sum(axis).any() for axis in (1, (2, 3))):
        raise ValueError(
            "These frames are not closed world lines: after the first slice, the differences must"
            " add up to zero over time and over the sites. See compress()."
        )
    return differences


def dipoles(differences: np.ndarray) -> np.ndarray:
    """Σ r Δn(r) along x and y, in turns round the lattice."""
    profiles = differences.sum(axis=-2), differences.sum(axis=-1)
    return np.stack([p @ np.arange(p.shape[-1]) / p.shape[-1] for p in profiles], axis=-1)


def _lattice_of(differences: np.ndarray) -> str:
    """On the triangular lattice, bosons hop along one diagonal as often as along the axes."""
    values = differences.astype(np.float32)
    along_x, along_y, bond, other = (
        (values * np.roll(values, shift, (2, 3))).mean(axis=(1, 2, 3))
        for shift in ((0, 1), (1, 0), (1, -1), (1, 1))
    )
    misfits = {"triangular": bond - (along_x + along_y) / 2, "square": bond - other}
    excess = {
        name: abs(misfit.mean()) - 5 * misfit.std() / len(misfit) ** 0.5
        for name, misfit in misfits.items()
    }
    fitting = [name for name in misfits if excess[name] <= 0.1 * abs(np.mean(along_x - other))]
    if len(fitting) != 1:
        raise ValueError(
            "The frames do not show whether the lattice is triangular or square, and W² depends"
            ' on it. Pass lattice="triangular" or lattice="square".'
        )
    return fitting[0]
