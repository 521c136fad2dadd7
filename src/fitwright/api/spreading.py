"""`predict` on a cluster: this process reads and writes, and the workers score the batches."""

from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from fitwright.core.cluster import Shared, connected
from fitwright.core.errors import FitwrightError
from fitwright.data.cells import decoded
from fitwright.data.reading import sheets
from fitwright.data.schema import Schema
from fitwright.data.source import Sheet, Source, is_text
from fitwright.model.model import Model
from fitwright.verbs.predict import PredictOptions, scored_batches

ROWS_AT_ONCE, ROWS_FOR_A_NETWORK = 50_000, 1000
AHEAD = 2  # batches for each of the workers' threads


def spread(
    model: Model, source: Source, keep: Sequence[str] | None, options: PredictOptions, cluster: Any
) -> Iterator[pa.RecordBatch]:
    if model.schema.medium:
        raise FitwrightError("A cluster predicts tables only. Leave it out for images and sound.")
    most = ROWS_FOR_A_NETWORK if model.record.network else ROWS_AT_ONCE
    with connected(cluster) as client:
        shared, waiting = Shared(client, model), deque[Future[list[pa.RecordBatch]]]()
        lanes = AHEAD * sum(shared.threads.values())
        with ThreadPoolExecutor(lanes) as pool:
            for at, sheet in enumerate(sheets(source, most)):
                piece = _piece(sheet, model.schema)
                waiting.append(pool.submit(shared.call, at % lanes, _scored, piece, keep, options))
                if len(waiting) == lanes:
                    yield from waiting.popleft().result()
            for future in waiting:
                yield from future.result()


def _piece(sheet: Sheet, schema: Schema) -> Source:
    """Numbers and dates that come as text are read here too: they settle later ones' spelling."""
    source, cells = (
        sheet.source,
        sheet.cells.take(np.arange(len(sheet))),
    )  # a slice brings its batch
    piece = replace(
        source,
        batches=iter([cells]),
        spelling=dict(source.spelling),
        rows_before=int(sheet.numbers[0]) - 1,
    )
    names = {column: sheet.find(column.name) for column in schema.number_owners}
    spelled = (c for c, name in names.items() if name and is_text(decoded(cells.column(name))))
    if not source.positional:
        Schema(tuple(spelled), schema.missing).read(sheet)
    return piece


def _scored(
    model: Model, piece: Source, keep: Sequence[str] | None, options: PredictOptions
) -> list[pa.RecordBatch]:
    return list(scored_batches(model, piece, keep, options))
