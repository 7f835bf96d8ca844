"""Compile with numba, into a cache that is never stale."""

import ast
import hashlib
import sys
from collections.abc import Callable
from functools import cache
from importlib.util import resolve_name
from pathlib import Path
from typing import Any

import numba


def compiled(**options: Any) -> Callable[[Any], Any]:
    """``numba.njit``, cached and releasing the GIL.

    numba builds callees and constants into a function, but notices changes to the function's own
    file only. It names the cache after the function, so we add a digest of what its file imports.
    """

    def decorate(function: Any) -> Any:
        function.__qualname__ += f"_{_digest(function.__module__)}"
        return numba.njit(cache=True, nogil=True, **options)(function)

    return decorate


@cache
def _digest(module: str) -> str:
    """A hash of every file of ours that ``module`` imports, directly or not."""
    found, waiting = set(), {module}
    while waiting:
        found |= waiting
        waiting = set().union(*map(_imports, waiting)) - found
    sources = b"".join(map(_source, sorted(found - {module})))
    return hashlib.sha256(sources).hexdigest()[:12]


def _source(module: str) -> bytes:
    file = sys.modules[module].__file__
    return Path(file).read_bytes() if file else b""


@cache
def _imports(module: str) -> set[str]:
    """The modules of the same top-level package that are imported at the top of a file."""
    names = []
    for node in ast.parse(_source(module)).body:
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            relative = "." * node.level + (node.module or "")
            source = resolve_name(relative, sys.modules[module].__package__)
            names += [source, *(f"{source}.{alias.name}" for alias in node.names)]
    top = module.partition(".")[0]
    return {name for name in names if name.partition(".")[0] == top and name in sys.modules}
