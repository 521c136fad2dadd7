"""Evening out the channels that a layer reads, so that one range in 8 bits suits them all.

Dividing a channel by a number and multiplying its weights by it changes nothing, but moves an
outlier from the activations, which share a scale, into the weights (Xiao et al., 2023). The
wildest channels stay in floating point instead (Dettmers et al., 2022).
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
WILD_SHARE = 1 / 64  # of the channels; only in layers that narrow, where a second product is cheap


def balance(model: Any, heavy: Sequence[Any], feeds: Iterable[Feed]) -> None:
    """What linear layers read, and what depthwise convolutions read and write."""
    editor, readers, writers = Editor(model.graph), defaultdict[str, list[Any]](list), {}
    for node in heavy:
        if node.op_type == "Conv" and len(editor.weights(node)) == _groups(node) > 1:
            writers[node.output[0]] = node
        if node.op_type == "MatMul" or node.output[0] in writers:
            readers[node.input[0]].append(node)
    axes = {name: -1 if nodes[0].op_type == "MatMul" else 1 for name, nodes in readers.items()}
    for name, sizes in _greatest(model, axes | dict.fromkeys(writers, 1), feeds).items():
        if sizes.max() <= WORTHWHILE * np.median(sizes):
            continue
        sizes = sizes.clip(np.median(sizes) / 4 + 1e-6)
        if writer := writers.get(name):
            editor.shrink_output(writer, sizes)
        if axes.get(name) == 1:
            editor.shrink_input(readers[name], sizes, 1 / sizes)
        elif name in readers:  # its weights share their scales too, and so take only half
            both = np.hstack(list(map(editor.weights, readers[name])))
            wild = np.argsort(-sizes)[: int(WILD_SHARE * len(sizes)) * (len(both) > both.shape[1])]
            factors = np.sqrt(sizes / np.abs(both).max(axis=1).clip(1e-3))
            is_tame = ~np.isin(np.arange(len(sizes)), wild)
            for node in readers[name] if len(wild) else ():
                editor.in_floats(node, wild)
            editor.shrink_input(readers[name], factors * is_tame, is_tame / factors)


class Editor:
    """Changes that leave a graph's function as it is. Its weighty nodes must have names."""

    def __init__(self, graph: Any) -> None:
        self.graph, self.tensors = graph, {tensor.name: tensor for tensor in graph.initializer}

    def weights(self, node: Any) -> Array:
        return numpy_helper.to_array(self.tensors[node.input[1]])

    def shrink_input(self, nodes: Sequence[Any], of_weights: Array, of_values: Array) -> None:
        given = [nodes[0].input[0], self._by_channel(nodes[0], of_values)]
        self._insert("Mul", given, even := f"{given[0]}.even", nodes[0], after=0)
        for node in nodes:
            self._scale(node.input[1], of_weights)
            node.input[0] = even

    def shrink_output(self, node: Any, sizes: Array) -> None:
        for name in filter(None, node.input[1:]):
            self._scale(name, 1 / sizes)
        result, node.output[0] = node.output[0], f"{node.output[0]}.small"
        self._insert("Mul", [node.output[0], self._by_channel(node, sizes)], result, node, after=1)

    def in_floats(self, node: Any, channels: Array) -> None:
        """Adds a product of those channels alone, which the node must then leave out."""
        result, node.output[0] = node.output[0], f"{node.output[0]}.tame"
        picked, wild = f"{result}.picked", f"{result}.wild"
        self._insert("Add", [node.output[0], wild], result, node, after=1)
        self._insert(
            "MatMul", [picked, self._constant(self.weights(node)[channels])], wild, node, 0
        )
        self._insert("Gather", [node.input[0], self._constant(channels)], picked, node, -1, axis=-1)

    def _scale(self, name: str, factors: Array) -> None:
        """Along the first axis."""
        scaled = (numpy_helper.to_array(self.tensors[name]).T * factors).T
        self.tensors[name].CopyFrom(numpy_helper.from_array(scaled, name))

    def _by_channel(self, node: Any, values: Array) -> str:
        return self._constant(values.reshape(-1, *[1] * (self.weights(node).ndim - 2)))

    def _constant(self, values: Array) -> str:
        name = f"added.{len(self.graph.initializer)}"
        self.graph.initializer.append(numpy_helper.from_array(values, name))
        return name

    def _insert(
        self, kind: str, given: list[str], result: str, beside: Any, after: int, **more: Any
    ) -> None:
        place = [node.name for node in self.graph.node].index(beside.name) + after
        self.graph.node.insert(place, helper.make_node(kind, given, [result], **more))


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
