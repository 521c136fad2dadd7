"""The same graph in fewer bytes."""

import copy
from typing import Any

import numpy as np
from onnx import helper, numpy_helper

FEWEST_WEIGHTS, GLIMPSE = 256, 4096


def without_notes(model: Any) -> Any:
    """The exporter notes the stack behind each node, with this machine's paths."""
    graph = model.graph
    for part in (model, graph, *graph.node, *graph.input, *graph.output, *graph.initializer):
        part.ClearField("metadata_props")
    graph.ClearField("value_info")
    for node in graph.node:
        node.ClearField("name")
    return model


def packed(model: Any) -> Any:
    """With short names, and with a byte for each weight that takes one of a few values."""
    graph = (model := without_notes(copy.deepcopy(model))).graph
    for tensor in list(graph.initializer):
        if tensor.data_type == tensor.FLOAT and np.prod(tensor.dims) >= FEWEST_WEIGHTS:
            _code(graph, tensor)
    names = {name: name for name in ("", *(each.name for each in (*graph.input, *graph.output)))}

    def short(name: str) -> str:
        return names.setdefault(name, str(len(names)))

    if not any(part.type == part.GRAPH for node in graph.node for part in node.attribute):
        for node in graph.node:
            node.input[:], node.output[:] = map(short, node.input), map(short, node.output)
        for tensor in graph.initializer:
            tensor.name = short(tensor.name)
    return model


def _code(graph: Any, tensor: Any) -> None:
    name, weights = tensor.name, numpy_helper.to_array(tensor) + np.float32(0)  # no -0.0
    tensor.CopyFrom(numpy_helper.from_array(weights, name))
    if len(np.unique(weights.ravel()[:GLIMPSE])) > 256:
        return
    values, places = np.unique(weights, return_inverse=True)
    if len(values) <= min(256, weights.size / 4):
        tensor.CopyFrom(
            numpy_helper.from_array(places.astype("u1").reshape(weights.shape), f"{name}.codes")
        )
        graph.initializer.append(numpy_helper.from_array(values, f"{name}.values"))
        graph.node.insert(
            0, helper.make_node("Gather", [f"{name}.values", f"{name}.places"], [name])
        )
        graph.node.insert(
            0, helper.make_node("Cast", [tensor.name], [f"{name}.places"], to=tensor.INT32)
        )
