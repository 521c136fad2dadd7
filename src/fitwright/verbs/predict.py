"""Scoring a source batch by batch, keeping its columns and its order."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from fitwright.core.errors import FitwrightError, listing, quoted
from fitwright.core.options import option
from fitwright.core.progress import log
from fitwright.data.levels import UNSEEN
from fitwright.data.source import Source
from fitwright.model.model import Model


@dataclass(frozen=True)
class PredictOptions:
    coverage: float | None = option(
        None, "Coverage of the intervals; the fit's unless set.", gt=0, lt=1
    )
    threshold: float | None = option(
        None, "For locate: the least probability of a box; the fit's unless set.", ge=0, le=1
    )


def scored_batches(
    model: Model, source: Source, keep: Sequence[str] | None, options: PredictOptions
) -> Iterator[pa.RecordBatch]:
    unseen, unread, rows = np.zeros(len(model.schema.categories), int), 0, 0
    for sheet in model.schema.sheets(source):
        cells = sheet.cells
        if keep is not None:
            cells = cells.select(list(dict.fromkeys(sheet.require(name) for name in keep)))
        features = model.schema.read(sheet)
        added = model.added(model.outputs(features), options.coverage)
        if (media := features.media) is not None:
            added = {
                name: pa.array(values, mask=~media.is_readable) for name, values in added.items()
            }
            added["problem"] = pa.array(media.problems, pa.string())
            unread += int((~media.is_readable).sum())
        if clash := [name for name in cells.schema.names if name in added]:
            raise FitwrightError(
                f"{source.name} already has {listing(clash)}, which predict would add. "
                "Rename it, or choose the columns to copy with --keep."
            )
        unseen, rows = unseen + (features.codes == UNSEEN).sum(axis=0), rows + len(sheet)
        yield pa.RecordBatch.from_arrays(
            [*cells.columns, *added.values()], [*cells.schema.names, *added]
        )
    if unread:
        log.warning(
            "%s of %s files cannot be read; see the column 'problem'.", f"{unread:,}", f"{rows:,}"
        )
    for column, count in zip(model.schema.categories, unseen.tolist(), strict=True):
        if count > rows / 20:
            log.warning(
                "%s of %s rows have a %s that training never saw.",
                f"{count:,}",
                f"{rows:,}",
                quoted(column.name),
            )
