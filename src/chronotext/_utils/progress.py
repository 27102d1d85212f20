"""Progress events. The library sends them; the current `Listener` decides what to show."""

import logging
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from contextvars import ContextVar

from chronotext._utils.context import assigning
from chronotext._utils.messages import escape_controls

Advance = Callable[[float], None]


class Listener:
    """Shows no progress, and logs notes. The command line has one that draws both."""

    def task(self, description: str, total: float | None) -> AbstractContextManager[Advance]:
        return nullcontext(lambda _amount: None)

    def note(self, message: str) -> None:
        """Report a choice that the library made."""
        logging.getLogger("chronotext").info(escape_controls(message))


_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


def listening(listener: Listener) -> AbstractContextManager[None]:
    """Send progress and notes to `listener` inside the block."""
    return assigning(_listener, listener)


def task(description: str, total: float | None = None) -> AbstractContextManager[Advance]:
    """Report progress: `with task("Reading", total=n) as advance: advance(1)`."""
    return (_listener.get() or Listener()).task(description, total)


def note(message: str) -> None:
    """Report a choice that the library made."""
    (_listener.get() or Listener()).note(message)
