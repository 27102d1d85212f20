"""Progress events. The library sends them; whoever is `listening` decides what to show."""

import logging
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar

from chronotext._utils.messages import escape_controls

Advance = Callable[[float], None]


class Listener:
    """Shows no progress, and logs notes. The command line has one that draws both."""

    def task(self, description: str, total: float | None) -> AbstractContextManager[Advance]:
        return nullcontext(lambda _amount: None)

    def note(self, message: str) -> None:
        """Hear of a choice that the library made."""
        logging.getLogger("chronotext").info(escape_controls(message))


_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def task(description: str, total: float | None = None) -> AbstractContextManager[Advance]:
    """A stretch of work: `with task("Reading", total=n) as advance: advance(1)`."""
    return (_listener.get() or Listener()).task(description, total)


def note(message: str) -> None:
    (_listener.get() or Listener()).note(message)
