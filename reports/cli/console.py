"""Print physics on a console that lacks its symbols, such as one in cp1252."""

import codecs
import io
import sys
import unicodedata

_SPELLED = {"→": "->", "−": "-", "≈": "~", "≤": "<=", "≥": ">=", "⟨": "<", "⟩": ">", "±": "+-"}
_SPELLED |= {"√": "sqrt", "′": "'", "×": "x", "·": "*", "²": "^2", "½": "1/2"}


def _spelled(symbol: str) -> str:
    name = unicodedata.name(symbol, "")
    if name.startswith("GREEK"):
        letter = name.split()[-1]
        return letter.title() if "CAPITAL" in name else letter.lower()
    plain = unicodedata.normalize("NFKD", symbol).encode("ascii", "ignore").decode()
    return _SPELLED.get(symbol) or plain or "?"


def _replacement(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    return "".join(map(_spelled, error.object[error.start : error.end])), error.end


def spell_out_symbols() -> None:
    """Where the console cannot encode a symbol, print "nu" for ν and "->" for →."""
    codecs.register_error("phaselens", _replacement)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="phaselens")
