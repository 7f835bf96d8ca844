"""Checks on users' arguments, worded the same way everywhere."""

import math
import numbers

import psutil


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
    available = psutil.virtual_memory().available
    if size > available:
        raise MemoryError(
            f"{job} needs about {format_bytes(size)} of memory, "
            f"and {format_bytes(available)} is free. {remedy}"
        )


def format_bytes(size: float) -> str:
    """Write a size with three digits, such as ``1.50 GB``."""
    power = min(int(math.log10(max(size, 1)) // 3), 5)
    return f"{size / 1000**power:.3g} {('B', 'kB', 'MB', 'GB', 'TB', 'PB')[power]}"
