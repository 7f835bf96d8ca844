"""A network for the bosons' net displacement between two slices, and its training loop."""

from collections.abc import Iterator

import numpy as np

from phaselens.interpret.models.cnn.network import Conv2d, nn, torch

_AT_ONCE = 64  # differences; more would leave the processor's cache


class Displacement(nn.Module):
    """From differences of shape (..., y, x) to displacements along x and y, of shape (..., 2).

    It is odd under the exchange of the bosons that arrive with those that leave.
    """

    def __init__(self, width: int, seed: int) -> None:
        super().__init__()
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            self.local = nn.Sequential(
                Conv2d(2, width, 3, padding=1, padding_mode="circular"),
                nn.ReLU(),
                Conv2d(width, width, 3, padding=1, padding_mode="circular"),
                nn.ReLU(),
            ).to(memory_format=torch.channels_last)
            self.output = nn.Linear(width, 2, bias=False)

    def forward(self, differences: torch.Tensor) -> torch.Tensor:
        flat = differences.flatten(0, -3)
        both = torch.cat([flat, -flat])
        parts = torch.stack([both, -both], dim=-1).clamp(min=0).permute(0, 3, 1, 2)
        forwards, backwards = self.local(parts).permute(0, 2, 3, 1).sum(dim=(1, 2)).chunk(2)
        return self.output(forwards - backwards).view(*differences.shape[:-2], 2)


def displacements(network: Displacement, differences: np.ndarray) -> np.ndarray:
    """The network's estimates, for differences of shape (..., y, x)."""
    flat = torch.tensor(differences.reshape(-1, *differences.shape[-2:]))
    with torch.no_grad():
        parts = [network(part.to(network.output.weight)) for part in flat.split(_AT_ONCE)]
    return torch.cat(parts).double().cpu().numpy().reshape(*differences.shape[:-2], 2)


def train(
    network: Displacement,
    batches: Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]],
    steps: int,
    learning_rate: float,
) -> None:
    """Train in place, on batches of (differences, their dipoles in turns, windings)."""
    like = network.output.weight
    optimiser = torch.optim.AdamW(network.parameters(), learning_rate, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, learning_rate, steps, pct_start=0.1)
    with torch.backends.cudnn.flags(enabled=True, deterministic=True):
        for _, batch in zip(range(steps), batches, strict=False):
            differences, dipoles, winding = (torch.tensor(part).to(like) for part in batch)
            turns = network(differences) / like.new_tensor(differences.shape[:1:-1])
            # The dipole gives each displacement but for whole turns, and the winding their sum.
            each = 1 - torch.cos(2 * torch.pi * (turns - dipoles))
            total = nn.functional.smooth_l1_loss(turns.sum(dim=1), winding)
            optimiser.zero_grad()
            (each.mean() + 0.1 * total).backward()
            optimiser.step()
            schedule.step()
