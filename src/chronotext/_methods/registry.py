"""Every method by name. Its module is imported only when it is asked for."""

import dataclasses
import math
import re
import types
import typing
from collections.abc import Mapping
from importlib import import_module
from typing import Any, Literal

from chronotext._base.errors import ChronotextError, require_extra
from chronotext._base.state import State
from chronotext._methods.method import Method

# name: "module.Class", below this package
METHODS = {
    "auto": "svm.auto.Auto",
    "plain": "svm.plain.Plain",
    "layered": "svm.layered.Layered",
    "winnow": "dhondt.winnow.Winnow",
    "bayes": "dhondt.bayes.Bayes",
    "window": "dhondt.window.Window",
    "decay": "dhondt.decay.Decay",
    "ensemble": "dhondt.ensemble.Ensemble",
    "encoder": "aids.encoder.WithEncoder",
    "meta": "aids.meta.WithMeta",
    "unlabelled": "aids.unlabelled.WithUnlabelled",
    "lr": "baselines.lr.Lr",
    "feda": "baselines.feda.Feda",
    "cnn": "neural.cnn.Cnn",
    "bilstm": "neural.bilstm.BiLstm",
    "dann": "neural.dann.Dann",
    "rcnn": "neural.rcnn.Rcnn",
    "han": "neural.han.Han",
    "ntam": "neural.ntam.Ntam",
}


def method_class(name: str) -> type[Method]:
    if name not in METHODS:
        raise ChronotextError(f'--method: "{name}" is unknown. Choose from {", ".join(METHODS)}.')
    module, _, class_name = METHODS[name].rpartition(".")
    if module.startswith("neural."):
        require_extra("neural", f"The method {name}", "torch", "gensim")
    found: type[Method] = getattr(import_module(f"{__package__}.{module}"), class_name)
    return found


def make_method(name: str, settings: Mapping[str, object] | None = None) -> Method:
    """Settings may come as text, as `--set` gives them."""
    kind = method_class(name)
    hints = typing.get_type_hints(kind)
    defaults = _defaults(kind)
    values: dict[str, Any] = {}
    # Dotted keys come last: `base.c` changes whichever method `base` has been set to.
    for key, value in sorted((settings or {}).items(), key=lambda item: "." in item[0]):
        field, _, inner_key = key.lower().replace("-", "_").partition(".")
        if inner_key and isinstance(inner := values.get(field, defaults.get(field)), Method):
            stored = method_state(inner)
            values[field] = make_method(stored["name"], {**stored["settings"], inner_key: value})
            continue
        if inner_key or field not in defaults:
            raise ChronotextError(
                f'--set: {name} has no setting "{key}". It has {", ".join(defaults) or "none"}.'
            )
        try:
            values[field] = _convert(value, hints[field])
        except (ValueError, TypeError, KeyError, OverflowError):
            wanted = _describe(hints[field])
            raise ChronotextError(f'--set {key}: "{value}" does not fit. Pass {wanted}.') from None
    return kind(**values)


def name_of(method: Method) -> str:
    path = f"{type(method).__module__.removeprefix(f'{__package__}.')}.{type(method).__name__}"
    return next(name for name, registered in METHODS.items() if registered == path)


def method_state(method: Method) -> State:
    """A method's name and settings. A setting may itself be a method."""
    settings = {field.name: getattr(method, field.name) for field in dataclasses.fields(method)}
    stored = {k: method_state(v) if isinstance(v, Method) else v for k, v in settings.items()}
    return {"name": name_of(method), "settings": stored}


def method_from_state(state: State) -> Method:
    return make_method(state["name"], state["settings"])


def describe_method(method: Method) -> str:
    """Its name, and the settings that differ from the defaults."""
    changed = [
        f"{name}={_spell(value)}"
        for name, default in _defaults(type(method)).items()
        if (value := getattr(method, name)) != default
    ]
    return f"{name_of(method)} ({'; '.join(changed)})" if changed else name_of(method)


def describe_change(old: Method, new: Method) -> str:
    """What sets `new` apart from `old`: its name if that differs, and the settings that do."""
    changed = []
    for name, default in _defaults(type(new)).items():
        value, before = getattr(new, name), getattr(old, name, default)
        if isinstance(value, str) and value.startswith(f"{before},"):
            changed.append(f"{name}+={value.removeprefix(f'{before},')}")
        elif value not in (before, old):
            changed.append(f"{name}={_spell(value)}")
    # A revision's first digits are enough for a table.
    told = re.sub(r"(@[0-9a-f]{7})[0-9a-f]+", r"\1", "; ".join(changed))
    if type(new) is type(old):
        return told
    return f"{name_of(new)} ({told})" if told else name_of(new)


def _defaults(kind: type[Method]) -> dict[str, object]:
    return {
        field.name: field.default_factory() if callable(field.default_factory) else field.default
        for field in dataclasses.fields(kind)
    }


def _spell(value: object) -> str:
    if isinstance(value, Method):
        return describe_method(value)
    return ",".join(map(str, value)) if isinstance(value, tuple) else str(value)


def _convert(value: Any, kind: Any) -> Any:
    origin, options = typing.get_origin(kind), typing.get_args(kind)
    if origin in (types.UnionType, typing.Union):  # `X | None`
        return None if value in (None, "none") else _convert(value, options[0])
    if origin is tuple:
        items = filter(None, value.split(",")) if isinstance(value, str) else value
        return tuple(_convert(item, options[0]) for item in items)
    if origin is Literal:
        return options[options.index(value)]
    if kind is bool:
        return {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}[
            str(value).lower()
        ]
    if issubclass(kind, Method):
        if isinstance(value, Method):
            return value
        return make_method(value) if isinstance(value, str) else method_from_state(value)
    converted = kind(str(value))
    if kind is float and not math.isfinite(converted):
        raise ValueError(value)
    return converted


def _describe(kind: Any) -> str:
    origin, options = typing.get_origin(kind), typing.get_args(kind)
    if origin is Literal:
        return f"one of {', '.join(map(str, options))}"
    if origin is tuple:
        return f"a list with commas, each {_describe(options[0])}"
    if options:
        return f"{_describe(options[0])}, or none"
    names = {int: "a whole number", float: "a number", bool: "true or false", str: "text"}
    return names.get(kind, "a method's name")
