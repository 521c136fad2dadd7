"""A source of any length as one sheet of bounded size."""

from dataclasses import dataclass

import numpy as np

from fitwright.core.arrays import Array
from fitwright.core.errors import FitwrightError, quoted
from fitwright.data.cells import as_text, distinct
from fitwright.data.limits import MOST_CLASSES
from fitwright.data.reading import joined, sheets
from fitwright.data.source import Sheet, Source


@dataclass(frozen=True)
class Gathered:
    sheet: Sheet
    rows: int  # in the source
    labelled: int


def gather(source: Source, most: int = 2**62, seed: int = 0, target: str | None = None) -> Gathered:
    """A uniform sample, in source order, of the rows whose `target` cell is not empty.

    Each row draws a ticket and the lowest tickets stay, so memory is bounded and the sample does
    not depend on how the source was cut into batches.
    """
    draw = np.random.default_rng(seed).random
    classes = _FirstOfEachClass(min(MOST_CLASSES, most // 20))
    kept: list[Sheet] = []
    tickets, cutoff, rows, labelled = np.empty(0), 1.0, 0, 0

    def thin() -> None:
        nonlocal kept, tickets, cutoff
        cutoff = np.partition(tickets, most)[most]
        lucky = np.split(tickets < cutoff, np.cumsum([len(sheet) for sheet in kept])[:-1])
        kept = [sheet.take(np.flatnonzero(mask)) for sheet, mask in zip(kept, lucky, strict=True)]
        tickets = tickets[tickets < cutoff]

    for sheet in sheets(source):
        drawn = draw(len(sheet))
        if target:
            drawn[classes.firsts(sheet, target)] = -1
            drawn[sheet.cells.column(target).is_null(nan_is_null=True).to_numpy(False)] = np.inf
        rows, labelled = rows + len(sheet), labelled + int(np.isfinite(drawn).sum())
        lucky = drawn < cutoff
        kept.append(sheet if lucky.all() else sheet.take(np.flatnonzero(lucky)))
        tickets = np.concatenate([tickets, drawn[lucky]])
        if len(tickets) > 1.5 * most:
            thin()
    if not labelled:
        raise FitwrightError(f"The target {quoted(target)} has no values in {source.name}.")
    if len(tickets) > most:
        thin()
    cells = joined([sheet.cells for sheet in kept])
    return Gathered(Sheet(source, cells, np.concatenate([s.numbers for s in kept])), rows, labelled)


class _FirstOfEachClass:
    """Keeps a rare class from being sampled away. It gives up once the values are too many."""

    def __init__(self, most: int) -> None:
        self.most = most
        self.seen: set[object] = set()

    def firsts(self, sheet: Sheet, target: str) -> Array | list[int]:
        if len(self.seen) > self.most:
            return []
        values, of_cell = distinct(as_text(sheet.cells.column(target)))
        new = [place for place, value in enumerate(values) if value not in self.seen]
        self.seen.update(values)
        if not new or len(self.seen) > self.most:
            return []
        return np.asarray(np.unique(of_cell, return_index=True)[1][new])
