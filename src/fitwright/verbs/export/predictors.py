"""Each predictor as part of a graph, and the outputs that follow from it."""

from functools import singledispatch
from typing import Any

import numpy as np

from fitwright.core.extras import require_nets
from fitwright.data.target import Classes, Quantity
from fitwright.learners.media.stored import StoredNetwork
from fitwright.learners.portable.stored import CompiledNetwork, CompiledReader
from fitwright.learners.tables import predictors
from fitwright.learners.tables.methods import ngrams
from fitwright.learners.text.stored import StoredReader
from fitwright.metrics.losses import FLOOR
from fitwright.model.intervals import Intervals
from fitwright.model.model import Model
from fitwright.verbs.export import media, tokens
from fitwright.verbs.export.columns import ROWS, Columns
from fitwright.verbs.export.encoders import encode_all
from fitwright.verbs.export.forms import applied
from fitwright.verbs.export.graph import Builder, Value, unsupported
from fitwright.verbs.export.strings import Characters, Sparse


def graph_of(model: Model) -> Builder:
    graph, calibration = Builder(), model.calibration
    outputs = _predicted(model.predictor, Columns.of(graph, model.schema))
    if not calibration.is_idle:
        scores = _scores_of(calibration.link, outputs) * calibration.slope + calibration.offset
        outputs = _activate(calibration.link, scores)
    if isinstance(model.target, Classes):
        _classes(model, model.target, outputs)
    else:
        _amounts(model.target, model.intervals, outputs)
    return graph


def _classes(model: Model, target: Classes, outputs: Value) -> None:
    assert model.decision
    graph, cutoffs = outputs.graph, model.decision.cutoffs
    if target.positive:
        places = (outputs >= cutoffs).equals(np.array(target.positive) == 1).cast(np.int64)
        places += 2 * np.arange(len(target.names))
    else:
        places = (outputs / cutoffs).op("ArgMax", axis=1)
    graph.output(
        "prediction", graph.constant(labels_of(target)).take(places), [ROWS, len(target.names)]
    )
    if target.outputs == 1:
        outputs = graph.joined([1 - outputs, outputs][:: 1 if target.positive[0] else -1])
    graph.output("probabilities", outputs, [ROWS, len(model.classes)])


def labels_of(target: Classes) -> np.ndarray:
    """End to end. Labels of different types all become strings."""
    labels = [label for own in target.labels for label in own]
    is_text = len(set(map(type, labels))) > 1 or isinstance(labels[0], str)
    return np.array(list(map(str, labels)), object) if is_text else np.array(labels)


def _amounts(target: Quantity, intervals: Intervals | None, outputs: Value) -> None:
    named = {"prediction": outputs}
    if intervals:
        # Straight lines between the knots, as a sum of ramps.
        ramps = (outputs - intervals.knots[:-1]) / np.maximum(np.diff(intervals.knots), 1e-300)
        spread = (ramps.clip(0, 1) * np.diff(intervals.spreads)).reduce("Sum") + intervals.spreads[
            0
        ]
        reach = spread * intervals.score_for(intervals.coverage)
        named |= {"lower": outputs - reach, "upper": outputs + reach}
    for name, each in named.items():
        values = each * target.scale + target.center
        values = values.clip(0, 700).op("Exp") - 1 if target.logarithmic else values
        outputs.graph.output(name, values, [ROWS, 1])


@singledispatch
def _predicted(predictor: Any, rows: Columns) -> Value:
    raise unsupported(predictor)


@_predicted.register
def _constant(constant: predictors.Constant, rows: Columns) -> Value:
    return rows.graph.filled([rows.count, 1], constant.values.astype(float))


@_predicted.register
def _pipeline(pipeline: predictors.Pipeline, rows: Columns) -> Value:
    if isinstance(grams := next(iter(pipeline.encoders), None), ngrams.Grams):
        return _activate(pipeline.link, _of_grams(grams, pipeline.form, rows))
    return _activate(pipeline.link, applied(pipeline.form, encode_all(pipeline.encoders, rows)))


@_predicted.register
def _blend(blend: predictors.Blend, rows: Columns) -> Value:
    first, *others = members = [_predicted(member, rows) for member in blend.members]
    parts = [
        _scores_of(blend.link, m) * share for m, share in zip(members, blend.shares, strict=True)
    ]
    return _activate(blend.link, sum(parts[1:], parts[0])) if others else first


@_predicted.register
def _arranged(arranged: predictors.Arranged, rows: Columns) -> Value:
    found = rows.graph.joined([_predicted(member, rows) for member in arranged.members])
    return found @ np.eye(arranged.outputs)[arranged.places]


@_predicted.register
def _stack(stack: predictors.Stack, rows: Columns) -> Value:
    scores = [_scores_of(stack.link, _predicted(member, rows)) for member in stack.members]
    return _activate(stack.link, applied(stack.head, rows.graph.joined(scores)))


@_predicted.register
def _stored(network: StoredNetwork | StoredReader, rows: Columns) -> Value:
    require_nets()
    from fitwright.learners.portable.tracing import as_graph

    return _predicted(as_graph(network, len(rows.schema.passages)), rows)


@_predicted.register
def _compiled(network: CompiledNetwork | CompiledReader, rows: Columns) -> Value:
    if isinstance(network, CompiledNetwork):
        parts = [media.vectors(network.engine.plain(), rows)]
    else:
        parts = [tokens.vectors(network, rows.graph, [c.name for c in rows.schema.passages])]
    parts += [encode_all(network.encoders, rows)] if network.encoders else []
    return _activate(network.link, applied(network.head, rows.graph.joined(parts)))


def _of_grams(grams: ngrams.Grams, line: Any, rows: Columns) -> Value:
    """The sparse matrix and its linear form in one."""
    texts = [Characters.of_text(rows.cells[c.name].flat(), None) for c in rows.schema.passages]
    found = [
        f
        for text in texts
        for f in (text.words, text.runs(grams.longest))[: 1 + bool(grams.longest)]
    ]
    *weights, beside = np.split(line.weights, np.cumsum(list(map(len, grams.hashes))))
    total = rows.graph.filled([rows.count, 1], line.bias.astype(float))
    for (owners, keys), hashes, rarity, own in zip(
        found, grams.hashes, grams.rarities, weights, strict=True
    ):
        shift = 2 ** (64 - ngrams.BITS)
        top_bits = (keys - keys % shift) / shift % 2**ngrams.BITS
        places = top_bits.looked_up({key: at for at, key in enumerate(hashes.tolist())})
        if len(hashes):
            present = Sparse.of(owners, places, rows.count)
            total += present.times(own * rarity[:, None]) / (present.times(rarity**2) + 1).op(
                "Sqrt"
            )
    if grams.beside:
        total += encode_all(grams.beside, rows) @ (ngrams.SIDE_SCALE * beside)
    return total


def _activate(link: str, scores: Value) -> Value:
    if link == "sigmoid":
        return 1 / (1 + scores.clip(-60, 60).op("Neg").op("Exp"))
    return scores.op("Softmax", axis=1) if link == "softmax" else scores


def _scores_of(link: str, predicted: Value) -> Value:
    if link == "identity":
        return predicted
    logs = (predicted + FLOOR).op("Log")
    return logs - ((1 - predicted).at_least(0) + FLOOR).op("Log") if link == "sigmoid" else logs
