"""The CNN for snapshots of any site type on any lattice. PyTorch loads on first use."""

from collections.abc import Iterator
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from phaselens.interpret.models.cnn.estimators import CNNClassifier
from phaselens.physics.checks import whole_number
from phaselens.physics.dataset import batches, require_finite
from phaselens.physics.inputs import input_kind
from phaselens.physics.inputs.base import Move
from phaselens.physics.inputs.snapshots import Snapshots

Batch = tuple[np.ndarray, np.ndarray]
_FIRST_PATCHES = 16
_STEPS = 50  # in an epoch
_CLEAR_GAIN = 0.05  # in accuracy


class SnapshotCNN(CNNClassifier):
    """A small network that averages learned functions of each patch of the lattice.

    It first trains on 16 random patches of each sample. Then it trains on all, with a penalty for
    any change of its output between two symmetry copies. Whole samples are soon told apart, and
    plain training would stop while those functions are still partly noise.

    Parameters
    ----------
    snapshots
        The lattice and the site type, as text. :meth:`for_dataset` fills it in.
    window
        The side of a patch, in unit cells. By default 2, or 4 along a chain.
    widths, dense
        The channels of the two convolutions, and the size of the dense layer after their mean.
    symmetric
        Train on random symmetry copies. If that leaves the phases mixed, as up and down would be,
        it trains again without them and keeps the better network.
    max_epochs, patience
        Each stage stops after ``patience`` epochs of 50 steps with no gain on held-out groups.

    Attributes
    ----------
    network_ : torch.nn.Sequential
        Takes raw samples, and returns logits.
    symmetric_ : bool
        Whether the network that was kept saw symmetry copies.
    validation_loss_ : list of float
    """

    def __init__(
        self,
        snapshots: str,
        *,
        window: int | None = None,
        widths: tuple[int, int] = (32, 8),
        dense: int = 16,
        symmetric: bool = True,
        learning_rate: float = 1e-2,
        batch_size: int = 64,
        max_epochs: int = 30,
        patience: int = 6,
        device: str | None = None,
        random_state: int = 0,
    ) -> None:
        self.snapshots = snapshots
        self.window = window
        self.widths = widths
        self.dense = dense  # type: ignore[assignment]
        self.symmetric = symmetric
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.max_epochs = max_epochs
        self.patience = patience
        self.device = device
        self.random_state = random_state

    @classmethod
    def for_dataset(cls, dataset: xr.Dataset, **settings: Any) -> Self:
        """An unfitted network for this dataset's lattice and site type."""
        kind = input_kind(dataset)
        if not isinstance(kind, Snapshots):
            raise ValueError(f"SnapshotCNN takes snapshots, and this dataset holds {kind.name}.")
        return cls(kind.to_json(), **settings)

    @property
    def kind(self) -> Snapshots:
        """The lattice and the site type."""
        return Snapshots.from_json(self.snapshots)

    def _fit(
        self,
        X: Any,
        targets: np.ndarray,
        strata: np.ndarray,
        groups: ArrayLike | None,
        outputs: int,
    ) -> Self:
        samples, self.n_outputs_ = self._checked(X), outputs
        rng = np.random.default_rng(self.random_state)
        split = self._split(X, strata, groups, rng)
        moves = list(self.kind.symmetries.values()) if self.symmetric else []
        best = self._trained(samples, targets, split, moves, rng)
        self.symmetric_ = bool(moves)
        if moves and best[0] < 1 - _CLEAR_GAIN:
            plain = self._trained(samples, targets, split, [], rng)
            if plain[0] > best[0] + _CLEAR_GAIN:
                best, self.symmetric_ = plain, False
        _, self.validation_loss_, self.weights_ = best
        self.__dict__.pop("network_", None)
        return self

    def _trained(
        self,
        samples: np.ndarray,
        targets: np.ndarray,
        split: tuple[np.ndarray, np.ndarray],
        moves: list[Move],
        rng: np.random.Generator,
    ) -> tuple[float, list[float], dict[str, np.ndarray]]:
        """A fresh network's balanced validation accuracy, its losses and its weights."""
        from phaselens.interpret.models.cnn import network
        from phaselens.interpret.models.cnn.snapshot_network import asymmetry
        from phaselens.interpret.models.torch_modules import forward

        training, validation = split[0], rng.permutation(split[1])[:512]

        def copies(rows: np.ndarray) -> np.ndarray:
            moved = samples[rows]
            for move in moves:
                if (chosen := rng.random(len(rows)) < 0.5).any():
                    moved[chosen] = move(moved[chosen], rng)
            return moved.astype(np.float32)

        def paired(rows: np.ndarray, first: np.ndarray, second: np.ndarray) -> Batch:
            return np.tile(rows, 2), np.concatenate([first, second])

        def steps() -> Iterator[Batch]:
            # Moving many batches at once is far cheaper, as long as they fit in memory.
            count = np.clip(2**21 // (self.batch_size * samples[0].size), 1, _STEPS)
            for _ in range(_STEPS // count):
                rows = rng.choice(training, count * -(-self.batch_size // 2))
                yield from map(
                    paired, *(np.split(a, count) for a in (rows, copies(rows), copies(rows)))
                )

        parts = np.array_split(validation, -(-len(validation) // self.batch_size))
        checks = [paired(rows, samples[rows].astype(np.float32), copies(rows)) for rows in parts]
        module = self._untrained()
        train = partial(
            network.train,
            module,
            steps,
            lambda: iter(checks),
            targets,
            max_epochs=self.max_epochs,
            patience=self.patience,
        )
        module.patches.drawn = _FIRST_PATCHES
        first = train(learning_rate=self.learning_rate)
        module.patches.drawn = None
        with asymmetry(module, self.kind.site_type.on_links) as penalty:
            second = train(learning_rate=self.learning_rate / 2, penalty=penalty)
        right = forward(module, samples[validation]).argmax(axis=1) == targets[validation]
        accuracy = pd.Series(right).groupby(targets[validation]).mean().mean()
        return accuracy, first + second, network.weights_of(module)

    def _untrained(self) -> Any:
        from phaselens.interpret.models.cnn import network, snapshot_network

        kind = self.kind
        default = 4 if kind.lattice.dimensions == 1 else 2
        return snapshot_network.build_network(
            kind,
            self.n_outputs_,
            window=whole_number("window", default if self.window is None else self.window, 1, 8),
            widths=self.widths,
            dense=self.dense,  # type: ignore[arg-type]
            seed=self.random_state,
        ).to(network.choose_device(self.device))

    @cached_property
    def network_(self) -> Any:
        from phaselens.interpret.models.cnn import network

        check_is_fitted(self, "weights_")
        module = self._untrained()
        network.load_weights(module, self.weights_)
        return module

    def logits(self, X: Any) -> np.ndarray:
        """The network's raw outputs, of shape (sample, output)."""
        from phaselens.interpret.models.torch_modules import forward

        return np.vstack([forward(self.network_, block) for block in batches(self._checked(X))])

    def _checked(self, X: Any) -> np.ndarray:
        samples, kind = np.asarray(X), self.kind
        require_finite(samples, "the snapshots")
        raw = kind.site_type.from_noise(np.ones((1, 1, kind.site_type.components))).size
        if samples.ndim < 2 or np.prod(samples.shape[1:]) != kind.lattice.sites * raw:
            raise ValueError(
                f"The network takes {kind.describe()}, not samples of shape {samples.shape[1:]}."
            )
        return samples
