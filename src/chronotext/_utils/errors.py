"""The errors and the warning that users see, and common checks of options."""

import warnings
from collections.abc import Sequence
from contextlib import AbstractContextManager
from contextvars import ContextVar
from importlib.util import find_spec
from numbers import Integral

from chronotext._utils.context import assigning
from chronotext._utils.messages import join_with_and, option, quoted

# The exit status of a command whose result fails the condition that the user set.
GATE_FAILED = 3
# The exit status of a scheduled command whose input is sound, but holds nothing new.
NOTHING_NEW = 4


class ChronotextError(ValueError):
    """Input that the user can mend. The message is one line: the place, the value, the remedy."""


class NothingNewError(ChronotextError):
    """Sound input that holds nothing to work on: no rows, or only rows that are learned already."""


class HarmfulBatchError(ChronotextError):
    """A batch that an update refuses, because learning it would harm the model."""


class ChronotextWarning(UserWarning):
    """Something that the user should know, though the work went on."""


# The list in which a cluster's task collects its warnings, which the client then issues.
collected_warnings: ContextVar[list[str] | None] = ContextVar("collected_warnings", default=None)


def warn(message: str) -> None:
    """Issue a `ChronotextWarning`."""
    if (collected := collected_warnings.get()) is not None:
        collected.append(message)
    else:
        warnings.warn(message, ChronotextWarning, stacklevel=3)


def ignoring_warnings() -> AbstractContextManager[None]:
    """Discard the warnings issued inside the block, in this thread and the jobs that it starts."""
    return assigning(collected_warnings, [])


def check_integer(keyword: str, value: object, minimum: int, maximum: int | None = None) -> None:
    """Refuse an option's value unless it is a whole number within the bounds."""
    if isinstance(value, Integral) and minimum <= int(value) <= (maximum or int(value)):
        return
    bounds = f"{minimum} or more" if maximum is None else f"{minimum} to {maximum}"
    raise ChronotextError(
        f"{option(keyword)}: {value!r} is out of range. Pass a whole number, {bounds}."
    )


def check_choice(keyword: str, value: object, choices: Sequence[str]) -> None:
    """Refuse an option's value unless it is None or one of `choices`."""
    if value is not None and value not in choices:
        raise ChronotextError(
            f"{option(keyword)}: {quoted(value)} is unknown. Choose from {', '.join(choices)}."
        )


def require_extra(extra: str, purpose: str, *modules: str) -> None:
    """Refuse `purpose` with the install command, unless all of `modules` are installed."""
    if missing := [module for module in modules if find_spec(module) is None]:
        raise ChronotextError(
            f"{purpose} needs {join_with_and(missing)}. "
            f"Install the extra from chronotext's source folder: pip install '.[{extra}]'"
        )
