"""The network, and its training loop."""

import copy
from collections import OrderedDict
from collections.abc import Callable, Iterator

import numpy as np

try:
    import torch
    from torch import nn
except ImportError as error:
    raise ImportError(
        'The CNN needs PyTorch. Install it with: pip install ".[cnn]" in the phaselens folder, '
        "or pip install torch."
    ) from error

Batches = Callable[[], Iterator[tuple[np.ndarray, np.ndarray]]]
_FILTERS = 4


class Standardise(nn.Module):
    """Shift and scale each input channel."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.register_buffer("offset", torch.zeros(channels, 1, 1))
        self.register_buffer("gain", torch.ones(channels, 1, 1))

    def forward(self, frames: torch.Tensor) -> torch.Tensor:
        return torch.addcmul(self.offset, frames, self.gain)


def pad(frames: torch.Tensor, periodic: bool) -> torch.Tensor:
    """Add a border of one site, and keep the channels last in memory."""
    if not periodic:
        return nn.functional.pad(frames, (1,) * 4)
    count, channels, height, width = frames.shape
    y, x = (torch.arange(-1, n + 1, device=frames.device) % n for n in (height, width))
    sites = frames.permute(0, 2, 3, 1).reshape(count, -1, channels)
    padded = sites.index_select(1, (y[:, None] * width + x).ravel())
    return padded.view(count, height + 2, width + 2, channels).permute(0, 3, 1, 2)


# PyTorch's circular padding and its mean put the channels first again, and converting them back
# takes half of a training step. These two keep the names by which shap knows them to be linear.
class Conv2d(nn.Conv2d):
    """A 3 x 3 convolution that keeps the channels last in memory."""

    def forward(self, frames: torch.Tensor) -> torch.Tensor:
        if self.padding_mode != "circular":
            return super().forward(frames)
        return nn.functional.conv2d(pad(frames, True), self.weight, self.bias)

    def contributions(self, sample: torch.Tensor) -> torch.Tensor:
        """What each channel of a batch of one adds to the output, as (channel, y, x, output)."""
        kernels = self.weight.transpose(0, 1).reshape(-1, 1, 3, 3)
        padded = pad(sample, self.padding_mode == "circular")
        parts = nn.functional.conv2d(padded, kernels, groups=self.in_channels)
        return parts.reshape(self.in_channels, -1, *sample.shape[2:]).permute(0, 2, 3, 1)


class AdaptiveAvgPool2d(nn.Module):
    """The mean over the sites."""

    def forward(self, frames: torch.Tensor) -> torch.Tensor:
        return frames.permute(0, 2, 3, 1).mean(dim=(1, 2))[:, :, None, None]


class OverTime(nn.Module):
    """The first slice, then the mean over time of some 3 x 3 filters' positive parts.

    Every difference meets the same filters, so the number of weights does not grow with N.
    """

    def __init__(self, filters: int, periodic: bool) -> None:
        super().__init__()
        self.periodic = periodic
        self.weight = nn.Parameter(torch.empty(filters, 1, 3, 3))
        self.relu = nn.ReLU()
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Start near a count of the bosons that arrive at a site, or leave it."""
        with torch.no_grad():
            self.weight.normal_(0, 0.1)
            self.weight[::2, :, 1, 1] += 1
            self.weight[1::2, :, 1, 1] -= 1

    def responses(self, differences: torch.Tensor) -> torch.Tensor:
        """Each filter's response to each difference, of shape (sample, filter, y, x, time)."""
        steps, padded = differences.shape[1], pad(differences, self.periodic)
        maps = [
            nn.functional.conv2d(padded, kernel.repeat(steps, 1, 1, 1), groups=steps)
            for kernel in self.weight
        ]
        return self.relu(torch.stack([one.permute(0, 2, 3, 1) for one in maps], dim=1))

    def forward(self, frames: torch.Tensor) -> torch.Tensor:
        means = self.responses(frames[:, 1:]).mean(dim=-1)
        return torch.cat([frames[:, :1], means], dim=1)

    def contributions(self, sample: torch.Tensor) -> torch.Tensor:
        """What each channel of a batch of one adds to the output, as (channel, y, x, output)."""
        responses = self.responses(sample[:, 1:])[0].permute(3, 1, 2, 0)
        parts = nn.functional.pad(responses / len(responses), (1, 0, 0, 0, 0, 0, 1, 0))
        parts[0, :, :, 0] = sample[0, 0]
        return parts


