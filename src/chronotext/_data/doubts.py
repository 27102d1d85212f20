"""Input that has two readings with different results, and so stops the work."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Literal, NamedTuple, get_args

from chronotext._utils.errors import ChronotextError, warn

Subject = Literal["text", "label", "date", "rows"]


class Doubt(NamedTuple):
    """What is in doubt, and a message that gives both readings with the option for each."""

    subject: Subject
    message: str


_tolerated: ContextVar[tuple[tuple[Subject, ...], list[Doubt]] | None] = ContextVar(
    "tolerated_doubts", default=None
)


def doubt(subject: Subject, message: str) -> None:
    """Stop the work. Inside `tolerating_doubts`, return, so that the caller takes one reading."""
    subjects, doubts = _tolerated.get() or ((), [])
    if subject not in subjects:
        raise ChronotextError(message)
    doubts.append(Doubt(subject, message))


@contextmanager
def tolerating_doubts(*subjects: Subject) -> Iterator[list[Doubt]]:
    """Collect the doubts about `subjects` inside the block, for work that does not use those."""
    doubts: list[Doubt] = []
    token = _tolerated.set((subjects, doubts))
    try:
        yield doubts
    finally:
        _tolerated.reset(token)


@contextmanager
def showing_doubts() -> Iterator[list[Doubt]]:
    """Turn every doubt inside the block into a warning, for work that only shows the data."""
    with tolerating_doubts(*get_args(Subject)) as doubts:
        yield doubts
    for each in doubts:
        warn(each.message)
