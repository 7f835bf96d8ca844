"""What a column's, an array's or a file's name says about it."""

import re
from collections.abc import Iterable

LABELS = ("label", "labels", "phase", "phases", "class", "classes", "target", "targets", "y")
GROUPS = ("group", "groups", "chain", "chains", "realization", "realisation", "run", "seed")
COUNTERS = ("", "index", "idx", "id", "sample", "step", "sweep", "row", "#")
PARAMETERS = (
    *("t", "temp", "temps", "temperature", "temperatures", "beta", "β", "disorder", "w"),
    *("g", "h", "field", "j", "j2", "k", "u", "v", "mu", "μ", "delta", "lambda", "energy_density"),
)
SAMPLE_WORDS = re.compile("measurement|sample|snapshot|shot|config", re.IGNORECASE)

_NUMBER = r"-?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?"
_ASSIGNMENT = re.compile(rf"([^\W\d_][^\W_]*)=({_NUMBER}(?![^\W_])|[^\W_]+)")
_JOINED = re.compile(rf"([^\W\d_]+)_?({_NUMBER})")


def option(name: str) -> str:
    """An option as it is written on the command line and in Python."""
    return f"--{name} ({name}= in Python)"


def find(name: object, names: Iterable[str]) -> str | None:
    """The name itself or, failing that, the only one that differs from it in letter case alone."""
    wanted, known = str(name).strip(), list(names)
    alike = [each for each in known if each.casefold() == wanted.casefold()]
    return wanted if wanted in known else alike[0] if len(alike) == 1 else None


def first_of(usual: Iterable[str], names: Iterable[str]) -> str | None:
    """The first of some usual names that is among ``names``."""
    known = list(names)
    return next(filter(None, (find(name, known) for name in usual)), None)


def listed(names: Iterable[object]) -> str:
    """The first few names, for a message."""
    known = [str(name) for name in names]
    return ", ".join(known[:8] + ["…"] * (len(known) > 8)) or "none"


def file_fields(stem: str) -> dict[str, float | str]:
    """The values in a file's name. ``name`` holds the words that are not keys.

    Examples
    --------
    >>> file_fields("N=150_class=hot_T2.5_z")
    {'N': 150.0, 'class': 'hot', 'T': 2.5, 'name': 'z'}
    """
    rest = _ASSIGNMENT.sub(" ", stem)
    pairs = _ASSIGNMENT.findall(stem)
    # In "ordered_3" the word is a name and the number a counter, but "T_3" is a parameter.
    joined = [
        match
        for match in _JOINED.finditer(rest)
        if len(match[1]) <= 2 or match[1].casefold() in (*PARAMETERS, *LABELS, *GROUPS)
    ]
    for match in joined:
        rest = rest.replace(match[0], " ", 1)
    fields: dict[str, float | str] = {
        key: float(value) if re.fullmatch(_NUMBER, value) else value
        for key, value in [*pairs, *(match.groups() for match in joined)]
    }
    return fields | {"name": "_".join(re.findall(r"[^\W\d_]+", rest))}
