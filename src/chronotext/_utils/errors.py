"""The one error and the one warning that users see."""

import warnings
from contextvars import ContextVar
from importlib.util import find_spec


class ChronotextError(ValueError):
    """Input that the user can mend. The message is one line: the place, the value, the remedy."""


class ChronotextWarning(UserWarning):
    """Something that the user should know, though the work went on."""


# Where a cluster's task keeps its warnings, for the client to give.
held_warnings: ContextVar[list[str] | None] = ContextVar("held_warnings", default=None)


def warn(message: str) -> None:
    if (held := held_warnings.get()) is not None:
        held.append(message)
    else:
        warnings.warn(message, ChronotextWarning, stacklevel=3)


def require_extra(extra: str, purpose: str, *modules: str) -> None:
    """Refuse `purpose` with the install command, unless all of `modules` are installed."""
    if missing := [module for module in modules if find_spec(module) is None]:
        raise ChronotextError(
            f"{purpose} needs {' and '.join(missing)}. "
            f"Install the extra: pip install 'chronotext[{extra}]'"
        )
