"""Running a few operators in ONNX Runtime. Graphs are built here from arrays, never loaded."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields
from typing import Any

import numpy as np

from fitwright.core.arrays import Array, Matrix


class Compiled:
    """A dataclass that caches sessions. They cannot be copied, so a copy builds its own."""

    def __getstate__(self) -> dict[str, Any]:
        return {entry.name: getattr(self, entry.name) for entry in fields(self)}  # type: ignore[arg-type]


def compiled(
    nodes: Sequence[Any], dtype: type, constants: Mapping[str, Array]
) -> Callable[[Matrix], Matrix]:
    """The function from the matrix "x" to the matrix "y"."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime
    from onnx import helper, numpy_helper

    element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    x, y = (helper.make_tensor_value_info(name, element, [None, None]) for name in "xy")
    tensors = [numpy_helper.from_array(array, name) for name, array in constants.items()]
    versions = [helper.make_opsetid("ai.onnx.ml", 5), helper.make_opsetid("", 21)]
    graph = helper.make_graph(nodes, "form", [x], [y], tensors)
    model = helper.make_model(graph, opset_imports=versions, ir_version=10)
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = 1  # callers spread chunks of rows over the cores
    settings.enable_cpu_mem_arena = settings.enable_mem_pattern = False
    settings.log_severity_level = 4
    providers = ["CPUExecutionProvider"]
    session = onnxruntime.InferenceSession(model.SerializeToString(), settings, providers)
    return lambda matrix: session.run(["y"], {"x": np.asarray(matrix, dtype)})[0]
