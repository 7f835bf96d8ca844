"""The layers of the CNN for snapshots. They see a lattice only as a table of each patch's sites."""

from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import product
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from phaselens.interpret.models.cnn.network import nn, torch
from phaselens.physics.inputs.snapshots import Snapshots
from phaselens.physics.lattice import Lattice


def patch_sites(lattice: Lattice, window: int) -> np.ndarray:
    """The sites of each patch of ``window`` cells a side, or -1 past an edge or in a gap.

    Off a grid, a patch is a site and as many of its nearest neighbours, in order of distance.
    """
    if not lattice.is_crystal:
        count = min(window**lattice.dimensions + 1, lattice.sites)
        return KDTree(lattice.positions).query(lattice.positions, count)[1]
    sides = [range(min(window, cells)) for cells in lattice.extent]
    sites = lattice.copies(tuple(product(*sides, range(len(lattice.cell)))))
    return sites[(sites >= 0).any(axis=1)]


class Patches(nn.Module):
    """From raw samples to the field in each patch, of shape (sample, value, patch).

    While ``drawn`` is set, only so many patches are used, chosen at random for each batch.
    """

    sites: torch.Tensor

    def __init__(self, kind: Snapshots, window: int, seed: int) -> None:
        super().__init__()
        self.site_type, self.size = kind.site_type, kind.lattice.sites
        self.register_buffer("sites", torch.tensor(patch_sites(kind.lattice, window)), False)
        self.drawn: int | None = None
        self.rng = np.random.default_rng(seed)

    def forward(self, samples: torch.Tensor) -> torch.Tensor:
        sites = self.sites
        if self.drawn is not None:
            sites = sites[self.rng.permutation(len(sites))[: self.drawn]]
        field = self._field(samples.reshape(len(samples), self.size, -1))
        # An absent site, at index -1, finds the zero that is added last.
        patches = nn.functional.pad(field, (0, 0, 0, 1))[:, sites.ravel()]
        return patches.reshape(len(samples), len(sites), -1).transpose(1, 2)

    def _field(self, values: torch.Tensor) -> torch.Tensor:
        if (affine := self.site_type.affine) is not None:
            return values * affine[0] + affine[1]
        raw = values.detach().cpu().numpy()
        if hasattr(self.site_type, "levels") and not getattr(self.site_type, "one_hot", False):
            # Single precision may have moved a colour off its level.
            levels = np.array(self.site_type.levels)
            raw = levels[np.abs(raw[..., None] - levels).argmin(axis=-1)]
        return torch.as_tensor(self.site_type.encode(raw)).to(values)


# These two keep the names by which shap knows them to be linear.
class Conv1d(nn.Conv1d):
    """The same linear map in every patch, with the channels last in memory."""

    def forward(self, maps: torch.Tensor) -> torch.Tensor:
        return nn.functional.linear(maps.mT, self.weight[..., 0], self.bias).mT


class AdaptiveAvgPool1d(nn.Module):
    """The mean over the patches."""

    def forward(self, maps: torch.Tensor) -> torch.Tensor:
        return maps.mT.mean(dim=1)


@contextmanager
def asymmetry(network: nn.Sequential, local: bool) -> Iterator[Callable[[torch.Tensor], Any]]:
    """A penalty on the change in the logits from the first half of a batch to the second.

    Under a ``local`` symmetry, nothing that is odd has a mean worth taking, so a change in the
    hidden channels' means counts too.
    """
    means: list[torch.Tensor] = []

    def penalty(logits: torch.Tensor) -> Any:
        watched = [logits - logits.mean(dim=1, keepdim=True), local * means.pop()]
        return 3 * sum(torch.sub(*values.chunk(2)).square().mean() for values in watched)

    with network.get_submodule("pool").register_forward_hook(lambda *call: means.append(call[2])):
        yield penalty


def build_network(
    kind: Snapshots, outputs: int, *, window: int, widths: tuple[int, int], dense: int, seed: int
) -> nn.Sequential:
    """A convolution, a second one within each patch, their mean, a dense layer and the logits."""
    patches = Patches(kind, window, seed)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        layers = OrderedDict(
            patches=patches,
            conv1=Conv1d(patches.sites.shape[1] * kind.site_type.components, widths[0], 1),
            relu1=nn.ReLU(),
            conv2=Conv1d(*widths, 1),
            # Bounded and leaky, so that a patch's verdict is clean and the output never goes flat.
            tanh=nn.Tanh(),
            pool=AdaptiveAvgPool1d(),
            dense=nn.Linear(widths[1], dense),
            relu2=nn.LeakyReLU(0.2),
            output=nn.Linear(dense, outputs),
        )
    return nn.Sequential(layers).eval()
