"""How much validation and how many rows a table can afford.

These rules look at the table and the stated time, never at the clock. Only a shortage of memory
makes the same request pose another problem on another machine.
"""

import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fitwright.core.arrays import Matrix
from fitwright.core.budget import cores
from fitwright.data.cells import as_text
from fitwright.data.limits import MOST_CLASSES
from fitwright.data.media.shelves import Shelf, Stack, bytes_in
from fitwright.data.schema import Features
from fitwright.data.source import Sheet
from fitwright.data.target import Target
from fitwright.learners.tables.encoders.screening import MOST_NUMBERS

CELLS_PER_SECOND = 600_000  # of budget: what can be typed, encoded and boosted usefully
BYTES_PER_ROW = 4000  # mostly spline and one-hot columns
BYTES_PER_CELL = 80  # raw cells, features, and the encoded copies of two jobs
CELLS_PER_CHARACTER = 0.25  # the cost of a character of text against that of a cell
DECODING_SHARE, FEWEST_ITEMS = 0.25, 300
BYTES_DECODED = 40e6  # of files, by one core in a second
SECONDS_FOR_AN_ITEM = {False: 2e-4, True: 2e-5}  # by whether it is in memory


@dataclass(frozen=True)
class Shape:
    rows: int
    width: int  # roughly, of an encoded matrix
    outputs: int
    is_regression: bool
    is_skewed: bool  # an amount with a long upper tail
    seconds: float

    @staticmethod
    def of(features: Features, y: Matrix, target: Target, seconds: float) -> "Shape":
        directions = 1 + min(target.outputs, 10)
        levels = features.codes.max(axis=0, initial=0)
        for_categories = np.where(levels < 5, np.maximum(levels - 1, 1), 4 + directions).sum()
        numbers = min(features.numbers.shape[1], MOST_NUMBERS)
        width = numbers + for_categories + len(features.texts) * directions
        is_regression = target.task == "regress"
        is_skewed = is_regression and float(np.mean(y**3)) > 0.8  # y is standardised
        return Shape(len(features), int(width), target.outputs, is_regression, is_skewed, seconds)

    @property
    def row_load(self) -> float:
        """The work of one boosting round on one row."""
        return float((self.width + 15) * self.outputs**0.7)

    @property
    def load(self) -> float:
        """The work of one boosting round on all rows, for each second of budget."""
        return self.rows * self.row_load / self.seconds

    def folds(self, memory: int) -> int:
        """Each fold holds encoded rows of its own, so memory limits them as well as time."""
        in_time = 5 if self.load < 100_000 or self.rows < 3000 else 3 if self.load < 300_000 else 1
        each = self.rows * (BYTES_PER_ROW + BYTES_PER_CELL * (self.width + self.outputs))
        return next((n for n in (5, 3) if n <= in_time and (n + 1) * each < _usable(memory)), 1)


def _usable(memory: int) -> float:
    """Half of what is free once the learners' libraries are loaded."""
    return (memory - 300e6) / 2


def hold_out_share(rows: int) -> float:
    return min(0.2, max(0.05, 10_000 / rows))


def affordable_rows(first: Sheet, target: str, seconds: float, memory: int) -> int:
    columns = first.cells.num_columns
    characters = max(first.cells.nbytes / len(first) - 16 * columns, 0)
    cells = columns + 5 + characters * CELLS_PER_CHARACTER
    labels = len(as_text(first.cells.column(target)).unique())
    classes = labels if labels <= MOST_CLASSES else 1
    in_memory = _usable(memory) / (BYTES_PER_ROW + BYTES_PER_CELL * (cells + classes))
    screened_out = max(columns - MOST_NUMBERS, 0)  # these are read, but cost no training
    in_time = seconds * CELLS_PER_SECOND / (cells - 0.8 * screened_out)
    return int(max(2000, min(in_memory, in_time)))


def affordable_items(shelf: Shelf, cells: Sequence[Any], side: int, seconds: float) -> int:
    """How many images or recordings can be decoded in a share of the time, and kept on disk."""
    sizes = [bytes_in(shelf, cell) or 0 for cell in cells[:: 1 + len(cells) // 50]]
    each = np.mean(sizes) / BYTES_DECODED / cores() + SECONDS_FOR_AN_ITEM[isinstance(shelf, Stack)]
    room = shutil.disk_usage(tempfile.gettempdir()).free / 2
    kept = min(3 * side**2, 20 * np.mean(sizes)) + 1
    return int(max(FEWEST_ITEMS, min(DECODING_SHARE * seconds / each, room / kept)))
