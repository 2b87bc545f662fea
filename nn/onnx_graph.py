"""Write an ONNX graph as array expressions, and run it with onnxruntime. Neither needs torch."""

import math
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache, partial
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from earmark.nn.cores import count_cores

if TYPE_CHECKING:
    import onnx

OPSET, IR_VERSION = 20, 9  # onnxruntime reads these from version 1.17.
END = 2**62  # As the end of a slice.

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Or onnxruntime reports each model to Microsoft.


@dataclass(frozen=True)
class Value:
    """A tensor in a graph. An operator adds a node."""

    graph: "Graph"
    name: str

    def __add__(self, other: object) -> "Value":
        return self.graph.Add(self, other)

    def __sub__(self, other: object) -> "Value":
        return self.graph.Sub(self, other)

    def __mul__(self, other: object) -> "Value":
        return self.graph.Mul(self, other)

    def __truediv__(self, other: object) -> "Value":
        """Between integers, it rounds towards zero."""
        return self.graph.Div(self, other)

    def __matmul__(self, other: object) -> "Value":
        return self.graph.MatMul(self, other)

    def reshape(self, *shape: int) -> "Value":
        """A size of 0 keeps that axis's own."""
        return self.graph.Reshape(self, shape)

    def transpose(self, *axes: int) -> "Value":
        return self.graph.Transpose(self, perm=axes)

    def slice(self, axis: int, start: int, stop: int = END) -> "Value":
        return self.graph.Slice(self, [start], [stop], [axis])

    def length(self) -> "Value":
        """The size of its first axis, with shape (1,)."""
        return self.graph.Shape(self, end=1)

    def astype(self, dtype: DTypeLike) -> "Value":
        return self.graph.Cast(self, to=_element_type(dtype))


class Graph:
    """A graph of one input and one output. `graph.Relu(x)` adds the ONNX operator of that name.

    An operand that is not a `Value` becomes a constant, of float32 or of int64.
    """

    def __init__(self, name: str, input: str, dtype: DTypeLike, shape: Sequence[int | str]) -> None:
        from onnx import helper

        declared = helper.make_tensor_value_info(input, _element_type(dtype), shape)
        opsets = [helper.make_opsetid("", OPSET)]
        graph = helper.make_graph([], name, [declared], [])
        self._model = helper.make_model(
            graph, opset_imports=opsets, ir_version=IR_VERSION, producer_name="earmark"
        )
        self._numbers, self.input = count(), Value(self, input)

    def __getattr__(self, operator: str) -> Callable[..., Value]:
        return partial(self._add_node, operator)

    def arange(self, stop: Value) -> Value:
        return self.Range(0, self.Squeeze(stop), 1)

    def include(self, other: "onnx.ModelProto", operand: Value) -> Value:
        """Apply another model of one input and one output."""
        from onnx import compose

        inner = compose.add_prefix_graph(other.graph, f"{self._new_name()}.")
        self._add_node("Identity", operand, outputs=[inner.input[0].name])
        self._model.graph.node.extend(inner.node)
        self._model.graph.initializer.extend(inner.initializer)
        return Value(self, inner.output[0].name)

    def finish(
        self, result: Value, name: str, dtype: DTypeLike, shape: Sequence[int | str]
    ) -> "onnx.ModelProto":
        """The model, whose output is `result` as this type."""
        from onnx import helper

        self._add_node("Cast", result, to=_element_type(dtype), outputs=[name])
        declared = helper.make_tensor_value_info(name, _element_type(dtype), shape)
        self._model.graph.output.append(declared)
        return self._model

    def _add_node(
        self, operator: str, *operands: object, outputs: Sequence[str] = (), **attributes: Any
    ) -> Value:
        """The node's first output."""
        from onnx import helper

        inputs = [
            each.name if isinstance(each, Value) else self._constant(each) for each in operands
        ]
        outputs = outputs or [self._new_name() for _ in range(1 + (operator == "TopK"))]
        self._model.graph.node.append(helper.make_node(operator, inputs, outputs, **attributes))
        return Value(self, outputs[0])

    def _constant(self, value: object) -> str:
        array = np.asarray(value)
        array = array.astype("<i8" if array.dtype.kind == "i" else "<f4", copy=False)
        name, element_type = self._new_name(), _element_type(array.dtype)
        self._model.graph.initializer.add(
            name=name, data_type=element_type, dims=array.shape, raw_data=array.tobytes()
        )
        return name

    def _new_name(self) -> str:
        return f"{self._model.graph.name}.{next(self._numbers)}"


class InvalidModelError(Exception):
    """onnxruntime refuses the model."""


class Session:
    """A model as a function. Any number of threads may call it at once."""

    def __init__(self, model: "onnx.ModelProto | Path", threads: int = 1) -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = threads, 4
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        options.enable_mem_pattern = False  # It would keep a plan for each length of input.
        source = model if isinstance(model, Path) else model.SerializeToString()
        try:
            self._session = onnxruntime.InferenceSession(
                source,
                options,
                ["CPUExecutionProvider"],
                enable_fallback=False,
                disabled_optimizers=["SkipLayerNormFusion"],  # The fused operator is slower.
            )
        except Exception as error:  # Its errors have no base class of their own.
            raise InvalidModelError(str(error).partition("\n")[0]) from None
        self._input = self._session.get_inputs()[0].name

    def __call__(self, array: NDArray[Any]) -> NDArray[Any]:
        try:
            result: NDArray[Any] = self._session.run(None, {self._input: array})[0]
        except Exception as error:
            raise InvalidModelError(str(error).partition("\n")[0]) from None
        return result

    def in_batches(self, rows: NDArray[Any], most: int) -> NDArray[Any]:
        """Give each core a batch at a time, which is quicker than dividing every operator."""
        size = min(most, math.ceil(len(rows) / count_cores()))
        batches = [rows[start : start + size] for start in range(0, len(rows), size)]
        if len(batches) == 1:
            return self(rows)
        return np.concatenate(list(_threads().map(self, batches)))


@cache
def _threads() -> ThreadPoolExecutor:
    """Shared, so that callers on many threads together use each core once."""
    return ThreadPoolExecutor(count_cores(), "onnx")


os.register_at_fork(after_in_child=_threads.cache_clear)  # Threads do not survive it.


def _element_type(dtype: DTypeLike) -> int:
    from onnx import helper

    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
