"""Writing an ONNX graph with Python's operators."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from fitwright.core.errors import FitwrightError
from fitwright.core.stored import TAGS
from fitwright.learners.tables.runtime import model_of

_TESTS = {"Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual", "IsNaN", "IsInf"}
_TYPES = dict.fromkeys([*_TESTS, "RegexFullMatch"], bool)
_TYPES |= dict.fromkeys(["ArgMax", "NonZero", "Shape", "Size"], np.int64)  # type: ignore[arg-type]
END = 2**62  # of a slice


def _operator(name: str, is_reversed: bool = False) -> Callable[["Value", Any], "Value"]:
    def apply(value: "Value", other: Any) -> "Value":
        operands = value, value.alike(other)
        return value.graph.node(name, *operands[:: -1 if is_reversed else 1])

    return apply


@dataclass(frozen=True, eq=False)
class Value:
    """A constant that meets it takes its type. Dividing whole numbers rounds towards zero."""

    graph: "Builder"
    name: str
    dtype: np.dtype[Any]

    __add__, __radd__ = _operator("Add"), _operator("Add")
    __mul__, __rmul__ = _operator("Mul"), _operator("Mul")
    __sub__, __rsub__ = _operator("Sub"), _operator("Sub", True)
    __truediv__, __rtruediv__ = _operator("Div"), _operator("Div", True)
    __mod__, __matmul__, __pow__ = _operator("Mod"), _operator("MatMul"), _operator("Pow")
    __lt__, __le__ = _operator("Less"), _operator("LessOrEqual")
    __gt__, __ge__ = _operator("Greater"), _operator("GreaterOrEqual")
    __and__, __or__, equals = _operator("And"), _operator("Or"), _operator("Equal")
    at_least, at_most = _operator("Max"), _operator("Min")

    def __invert__(self) -> "Value":
        return self.op("Not")

    def op(self, name: str, *others: Any, **attributes: Any) -> "Value":
        return self.graph.node(name, self, *others, **attributes)

    def alike(self, other: Any) -> "Value":
        is_value = isinstance(other, Value)
        return other.cast(self.dtype) if is_value else self.graph.constant(other, self.dtype)

    def cast(self, dtype: Any) -> "Value":
        if np.dtype(dtype) == self.dtype:
            return self
        return self.op("Cast", to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), dtype=dtype)

    def clip(self, low: Any, high: Any) -> "Value":
        return self.at_least(low).at_most(high)

    def unless(self, condition: "Value", other: Any) -> "Value":
        return self.graph.node("Where", condition, self.alike(other), self, dtype=self.dtype)

    def take(self, places: Any, axis: int = 0) -> "Value":
        return self.op("Gather", self.graph.constant(places, np.int64), axis=axis)

    def pick(self, places: "Value") -> "Value":
        """From each row, its own places."""
        return self.op("GatherElements", places, axis=1)

    def only(self, condition: "Value") -> "Value":
        return self.op("Compress", condition, axis=0)

    def part(self, start: int, end: int = END, axis: int = 0) -> "Value":
        return self.op("Slice", [start], [end], [axis])

    def reduce(self, how: str, axis: int = 1, keep: bool = True) -> "Value":
        return self.op(f"Reduce{how}", [axis], keepdims=keep)

    def running_sum(self, axis: int = 0) -> "Value":
        return self.op("CumSum", axis)

    def new_axis(self, axis: int) -> "Value":
        return self.op("Unsqueeze", [axis])

    def flat(self) -> "Value":
        return self.op("Reshape", [-1])

    def size(self, axis: int = 0) -> "Value":
        """As a vector of one number."""
        return self.op("Shape", start=axis, end=axis + 1)

    def range(self) -> "Value":
        return self.graph.node("Range", 0, self.op("Squeeze"), 1)

    def places(self) -> "Value":
        """Where a vector is true."""
        return self.op("NonZero").flat()

    def looked_up(self, book: Mapping[Any, int], default: int = -1) -> "Value":
        keys = "keys_strings" if self.dtype == object else "keys_int64s"
        table = {keys: list(book) or ["" if self.dtype == object else 0]}
        table |= {"values_int64s": list(book.values()) or [default]}
        found = self.op("LabelEncoder", domain="ai.onnx.ml", default_int64=default, dtype=np.int64)
        for name, items in table.items():  # make_node would inspect every element
            attribute = self.graph.nodes[-1].attribute.add(name=name)
            is_text = name == "keys_strings"
            attribute.type = attribute.STRINGS if is_text else attribute.INTS
            own = attribute.strings if is_text else attribute.ints
            own.extend(item.encode() if is_text else int(item) for item in items)
        return found

    def provided(self, condition: "Value", complaint: str) -> "Value":
        """A run in which the condition fails anywhere stops, and its error quotes the complaint."""
        failures = (~condition).cast(np.int32).flat().reduce("Sum", 0, keep=False)
        zero = self.graph.constant([0], self.dtype).op("Gather", failures)
        self.graph.nodes[-1].name = f"{complaint} ({zero.name})"
        return self + zero


class Builder:
    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self._inputs: list[Any] = []
        self._outputs: list[Any] = []
        self._tensors: list[Any] = []
        self._small: dict[object, Value] = {}
        self._names = (f"~{number}" for number in count())  # unlike any column's

    def input(self, name: str, dtype: Any, shape: Sequence[int | str]) -> Value:
        self._inputs.append(_described(name, dtype, shape))
        return Value(self, name, np.dtype(dtype))

    def output(self, name: str, value: Value, shape: Sequence[int | str]) -> None:
        self.nodes.append(helper.make_node("Identity", [value.name], [name]))
        self._outputs.append(_described(name, value.dtype, shape))

    def constant(self, given: Any, dtype: Any = None) -> Value:
        if isinstance(given, Value):
            return given
        array = np.asarray(given, dtype)
        key = (array.dtype, array.shape, array.tobytes()) if array.size < 1000 else object()
        if key not in self._small:
            self._small[key] = Value(self, next(self._names), array.dtype)
            self._tensors.append(numpy_helper.from_array(array, self._small[key].name))
        return self._small[key]

    def node(self, name: str, *inputs: Any, dtype: Any = None, **attributes: Any) -> Value:
        return self.several(name, inputs, [dtype], **attributes)[0]

    def several(
        self, name: str, inputs: Sequence[Any], dtypes: Sequence[Any], **attributes: Any
    ) -> list[Value]:
        """None stands for an input that is left out, or for an output of the usual type."""
        values = [None if each is None else self.constant(each) for each in inputs]
        usual = _TYPES.get(name) or (values[0] and values[0].dtype)
        outputs = [Value(self, next(self._names), np.dtype(each or usual)) for each in dtypes]
        names = [each.name if each else "" for each in values], [each.name for each in outputs]
        self.nodes.append(helper.make_node(name, *names, **attributes))
        return outputs

    def joined(self, values: Sequence[Any], axis: int = 1) -> Value:
        return self.node("Concat", *values, axis=axis)

    def filled(self, shape: Sequence[Any], value: Any) -> Value:
        sizes = [each if isinstance(each, Value) else [each] for each in shape]
        return self.node("Expand", value, self.joined(sizes, 0))

    def adopted(self, node: Any, x: Value) -> Value:
        """A ready node of one input and one output."""
        node.input[:], node.output[:] = [x.name], [next(self._names)]
        self.nodes.append(node)
        return Value(self, node.output[0], x.dtype)

    def inlined(self, model: Any, feed: Mapping[str, Value]) -> Value:
        """A ready graph of one output."""
        graph = onnx.compose.add_prefix(model, prefix := next(self._names) + "/").graph
        self.nodes += (
            helper.make_node("Identity", [v.name], [prefix + n]) for n, v in feed.items()
        )
        self.nodes += graph.node
        self._tensors += graph.initializer
        return Value(self, graph.output[0].name, np.dtype(np.float32))

    def model(self) -> Any:
        """Without what no output needs."""
        needed, nodes = {each.name for each in self._outputs}, []
        for node in reversed(self.nodes):
            if not needed.isdisjoint(node.output):
                needed.update(node.input)
                nodes.append(node)
        tensors = [tensor for tensor in self._tensors if tensor.name in needed]
        return model_of(
            helper.make_graph(nodes[::-1], "model", self._inputs, self._outputs, tensors)
        )


def sums_by_row(rows: Value, values: Value, count: Value) -> Value:
    """A matrix of `count` rows, to which each row of `values` is added in order."""
    graph = rows.graph
    zeros = graph.filled([count, values.size(1)], np.zeros((), values.dtype))
    places = rows.new_axis(1).op("Expand", values.op("Shape"))
    return zeros.op("ScatterElements", places, values, reduction="add")


def unsupported(part: object) -> FitwrightError:
    return FitwrightError(f"The model's part {TAGS.get(type(part), part)!r} cannot be exported.")


def _described(name: str, dtype: Any, shape: Sequence[int | str]) -> Any:
    element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return helper.make_tensor_value_info(name, element, list(shape))
