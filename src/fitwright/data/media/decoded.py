"""Items decoded once, into a temporary file that is mapped rather than held in memory."""

import tempfile
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeAlias, TypeVar

import numpy as np

from fitwright.core.arrays import Array, Matrix, Rows
from fitwright.core.budget import cores
from fitwright.core.errors import FitwrightError, quoted
from fitwright.core.extras import require_nets
from fitwright.data.media import likeness
from fitwright.data.media.images import Frame
from fitwright.data.media.shelves import Shelf, Stack
from fitwright.data.media.sounds import Window

T = TypeVar("T")
Form: TypeAlias = Frame | Window
FORMS: dict[str, type[Form]] = {"image": Frame, "audio": Window}
SURVEYED, CHUNK = 200, 256
WORTH_THREADS = 96 * 96 * 3  # values in a window; below it, Python's own work outweighs decoding
_PLACE = np.dtype([(name, "i8") for name in ("store", "first", "count", "width", "height")])


@dataclass(frozen=True)
class Media:
    """An image is one window, a long recording several, and an unreadable item none."""

    form: Form
    stores: tuple[Array, ...]
    places: Array
    names: Array
    problems: Array  # why an item is unreadable, or None

    def __len__(self) -> int:
        return len(self.places)

    @staticmethod
    def blank(form: Form) -> "Media":
        return Media(form, (), np.zeros(1, _PLACE), np.array([""]), np.array(["it is blank"]))

    @property
    def counts(self) -> Array:
        return np.asarray(self.places["count"])

    @property
    def is_readable(self) -> Array:
        return self.counts > 0

    @property
    def sizes(self) -> Matrix:
        """The width and height that each image had."""
        return np.column_stack([self.places["width"], self.places["height"]])

    def take(self, rows: Rows | slice) -> "Media":
        return replace(
            self, places=self.places[rows], names=self.names[rows], problems=self.problems[rows]
        )

    @staticmethod
    def join(parts: Sequence["Media"]) -> "Media":
        stores: list[Array] = []
        places = [part.places.copy() for part in parts]
        for part, its_places in zip(parts, places, strict=True):
            its_places["store"] += len(stores)
            stores += part.stores
        names, problems = zip(*((part.names, part.problems) for part in parts), strict=True)
        return Media(parts[0].form, tuple(stores), *map(np.concatenate, (places, names, problems)))

    def windows(self, rows: Rows, which: Array | int = 0) -> Array:
        """A copy of one window of each of these readable items."""
        places = self.places[rows]
        positions = places["first"] + which
        if len(self.stores) == 1:
            return np.asarray(self.stores[0][positions])
        found = np.empty((len(places), *self.form.shape), self.form.dtype)
        for store in np.unique(places["store"]):
            is_there = places["store"] == store
            found[is_there] = self.stores[store][positions[is_there]]
        return found

    @cached_property
    def listed(self) -> tuple[Rows, Array]:
        """For each window, its item and its place among that item's."""
        rows = np.repeat(np.arange(len(self)), self.counts)
        return rows, np.arange(len(rows)) - (np.cumsum(self.counts) - self.counts)[rows]

    def averaged(self, work: Callable[[Array, Rows], Matrix], at_once: int) -> Matrix:
        """For each item, the mean over its windows. `work` gets some of them, and their items."""
        rows, which = self.listed
        firsts = np.flatnonzero(which == 0)
        batches = (slice(start, start + at_once) for start in range(0, len(rows), at_once))
        values = np.vstack([work(self.windows(rows[b], which[b]), rows[b]) for b in batches])
        return np.asarray(np.add.reduceat(values, firsts) / self.counts[:, None], np.float32)

    def pictures(self, rows: Rows) -> Array:
        return self.form.pictures(self.windows(rows, self.counts[rows] // 2))

    @cached_property
    def sketches(self) -> Matrix:
        chunks = np.array_split(np.arange(len(self)), 1 + len(self) // CHUNK)
        return np.vstack([likeness.sketched(self.pictures(rows)) for rows in chunks])

    def unreadable(self, most: int = 5) -> str:
        """The first few, each with its cause."""
        rows = np.flatnonzero(~self.is_readable)
        told = (f"{quoted(self.names[row], 200)} ({self.problems[row]})" for row in rows[:most])
        return "; ".join(told) + f"; and {len(rows) - most:,} more" * (len(rows) > most)


def form_for(kind: str, shelf: Shelf, cells: Sequence[Any], side: int, where: str) -> Form:
    """The form that suits most of these items, with images cut down to about `side`."""
    require_nets()
    form = FORMS[kind]
    some = [cells[at] for at in np.random.default_rng(0).permutation(len(cells))[:SURVEYED]]
    results = list(_attempts(form.survey, shelf, some, 1))
    if not (surveys := [result for result in results if not isinstance(result, str)]):
        raise FitwrightError(
            f"None of the {form.noun} in {where} can be read. Of {quoted(_name(some[0]), 200)}: "
            f"{results[0]}."
        )
    return form.suiting(surveys, side)


def decode(form: Form, shelf: Shelf, cells: Sequence[Any]) -> Media:
    require_nets()
    places, problems = np.zeros(len(cells), _PLACE), np.full(len(cells), None)
    names = np.array([_name(cell) for cell in cells], object)
    if isinstance(shelf, Stack) and form.holds_as_they_are(shelf.items):
        places["first"], places["count"] = np.array(cells, int) - 1, 1
        places["height"], places["width"] = form.shape[:2]
        return Media(form, (np.asarray(shelf.items),), places, names, problems)
    threads, total = cores() if np.prod(form.shape) >= WORTH_THREADS else 1, 0
    try:
        with tempfile.TemporaryFile() as file:
            for row, result in enumerate(_attempts(form.read, shelf, cells, threads)):
                if isinstance(result, str):
                    problems[row] = result
                else:
                    windows, size = result
                    file.write(windows.tobytes())
                    places[row], total = (0, total, len(windows), *size), total + len(windows)
            file.flush()
            stores = [np.memmap(file, form.dtype, "r", shape=(total, *form.shape))] if total else []
    except OSError as error:
        raise FitwrightError(
            f"Cannot keep the decoded {form.noun} in {tempfile.gettempdir()}: {error.strerror}. "
            "Point TMPDIR to a disk with more room, or use --set max_rows=N."
        ) from error
    return Media(form, tuple(stores), places, names, problems)


def _attempts(
    read: Callable[[Any], T], shelf: Shelf, cells: Sequence[Any], threads: int
) -> Iterator[T | str]:
    """For each cell, what `read` makes of its item, or why it could not."""

    def attempt(cell: Any) -> T | str:
        try:
            with shelf.open(cell) as item:
                return read(item)
        except Exception as error:  # decoders report damage as errors of many types
            return str(getattr(error, "strerror", None) or error).rstrip(".") or "it is damaged"

    with ThreadPoolExecutor(threads) as pool, warnings.catch_warnings(action="ignore"):
        for start in range(0, len(cells), 16 * threads):  # so that few are in memory at a time
            yield from (pool.map if threads > 1 else map)(
                attempt, cells[start : start + 16 * threads]
            )


def _name(cell: Any) -> str:
    if isinstance(cell, dict):
        return str(cell.get("path") or "a file's bytes")
    if isinstance(cell, int):
        return f"item {cell}"
    return "a file's bytes" if isinstance(cell, bytes) else str(cell or "")
