"""Writing an ONNX graph as array expressions. Where numpy has a name for an operation, it is used.

graph = Graph()
x = graph.input("x", np.float32, ["rows"])
saved = graph.to_bytes({"y": ((x - x.max()).exp(), ["rows"])})
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import count
from typing import Any

import numpy as np
import onnx
from numpy.typing import DTypeLike
from onnx import helper, numpy_helper

_OPSET, _IR_VERSION = 20, 9  # These are old enough for every ONNX Runtime that we support.
_END = np.iinfo(np.int64).max


def _code(dtype: DTypeLike) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def _operator(name: str, dtype: DTypeLike | None = None, *, reflected: bool = False) -> Any:
    def apply(self: "Value", other: Any) -> "Value":
        other = self.graph.array(other, self.dtype)
        return self.graph.op(name, *((other, self) if reflected else (self, other)), dtype=dtype)

    return apply


class Value:
    """An array that the graph will compute. Any other operand takes its type."""

    __array_ufunc__ = None  # This makes numpy leave `array * value` to us.

    def __init__(self, graph: "Graph", name: str, dtype: DTypeLike) -> None:
        self.graph, self.name, self.dtype = graph, name, np.dtype(dtype)

    __add__ = __radd__ = _operator("Add")
    __mul__ = __rmul__ = _operator("Mul")
    __sub__, __rsub__ = _operator("Sub"), _operator("Sub", reflected=True)
    __truediv__ = __floordiv__ = _operator("Div")  # Integers are rounded towards zero.
    __mod__, __pow__ = _operator("Mod"), _operator("Pow")
    __matmul__, __rmatmul__ = _operator("MatMul"), _operator("MatMul", reflected=True)
    __and__, __or__ = _operator("And"), _operator("Or")
    __lt__, __gt__ = _operator("Less", bool), _operator("Greater", bool)
    __le__, __ge__ = _operator("LessOrEqual", bool), _operator("GreaterOrEqual", bool)
    __eq__ = _operator("Equal", bool)

    def __invert__(self) -> "Value":
        return self.apply("Not")

    def __bool__(self) -> bool:
        raise TypeError("A graph's value is not known until the graph runs.")

    def __getitem__(self, index: Any) -> "Value":
        """Index the first axis by a slice, by positions or by a mask."""
        if isinstance(index, slice):
            start = 0 if index.start is None else index.start
            ends = (start, _END if index.stop is None else index.stop)
            return self.apply("Slice", *(self.graph.array(end).reshape(1) for end in ends))
        index = self.graph.array(index)
        return self.apply("Compress" if index.dtype == bool else "Gather", index, axis=0)

    def apply(self, name: str, *others: Any, **attributes: Any) -> "Value":
        """Apply the ONNX operator `name`, with this as its first input."""
        return self.graph.op(name, self, *others, **attributes)

    def astype(self, dtype: DTypeLike) -> "Value":
        return self.apply("Cast", to=_code(dtype), dtype=dtype)

    def reshape(self, *shape: int) -> "Value":
        """As in ONNX, a size of 0 keeps that axis as it is."""
        return self.apply("Reshape", np.array(shape, np.int64))

    def transpose(self, *axes: int) -> "Value":
        return self.apply("Transpose", perm=axes)

    def sum(self, axis: int = -1, keepdims: bool = False) -> "Value":
        return self.apply("ReduceSum", [axis], keepdims=keepdims)

    def max(self, axis: int = -1, keepdims: bool = False) -> "Value":
        return self.apply("ReduceMax", [axis], keepdims=keepdims)

    def min(self, axis: int = -1, keepdims: bool = False) -> "Value":
        return self.apply("ReduceMin", [axis], keepdims=keepdims)

    def any(self) -> "Value":
        """Whether any of a vector is true. Older runtimes mishandle axis -1 of an empty one."""
        return self.astype(np.int64).sum(0) > 0

    def argmax(self) -> "Value":
        return self.apply("ArgMax", axis=-1, keepdims=False, dtype=np.int64)

    def cumsum(self) -> "Value":
        return self.apply("CumSum", 0)

    def exp(self) -> "Value":
        return self.apply("Exp")

    def log(self) -> "Value":
        return self.apply("Log")

    def at_least(self, lowest: Any) -> "Value":
        return self.apply("Max", self.graph.array(lowest, self.dtype))

    def at_most(self, highest: Any) -> "Value":
        return self.apply("Min", self.graph.array(highest, self.dtype))

    @property
    def size(self) -> "Value":
        return self.apply("Size", dtype=np.int64)


class Graph:
    """`prefix` starts the name of each inner value, and must differ in a graph that is included."""

    def __init__(self, prefix: str = "v") -> None:
        self._names = (f"{prefix}{number}" for number in count())
        self._inputs: list[onnx.ValueInfoProto] = []
        self._proto = onnx.GraphProto(name="main")  # Inside `each`, this is the loop's body.

    def input(self, name: str, dtype: DTypeLike, shape: Sequence[str | int]) -> Value:
        self._inputs.append(helper.make_tensor_value_info(name, _code(dtype), shape))
        return Value(self, name, dtype)

    def array(self, values: Any, dtype: DTypeLike | None = None) -> Value:
        """Save `values` in the graph as a constant. A `Value` is returned as it is."""
        if isinstance(values, Value):
            return values
        values, name = np.asarray(values, dtype), next(self._names)
        self._proto.initializer.append(numpy_helper.from_array(values, name))
        return Value(self, name, values.dtype)

    def ops(self, name: str, n_outputs: int, *inputs: Any, **attributes: Any) -> list[Value]:
        """Add an operator with several outputs, which have the type of its first input."""
        values = list(map(self.array, inputs))
        outputs = [next(self._names) for _ in range(n_outputs)]
        node = helper.make_node(name, [value.name for value in values], outputs, **attributes)
        self._proto.node.append(node)
        return [Value(self, output, values[0].dtype) for output in outputs]

    def op(
        self, name: str, *inputs: Any, dtype: DTypeLike | None = None, **attributes: Any
    ) -> Value:
        (output,) = self.ops(name, 1, *inputs, **attributes)
        return output if dtype is None else Value(self, output.name, dtype)

    def where(self, mask: Any, yes: Any, no: Any) -> Value:
        dtype = next((x.dtype for x in (yes, no) if isinstance(x, Value)), np.asarray(yes).dtype)
        return self.op("Where", mask, self.array(yes, dtype), self.array(no, dtype), dtype=dtype)

    def concatenate(self, parts: Sequence[Any]) -> Value:
        return self.op("Concat", *parts, axis=0)

    def unique(self, values: Value) -> Value:
        return self.op("Unique", values)

    def top(self, values: Value, how_many: int) -> tuple[Value, Value]:
        """The highest values, in order, and their positions. Of equal values, the first wins."""
        highest, positions = self.ops("TopK", 2, values, [how_many])
        return highest, Value(self, positions.name, np.int64)

    def each(self, times: Value, step: Callable[[Value], Sequence[Value]]) -> list[Value]:
        """Run `step` on each number below `times`, and stack each of its results."""
        outer, self._proto = self._proto, onnx.GraphProto(name="step")
        number, goes_on = (Value(self, next(self._names), kind) for kind in (np.int64, bool))
        results = step(number)
        outputs = [value.apply("Identity") for value in (goes_on, *results)]
        body, self._proto = self._proto, outer
        body.input.extend(_described(value, []) for value in (number, goes_on))
        body.output.extend(_described(value, None) for value in outputs)
        stacks = self.ops("Loop", len(results), times, True, body=body)
        return [Value(self, x.name, one.dtype) for x, one in zip(stacks, results, strict=True)]

    def include(self, saved: bytes, **inputs: Value) -> dict[str, Value]:
        """Copy in a graph from `to_bytes`, once, and return its outputs."""
        other = onnx.load_from_string(saved).graph
        for name, value in inputs.items():
            self._proto.node.append(helper.make_node("Identity", [value.name], [name]))
        self._proto.node.extend(other.node)
        self._proto.initializer.extend(other.initializer)
        kinds = {x.name: x.type.tensor_type.elem_type for x in other.output}
        return {x: Value(self, x, helper.tensor_dtype_to_np_dtype(kinds[x])) for x in kinds}

    def to_bytes(
        self, outputs: Mapping[str, tuple[Value, Sequence[str | int]]], **metadata: str
    ) -> bytes:
        """Finish the graph. `outputs` gives each name a value and its shape."""
        for name, (value, shape) in outputs.items():
            self._proto.node.append(helper.make_node("Identity", [value.name], [name]))
            self._proto.output.append(_described(Value(self, name, value.dtype), shape))
        self._proto.input.extend(self._inputs)
        opsets = [helper.make_opsetid("", _OPSET)]
        model = helper.make_model(self._proto, opset_imports=opsets, ir_version=_IR_VERSION)
        helper.set_model_props(model, metadata)
        return model.SerializeToString()


def pruned(saved: bytes, outputs: Collection[str]) -> bytes:
    """Keep only what these outputs need, in a graph from `to_bytes` that has no loop."""
    model, needed = onnx.load_from_string(saved), set(outputs)
    graph = model.graph
    for number in reversed(range(len(graph.node))):
        if needed.isdisjoint(graph.node[number].output):
            del graph.node[number]
        else:
            needed.update(graph.node[number].input)
    for named in (graph.initializer, graph.output):
        for number in reversed(range(len(named))):
            if named[number].name not in needed:
                del named[number]
    return model.SerializeToString()


def _described(value: Value, shape: Sequence[str | int] | None) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(value.name, _code(value.dtype), shape)
