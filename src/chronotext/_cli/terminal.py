"""Results go to standard output; progress, notes and warnings to standard error."""

import json
import os
import sys
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn
from rich.text import Text

from chronotext._utils.errors import ChronotextWarning
from chronotext._utils.messages import escape_controls
from chronotext._utils.progress import Advance, Listener, listening
from chronotext._utils.results import Result, print_sections

_SECONDS_BETWEEN_LOG_LINES = 10


def show(result: Result, as_json: bool) -> None:
    if as_json:
        print(json.dumps(result.to_dict(), indent=2))
        return
    console = Console(width=None if sys.stdout.isatty() else 120)
    with console.capture() as captured:
        print_sections(result.sections(), console)
    lines = "\n".join(line.rstrip() for line in captured.get().splitlines())
    print(lines.encode(console.encoding, "backslashreplace").decode(console.encoding))


def drop_unwritable_output() -> None:
    """After a closed pipe or a full disk, keep Python's own last flush from failing again."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


@contextmanager
def reporting(quiet: bool) -> Iterator[None]:
    """Show what the library tells of while the block runs. Warnings show even if `quiet`."""
    console = Console(stderr=True, soft_wrap=True)

    def show_warning(message: object, *_details: object, **_more: object) -> None:
        console.print(Text(f"Warning: {escape_controls(str(message))}", style="yellow"))

    listener = Listener() if quiet else _Bars(console) if console.is_terminal else _Log(console)
    with warnings.catch_warnings(), listening(listener):
        warnings.simplefilter("default", ChronotextWarning)
        warnings.showwarning = show_warning
        yield


class _Log(Listener):
    """For a file or a pipe: a line now and then, when the work is long."""

    def __init__(self, console: Console) -> None:
        self.console = console
        self.last_line = time.monotonic()

    def note(self, message: str) -> None:
        self.console.print(Text(escape_controls(message), style="dim"))

    @contextmanager
    def task(self, description: str, total: float | None) -> Iterator[Advance]:
        started, done = time.monotonic(), 0.0

        def advance(amount: float) -> None:
            nonlocal done
            done += amount
            now = time.monotonic()
            if done and now - max(self.last_line, started) > _SECONDS_BETWEEN_LOG_LINES:
                self.last_line = now
                left = (now - started) * max((total or 0) / done - 1, 0)
                state = f"{done / total:.0%}, {left:.0f} s left" if total else f"{done:,.0f}"
                self.note(f"{description}: {state}")

        yield advance


class _Bars(_Log):
    """For a terminal: a bar for each running task, gone when it is done."""

    def __init__(self, console: Console) -> None:
        super().__init__(console)
        columns = BarColumn(), TaskProgressColumn(), TimeRemainingColumn()
        name = TextColumn("{task.description}", markup=False)
        self.bars = Progress(name, *columns, console=console, transient=True, redirect_stdout=False)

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
