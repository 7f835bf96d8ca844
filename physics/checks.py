"""Checks on users' arguments, worded the same way everywhere."""

import math
import numbers
from collections.abc import Iterator
from pathlib import Path

import psutil

# For versions 2 and 1 of cgroups: the folder, the limit, the use, and the cache that can be freed.
_CGROUPS = {
    "": ("", "memory.max", "memory.current", ("active_file", "inactive_file")),
    "memory": (
        "memory",
        "memory.limit_in_bytes",
        "memory.usage_in_bytes",
        ("total_active_file", "total_inactive_file"),
    ),
}
_SYSTEM = Path("/")
_ALWAYS_FITS = 2**24  # bytes; asking would take longer than such a job


def whole_number(name: str, value: object, least: int, most: int | None = None) -> int:
    """Return ``value`` as an int, or say which range it must be in."""
    if not isinstance(value, numbers.Integral) or not least <= int(value) <= (most or math.inf):
        allowed = f"from {least} to {most:,}" if most else f"of at least {least}"
        raise ValueError(f"{name} must be a whole number {allowed}, not {value!r}.")
    return int(value)


def finite_number(name: str, value: object, *, positive: bool = False) -> float:
    """Return ``value`` as a float, or say why it cannot be used."""
    if not isinstance(value, numbers.Real) or not math.isfinite(value):
        raise ValueError(f"{name} must be a finite number, not {value!r}.")
    if positive and float(value) <= 0:
        raise ValueError(f"{name} must be greater than 0, not {value!r}.")
    return float(value)


def require_memory(size: float, job: str, remedy: str) -> None:
    """Refuse, before any work, a job of ``size`` bytes that cannot fit in memory."""
    if size > _ALWAYS_FITS and size > (available := available_memory()):
        raise MemoryError(
            f"{job} needs about {format_bytes(size)} of memory, "
            f"and {format_bytes(available)} is free. {remedy}"
        )


def available_memory() -> int:
    """The free bytes, within the limits of a batch job or a container."""
    return max(0, min([psutil.virtual_memory().available, *_room_in_cgroups()]))


def _room_in_cgroups() -> Iterator[int]:
    """Slurm sets its limit on a group above the process's own, so each of those counts."""
    listing = _SYSTEM / "proc/self/cgroup"
    for line in listing.read_text().splitlines() if listing.exists() else ():
        _, controllers, own = line.split(":", 2)
        for key in _CGROUPS.keys() & controllers.split(","):
            mount, limit, usage, cache = _CGROUPS[key]
            for group in (Path(own.lstrip("/")), *Path(own.lstrip("/")).parents):
                folder = _SYSTEM / "sys/fs/cgroup" / mount / group
                try:
                    room = int((folder / limit).read_text()) - int((folder / usage).read_text())
                    stat = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
                except (OSError, ValueError):  # no such group here, or the limit is "max"
                    continue
                yield room + sum(int(stat.get(name, 0)) for name in cache)


def format_bytes(size: float) -> str:
    """Write a size with three digits, such as ``1.50 GB``."""
    power = min(int(math.log10(max(size, 1)) // 3), 5)
    return f"{size / 1000**power:.3g} {('B', 'kB', 'MB', 'GB', 'TB', 'PB')[power]}"
