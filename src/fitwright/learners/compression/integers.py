"""A graph whose weights are whole numbers, and whose heavy layers compute with them."""

import copy
import math
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from fitwright.core.arrays import Array
from fitwright.core.budget import cores
from fitwright.learners.compression.balancing import balance
from fitwright.learners.compression.options import Int8
from fitwright.learners.compression.rounding import compensated, spreads_of
from fitwright.learners.compression.tutor import Pupil
from fitwright.learners.portable.stored import Feed
from fitwright.learners.portable.tracing import silence, traced
from fitwright.learners.tables.runtime import library, model_of, session_of

WINDOWS_MEASURED, TOKENS_MEASURED, FEWEST_WEIGHTS = 96, 8000, 1024
# Without VNNI, an x86 processor adds two products in 16 bits, which larger weights could overflow.
LARGEST = 64
FEWEST_IN_A_ROW = 64  # weights, for their rounding errors to cancel
_BETWEEN = ("Add", "Mul", "Relu", "Clip", "MaxPool", "AveragePool", "GlobalAveragePool")
_WHOLE = "_quantized"  # as ONNX Runtime renames a tensor
_KINDS = {"all": ("MatMul", "Gemm", "Conv"), "linear": ("MatMul", "Gemm"), "none": ()}


def int8(options: Int8, pupil: Pupil) -> Pupil:
    draft: Draft = pupil.kept(options.layers, partial(Draft, pupil, options.layers))
    model, step = copy.deepcopy(draft.integers), LARGEST / round(2 ** (options.bits - 1))

    def coarse(values: Array) -> Array:
        return np.asarray(np.rint(np.rint(values / step) * step).clip(-LARGEST, LARGEST))

    for tensor in model.graph.initializer if step > 1 else ():
        if tensor.data_type == tensor.INT8 and math.prod(tensor.dims[1:]) >= FEWEST_IN_A_ROW:
            values = numpy_helper.to_array(tensor).astype(np.float32)
            spread = draft.spreads.get(tensor.name.removesuffix(_WHOLE))
            values = coarse(values) if spread is None else compensated(values, spread, coarse)
            tensor.CopyFrom(numpy_helper.from_array(values.astype(np.int8), tensor.name))
    return replace(pupil, graph=_shifted(model, draft.mean - _mean(model, draft.feeds)))


class Draft:
    """What all numbers of bits share. The layer that reads pixels and the last one are small and
    sensitive, and stay as they are."""

    def __init__(self, pupil: Pupil, layers: str) -> None:
        self.floats = copy.deepcopy(folded(pupil))
        nodes, self.feeds = self.floats.graph.node, _feeds(pupil, self.floats)
        for at, node in enumerate(nodes):
            node.name = str(at)
        tensors = {tensor.name for tensor in self.floats.graph.initializer}
        weighty = [
            node for node in nodes if node.op_type in _KINDS["all"] and node.input[1] in tensors
        ]
        self.inner = weighty[weighty[0].op_type == "Conv" : -1]
        wanted = {node.input[1] for node in self.inner}
        wanted |= {node.input[0] for node in nodes if node.op_type == "Gather"}
        heavy = [node for node in self.inner if node.op_type in _KINDS[layers]]
        chosen = [node.name for node in (*heavy, *_between(nodes, heavy))]
        self.mean = _mean(self.floats, self.feeds)
        balance(self.floats, heavy, self.feeds)
        self.integers = _rounded(_calibrated(self.floats, chosen, self.feeds), wanted)

    @cached_property
    def spreads(self) -> dict[str, Array]:
        """By the name of a linear layer's weights."""
        reads = {node.input[1]: node.input[0] for node in self.inner if node.op_type == "MatMul"}
        found = spreads_of(self.floats, list(dict.fromkeys(reads.values())), self.feeds)
        return {weights: found[value] for weights, value in reads.items()}


