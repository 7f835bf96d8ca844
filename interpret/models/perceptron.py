"""The perceptron of the first paper."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.utils.validation import validate_data

from phaselens.interpret.models.features import UniformScaler
from phaselens.physics.checks import finite_number
from phaselens.physics.dataset import consecutive_blocks

WEIGHT_SCALE = 3.0  # the best on validation states; see the gallery's figure 11


class Perceptron(MLPClassifier):
    """scikit-learn's perceptron, with a choice of starting weights. See :func:`mlp`.

    Attributes
    ----------
    weight_scale_ : float or None
        The scale that was used, or None for scikit-learn's own small starting weights.
    """

    weight_scale_: float | None = None
    coefs_: list[np.ndarray]

    def __init__(
        self,
        hidden_layer_sizes: tuple[int, ...] = (100,),
        *,
        weight_scale: float | None = None,
        **settings: Any,
    ) -> None:
        super().__init__(hidden_layer_sizes, **settings)
        self.weight_scale = weight_scale

    @classmethod
    def _get_param_names(cls) -> list[str]:
        return [*MLPClassifier._get_param_names(), "weight_scale"]

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Train. To choose the starting weights, a fifth of each class is held out."""
        rows, labels = validate_data(self, X, y, dtype=float)
        weights = np.ones(len(rows)) if sample_weight is None else np.asarray(sample_weight)
        if self.weight_scale is not None:
            scale = finite_number("weight_scale", self.weight_scale, positive=True)
            return self._fit_from(scale, rows, labels, weights)
        held = consecutive_blocks(labels, 20) % 5 == 2
        if not held.any() or not np.isin(labels, labels[~held]).all():
            return self._fit_from(None, rows, labels, weights)
        seen = rows[~held], labels[~held], weights[~held]
        right = self._fit_from(WEIGHT_SCALE, *seen).predict(rows[held]) == labels[held]
        if right.mean() < 0.99:
            rival = clone(self)._fit_from(None, *seen)
            gain = (rival.predict(rows[held]) == labels[held]) - right.astype(float)
            if gain.mean() > gain.std() / np.sqrt(len(gain)):
                self.__dict__.update(vars(rival))
        return self

    def _fit_from(
        self, scale: float | None, rows: np.ndarray, labels: np.ndarray, weights: np.ndarray
    ) -> Self:
        self.weight_scale_ = scale
        if scale is None:
            return super().fit(rows, labels, weights)
        # The scale is meant for samples of total size 1, such as probabilities as they come.
        some = rows[:: -(-len(rows) // 1000)]
        centre = np.median(some)
        size = np.abs(some - centre).sum(axis=1).mean() or 1.0
        scaled = np.subtract(rows, centre, dtype=np.float32)
        scaled /= size
        super().fit(scaled, labels, weights)
        # The first layer takes over that change of units.
        self.coefs_ = [layer.astype(float) for layer in self.coefs_]
        self.coefs_[0] /= size
        self.intercepts_[0] = self.intercepts_[0] - centre * self.coefs_[0].sum(axis=0)
        return self

    def _initialize(self, *layout: Any) -> None:
        super()._initialize(*layout)
        if self.weight_scale_ is not None:
            first = self.coefs_[0]
            first[:] = self._random_state.normal(0, self.weight_scale_, first.shape)
            # Otherwise training would start from a large random function, and have to undo it.
            for weights in (self.coefs_[-1], *self.intercepts_):
                weights[:] = 0


def mlp(hidden: int = 100, seed: int = 0, *, weight_scale: float | None = None) -> Pipeline:
    """A perceptron with one hidden layer of ReLUs, as in the appendix of Zhang, Wang and Wang.

    ``weight_scale`` is the spread of the hidden layer's starting weights, for samples scaled to
    add up to 1. Large weights move little in training, and the network then carries over to
    energies that it has not seen. Small ones can learn a fine pattern of sites. By default it
    starts from large weights, unless small ones do clearly better on a fifth of the samples.
    """
    network = Perceptron(
        (hidden,),
        weight_scale=weight_scale,
        alpha=0.0,  # a penalty on large weights would spend the training on shrinking them
        tol=1e-3,
        n_iter_no_change=5,
        max_iter=1000,
        random_state=seed,
    )
    return make_pipeline(UniformScaler(), network)
