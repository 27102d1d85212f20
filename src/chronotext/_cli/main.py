"""The entry point: the list of commands, and how each kind of failure ends."""

import os
import signal
import sys
from importlib import import_module
from typing import Annotated, NoReturn

import typer

from chronotext._base.errors import ChronotextError
from chronotext._base.results import visible
from chronotext._cli.command import as_command
from chronotext._version import __version__

# Each is the function of that name in the module of that name.
COMMANDS = (
    "demo",
    "inspect",
    "train",
    "predict",
    "evaluate",
    "info",
    "backtest",
    "profiles",
    "compare",
    "drift",
    "report",
    "embed",
    "monitor",
    "select",
    "update",
    "serve",
)

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for name in COMMANDS:
    if not os.path.exists(f"{os.path.dirname(__file__)}/{name}.py"):  # noqa: PTH110, PTH120
        continue
    app.command(name)(as_command(getattr(import_module(f"chronotext._cli.{name}"), name)))


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"chronotext {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Text classification for dated documents: train on the past, forecast the future.

    New here? Run: chronotext demo
    """


def main() -> None:
    # As with Ctrl-C, unwinding removes the drafts of unfinished files.
    signal.signal(signal.SIGTERM, lambda number, _frame: sys.exit(128 + number))
    try:
        try:
            app(prog_name="chronotext")
        finally:
            sys.stdout.flush()
    except ChronotextError as error:
        _fail(str(error), 2)
    except BrokenPipeError:
        _discard_output()
    except MemoryError:
        _fail("out of memory. Use fewer documents (--since) or fewer threads (--threads).", 1)
    except Exception as error:
        if os.environ.get("CHRONOTEXT_DEBUG"):
            raise
        _fail(f"{type(error).__name__}: {error}. Set CHRONOTEXT_DEBUG=1 to see where.", 1)


def _discard_output() -> None:
    """Keep Python's own last flush from failing again."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _fail(message: str, status: int) -> NoReturn:
    print(f"Error: {visible(message)}", file=sys.stderr)
    _discard_output()
    sys.exit(status)
