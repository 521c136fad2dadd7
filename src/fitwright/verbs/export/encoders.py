"""Each encoder as part of a graph. The arithmetic keeps the original's precision and order, since
a tree may split between two neighbouring numbers."""

from collections.abc import Sequence
from dataclasses import replace
from functools import singledispatch
from typing import Any

import numpy as np

from fitwright.learners.tables.encoders.categories import Codes, OneHot
from fitwright.learners.tables.encoders.combinations import Combinations
from fitwright.learners.tables.encoders.level_statistics import MIXERS, LevelStatistics
from fitwright.learners.tables.encoders.numbers import GapFlags, Ramps, Scaled
from fitwright.learners.tables.encoders.screening import Narrowed
from fitwright.learners.tables.encoders.text import Terms, TextScores
from fitwright.verbs.export.columns import Columns
from fitwright.verbs.export.graph import Value, unsupported


def encode_all(encoders: Sequence[Any], rows: Columns) -> Value:
    for encoder in encoders:
        if encoder not in rows.encoded:
            rows.encoded[encoder] = _encoded(encoder, rows)
    parts = [rows.encoded[encoder] for encoder in encoders]
    return rows.graph.joined(parts or [rows.graph.filled([rows.count, 1], np.float32(0))])


@singledispatch
def _encoded(encoder: Any, rows: Columns) -> Value:
    raise unsupported(encoder)


@_encoded.register
def _scaled(scaled: Scaled, rows: Columns) -> Value:
    x = rows.numbers
    x = x.unless(x.op("IsInf"), x.clip(scaled.low, scaled.high)).unless(x.op("IsNaN"), scaled.fill)
    z, limit = (x - scaled.center) / scaled.scale, 1e15 if scaled.soft else scaled.bound
    z = z.unless(z > limit, limit).unless(z < -limit, -limit).cast(np.float32)  # a gap stays one
    ratio = z / scaled.bound
    return z / (1 + ratio * ratio).op("Sqrt") if scaled.soft else z


@_encoded.register
def _gap_flags(flags: GapFlags, rows: Columns) -> Value:
    return rows.numbers.take(flags.columns, 1).op("IsNaN").cast(np.float32)


@_encoded.register
def _ramps(ramps: Ramps, rows: Columns) -> Value:
    x = encode_all([ramps.source], rows).take(ramps.columns, 1)
    return ((x - ramps.middles) * ramps.slopes).clip(-0.25, 0.25)


@_encoded.register
def _one_hot(one_hot: OneHot, rows: Columns) -> Value:
    return rows.codes.take(one_hot.columns, 1).equals(one_hot.codes).cast(np.float32)


@_encoded.register
def _codes(codes: Codes, rows: Columns) -> Value:
    return rows.codes.cast(np.float32)


@_encoded.register
def _combinations(pairs: Combinations, rows: Columns) -> Value:
    left, right = rows.numbers.take(pairs.first, 1), rows.numbers.take(pairs.second, 1)
    values = (left + right * pairs.factors).unless(
        rows.graph.constant(pairs.factors == 0), left / right
    )
    values = values.unless(values.op("IsInf"), np.nan)
    return encode_all([pairs.scaling], replace(rows, numbers=values, encoded={}))


@_encoded.register
def _narrowed(narrowed: Narrowed, rows: Columns) -> Value:
    numbers = rows.numbers.take(narrowed.columns, 1)
    return encode_all(narrowed.encoders, replace(rows, numbers=numbers, encoded={}))


@_encoded.register
def _level_statistics(levels: LevelStatistics, rows: Columns) -> Value:
    identities, places = rows.codes, np.arange(len(levels.sources))
    if len(levels.coded_numbers):
        numbers = rows.numbers.take(levels.coded_numbers, 1)
        bits = _bits(numbers.unless(numbers.op("IsNaN"), 0.5))
        folded = bits.op("BitwiseXor", (bits - bits % 2**32) / 2**32)
        identities = rows.graph.joined([identities, folded])
    first, second = (identities.take(side, 1) for side in levels.sources.T)
    keys = first * MIXERS[0] + second * MIXERS[1] + places * MIXERS[2]
    found = keys.looked_up({key: at for at, key in enumerate(levels.keys.tolist())})
    found = found.unless(found < 0, len(levels.keys) + places)
    return rows.graph.constant(levels.table).take(found).op("Flatten")


def _bits(x: Value) -> Value:
    """The IEEE 754 pattern of ordinary numbers. Any other gets one that no level has."""
    size = x.op("Abs").clip(2.0**-60, 2.0**70)
    powers = x.graph.constant(2.0 ** np.arange(-64, 80))
    place = (size.op("Log") / np.log(2) + 64.5).cast(np.int64)  # the exponent, or one more
    place -= powers.take(place) > size
    fraction = ((size / powers.take(place) - 1) * 2.0**52).cast(np.int64)
    bits: Value = (place + (1023 - 64)) * 2**52 + fraction + (x < 0).cast(np.int64) * -(2**63)
    return bits.unless(x.equals(0), 0)


@_encoded.register
def _terms(terms: Terms, rows: Columns) -> Value:
    parts = []
    for text, chosen in zip(rows.texts, terms.chosen, strict=True):
        places = text.columns.looked_up({term: at for at, term in enumerate(chosen.tolist())})
        cells = rows.graph.joined(
            [each.only(places >= 0).new_axis(1) for each in (text.rows, places)]
        )
        zeros = rows.graph.filled([rows.count, len(chosen)], np.float32(0))
        parts.append(zeros.op("ScatterND", cells, rows.graph.filled([cells.size()], np.float32(1))))
    return rows.graph.joined(parts)


@_encoded.register
def _text_scores(scores: TextScores, rows: Columns) -> Value:
    parts = []
    for text, rarity, effects in zip(rows.texts, scores.rarity, scores.effects, strict=True):
        norms = (text.times(rarity) + 1).op("Sqrt")
        parts += [text.times(effects) / norms, norms.cast(float).op("Log").cast(np.float32)]
    return (rows.graph.joined(parts) - scores.center) / scores.spread
