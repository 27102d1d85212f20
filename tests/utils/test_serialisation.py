from dataclasses import dataclass, field
from typing import Annotated

import msgspec
import numpy as np
import pytest

from chronotext._utils import storage
from chronotext._utils.serialisation import Stored, StoredArray, Within, check_stored, json_keys


@dataclass
class Leaf(Stored):
    ids: Annotated[np.ndarray, StoredArray(np.int32, "rows", indexes="label_count")]
    values: Annotated[np.ndarray, StoredArray(np.float16, "rows", 2, loaded_as=float)]


@json_keys(rate="share", without=("device",))
@dataclass
class Tree(Stored):
    leaves: list[Leaf]
    names: tuple[str, ...]
    share: Annotated[float | None, Within(0, 1)] = None
    counts: dict[str, Annotated[int, Within(1)]] = field(default_factory=dict)
    device: str = "cpu"

    def check_stored(self):
        check_stored(self.leaves, "tree")


def stored():
    leaves = [Leaf(np.arange(rows), np.ones((rows, 2))) for rows in (1, 3)]
    content = storage.encode(Tree(leaves, ("a", "b"), 0.5, {"a": 1}, "cuda").state())
    return storage.decode(content, "tree", dict)


def test_fields_come_back_in_their_types():
    state = stored()
    assert [*state] == ["leaves", "names", "rate", "counts"]
    assert state["leaves"][1]["values"].dtype == np.float16
    tree = Tree.from_state(state, label_count=3)
    assert (tree.names, tree.share, tree.counts, tree.device) == (("a", "b"), 0.5, {"a": 1}, "cpu")
    assert tree.leaves[1].ids.tolist() == [0, 1, 2]
    assert tree.leaves[1].values.dtype == float


def test_a_keyword_gives_a_field_and_a_missing_key_its_default():
    tree = Tree.from_state({"leaves": stored()["leaves"]}, names=("c",), label_count=3)
    assert (tree.names, tree.share) == (("c",), None)


@pytest.mark.parametrize(
    "change", [{"rate": 1.5}, {"rate": "x"}, {"counts": {"a": 0}}, {"names": [1]}, {"leaves": []}]
)
def test_a_wrong_value_is_refused(change):
    with pytest.raises((ValueError, msgspec.ValidationError)):
        Tree.from_state(stored() | change, label_count=3)


@pytest.mark.parametrize(
    "change",
    [
        {"ids": np.array([0, 1, 3], np.int32)},
        {"ids": np.array([0, 1, -1], np.int32)},
        {"ids": np.array([0, 1, 2], np.int64)},
        {"values": np.ones((2, 2), np.float16)},
        {"values": np.ones((3, 1), np.float16)},
        {"values": np.full((3, 2), np.inf, np.float16)},
    ],
)
def test_a_wrong_array_is_refused(change):
    with pytest.raises(ValueError, match=f"invalid {next(iter(change))}"):
        Leaf.from_state(stored()["leaves"][1] | change, label_count=3)
