"""Builds an ONNX graph from expressions on vectors, much as NumPy would compute them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from chronotext._utils.arrays import Ints

_OPSET, _IR_VERSION = 17, 8  # those of a fine-tuned network, which becomes part of the graph
_END = np.iinfo(np.int64).max


def _operator(name: str) -> Callable[["Tensor", Any], "Tensor"]:
    return lambda left, right: left.graph.op(name, left, right)


@dataclass(frozen=True, eq=False)
class Tensor:
    """A value in a graph: a scalar or a vector of int64, float32 or bool, unless stated."""

    graph: "Graph"
    name: str

    __add__, __sub__, __mul__, __truediv__ = map(_operator, ("Add", "Sub", "Mul", "Div"))
    __mod__, __and__, __or__ = map(_operator, ("Mod", "And", "Or"))
    __lt__, __gt__, equals = map(_operator, ("Less", "Greater", "Equal"))
    at_least, at_most = map(_operator, ("Max", "Min"))

    def __invert__(self) -> "Tensor":
        return self.op("Not")

    def __getitem__(self, index: "Tensor | int | slice") -> "Tensor":
        if not isinstance(index, slice):
            return self.op("Gather", index)
        bounds = index.start or 0, _END if index.stop is None else index.stop
        return self.op("Slice", *(self.graph.op("Reshape", bound, [1]) for bound in bounds))

    def op(self, operator: str, *inputs: Any, **attributes: Any) -> "Tensor":
        return self.graph.op(operator, self, *inputs, **attributes)

    def to_int(self) -> "Tensor":
        return self.op("Cast", to=TensorProto.INT64)

    def to_float(self) -> "Tensor":
        return self.op("Cast", to=TensorProto.FLOAT)

    def sum(self) -> "Tensor":
        return self.op("ReduceSum", keepdims=0)

    def max(self) -> "Tensor":
        return self.op("ReduceMax", keepdims=0)

    def any(self) -> "Tensor":
        return self.to_int().sum() > 0

    def positions(self) -> "Tensor":
        """Return 0, 1, 2 and so on, one for each element."""
        return self.graph.op("Range", 0, self.op("Size"), 1)

    def run_numbers(self) -> "Tensor":
        """Number the runs of elements from 0, where each True starts a run."""
        return self.to_int().op("CumSum", 0) - 1

    def sum_by(self, groups: Any, group_count: Any) -> "Tensor":
        """Return the sum of the elements in each group, like `np.bincount` with weights."""
        shape = self.graph.op("Reshape", group_count, [1])
        zeros = self.graph.op("CastLike", 0, self).op("Expand", shape)
        return zeros.op("ScatterElements", groups, self, reduction="add")

    def count_distinct(self) -> tuple["Tensor", "Tensor"]:
        """Return the distinct elements, and how often each occurs."""
        values, _, _, counts = self.graph.node("Unique", [self], output_count=4)
        return values, counts

    def search(self, table: Ints) -> tuple["Tensor", "Tensor"]:
        """Return each element's position in the sorted `table`, and whether it is there at all."""
        keys, found, size = self.graph.constant(table), self * 0, len(table)
        while size > 1:  # Binary search, unrolled.
            half = size // 2
            found = found + (~(keys[found + half] > self)).to_int() * half
            size -= half
        return found, keys[found].equals(self)


class Graph:
    """The nodes so far. Numbers and NumPy arrays become constants where they are used."""

    def __init__(self) -> None:
        opsets = [helper.make_opsetid("", _OPSET)]
        empty = helper.make_graph([], "chronotext", [], [])
        self.model = helper.make_model(empty, opset_imports=opsets, ir_version=_IR_VERSION)
        self.tokenizers: dict[str, str] = {}  # the content of a tokenizer.json for each input
        self._built: dict[Callable[[Graph], Tensor], Tensor] = {}

    def once(self, build: Callable[["Graph"], Tensor]) -> Tensor:
        """Return what `build` gives, and add its nodes only the first time."""
        if build not in self._built:
            self._built[build] = build(self)
        return self._built[build]

    def input(self, name: str, tokenizer: str) -> Tensor:
        """Return the ids that `tokenizer` gives for the text."""
        self.tokenizers[name] = tokenizer
        declared = helper.make_tensor_value_info(name, TensorProto.INT64, [f"{name}_length"])
        self.model.graph.input.append(declared)
        return Tensor(self, name)

    def output(self, name: str, value: Tensor, kind: int, shape: list[str]) -> None:
        self.model.graph.node.append(helper.make_node("Identity", [value.name], [name]))
        self.model.graph.output.append(helper.make_tensor_value_info(name, kind, shape))

    def constant(self, value: Any) -> Tensor:
        if isinstance(value, Tensor):
            return value
        array, constants = np.asarray(value), self.model.graph.initializer
        array = array.astype(np.float32) if array.dtype == np.float64 else array
        constants.append(numpy_helper.from_array(array, f"constant_{len(constants)}"))
        return Tensor(self, constants[-1].name)

    def node(
        self, operator: str, inputs: list[Any], output_count: int = 1, **attributes: Any
    ) -> list[Tensor]:
        nodes, names = self.model.graph.node, [self.constant(each).name for each in inputs]
        outputs = [f"{operator}_{len(nodes)}_{index}" for index in range(output_count)]
        nodes.append(helper.make_node(operator, names, outputs, **attributes))
        return [Tensor(self, name) for name in outputs]

    def op(self, operator: str, *inputs: Any, **attributes: Any) -> Tensor:
        return self.node(operator, [*inputs], **attributes)[0]

    def include(self, network: bytes, argument: Tensor) -> Tensor:
        """Return the first output of another ONNX model, whose only input is `argument`."""
        other = onnx.compose.add_prefix(onnx.load_from_string(network), "network/").graph
        graph = self.model.graph
        graph.node.append(helper.make_node("Identity", [argument.name], [other.input[0].name]))
        graph.node.extend(other.node)
        graph.initializer.extend(other.initializer)
        # ONNX Runtime fuses operators by these shapes, and quantising magnifies any difference.
        graph.value_info.extend([*other.input, *other.value_info, *other.output])
        return Tensor(self, other.output[0].name)
