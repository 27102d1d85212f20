"""Results go to standard output; progress, notes and warnings to standard error."""

import json
import os
import sys
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn
from rich.text import Text

from chronotext._utils.errors import ChronotextWarning
from chronotext._utils.messages import escape_controls
from chronotext._utils.progress import Advance, Listener, listening
from chronotext._utils.results import render_sections

_SECONDS_BETWEEN_LOG_LINES = 10
_WIDTH_OF_A_PIPE = 120


def show(result: Any, style: str) -> None:
    """Print a result as "table" or "json"; a comparison, also as "markdown" or "csv"."""
    if style == "json":
        print(json.dumps(result.to_dict(), indent=2))
    elif style == "markdown":
        print(result.to_markdown())
    elif style == "csv":
        from chronotext._io.write import table_writer

        with table_writer(None) as write:
            write(result.to_table())
    else:
        console = Console(width=None if sys.stdout.isatty() else _WIDTH_OF_A_PIPE)
        text = render_sections(result.sections(), console)
        print(text.encode(console.encoding, "backslashreplace").decode(console.encoding))
    sys.stdout.flush()


def drop_unwritable_output() -> None:
    """After a closed pipe or a full disk, keep Python's own last flush from failing again."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


@contextmanager
def reporting(quiet: bool) -> Iterator[None]:
    """Show progress, notes and warnings while the block runs; if `quiet`, only warnings."""
    console = Console(stderr=True, soft_wrap=True)

    def show_warning(message: object, *_details: object, **_more: object) -> None:
        console.print(Text(f"Warning: {escape_controls(str(message))}", style="yellow"))

    listener = Listener()
    if not quiet:
        listener = _BarListener(console) if console.is_terminal else _LogListener(console)
    with warnings.catch_warnings(), listening(listener):
        warnings.simplefilter("default", ChronotextWarning)
        warnings.showwarning = show_warning
        yield


class _LogListener(Listener):
    """Writes a line now and then during long work, for a file or a pipe."""

    def __init__(self, console: Console) -> None:
        self.console = console
        self.last_line = time.monotonic()

    def note(self, message: str) -> None:
        self.console.print(Text(escape_controls(message), style="dim"))

    @contextmanager
    def task(self, description: str, total: float | None) -> Iterator[Advance]:
        started, done = time.monotonic(), 0.0
        # The speed is taken from the first step on, since that step may include compiling.
        first_time, first_done = started, 0.0

        def advance(amount: float) -> None:
            nonlocal done, first_time, first_done
            done += amount
            now = time.monotonic()
            if not first_done:
                first_time, first_done = now, done
            if done and now - max(self.last_line, started) > _SECONDS_BETWEEN_LOG_LINES:
                self.last_line = now
                state = f"{done / total:.0%}" if total else f"{done:,.0f}"
                if total and done > first_done:
                    left = (now - first_time) * max(total - done, 0) / (done - first_done)
                    state += f", {left:.0f} s left"
                self.note(f"{description}: {state}")

        yield advance


class _BarListener(_LogListener):
    """Draws a bar for each running task, for a terminal."""

    def __init__(self, console: Console) -> None:
        super().__init__(console)
        self.bars = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TaskProgressColumn(),
            TimeRemainingColumn(),
            console=console,
            transient=True,
            redirect_stdout=False,
        )

    @contextmanager
    def task(self, description: str, total: float | None) -> Iterator[Advance]:
        bar = self.bars.add_task(escape_controls(description), total=total)
        self.bars.start()
        try:
            yield lambda amount: self.bars.advance(bar, amount)
        finally:
            self.bars.remove_task(bar)
            if not self.bars.tasks:
                self.bars.stop()
