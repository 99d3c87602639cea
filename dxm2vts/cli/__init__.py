"""The `dxm2vts` command: argument handling and printing only. Nothing here imports torch until a command runs."""

import gc
import sys

import typer

from dxm2vts.cli.commands.build import build
from dxm2vts.cli.commands.compose import compose
from dxm2vts.cli.commands.demo import demo
from dxm2vts.cli.commands.doctor import doctor
from dxm2vts.cli.commands.download import download
from dxm2vts.cli.commands.evaluate import evaluate
from dxm2vts.cli.commands.export import export
from dxm2vts.cli.commands.import_mask import import_mask
from dxm2vts.cli.commands.pack import pack
from dxm2vts.cli.commands.review import review
from dxm2vts.cli.commands.segment import segment
from dxm2vts.cli.commands.verify import verify
from dxm2vts.errors import InputError

app = typer.Typer(
    help="Turn a studio talking-head corpus into a real-world one.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (demo, compose, segment, export, import_mask, build, pack, review, evaluate, verify, download, doctor):
    app.command()(command)


def main() -> None:
    # Importing torch makes a million objects and no garbage. Collecting them, then and at exit, takes half a second.
    gc.set_threshold(100_000)
    try:
        app()
    except InputError as error:
        sys.exit(f"dxm2vts: {error}")
    except OSError as error:
        sys.exit(f"dxm2vts: {error.filename}: {error.strerror}" if error.filename else f"dxm2vts: {error}")
    finally:
        gc.freeze()
