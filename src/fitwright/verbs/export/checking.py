"""Holding a graph against the model that it was made from."""

import io
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from fitwright.core.arrays import Array
from fitwright.core.budget import cores
from fitwright.core.errors import FitwrightError
from fitwright.data.schema import Column
from fitwright.data.target import Quantity
from fitwright.learners.tables.runtime import session_of
from fitwright.model.model import Model
from fitwright.verbs.export.tokens import input_names

# In a probability, or in standard deviations of the target. A network's sums are in 32 bits, and
# a pixel or an activation of 8 bits may round the other way.
FOR_TABLES, FOR_NETWORKS, FOR_8_BITS = 1e-4, 5e-3, 5e-2


def feed_of(
    columns: Sequence[Column], rows: pa.RecordBatch, tokenizer: str | None
) -> dict[str, Array]:
    """As a user of the graph would prepare its inputs. Images must be of one size."""
    feed = {column.name: _input(column, rows[column.name].to_pylist()) for column in columns}
    if tokenizer:
        from tokenizers import Tokenizer

        for name, (ids, mask) in input_names([c.name for c in columns if c.kind == "text"]).items():
            found = Tokenizer.from_str(tokenizer).encode_batch(feed[name][:, 0].tolist())
            feed[ids] = np.array([each.ids for each in found], np.int64)
            feed[mask] = np.array([each.attention_mask for each in found], np.int64)
    return feed


def results_of(graph: Any, feeds: Sequence[Mapping[str, Array]]) -> dict[str, Array]:
    try:
        session = session_of(graph, cores())
        names = [each.name for each in session.get_inputs()]
        parts = [session.run(None, {name: feed[name] for name in names}) for feed in feeds]
    except Exception as error:  # its errors have no common class
        raise FitwrightError(
            f"ONNX Runtime cannot run the graph, so nothing was written: {str(error)[:300]}"
        ) from error
    outputs = zip(graph.graph.output, zip(*parts, strict=True), strict=True)
    return {output.name: np.concatenate(values) for output, values in outputs}


def differences(
    model: Model, outputs: Array, found: Mapping[str, Array], tolerance: float
) -> Iterator[Array]:
    """For each row and output of the graph. A label may differ only on the brink of another."""
    if isinstance(model.target, Quantity):
        for name, expected in model.added(outputs).items():
            both = (model.target.encode(each) for each in (found[name][:, 0], expected))
            yield np.abs(np.subtract(*both)) / np.maximum(np.abs(outputs), 1)
        return
    yield np.abs(found["probabilities"] - model.target.probabilities(outputs))
    nudges = 2 * tolerance * np.vstack([sign * np.eye(outputs.shape[1]) for sign in (1, -1)])
    labels = found["prediction"].astype(str)
    allowed = (
        model.decode(outputs + nudge).astype(str).reshape(labels.shape) for nudge in (0, *nudges)
    )
    yield 1.0 - np.any([labels == each for each in allowed], axis=0)


def require_agreement(gaps: Sequence[Array], tolerance: float, way_out: str = "") -> float:
    """The greatest difference."""
    worst = np.nan_to_num(np.hstack(gaps), nan=np.inf).max(axis=1)
    if wrong := np.count_nonzero(worst > tolerance):
        raise FitwrightError(
            f"The graph disagrees with the model on {wrong} of {len(worst)} sample rows, by up to "
            f"{worst.max():.2g} where {tolerance:g} is allowed, so nothing was written.{way_out}"
        )
    return float(worst.max())


def _input(column: Column, cells: list[Any]) -> Array:
    if column.kind == "image":
        from PIL import Image

        return np.stack([np.asarray(Image.open(io.BytesIO(cell)).convert("RGB")) for cell in cells])
    if column.kind == "audio":
        import soundfile

        sounds = [soundfile.read(io.BytesIO(cell), dtype="float32")[0] for cell in cells]
        return np.stack([np.pad(each, (0, max(map(len, sounds)) - len(each))) for each in sounds])
    if column.kind == "number":
        return np.array(cells, float)[:, None]
    return np.array(["" if cell is None else str(cell) for cell in cells], object)[:, None]
