"""The `dxm2vts` command: argument handling and printing only. Nothing here imports torch until a command runs."""

import gc
import os
import signal
import sys
import warnings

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
from dxm2vts.cli.commands.track import track
from dxm2vts.cli.commands.verify import verify
from dxm2vts.errors import InputError, described

app = typer.Typer(
    help="Turn a studio talking-head corpus into a real-world one.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    demo,
    compose,
    segment,
    export,
    import_mask,
    build,
    pack,
    review,
    evaluate,
    verify,
    track,
    download,
    doctor,
):
    app.command()(command)


def main() -> None:
    # Importing torch makes a million objects and no garbage. Collecting them, then and at exit, takes half a second.
    gc.set_threshold(100_000)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # As Ctrl-C, which leaves nothing half-written.
    warnings.showwarning = lambda message, *_: print(f"dxm2vts: {message}", file=sys.stderr)
    try:
        try:
            app()
        finally:
            sys.stdout.flush()
    except BrokenPipeError:  # The reader has seen enough. Python would flush, and fail, again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except Exception as error:
        if os.environ.get("DXM2VTS_DEBUG"):
            raise
        is_ours = not isinstance(error, InputError | OSError | MemoryError)
        sys.exit(f"dxm2vts: {described(error)}" + " (a fault of ours; DXM2VTS_DEBUG=1 shows where)" * is_ours)
    finally:
        gc.freeze()
