"""A single tree in the user's own words."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from fitwright.core.errors import quoted
from fitwright.data.schema import Schema
from fitwright.data.target import Quantity, Target
from fitwright.learners.tables.encoders.categories import OneHot
from fitwright.learners.tables.encoders.numbers import Scaled
from fitwright.learners.tables.encoders.text import Terms
from fitwright.learners.tables.forest import Forest
from fitwright.learners.tables.predictors import Pipeline
from fitwright.model.model import Predictor
from fitwright.report.blocks import figure

MOST_LINES = 80
Question = Callable[[float], tuple[str, str]]  # the two answers at a threshold


def draw(predictor: Predictor, schema: Schema, target: Target) -> tuple[tuple[int, str], ...]:
    """Depth and text of each line, as deep as fits; nothing unless the predictor is one tree."""
    match predictor:
        case Pipeline(encoders=(_, *_) as encoders, form=Forest() as tree) if len(tree.roots) == 1:
            if not all(isinstance(encoder, Scaled | OneHot | Terms) for encoder in encoders):
                return ()
            questions = [q for encoder in encoders for q in _questions(encoder, schema)]
        case _:
            return ()

    def size(node: int) -> int:
        pending, leaves = [node], 0
        while pending:
            child = pending.pop()
            leaves += child < 0
            pending += tree.children[child].tolist() if child >= 0 else []
        return leaves

    def lines(node: int, depth: int, deepest: int) -> Iterator[tuple[int, str]]:
        answers = questions[tree.features[node]](float(tree.thresholds[node]))
        for answer, child in zip(answers, tree.children[node].tolist(), strict=True):
            if child < 0:
                yield depth, f"{answer} → {_verdict(tree.leaves[~child], target)}"
            elif depth == deepest:
                yield depth, f"{answer} … {size(child):,} leaves"
            else:
                yield depth, answer
                yield from lines(child, depth + 1, deepest)

    drawings = (tuple(lines(0, 0, deepest)) for deepest in range(8, -1, -1))
    return next(drawing for drawing in drawings if len(drawing) <= MOST_LINES)


def _questions(encoder: object, schema: Schema) -> Iterator[Question]:
    def compare(name: str, center: float, scale: float, threshold: float) -> tuple[str, str]:
        value = figure(threshold * scale + center, 5)
        return f"{name} ≤ {value}", f"{name} > {value}"

    def either(no: str, yes: str, _: float) -> tuple[str, str]:
        return no, yes

    if isinstance(encoder, Scaled):
        names = (name for column in schema.inputs for name in column.number_names)
        for name, center, scale in zip(names, encoder.center, encoder.scale, strict=True):
            yield partial(compare, name, float(center), float(scale))
    elif isinstance(encoder, OneHot):
        for place, code in zip(encoder.columns, encoder.codes, strict=True):
            column = schema.categories[place]
            level = column.levels[code - 1] if code else None
            words = "rare" if level is None else quoted(level) if level else "missing"
            yield partial(either, f"{column.name} is not {words}", f"{column.name} is {words}")
    elif isinstance(encoder, Terms):
        for column, terms in zip(schema.texts, encoder.chosen, strict=True):
            for term in (quoted(column.terms[place]) for place in terms):
                yield partial(either, f"{column.name} lacks {term}", f"{column.name} has {term}")


def _verdict(leaf: np.ndarray, target: Target) -> str:
    if isinstance(target, Quantity):
        return figure(float(target.decode(leaf[None])[0]))
    chances = target.probabilities(leaf[None])[0]
    return f"{target.labels[0][int(chances.argmax())]} ({chances.max():.0%})"
