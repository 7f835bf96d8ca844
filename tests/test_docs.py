import re
import runpy
import shlex
from pathlib import Path

import click
import pytest

from phaselens.reports.cli import main

ROOT = Path(__file__).parents[1]
PAGES = {
    path: path.read_text(encoding="utf-8") for path in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGES[page], re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize(
    "page", sorted(p for p in PAGES if blocks(p, "python")), ids=lambda p: p.name
)
def test_the_examples_run(page, tmp_path, monkeypatch):
    """The examples assert what the text says of them."""
    monkeypatch.chdir(tmp_path)
    exec(compile("\n".join(blocks(page, "python")), page.name, "exec"), {"__name__": "example"})


def test_the_commands_parse():
    text = "\n".join(block for page in PAGES for block in blocks(page, "sh")).replace("\\\n", "")
    lines = re.findall("^phaselens (.*)", text, re.MULTILINE)
    assert len(lines) > 5
    for line in lines:
        command, arguments = main, shlex.split(line, comments=True)
        while isinstance(command, click.Group):
            command = command.commands[arguments.pop(0)]
        assert not command.make_context("phaselens", arguments, **main.context_settings).args


def test_links_lead_somewhere():
    for page, text in PAGES.items():
        for target in re.findall(r"\]\((?!http)([^)#]+)", text):
            assert (page.parent / target).exists(), (page.name, target)


def test_the_reference_is_current():
    built = runpy.run_path(str(ROOT / "docs/build_reference.py"))["reference"]()
    assert built.split() == PAGES[ROOT / "docs/reference.md"].split(), "Run docs/build_reference.py"