def build_network(
    shape: tuple[int, ...],
    outputs: int,
    *,
    widths: tuple[int, int],
    dense: tuple[int, int],
    periodic: bool,
    seed: int,
    architecture: str = "pooled",
) -> nn.Sequential:
    """Two 3 x 3 convolutions, a mean over the sites, two dense layers, and the logits.

    "dense" leaves the mean out, and "shared" puts :class:`OverTime` first. Each activation is a
    module of its own, as shap's ``DeepExplainer`` needs.
    """
    padding = "circular" if periodic else "zeros"
    channels, height, width = shape
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        layers: dict[str, nn.Module] = {"standardise": Standardise(channels)}
        if architecture == "shared":
            layers["over_time"], channels = OverTime(_FILTERS, periodic), 1 + _FILTERS
        layers |= {
            "conv1": Conv2d(channels, widths[0], 3, padding=1, padding_mode=padding),
            "relu1": nn.ReLU(),
            "conv2": Conv2d(*widths, 3, padding=1, padding_mode=padding),
            "relu2": nn.ReLU(),
        }
        if architecture != "dense":
            layers["pool"], height, width = AdaptiveAvgPool2d(), 1, 1
        layers |= {
            "flatten": nn.Flatten(),
            "dense1": nn.Linear(widths[1] * height * width, dense[0]),
            "relu3": nn.ReLU(),
            "dense2": nn.Linear(*dense),
            "relu4": nn.ReLU(),
            "output": nn.Linear(dense[1], outputs),
        }
    return nn.Sequential(OrderedDict(layers)).to(memory_format=torch.channels_last).eval()


def choose_device(device: str | None) -> torch.device:
    """The named device, or a GPU if there is one."""
    return torch.device(device or ("cuda" if torch.cuda.is_available() else "cpu"))


def weights_of(network: nn.Module) -> dict[str, np.ndarray]:
    """The network's state as plain arrays."""
    return {name: value.cpu().contiguous().numpy() for name, value in network.state_dict().items()}


def load_weights(network: nn.Module, weights: dict[str, np.ndarray]) -> None:
    """Set the named part of the network's state."""
    network.load_state_dict(
        network.state_dict() | {name: torch.tensor(value) for name, value in weights.items()}
    )


def train(
    network: nn.Module,
    training: Batches,
    validation: Batches,
    targets: np.ndarray,
    *,
    learning_rate: float,
    max_epochs: int,
    patience: int,
    penalty: Callable[[torch.Tensor], torch.Tensor | float] = lambda output: 0.0,
) -> list[float]:
    """Train in place, keep the best epoch's weights, and return each epoch's validation loss.

    Whole-number targets are classes, and each class counts alike, however few its samples.
    A ``penalty`` on a batch's logits is added to their loss.
    """
    device = next(network.parameters()).device
    truth = torch.as_tensor(targets, device=device)
    _, index, counts = np.unique(targets, return_inverse=True, return_counts=True)
    balance = torch.as_tensor((counts.mean() / counts)[index], dtype=torch.float32, device=device)

    def loss_of(rows: np.ndarray, frames: np.ndarray) -> torch.Tensor:
        output = network(torch.from_numpy(frames).to(device))
        if truth.is_floating_point():
            return nn.functional.smooth_l1_loss(output[:, 0], truth[rows], beta=0.2)
        losses = nn.functional.cross_entropy(output, truth[rows], reduction="none")
        return (losses * balance[rows]).mean() + penalty(output)

    optimiser = torch.optim.AdamW(network.parameters(), learning_rate, fused=True)
    schedule = torch.optim.lr_scheduler.ReduceLROnPlateau(
        optimiser, factor=0.4, patience=max(patience // 3, 1)
    )
    history: list[float] = []
    best, stale = copy.deepcopy(network.state_dict()), 0
    with torch.backends.cudnn.flags(enabled=True, deterministic=True):
        while len(history) < max_epochs and stale < patience:
            for batch in training():
                optimiser.zero_grad()
                loss_of(*batch).backward()
                optimiser.step()
            with torch.no_grad():
                losses, sizes = np.array(
                    [(loss_of(*batch).item(), len(batch[0])) for batch in validation()]
                ).T
            loss, record = float(np.average(losses, weights=sizes)), min(history, default=np.inf)
            if not np.isfinite(loss):
                raise ValueError("Training diverged. Lower learning_rate.")
            if loss < record:
                best = copy.deepcopy(network.state_dict())
            # On separable phases the loss falls for ever, by amounts that no longer matter.
            stale = 0 if loss < record - 1e-3 else stale + 1
            history.append(loss)
            schedule.step(loss)
    network.load_state_dict(best)
    return history
