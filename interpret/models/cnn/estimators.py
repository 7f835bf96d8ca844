"""The CNN behind scikit-learn's estimator interface. PyTorch loads on first use."""

from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from phaselens.interpret.models.cnn.batches import BUFFER_BYTES, checked_frames, epoch
from phaselens.interpret.split import split_groups
from phaselens.physics.checks import finite_number, whole_number
from phaselens.physics.dataset import batches, consecutive_blocks

ARCHITECTURES = ("shared", "pooled", "dense")


class _CNN(BaseEstimator):
    """A network on frames of shape (sample, N + 1, y, x), which may be a lazy array.

    Parameters
    ----------
    architecture
        "dense" is the second paper's: two convolutions and two dense layers. "pooled" takes the
        mean over the sites between them. "shared" also reads every difference with the same few
        filters first, and takes their mean over time. The default is "shared", or "pooled" where
        there is no time: with ``shift_time=False``, or a single channel.
    widths, dense
        The sizes of the two convolutions and of the two dense layers.
    periodic
        Pad circularly, and train on random translations.
    shift_time
        Train on random shifts in imaginary time. Turn it off unless the channels are a first
        slice and its differences.
    max_epochs, patience
        Training stops after ``patience`` epochs with no gain on a fifth of the groups.
    device
        A PyTorch device; by default a GPU if there is one.

    Attributes
    ----------
    network_ : torch.nn.Sequential
        Takes raw frames, and returns logits.
    validation_loss_ : list of float
    """

    # A saved model that names no architecture is a pooled one.
    architecture: str | None = "pooled"
    architecture_ = "pooled"

    def __init__(
        self,
        *,
        architecture: str | None = None,
        widths: tuple[int, int] = (16, 16),
        dense: tuple[int, int] = (32, 16),
        periodic: bool = True,
        shift_time: bool = True,
        learning_rate: float = 3e-3,
        batch_size: int = 64,
        max_epochs: int = 40,
        patience: int = 5,
        device: str | None = None,
        random_state: int = 0,
    ) -> None:
        self.architecture = architecture
        self.widths = widths
        self.dense = dense
        self.periodic = periodic
        self.shift_time = shift_time
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.max_epochs = max_epochs
        self.patience = patience
        self.device = device
        self.random_state = random_state

    def _fit(
        self,
        X: Any,
        targets: np.ndarray,
        strata: np.ndarray,
        groups: ArrayLike | None,
        outputs: int,
    ) -> Self:
        from phaselens.interpret.models.cnn import network

        frames = checked_frames(X)
        self.architecture_ = self._architecture_for(frames.shape[1])
        if frames.nbytes <= 2 * BUFFER_BYTES:
            frames = np.asarray(frames)
        rng = np.random.default_rng(self.random_state)
        training, validation = self._split(X, strata, groups, rng)

        self.input_shape_, self.n_outputs_ = tuple(frames.shape[1:]), outputs
        self.weights_ = _standardisation(
            np.asarray(frames[training[:: -(-len(training) // 512)]], np.float32)
        )
        self.__dict__.pop("network_", None)
        channels, height, width = self.input_shape_
        steps = max(channels - 1, 1) if self.shift_time else 1
        shifts = (steps, height, width) if self.periodic else (steps, 1, 1)
        # An epoch of a small set is too few steps to judge progress by.
        passes = -(-50 * self.batch_size // len(training))
        self.validation_loss_ = network.train(
            self.network_,
            lambda: (
                batch
                for _ in range(passes)
                for batch in epoch(frames, training, self.batch_size, shifts, rng)
            ),
            lambda: epoch(frames, validation, 256, (1, 1, 1), rng),
            targets,
            learning_rate=self.learning_rate,
            max_epochs=self.max_epochs,
            patience=self.patience,
        )
        self.weights_ = network.weights_of(self.network_)
        return self

    def _split(
        self, X: Any, strata: np.ndarray, groups: ArrayLike | None, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Check the settings, and choose the rows to train on and those that say when to stop."""
        for name in ("batch_size", "max_epochs", "patience"):
            whole_number(name, getattr(self, name), 1)
        finite_number("learning_rate", self.learning_rate, positive=True)
        if groups is None:
            groups = (
                X["group"]
                if "group" in getattr(X, "coords", ())
                else consecutive_blocks(strata, 20)
            )
        if not len(X) == len(strata) == np.size(groups):
            raise ValueError(
                f"There are {len(X)} samples, {len(strata)} targets and {np.size(groups)} groups."
            )
        named = np.asarray(groups)
        if min(len(set(named[strata == each])) for each in set(strata)) < 2:
            named = consecutive_blocks(strata, 5)  # a lone chain must serve for both
        return split_groups(strata, named, rng, 0.2)

    def _architecture_for(self, channels: int) -> str:
        if self.architecture is None:
            return "shared" if self.shift_time and channels > 1 else "pooled"
        if self.architecture not in ARCHITECTURES:
            raise ValueError(
                f"architecture must be one of {', '.join(ARCHITECTURES)}, not"
                f" {self.architecture!r}."
            )
        if self.architecture == "shared" and channels == 1:
            raise ValueError(
                "The shared architecture needs differences, and these frames have none."
            )
        return self.architecture

    @cached_property
    def network_(self) -> Any:
        from phaselens.interpret.models.cnn import network

        check_is_fitted(self, "weights_")
        module = network.build_network(
            self.input_shape_,
            self.n_outputs_,
            widths=self.widths,
            dense=self.dense,
            periodic=self.periodic,
            seed=self.random_state,
            architecture=self.architecture_,
        )
        network.load_weights(module, self.weights_)
        return module.to(network.choose_device(self.device))

    def logits(self, X: Any) -> np.ndarray:
        """The network's raw outputs, of shape (sample, output)."""
        from phaselens.interpret.models.torch_modules import forward

        module, frames = self.network_, checked_frames(X)
        if frames.shape[1:] != tuple(self.input_shape_):
            raise ValueError(
                f"The network takes frames of shape {self.input_shape_}, not {frames.shape[1:]}."
                " See coarsen()."
            )
        return np.vstack([forward(module, block) for block in batches(frames)])


class CNNClassifier(ClassifierMixin, _CNN):
    __doc__ = _CNN.__doc__

    def fit(self, X: Any, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Train. ``groups`` are the Markov chains; by default ``X``'s own ``group`` coordinate."""
        self.classes_, codes = np.unique(np.asarray(y), return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError(
                "A classifier needs two classes, but the samples hold one class only:"
                f" {self.classes_}."
            )
        return self._fit(X, codes, codes, groups, len(self.classes_))

    def decision_function(self, X: Any) -> np.ndarray:
        """The logit of ``classes_[1]`` over ``classes_[0]``; with more classes, all the logits."""
        logits = self.logits(X)
        return logits[:, 1] - logits[:, 0] if len(self.classes_) == 2 else logits

    def predict_proba(self, X: Any) -> np.ndarray:
        """The softmax of the logits."""
        return softmax(self.logits(X), axis=1)

    def predict(self, X: Any) -> np.ndarray:
        """The most probable class."""
        best = self.logits(X).argmax(axis=1)
        return self.classes_[best]


class CNNRegressor(RegressorMixin, _CNN):
    __doc__ = _CNN.__doc__

    def fit(self, X: Any, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Train on one number per sample, such as ``winding_squared``."""
        values = np.asarray(y, dtype=float)
        if values.ndim != 1 or not np.isfinite(values).all():
            raise ValueError("The targets must be one finite number per sample.")
        self.mean_, self.scale_ = float(values.mean()), float(values.std()) or 1.0
        targets = ((values - self.mean_) / self.scale_).astype(np.float32)
        return self._fit(X, targets, np.zeros(len(values)), groups, 1)

    def predict(self, X: Any) -> np.ndarray:
        """The estimate for each sample."""
        return self.logits(X)[:, 0] * self.scale_ + self.mean_


def _standardisation(frames: np.ndarray) -> dict[str, np.ndarray]:
    """The differences share one scale, since a shift in time turns one into another."""
    first, rest = frames[:, :1], frames[:, 1:]
    gain = np.full(
        (frames.shape[1], 1, 1), 1 / (rest.std() or 1.0) if rest.size else 1.0, np.float32
    )
    gain[0] = 1 / (first.std() or 1.0)
    offset = np.zeros_like(gain)
    offset[0] = -first.mean() * gain[0]
    return {"standardise.offset": offset, "standardise.gain": gain}
