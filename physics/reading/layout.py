"""What the user says about a file's layout, and the parts that the file is cut into."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np

from phaselens.physics.reading.names import template
from phaselens.physics.reading.windows import Windows, window_pairs, window_parameters

_ROLES = ("label", "group", "features", "weight", "measurement_basis")


@dataclass(frozen=True)
class Layout:
    """The name given for each role; None leaves a role to its usual names.

    ``labelled=None`` takes labels only if there are some. ``options`` go to ``make_dataset``.
    """

    options: dict[str, Any]
    parameters: tuple[str, ...]
    label_file: Path | None
    windows: Windows | None
    labelled: bool | None
    accept_gaps: bool
    label: str | None = None
    group: str | None = None
    features: str | None = None
    weight: str | None = None
    measurement_basis: str | None = None

    @classmethod
    def of(cls, labelled: bool | None = True, **arguments: Any) -> Self:
        """The layout for the arguments of ``read_data``."""
        given = {name: value for name, value in arguments.items() if value is not None}
        roles = {role: str(given.pop(role)) for role in _ROLES if role in given}
        file = Path(roles["label"]) if Path(roles.get("label", "")).is_file() else None
        roles |= {"label": "label"} if file else {}
        windows, gaps = given.pop("windows", None), given.pop("accept_gaps", False)
        pairs = [] if labelled is False else None if windows is None else window_pairs(windows)
        parameters = (*map(str, given.pop("parameters", ())), *window_parameters(pairs))
        return cls(given, parameters, file, pairs, pairs is None and labelled, gaps, **roles)

    @property
    def taken(self) -> list[str]:
        """The names that are known not to be features."""
        roles = (self.label, self.group, self.weight, self.measurement_basis, *self.parameters)
        return [name for name in roles if name is not None]


@dataclass
class Part:
    """The samples of one file, group or sheet, and what is stored beside them.

    ``place`` lists the names of its ``folders``, its file and its groups. ``inputs`` is a table
    until its features are chosen. ``axes`` run over the samples, where the file itself shows it.
    """

    file: Path
    origin: str
    place: tuple[str, ...]
    inputs: Any
    stored: dict[str, np.ndarray] = field(default_factory=dict)
    axes: tuple[int, ...] | None = None
    columns: list[str] | None = None
    basis: np.ndarray | None = None
    folders: int = 0
    suffix: str = ""

    @property
    def family(self) -> str:
        """The same for parts whose names differ only in their numbers."""
        return template("/".join(self.place)) + self.suffix

    @property
    def letters(self) -> int:
        """The length of a shot, if the shots are text."""
        return len(self.inputs.flat[0]) if self.inputs.dtype.kind in "OUST" else 0

    def has_shape_of(self, other: "Part") -> bool:
        """Whether the two could differ only in their number of samples."""
        own, theirs = self.inputs.shape, other.inputs.shape
        start = 2 if len(own) > 3 or (len(own) == 3 and own[0] == theirs[0]) else 1
        fits = own[start:] == theirs[start:] or own[:-1] == theirs[:-1]
        return len(own) == len(theirs) and fits and bool(self.letters) == bool(other.letters)
