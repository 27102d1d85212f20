"""Input that has two readings with different results, and so stops the work."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Literal, NamedTuple, get_args

from chronotext._utils.context import assigning
from chronotext._utils.errors import ChronotextError, warn

Subject = Literal["text", "label", "date", "weight", "rows"]
SUBJECTS: tuple[Subject, ...] = get_args(Subject)


class Doubt(NamedTuple):
    """What is in doubt, and a message that gives both readings with the option for each."""

    subject: Subject
    message: str


# For each subject that is tolerated, the list that collects its doubts.
_tolerated: ContextVar[dict[Subject, list[Doubt]] | None] = ContextVar("tolerated", default=None)


def doubt(subject: Subject, message: str) -> None:
    """Stop the work. Inside `tolerating_doubts`, return, so that the caller takes one reading."""
    if (doubts := (_tolerated.get() or {}).get(subject)) is None:
        raise ChronotextError(message)
    doubts.append(Doubt(subject, message))


@contextmanager
def tolerating_doubts(*subjects: Subject) -> Iterator[list[Doubt]]:
    """Collect the doubts about `subjects` inside the block, for work that does not use them."""
    doubts: list[Doubt] = []
    with assigning(_tolerated, (_tolerated.get() or {}) | dict.fromkeys(subjects, doubts)):
        yield doubts


@contextmanager
def showing_doubts() -> Iterator[list[Doubt]]:
    """Turn every doubt inside the block into a warning, for work that only shows the data."""
    with tolerating_doubts(*SUBJECTS) as doubts:
        yield doubts
    for each in doubts:
        warn(each.message)
