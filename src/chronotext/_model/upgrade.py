"""Brings the content of a model file of format 1 or 2 up to the current format.

Only this module knows the old layouts. It runs before any value is checked. A key whose absence
means the default of its field needs nothing here.
"""

import hashlib
import json
from collections.abc import Iterator
from typing import Any

import numpy as np

from chronotext._evaluation.record import Record
from chronotext._features.blocks import block_names, in_lower_case
from chronotext._utils.serialisation import State

_NEURAL_METHODS = "bilstm", "cnn", "dann", "han", "ntam", "rcnn"
_NEURAL_SETTINGS_OF_FORMAT_1 = {"keep": "first", "drop_stop_words": False, "table_deviation": 0.4}


def upgrade(state: State) -> None:
    """Change a model's state, in place, to the current format."""
    if "record" not in state:
        _upgrade_format_1(state)
        _upgrade_format_2(state)


def _upgrade_format_1(state: State) -> None:
    """Add what format 1 lacks. Its models lower the case, where later ones fold it fully."""
    state.setdefault("seen_texts", np.zeros(0, np.int64))
    state["lexicon"].setdefault("block", in_lower_case("words"))
    curve = state["baseline"]["curve"]
    curve.setdefault("label_counts", None)
    curve.setdefault("max_oov_share", 1.0)
    for method in _dicts(state["predictor"]["method"]):
        if method.get("name") in _NEURAL_METHODS:
            method["settings"] = _NEURAL_SETTINGS_OF_FORMAT_1 | method["settings"]
    for part in _dicts(state["predictor"]["scorer"]):
        if "vocabularies" in part and "blocks" not in part:  # a feature space
            part["blocks"] = in_lower_case(part.pop("features"))
        elif "periods" in part:  # a neural scorer
            part.setdefault("folding", "lower")


def _upgrade_format_2(state: State) -> None:
    """Add the id and an empty record, and give each vocabulary the name of its block."""
    state["id"] = _released_id(state)
    state["record"] = Record().state()
    state["baseline"]["curve"]["tolerance"] = 1.0  # Its counts do not allow for decay.
    history, lexicon = state["history"], state["lexicon"]
    if history["forecast"]:
        history["forecast"]["measured_until"] = history["last_date"]
    lexicon["words"]["block"] = lexicon.pop("block")
    for part in _dicts(state["predictor"]["scorer"]):
        if "vocabularies" in part:
            blocks = block_names(part["blocks"])
            for vocabulary, block in zip(part["vocabularies"], blocks, strict=True):
                vocabulary["block"] = block


def _released_id(state: State) -> str:
    """Return the id that the releases which wrote these formats computed for a model."""
    history = state["history"]
    parents = [update["parent"] for update in history["updates"]]
    steps = [state["parameters"], state["preparation"], parents, history["version"]]
    content = json.dumps(steps, sort_keys=True).encode() + state["seen"].astype("<i8").tobytes()
    return hashlib.sha256(content).hexdigest()[:12]


def _dicts(value: Any) -> Iterator[State]:
    """Yield every dict in nested dicts and lists, outermost first."""
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from _dicts(item)
