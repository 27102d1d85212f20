"""Checks of a method's settings, for its `__post_init__`."""

from chronotext._base.errors import ChronotextError


def require_positive(method: object, *settings: str) -> None:
    for setting in settings:
        value = getattr(method, setting)
        require(value is None or value > 0, method, setting, "a number above 0")


def require(condition: bool, method: object, setting: str, wanted: str) -> None:
    if not condition:
        value = getattr(method, setting)
        raise ChronotextError(f"--set {setting}: {value} is out of range. Pass {wanted}.")
