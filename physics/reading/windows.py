"""Label samples by windows of their parameters."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from phaselens.physics.reading.names import find, listed

Windows = Mapping[str, str] | Iterable[tuple[str, str]]

_NUMBER = r"[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|inf\b)"
_CONDITION = re.compile(
    rf"(?:({_NUMBER})\s*(<=?|>=?)\s*)?([^<>=]+?)\s*(?:(<=?|>=?|==?)\s*({_NUMBER})(?::({_NUMBER}))?)?"
)
_WORDS = {" below ": "<", " above ": ">", "≤": "<=", "≥": ">=", "−": "-", "∞": "inf"}


def conditions(window: str) -> list[tuple[str, str, float]]:
    """The comparisons in a window, as (parameter, operator, number).

    Examples
    --------
    >>> conditions("1 < T <= 2 and h=0:0.5")
    [('T', '>', 1.0), ('T', '<=', 2.0), ('h', '>=', 0.0), ('h', '<=', 0.5)]
    """
    text, found = str(window), []
    for word, sign in _WORDS.items():
        text = text.replace(word, sign)
    for part in re.split(r"\band\b|&", text):
        match = _CONDITION.fullmatch(part.strip())
        if not match or not (match[2] or match[4]) or (match[6] and match[4][0] != "="):
            raise ValueError(
                f"{window!r} is not a window such as 'T<2.0', '2<=T<=2.5' or 'T=2:2.5'."
            )
        before, turned, name, operator, number, upper = match.groups()
        if turned:
            found.append((name, turned.translate(str.maketrans("<>", "><")), float(before)))
        if operator and operator[0] == "=":
            found += [(name, ">=", float(number)), (name, "<=", float(upper or number))]
        elif operator:
            found.append((name, operator, float(number)))
    return found


def window_pairs(windows: Windows | None) -> list[tuple[str, str]]:
    """The windows as pairs (phase, window). A phase may have several."""
    return list(windows.items() if isinstance(windows, Mapping) else windows or ())


def window_parameters(windows: Windows | None) -> list[str]:
    """The parameters that the windows name."""
    return [name for _, window in window_pairs(windows) for name, _, _ in conditions(window)]


def label_by_windows(parameters: Mapping[str, Any], windows: Windows, size: int) -> np.ndarray:
    """Each sample's phase, and "" outside every window."""
    phases = np.full(size, "", dtype=object)
    for phase, window in window_pairs(windows):
        inside = np.ones(size, bool)
        for name, operator, edge in conditions(window):
            if (found := find(name, parameters)) is None:
                raise ValueError(
                    f"The window {window!r} needs {name}, and the data have {listed(parameters)}."
                )
            values = np.asarray(parameters[found], dtype=float)
            # 2.6 in single precision is 2.5999999, and is still on the edge.
            scale = np.abs(values[np.isfinite(values)]).max(initial=0)
            on_edge = np.isclose(values, edge, rtol=2e-7, atol=1e-14 * scale)
            beyond = values > edge if operator[0] == ">" else values < edge
            inside &= np.where(on_edge, operator.endswith("="), beyond)
        if not inside.any():
            raise ValueError(
                f"No sample lies in the window {window!r} of {phase}: {found} runs from "
                f"{np.nanmin(values):g} to {np.nanmax(values):g}."
            )
        if others := set(phases[inside]) - {"", str(phase)}:
            raise ValueError(f"The windows of {phase} and of {others.pop()} overlap.")
        phases[inside] = str(phase)
    return phases
