"""What a column's, an array's or a file's name says about it."""

import re
import shlex
from collections.abc import Iterable, Sequence

LABELS = ("label", "labels", "phase", "phases", "class", "classes", "target", "targets", "y")
GROUPS = ("group", "groups", "chain", "chains", "realization", "realisation", "run", "seed")
COUNTERS = ("", "index", "idx", "id", "sample", "shot", "step", "sweep", "row", "#")
TEMPERATURES = ("temp", "temps", "temperature", "temperatures", "ts")
PARAMETERS = (
    *("t", *TEMPERATURES, "beta", "betas", "β", "disorder", "w", "g", "h", "field", "j", "j2", "k"),
    *("u", "v", "mu", "μ", "delta", "δ", "detuning", "lambda", "energy_density"),
)
WEIGHTS = ("count", "counts", "weight", "weights", "occurrences", "num_occurrences")
BASES = ("measurement_basis", "meas_basis", "basis", "bases")
SHOTS = ("bitstring", "bitstrings", "bits", "outcome")
USUAL = {*LABELS, *GROUPS, *COUNTERS, *PARAMETERS, *WEIGHTS, *BASES}
NO_SHOTS = USUAL - {"", "shot", "sample"}
SAMPLE_WORDS = re.compile("measurement|sample|snapshot|shot|config", re.IGNORECASE)

_WORD = r"[^\W\d_]+"
# 2.3 may be written 2p3 or 2,3, and -1 may be m1 after an equals sign.
_NUMBER = r"(?:-|(?<==)[m+])?(?:\d+(?:[.,]\d+|p\d+(?![.\d]))?|\.\d+)(?:[eE][-+]?\d+)?"
_UNIT = rf"({_WORD}(?![\w=](?<!_)))?"
_ASSIGNMENT = re.compile(
    rf"([^\W\d_][^\W_]*) ?= ?(?:({_NUMBER}|-?inf){_UNIT}(?:(?![^\W_])|(?={_WORD}\d*=))|([^\W_]+))"
)
_JOINED = re.compile(rf"({_WORD})_?({_NUMBER}){_UNIT}")


def option(name: str) -> str:
    """An option as it is written on the command line and in Python."""
    return f"--{name.replace('_', '-')} ({name}= in Python)"


def ambiguity(what: str, choices: Iterable[tuple[str, object, str]]) -> ValueError:
    """The refusal where several readings fit. A choice is an option, its value and its meaning."""
    lines = [
        f"  --{name.replace('_', '-')} {shlex.quote(str(value))}   {meaning}"
        f" (in Python, {name}={value!r})"
        for name, value, meaning in choices
    ]
    return ValueError("\n".join([f"{what} Add one of:", *lines]))


def find(name: object, names: Iterable[str]) -> str | None:
    """The name itself or, failing that, the only one that differs from it in letter case alone."""
    wanted, known = str(name).strip(), dict.fromkeys(names)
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


def is_outer_axis(dimension: object) -> bool:
    """Whether a dimension is named for chains or a parameter, and not, as j may be, for sites."""
    name = str(dimension)
    return name == "T" or (len(name) > 1 and name.casefold() in (*GROUPS, *PARAMETERS))


def template(name: str) -> str:
    """A name with # for each number, so that T=1.5.npy and T=-2.npy are of one family."""
    return re.sub(rf"{_NUMBER}|(?<==)-?inf", "#", name)


def natural_order(name: object) -> list[tuple[str, float]]:
    """A key that puts run2 before run10."""
    pairs = re.findall(r"(\D*)(\d+(?:\.\d+)?|$)", re.sub(r"(?<=\d)p(?=\d)", ".", str(name)))
    return [(words, float(number or -1)) for words, number in pairs]


def place_fields(place: Sequence[str]) -> dict[str, float | str]:
    """The values in the names of a file, its folders and its groups.

    ``name`` holds the words that are not keys, and ``number1``, ... the numbers without a key.

    Examples
    --------
    >>> place_fields(["N=150_class=hot_T2p5K_z_7"])
    {'N': 150.0, 'class': 'hot', 'T': 2.5, 'unit of T': 'K', 'number1': 7.0, 'name': 'z'}
    """
    fields: dict[str, float | str] = {}

    def keep(key: str, number: str, suffix: str | None = None) -> str:
        fields[key] = float(number.translate(str.maketrans("mp,", "-..")))
        if suffix and re.fullmatch("[nuµμmkMG]?(K|Hz|eV|T|G|V|s|m)|pi|π", suffix):
            fields[f"unit of {key}"], suffix = suffix, None
        return f" {suffix or ''} "

    def assigned(match: re.Match[str]) -> str:
        fields.update({match[1]: match[4]})
        return keep(*match.groups()[:3]) if match[2] else " "

    def joined(match: re.Match[str]) -> str:
        # In "ordered_3" the word is a name and the number a counter, but "T_3" is a parameter.
        is_key = len(match[1]) <= 2 or match[1].casefold() in (*PARAMETERS, *LABELS, *GROUPS)
        is_basis = re.match("(?i)([xyz])\\1?_", match[0])
        return keep(*match.groups()) if is_key and not is_basis else match[0]

    rest = _ASSIGNMENT.sub(assigned, "/".join(place))
    rest = _JOINED.sub(joined, re.sub(r"(?<=\d)x\d+", "", rest))
    for position, number in enumerate(re.findall(rf"(?<![^\W_](?=-)){_NUMBER}", rest), 1):
        keep(f"number{position}", number)
    return fields | {"name": "_".join(re.findall(_WORD, re.sub(_NUMBER, " ", rest)))}
