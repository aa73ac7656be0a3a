"""The `marvel-gen` program: finds the commands, and turns errors into exit statuses."""

import atexit
import gc
import logging
import os
import pkgutil
import sys
from importlib import import_module
from typing import Annotated

import typer

from marvel_gen import __version__
from marvel_gen.cli import commands
from marvel_gen.cli.common import Exit
from marvel_gen.errors import InputError, MissingToolError

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
for _module in pkgutil.iter_modules(commands.__path__):
    app.command(_module.name)(import_module(f"{commands.__name__}.{_module.name}").command)


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"marvel-gen {__version__}")
        raise typer.Exit


@app.callback()
def _about(
    _: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Turn a small controller into microcontroller code, if the closed loop can be proved."""


class _Notices(logging.Handler):
    """Writes to `sys.stderr` as it is now: a progress bar replaces it, to print above itself."""

    def emit(self, record: logging.LogRecord) -> None:
        print(self.format(record), file=sys.stderr)


def main() -> None:
    notices = logging.getLogger("marvel_gen")
    notices.addHandler(_Notices())
    notices.setLevel(logging.INFO)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # our matrices are too small to share out
    # Most of a short run is imports, which make many objects and no garbage.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    run()


def run() -> None:
    try:
        app(prog_name="marvel-gen")
    except (InputError, MissingToolError) as error:
        typer.echo(f"error: {error}", err=True)
        sys.exit(Exit.BAD_INPUT if isinstance(error, InputError) else Exit.MISSING_TOOL)
    except OSError as error:
        typer.echo(f"error: {error.filename or 'output'}: {error.strerror or error}", err=True)
        sys.exit(Exit.BAD_INPUT)
