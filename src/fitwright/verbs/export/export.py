"""The export from end to end: build, check, describe, and only then write."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import pyarrow as pa

from fitwright.core.errors import FitwrightError, listing
from fitwright.core.extras import require_nets
from fitwright.core.files import replacing
from fitwright.core.version import __version__
from fitwright.data.reading import open_source
from fitwright.data.schema import Column
from fitwright.data.source import ReadOptions
from fitwright.learners.portable.members import AsGraph, network_of, with_effort
from fitwright.learners.portable.stored import CompiledReader
from fitwright.learners.text.stored import StoredReader
from fitwright.model.locator import Locator
from fitwright.model.model import Model
from fitwright.model.text_model import TextModel
from fitwright.report.blocks import Block, Notice, Table, file_size
from fitwright.report.report import Report
from fitwright.verbs.export import checking, samples, tokens
from fitwright.verbs.export.columns import ROWS
from fitwright.verbs.export.graph import Builder
from fitwright.verbs.export.predictors import graph_of

_TIES = " Where knn has equally near neighbours, a graph may choose among them otherwise."


@dataclass(frozen=True)
class Exported:
    graph: Any
    rows: int  # that it was checked on
    difference: float  # the greatest
    facts: dict[str, Any]  # that a user of the graph needs
    tokenizer: str | None = None

    def save(self, path: Path) -> Report:
        graph, beside = self.graph, tokenizer_beside(path)
        graph.producer_name, graph.producer_version = "Fitwright", __version__
        onnx.helper.set_model_props(graph, {k: json.dumps(v) for k, v in self.facts.items()})
        with replacing(path) as file:
            file.write(graph.SerializeToString())
            if self.tokenizer:
                with replacing(beside) as other:
                    other.write(self.tokenizer.encode())
        sides = {side: list(map(_port, getattr(graph.graph, side))) for side in ("input", "output")}
        size = path.stat().st_size
        headline = (
            f"Wrote {path} ({file_size(size)}). On {self.rows} sample rows it differs from the "
            f"model by at most {self.difference:.1g}."
        )
        blocks: list[Block] = [Notice(headline, "headline")]
        blocks += [Notice(f"Make the ids and masks with {beside}.")] * bool(self.tokenizer)
        blocks += (
            Notice(f"{name}: {listing(np.atleast_1d(v).tolist(), 30)}")
            for name, v in self.facts.items()
        )
        for side, ports in sides.items():
            rows = [(p["name"], p["type"], ", ".join(map(str, p["shape"]))) for p in ports]
            blocks.append(Table(f"{side.title()}s", ("name", "type", "shape"), rows, "<<<"))
        data = {
            "output": str(path),
            "tokenizer": str(beside) if self.tokenizer else None,
            "bytes": size,
            "inputs": sides["input"],
            "outputs": sides["output"],
            "checked_rows": self.rows,
            "largest_difference": self.difference,
        }
        return Report(f"Export to {path.name}", blocks, data | self.facts)


def tokenizer_beside(path: Path) -> Path:
    return path.with_suffix(".tokenizer.json")


def exported(model: Model | Locator | TextModel) -> Exported:
    if isinstance(model, Model):
        return _of_a_model(model)
    if (
        isinstance(model, TextModel)
        and model.task == "embed"
        and hasattr(model.solver, "blueprint")
    ):
        return _of_an_encoder(model)
    what = f"{model.recipe.steps[0].method}, for the task {model.task},"
    raise FitwrightError(
        f"A model by {what} cannot be exported. Models that learned classes or amounts can, and "
        "so can networks that embed texts. `fitwright serve` takes any model."
    )


def _of_a_model(model: Model) -> Exported:
    schema, network, tokenizer = model.schema, network_of(model.predictor), None
    if isinstance(network, StoredReader | CompiledReader):
        tokenizer = tokens.tokenizer_of(network.lexicon)
    if isinstance(network, AsGraph) and network.engine.speeds == "exits":
        model = with_effort(model, 1)  # the graph has only the last exit
    graph = _named_apart(graph_of(model).model())
    # In 8 bits, a resized pixel that rounds the other way would hide any real fault.
    is_coarse = any(node.op_type == "QuantizeLinear" for node in graph.graph.node)
    rows = samples.made_up(model, resizes=not is_coarse)
    parts = (
        [rows.slice(at, 1) for at in range(len(rows))] if schema.medium else [rows[:1], rows[1:]]
    )
    found = checking.results_of(
        graph, [checking.feed_of(schema.inputs, p, tokenizer) for p in parts]
    )
    outputs = model.outputs(schema.read(open_source(rows, ReadOptions()).peek()))
    tolerance = checking.FOR_NETWORKS if network else checking.FOR_TABLES
    if is_coarse:
        tolerance = checking.FOR_8_BITS
    difference = checking.require_agreement(
        list(checking.differences(model, outputs, found, tolerance)),
        tolerance,
        _TIES * any(step.method == "knn" for step in model.recipe.steps),
    )
    facts: dict[str, Any] = {"classes": model.classes} if model.task == "classify" else {}
    if rate := getattr(schema.medium and schema.medium.form, "rate", None):
        facts["sample_rate"] = rate
    return Exported(graph, len(rows), difference, facts, tokenizer)


def _of_an_encoder(model: TextModel) -> Exported:
    require_nets()
    from fitwright.learners.portable.tracing import OnWindows, traced

    solver: Any = model.solver
    lexicon, builder, net = solver.blueprint.lexicon, Builder(), OnWindows(solver.skill)
    text = tokens.Text.of(builder, tokens.input_names(["text"])["text"], lexicon)
    vectors = tokens.averaged(traced(net, net.example), [text], lexicon, solver.blueprint.window)
    if solver.skill.is_normalised:
        vectors /= vectors.reduce("L2").at_least(1e-12)
    words = [lexicon.text([token]).strip() for token in range(0, len(lexicon), 7)]
    texts = samples.texts(words, samples.ROWS_FOR_A_NETWORK, np.random.default_rng(0))
    expected, tokenizer = model.predict(texts), tokens.tokenizer_of(lexicon)
    builder.output("prediction", vectors, [ROWS, expected.shape[1]])
    feed = checking.feed_of([Column("text", "text")], pa.record_batch({"text": texts}), tokenizer)
    found = checking.results_of(graph := builder.model(), [feed])["prediction"]
    difference = checking.require_agreement([np.abs(found - expected)], checking.FOR_NETWORKS)
    return Exported(graph, len(texts), difference, {}, tokenizer)


def _named_apart(graph: Any) -> Any:
    names = [each.name for each in (*graph.graph.input, *graph.graph.output)]
    if clash := {name for name in names if names.count(name) > 1}:
        raise FitwrightError(
            f"The graph needs the name {listing(clash)} for itself. Rename the column, and refit."
        )
    return graph


def _port(described: Any) -> dict[str, Any]:
    tensor = described.type.tensor_type
    shape = [each.dim_param or each.dim_value for each in tensor.shape.dim]
    kind = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type).name
    return {"name": described.name, "type": kind.replace("object", "string"), "shape": shape}
