"""`predict` on a cluster: this process reads and writes, and the workers score the batches."""

from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np
import pyarrow as pa

from fitwright.core.cluster import Shared, connected
from fitwright.core.errors import FitwrightError
from fitwright.data.reading import sheets
from fitwright.data.source import ReadOptions, Source
from fitwright.model.model import Model
from fitwright.verbs.predict import PredictOptions, scored_batches

ROWS_AT_ONCE, ROWS_FOR_A_NETWORK = 50_000, 1000
AHEAD = 2  # batches for each of the workers' threads


def spread(
    model: Model, source: Source, keep: Sequence[str] | None, options: PredictOptions, cluster: Any
) -> Iterator[pa.RecordBatch]:
    if model.schema.medium or source.separator:
        raise FitwrightError(
            "A cluster predicts typed tables: a Parquet file, a folder of them, or a data frame. "
            "For delimited text, images or recordings, leave the cluster out."
        )
    with connected(cluster) as client:
        shared, waiting = Shared(client, model), deque[Future[list[pa.RecordBatch]]]()
        lanes = AHEAD * sum(shared.threads.values())
        with ThreadPoolExecutor(lanes) as pool:
            most = ROWS_FOR_A_NETWORK if model.record.network else ROWS_AT_ONCE
            for at, sheet in enumerate(sheets(source, most)):
                cells = sheet.cells.take(
                    np.arange(len(sheet))
                )  # a slice would bring its whole batch
                where = source.name, source.options, source.in_memory, int(sheet.numbers[0]) - 1
                waiting.append(
                    pool.submit(shared.call, at % lanes, _scored, cells, where, keep, options)
                )
                if len(waiting) == lanes:
                    yield from waiting.popleft().result()
            for future in waiting:
                yield from future.result()


def _scored(
    model: Model,
    cells: pa.RecordBatch,
    where: tuple[str, ReadOptions, bool, int],
    keep: Sequence[str] | None,
    options: PredictOptions,
) -> list[pa.RecordBatch]:
    name, reading, in_memory, before = where
    source = Source(name, iter([cells]), reading, in_memory=in_memory, rows_before=before)
    return list(scored_batches(model, source, keep, options))
