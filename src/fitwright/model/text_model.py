"""A fitted model that tags, answers, translates, generates or embeds: raw strings in."""

from collections.abc import Iterator, Sequence
from dataclasses import field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
import pyarrow as pa

from fitwright.core.arrays import Matrix
from fitwright.core.errors import FitwrightError, listing
from fitwright.core.files import PathLike
from fitwright.core.options import changed
from fitwright.core.stored import TRANSIENT, stored
from fitwright.data.readers.parts import read_parts
from fitwright.data.reading import SHEET_OF_MEDIA, open_source, sheets
from fitwright.data.source import ReadOptions, Source
from fitwright.data.text.sources import as_table, open_lines
from fitwright.metrics.scores import Score
from fitwright.model.diagnosis import Conclusion
from fitwright.model.record import NetworkRecord, Recipe
from fitwright.model.tasks.base import Decoding, Task, TextAssessment
from fitwright.model.tasks.unlabelled import Naming
from fitwright.report.blocks import Block
from fitwright.store import archive

if TYPE_CHECKING:
    from fitwright.model.findings import Diagnosis
    from fitwright.report.report import Report

ROWS_AT_ONCE = 4 * SHEET_OF_MEDIA
_AS_FITTED = Decoding()


class Solver(Protocol):
    def answers(self, inputs: Sequence[Any], decoding: Decoding) -> Sequence[Any]: ...

    def written(self, prompt: str, count: int, decoding: Decoding, seed: int) -> list[str]: ...

    def nearest(self, query: str, count: int) -> list[tuple[str, float]]: ...


@stored("text-record")
class TextRecord:
    source: str
    rows: int
    seconds: float
    validation: str
    assessment: TextAssessment | None  # None where nothing says what a right answer is
    baseline: tuple[str, Score] | None
    network: NetworkRecord
    recipe: Recipe
    notes: tuple[str, ...]
    test: TextAssessment | None = None
    conclusion: Conclusion | None = None


@stored("text-model")
class TextModel:
    """What `fit` gives for the tasks on text, and for classes that it knows only by name."""

    job: Task = field(repr=False)
    solver: Solver = field(repr=False)
    record: TextRecord = field(repr=False)
    exhibits: tuple[Block, ...] = field(default=(), repr=False, metadata=TRANSIENT)

    def predict(self, texts: Any) -> Any:
        """A text or a label for each row; a vector for each, to embed; bits for each character, if
        it generates; or, to tag, a table with a row for each span."""
        table = pa.Table.from_batches(self.batches(self.opened(texts, ReadOptions()), ()))
        if self.task == "tag":
            return table
        if self.task == "embed":
            return np.column_stack(table.columns)
        return table["prediction"].to_numpy()

    def predict_proba(self, texts: Any) -> Matrix:
        """A column for each of `classes`."""
        names = [f"probability_{label}" for label in self.classes]
        table = pa.Table.from_batches(self.batches(self.opened(texts, ReadOptions()), ()))
        return np.column_stack(table.select(names).columns)

    def nearest(self, query: str, count: int = 10) -> list[tuple[str, float]]:
        """Of word vectors: the closest words and their cosines. "king - man + woman" works too."""
        return self.solver.nearest(query, count)

    def save(self, path: PathLike) -> Path:
        archive.write(self, path)
        return Path(path)

    @property
    def task(self) -> str:
        return self.job.name

    @property
    def classes(self) -> list[str]:
        if not isinstance(self.job, Naming):
            raise FitwrightError(f"A model for the task {self.task} has no classes. Use predict.")
        return list(self.job.labels)

    @property
    def recipe(self) -> Recipe:
        return self.record.recipe

    @property
    def diagnosis(self) -> "Diagnosis | None":
        from fitwright.model.findings import Diagnosis

        title, conclusion = f"Diagnosis, on {self.record.source}", self.record.conclusion
        return Diagnosis.of(title, conclusion) if conclusion else None

    def decoding(self, wished: Decoding = _AS_FITTED) -> Decoding:
        fitted = {name: v for name, v in self.recipe.options.items() if name in vars(wished)}
        return replace(Decoding(**fitted), **changed(wished))

    def opened(self, texts: Any, options: ReadOptions) -> Source:
        if getattr(self.job, "frame", None):
            return open_source(texts, options)
        column = self.job.sources[0]
        return read_parts(texts, options) or open_lines(as_table(texts, column), column, options)

    def batches(
        self, source: Source, keep: Sequence[str] | None, decoding: Decoding = _AS_FITTED
    ) -> Iterator[pa.RecordBatch]:
        """Without `keep`, it copies each column but lists and a text that is tagged."""
        for sheet in sheets(source, ROWS_AT_ONCE):
            inputs = self.job.inputs(sheet)
            rows, added = self.job.columns(
                inputs, self.solver.answers(inputs, self.decoding(decoding))
            )
            added = ({"row": sheet.numbers[rows]} if self.task == "tag" else {}) | added
            flat = (each.name for each in sheet.cells.schema if not pa.types.is_nested(each.type))
            flat = (
                name
                for name in flat
                if self.task != "tag" or name != sheet.find(self.job.sources[0])
            )
            names = list(dict.fromkeys(flat if keep is None else map(sheet.require, keep)))
            if clash := [name for name in names if name in added]:
                raise FitwrightError(
                    f"{source.name} already has {listing(clash)}, which predict would add. "
                    "Rename it, or choose the columns to copy with --keep."
                )
            yield pa.record_batch({n: sheet.cells.column(n).take(rows) for n in names} | added)

    def report(self) -> "Report":
        from fitwright.model.text_summary import summarise

        return summarise(self)

    def _repr_html_(self) -> str:
        return self.report()._repr_html_()
