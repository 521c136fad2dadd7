"""Evening out the channels that a layer reads, so that one range in 8 bits suits them all.

Dividing a channel by a number and multiplying its weights by it changes nothing, but moves an
outlier from the activations, which share a scale, into the weights (Xiao et al., 2023).
"""

import copy
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from onnx import helper, numpy_helper

from fitwright.core.arrays import Array
from fitwright.core.budget import cores
from fitwright.learners.portable.stored import Feed
from fitwright.learners.tables.runtime import session_of

WORTHWHILE = 4  # how many times the usual channel the greatest must be


def balance(model: Any, heavy: Sequence[Any], feeds: Iterable[Feed]) -> None:
    """What linear layers read, and what depthwise convolutions read and write."""
    graph, readers, writers = model.graph, defaultdict[str, list[Any]](list), dict[str, Any]()
    tensors = {tensor.name: tensor for tensor in graph.initializer}
    for node in heavy:
        if node.op_type == "Conv" and tensors[node.input[1]].dims[0] == _groups(node) > 1:
            writers[node.output[0]] = node
        if node.op_type == "MatMul" or node.output[0] in writers:
            readers[node.input[0]].append(node)
    axes = {name: -1 if nodes[0].op_type == "MatMul" else 1 for name, nodes in readers.items()}

    def scale(name: str, factors: Array) -> None:
        """Along the first axis."""
        scaled = (numpy_helper.to_array(tensors[name]).T * factors).T
        tensors[name].CopyFrom(numpy_helper.from_array(scaled, name))

    def multiply(source: str, factors: Array, result: str, beside: Any, after: int) -> None:
        shaped = factors.reshape(-1, *[1] * (len(tensors[beside.input[1]].dims) - 2))
        graph.initializer.append(numpy_helper.from_array(shaped, f"{result}.factors"))
        place = [node.name for node in graph.node].index(beside.name) + after
        graph.node.insert(place, helper.make_node("Mul", [source, f"{result}.factors"], [result]))

    for name, sizes in _greatest(model, axes | dict.fromkeys(writers, 1), feeds).items():
        if sizes.max() < WORTHWHILE * np.median(sizes):
            continue
        sizes = sizes.clip(np.median(sizes) / 4 + 1e-6)
        if writer := writers.get(name):
            for weights in filter(None, writer.input[1:]):
                scale(weights, 1 / sizes)
            writer.output[0] = f"{name}.small"
            multiply(writer.output[0], sizes, name, writer, after=1)
        if nodes := readers.get(name):
            if axes[name] == -1:  # its weights share their scales too, and so take only half
                both = np.hstack([numpy_helper.to_array(tensors[node.input[1]]) for node in nodes])
                sizes = np.sqrt(sizes / np.abs(both).max(axis=1).clip(1e-3))
            for node in nodes:
                scale(node.input[1], sizes)
                node.input[0] = f"{name}.even"
            multiply(name, 1 / sizes, f"{name}.even", nodes[0], after=0)


def _groups(node: Any) -> int:
    return next((part.i for part in node.attribute if part.name == "group"), 1)


def _greatest(model: Any, axes: dict[str, int], feeds: Iterable[Feed]) -> dict[str, Array]:
    """For each of those values, by channel."""
    found = dict[str, Array]()
    for name, x in watched(model, list(axes), feeds):
        others = tuple(at for at in range(x.ndim) if at != axes[name] % x.ndim)
        found[name] = np.maximum(found.get(name, 0), np.abs(x).max(axis=others))
    return found


def watched(model: Any, names: Sequence[str], feeds: Iterable[Feed]) -> Iterator[tuple[str, Array]]:
    """Those of a graph's inner values, batch after batch."""
    if names:
        (probe := copy.deepcopy(model)).graph.output.extend(
            map(helper.make_empty_tensor_value_info, names)
        )
        session = session_of(probe, cores())
        for feed in feeds:
            yield from zip(names, session.run(list(names), feed), strict=True)
