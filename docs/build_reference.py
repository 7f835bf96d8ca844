"""Write reference.md from the docstrings and the commands' help: python docs/build_reference.py"""

import importlib
import inspect
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from phaselens.reports.cli import main


def signature(item: Any) -> str:
    """The parameters without their types, which print differently in each version of Python."""
    if inspect.isclass(item) and issubclass(item, Exception):
        return ""
    own = inspect.signature(item).parameters.values()
    return str(inspect.Signature([p.replace(annotation=p.empty) for p in own if p.name != "self"]))


def entry(name: str, item: Any, level: int) -> Iterator[str]:
    text = inspect.cleandoc(item.__doc__).replace(":func:", "").replace(":class:", "")
    yield f"{'#' * level} {name}\n\n```text\n{name}{signature(item)}\n\n{text}\n```"
    for method, function in vars(item).items() if inspect.isclass(item) else ():
        if inspect.isfunction(function) and function.__doc__ and not method.startswith("_"):
            yield from entry(f"{name}.{method}", function, level + 1)


def commands(context: click.Context) -> Iterator[str]:
    if not isinstance(context.command, click.Group):
        yield f"### {context.command_path}\n\n```text\n{context.get_help()}\n```"
        return
    for name, command in context.command.commands.items():
        yield from commands(click.Context(command, context, name))


def reference() -> str:
    parts = ["# Reference", "Built from the source by `docs/build_reference.py`.", "## Commands"]
    parts += commands(
        click.Context(main, None, "phaselens", terminal_width=100, **main.context_settings)
    )
    for layer in ("physics", "interpret", "reports"):
        module = importlib.import_module(f"phaselens.{layer}")
        parts.append(f"## phaselens.{layer}")
        for name in sorted(module.__all__, key=str.lower):
            parts += entry(name, getattr(module, name), 3)
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    Path(__file__).with_name("reference.md").write_text(reference(), encoding="utf-8")
