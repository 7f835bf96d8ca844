"""The command line. It parses, calls and prints, and loads each library only when it is needed."""

import warnings
from typing import Any

import click

from phaselens.reports.cli.console import spell_out_symbols
from phaselens.reports.cli.demo import demo
from phaselens.reports.cli.diagram import diagram
from phaselens.reports.cli.explain import explain
from phaselens.reports.cli.figures import figures
from phaselens.reports.cli.info import info
from phaselens.reports.cli.scan import scan
from phaselens.reports.cli.simulate import simulate


class _Mistake(click.ClickException):
    exit_code = 2


class _Commands(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        spell_out_symbols()
        ctx.meta["arguments"] = list(args)
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: click.echo(
                f"Warning: {message}", err=True
            )
            try:
                return super().invoke(ctx)
            except (click.exceptions.Exit, click.Abort, BrokenPipeError):
                raise
            except (ValueError, OSError, MemoryError, ImportError, RuntimeError) as error:
                if ctx.params["traceback"]:
                    raise
                raise _Mistake(str(error)) from error


@click.group(
    cls=_Commands,
    commands=[demo, simulate, explain, scan, diagram, figures, info],
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True},
)
@click.version_option(package_name="phaselens")
@click.option("--traceback", is_flag=True, help="Show where an error arose.")
def main(traceback: bool) -> None:
    """Find out what a classifier learned about a phase of matter."""
