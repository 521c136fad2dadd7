"""Running graphs in ONNX Runtime."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields
from typing import Any

import numpy as np

from fitwright.core.arrays import Array, Matrix

OPSETS = {"": 20, "ai.onnx.ml": 5, "com.microsoft": 1}


class Compiled:
    """A dataclass that caches sessions. They cannot be copied, so a copy builds its own."""

    def __getstate__(self) -> dict[str, Any]:
        return {entry.name: getattr(self, entry.name) for entry in fields(self)}  # type: ignore[arg-type]


def library() -> Any:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    return onnxruntime


def session_of(model: Any, threads: int = 1, **settings: Any) -> Any:
    options = library().SessionOptions()
    options.add_session_config_entry("session.force_spinning_stop", "1")
    for name, value in {
        "intra_op_num_threads": threads,
        "log_severity_level": 4,
        **settings,
    }.items():
        setattr(options, name, value)
    return library().InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])


def model_of(graph: Any) -> Any:
    from onnx import helper

    used = {"", *(node.domain for node in graph.node)}
    versions = [helper.make_opsetid(*each) for each in OPSETS.items() if each[0] in used]
    return helper.make_model(graph, opset_imports=versions, ir_version=10)


def compiled(
    nodes: Sequence[Any], dtype: type, constants: Mapping[str, Array]
) -> Callable[[Matrix], Matrix]:
    """The function from the matrix "x" to the matrix "y". Callers spread rows over the cores."""
    from onnx import helper, numpy_helper

    element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    x, y = (helper.make_tensor_value_info(name, element, [None, None]) for name in "xy")
    tensors = [numpy_helper.from_array(array, name) for name, array in constants.items()]
    model = model_of(helper.make_graph(nodes, "form", [x], [y], tensors))
    session = session_of(model, enable_cpu_mem_arena=False, enable_mem_pattern=False)
    return lambda matrix: session.run(["y"], {"x": np.asarray(matrix, dtype)})[0]
