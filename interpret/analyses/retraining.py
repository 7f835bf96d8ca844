"""Copies of a model that are trained otherwise. Each is trained once, for all pairs of phases."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import xarray as xr
from sklearn.base import clone

from phaselens.interpret.estimates import Estimate
from phaselens.interpret.models.adapter import Adapter
from phaselens.interpret.models.preparation import PreparedModel, example_inputs, train_copy
from phaselens.interpret.models.training import CannotRetrain
from phaselens.interpret.split import split_groups

_SHUFFLED_SAMPLES = 600  # nearly all become support vectors
_REFIT_SAMPLES = 5000
_TEST_SAMPLES = 3000


@dataclass
class Retraining:
    """``skipped`` gives, for each control that could not run, the reason."""

    prepared: PreparedModel
    controls: bool
    times: int
    seed: int
    skipped: dict[str, str] = field(default_factory=dict)
    _halves: list[PreparedModel] = field(default_factory=list)

    def _rng(self, *key: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, 4, *key])

    def _trained(
        self,
        control: str,
        train: np.ndarray,
        test: np.ndarray,
        rng: np.random.Generator,
        labels: np.ndarray | None = None,
    ) -> PreparedModel | None:
        template, samples = self.prepared.template, self.prepared.samples
        try:
            if template is None:
                raise CannotRetrain("A model of this kind cannot be trained again.")
            seeds = [name for name in template.get_params() if name.endswith("random_state")]
            reseeded = clone(template).set_params(
                **{name: int(rng.integers(2**31)) for name in seeds}
            )
            return train_copy(
                reseeded, samples, train, samples.at_most(test, _TEST_SAMPLES, rng), labels
            )
        except CannotRetrain as reason:
            self.skipped[control] = str(reason)
            return None

    def halves(self, count: int) -> list[PreparedModel]:
        """Copies that each saw half of the groups. The first two share none, and so on."""
        samples = self.prepared.samples
        rows = samples.labelled
        while len(self._halves) < count and "refits" not in self.skipped:
            pair, side = divmod(len(self._halves), 2)
            parts = split_groups(samples.label[rows], samples.group[rows], self._rng(0, pair), 0.5)
            rng = self._rng(1, len(self._halves))
            train = samples.at_most(
                rows[parts[side]], min(_REFIT_SAMPLES, len(self.prepared.train)), rng
            )
            if again := self._trained("refits", train, rows[parts[1 - side]], rng):
                self._halves.append(again)
        return self._halves[:count]

    @cached_property
    def smaller(self) -> PreparedModel | None:
        """A copy that saw a quarter as many samples."""
        prepared, rng = self.prepared, self._rng(2)
        train = prepared.samples.at_most(prepared.train, len(prepared.train) // 4, rng)
        return self._trained("refits", train, prepared.test, rng)

    @cached_property
    def shuffled(self) -> PreparedModel | None:
        """A copy that is trained, and will be tested, on shuffled labels."""
        prepared, rng = self.prepared, self._rng(3)
        samples, labels = prepared.samples, prepared.samples.label.copy()
        train, test = samples.split(samples.labelled, rng)
        train = samples.at_most(train, _SHUFFLED_SAMPLES, rng)
        for rows in (train, test):
            labels[rows] = rng.permutation(labels[rows])
        confused = self._trained("shuffled labels", train, test, rng, labels[train])
        return confused and replace(confused, samples=replace(samples, label=labels))

    @cached_property
    def untrained(self) -> PreparedModel | None:
        """A network with random weights."""
        from phaselens.interpret.models.torch_modules import with_random_weights

        prepared = self.prepared
        try:
            network = with_random_weights(prepared.output.network, self.seed + 1)
        except CannotRetrain as reason:
            self.skipped["random weights"] = str(reason)
            return None
        example = example_inputs(prepared.samples, prepared.train)
        return replace(prepared, output=Adapter(network, example, prepared.output.feed))

    def learning_curve(self, final: Estimate) -> xr.DataArray:
        """Held-out accuracy against the number of training samples."""
        prepared, samples, rng = self.prepared, self.prepared.samples, self._rng(4)
        test, scores = samples.at_most(prepared.test, _TEST_SAMPLES, rng), {}
        for size in len(prepared.train) // np.array([64, 16, 4]):
            if size >= 10 * len(samples.phases):
                train = samples.at_most(prepared.train, size, rng)
                if copy := self._trained("learning curve", train, test, rng):
                    scores[size] = copy.accuracy()
        scores[len(prepared.train)] = final
        labels = [("training_samples", list(scores)), ("estimate", list(Estimate._fields))]
        return xr.DataArray(np.array(list(scores.values())), labels, name="accuracy")
