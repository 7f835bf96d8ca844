import ast
import doctest
import importlib
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
LAYERS = ("physics", "interpret", "reports")
SOURCES = sorted(
    path.relative_to(ROOT) for layer in LAYERS for path in (ROOT / layer).rglob("*.py")
)


def module_name(path):
    return ".".join(["phaselens", *path.with_suffix("").parts]).removesuffix(".__init__")


def test_imports_point_one_way():
    for path in SOURCES:
        later = tuple(f"phaselens.{layer}" for layer in LAYERS[LAYERS.index(path.parts[0]) + 1 :])
        for node in ast.walk(ast.parse((ROOT / path).read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                assert not any((prefix + alias.name).startswith(later) for alias in node.names), (
                    path
                )


def test_every_package_goes_into_the_wheel():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    assert set(listed) == {module_name(path.parent / "__init__.py") for path in SOURCES}


@pytest.mark.parametrize(
    ("statement", "unwanted"),
    [
        ("from phaselens.physics import *", {"torch", "shap", "cvxpy", "sklearn"}),
        ("from phaselens.interpret import *", {"torch", "shap", "cvxpy", "matplotlib"}),
        ("import phaselens.reports.cli", {"numpy"}),
    ],
)
def test_heavy_libraries_load_only_when_used(statement, unwanted):
    script = f"import sys; {statement}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-I", "-c", script], text=True).split()
    assert not unwanted & set(loaded)


@pytest.mark.parametrize(
    "name", [module_name(p) for p in SOURCES if b">>>" in (ROOT / p).read_bytes()]
)
def test_the_examples_in_docstrings(name):
    failed, attempted = doctest.testmod(importlib.import_module(name))
    assert attempted
    assert not failed
