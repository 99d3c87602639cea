"""The `dxm2vts` command: argument handling and printing only. Nothing here imports torch until a command runs."""

import pkgutil
import sys
from importlib import import_module

import typer

from dxm2vts.cli import commands
from dxm2vts.errors import InputError

app = typer.Typer(
    help="Turn a studio talking-head corpus into a real-world one.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for module in pkgutil.iter_modules(commands.__path__):
    app.command()(getattr(import_module(f"{commands.__name__}.{module.name}"), module.name))


def main() -> None:
    try:
        app()
    except (InputError, OSError) as error:
        sys.exit(f"dxm2vts: {error}")
