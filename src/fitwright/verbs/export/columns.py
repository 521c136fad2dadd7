"""A graph's inputs, and the features that the schema would read from them."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fitwright.data.schema import Column, Schema
from fitwright.verbs.export.dates import calendar_parts
from fitwright.verbs.export.graph import Builder, Value
from fitwright.verbs.export.strings import Characters, Sparse, codes_of, terms_of

ROWS = "rows"


@dataclass(frozen=True)
class Columns:
    """The counterpart of `Features`."""

    schema: Schema
    cells: dict[str, Value]  # the inputs, by their columns' names
    numbers: Value
    codes: Value
    texts: tuple[Sparse, ...]
    encoded: dict[Any, Value] = field(default_factory=dict)

    @staticmethod
    def of(graph: Builder, schema: Schema) -> "Columns":
        cells = {column.name: _input(graph, column) for column in schema.inputs}
        count = next(iter(cells.values())).size()
        numbers = [
            cells[c.name] if c.kind == "number" else calendar_parts(cells[c.name].flat(), c.name)
            for c in schema.inputs
            if c.number_names
        ]
        codes = [
            codes_of(cells[c.name].flat(), c.level_book).new_axis(1) for c in schema.categories
        ]
        texts = (
            terms_of(Characters.of_text(cells[c.name].flat(), set("".join(c.terms))), c.terms)
            for c in schema.texts
        )
        return Columns(
            schema,
            cells,
            graph.joined(numbers) if numbers else graph.filled([count, 0], 0.0),
            graph.joined(codes) if codes else graph.filled([count, 0], 0),
            tuple(texts),
        )

    @property
    def graph(self) -> Builder:
        return self.numbers.graph

    @property
    def count(self) -> Value:
        return next(iter(self.cells.values())).size()


def _input(graph: Builder, column: Column) -> Value:
    if column.kind == "image":
        return graph.input(column.name, np.uint8, [ROWS, "height", "width", 3])
    if column.kind == "audio":
        return graph.input(column.name, np.float32, [ROWS, "samples"])
    return graph.input(column.name, float if column.kind == "number" else object, [ROWS, 1])