def folded(pupil: Pupil) -> Any:
    """The net's graph, with its batch norms inside the weights before them."""

    def make() -> Any:
        with TemporaryDirectory() as folder:
            level, path = library().GraphOptimizationLevel.ORT_ENABLE_BASIC, f"{folder}/folded.onnx"
            model = traced(pupil.net, pupil.net.example)
            session_of(model, graph_optimization_level=level, optimized_model_filepath=path)
            return model_of(onnx.load(path).graph)

    return pupil.kept("folded", make)


def _feeds(pupil: Pupil, model: Any) -> list[Feed]:
    tutor, names = pupil.tutor, {each.name for each in model.graph.input}
    count = (
        WINDOWS_MEASURED if tutor.lengths is None else int(TOKENS_MEASURED / tutor.lengths.mean())
    )
    batches = (
        zip(pupil.net.example, tutor.load(rows), strict=True) for rows in tutor.samples(count, 12)
    )
    return [{name: x.numpy() for name, x in batch if name in names} for batch in batches]


def _mean(model: Any, feeds: list[Feed]) -> Array:
    session = session_of(model, cores())
    return np.asarray(np.vstack([session.run(None, feed)[0] for feed in feeds]).mean(axis=0))


def _shifted(model: Any, offsets: Array) -> Any:
    """Rounding errors do not quite cancel, and would favour some classes."""
    output = model.graph.output[0].name
    next(node for node in model.graph.node if output in node.output).output[0] = "unshifted"
    model.graph.initializer.append(numpy_helper.from_array(offsets, "offsets"))
    model.graph.node.append(helper.make_node("Add", ["unshifted", "offsets"], [output]))
    return model


def _between(nodes: Any, heavy: list[Any]) -> list[Any]:
    """Between convolutions, values are best left in 8 bits. Linear layers give floats for free."""
    if 2 * sum(node.op_type == "Conv" for node in heavy) <= len(heavy):
        return []
    return [n for n in nodes[int(heavy[0].name) : int(heavy[-1].name)] if n.op_type in _BETWEEN]


def _calibrated(floats: Any, chosen: list[str], feeds: list[Feed]) -> Any:
    """Ranges are fixed, since those of a batch would make each row depend on the others."""
    from onnxruntime.quantization import QuantType, quantize_static

    if not chosen:
        return copy.deepcopy(floats)
    library().set_default_logger_severity(4)  # the quantiser makes sessions of its own
    with TemporaryDirectory() as folder, silence():
        onnx.save(floats, source := Path(folder, "floats.onnx"))
        quantize_static(
            source,
            result := Path(folder, "integers.onnx"),
            SimpleNamespace(get_next=partial(next, iter(feeds), None)),
            op_types_to_quantize=[*_KINDS["all"], *_BETWEEN],
            nodes_to_quantize=chosen,
            per_channel=True,
            reduce_range=True,
            activation_type=QuantType.QUInt8,
            extra_options={"OpTypesToExcludeOutputQuantization": ["MatMul"]},
        )
        return model_of(onnx.load(result).graph)


def _rounded(model: Any, wanted: set[str]) -> Any:
    """The remaining matrices as whole numbers too. ONNX Runtime scales them back as it loads."""
    graph = model.graph
    by_column = {node.input[1] for node in graph.node if node.op_type == "MatMul"}
    floats = (each for each in graph.initializer if each.data_type == each.FLOAT and each.dims[1:])
    for tensor in [t for t in floats if t.name in wanted and math.prod(t.dims) >= FEWEST_WEIGHTS]:
        name, values = tensor.name, numpy_helper.to_array(tensor)
        axes = (0,) if name in by_column else tuple(range(1, values.ndim))
        scales = np.abs(values).max(axes, keepdims=True).clip(1e-30) / LARGEST
        whole, wide, factors = name + _WHOLE, f"{name}.float", f"{name}.scales"
        tensor.CopyFrom(numpy_helper.from_array(np.rint(values / scales).astype("i1"), whole))
        graph.initializer.append(numpy_helper.from_array(scales, factors))
        graph.node.insert(0, helper.make_node("Mul", [wide, factors], [name]))
        graph.node.insert(0, helper.make_node("Cast", [whole], [wide], to=tensor.FLOAT))
    return model
