"""Made-up rows that put every part of a model to work: a model file holds no real ones."""

import io
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from fitwright.core.arrays import Array
from fitwright.data.media.images import Frame
from fitwright.data.media.sounds import Window
from fitwright.data.profile import range_of
from fitwright.data.schema import Column
from fitwright.model.model import Model
from fitwright.verbs.export.strings import spellings_of

ROWS_OF_A_TABLE, ROWS_FOR_A_NETWORK, GAPS = 500, 12, 0.05
ODD_TEXTS = ("", "?!", "Café… №5 送餐很快 🙂 [MASK]")
_DATES = ("%Y-%m-%d", "%Y-%m-%dT%H:%M:%S", "%Y-%m-%d %H:%M:%S.25+02:00")


def made_up(model: Model, resizes: bool) -> pa.RecordBatch:
    random = np.random.default_rng(0)
    count = ROWS_FOR_A_NETWORK if model.record.network else ROWS_OF_A_TABLE
    summaries = {summary.name: summary for summary in model.record.columns}

    def cells(column: Column) -> Any:
        if isinstance(column.form, Frame):
            return [
                _picture(column.form, 1 + resizes * (row % 3) / 2, random) for row in range(count)
            ]
        if isinstance(column.form, Window):
            return [_sound(column.form, 0.6 + row % 3, random) for row in range(count)]
        if column.kind == "text":
            return texts(column.terms, count, random)
        if column.kind == "category":
            levels = random.choice(np.array([*column.levels, "never seen"], object), count)
            return [random.choice([level, *spellings_of(level)][:9]).item() for level in levels]
        is_gap = random.random(count) < GAPS
        return pa.array(
            _amounts(column, *range_of(summaries[column.name]), count, random), mask=is_gap
        )

    return pa.record_batch({column.name: cells(column) for column in model.schema.inputs})


def texts(terms: Sequence[str], count: int, random: np.random.Generator) -> list[str]:
    """One is longer than any window. The first terms are the commonest."""
    terms = terms or ["a", "text"]
    sizes = [600, *random.integers(1, 30, count - 1 - len(ODD_TEXTS))]
    drawn = ((len(terms) ** random.random(size) - 1).astype(int) for size in sizes)
    return [*(" ".join(terms[at] for at in own).capitalize() + "." for own in drawn), *ODD_TEXTS]


def _amounts(
    column: Column, low: float, high: float, count: int, random: np.random.Generator
) -> Any:
    """Skewed columns have most of their values near the low end."""
    values = low + (high - low) * random.random(count) ** random.choice([1, 3, 9], count)
    if column.kind == "date":
        moments = (values * 86400).astype("datetime64[s]").tolist()
        return [
            f"{each.year:04}" + each.strftime(_DATES[at % 3][2:]) for at, each in enumerate(moments)
        ]
    is_whole = low.is_integer() and high.is_integer()
    return np.where(random.random(count) < 0.7 * is_whole, values.round(), values)


def _picture(frame: Frame, zoom: float, random: np.random.Generator) -> bytes:
    from PIL import Image

    blots = Image.fromarray(random.integers(256, size=(9, 9, 3), dtype=np.uint8))
    file = io.BytesIO()
    blots.resize((round(zoom * frame.width), round(zoom * frame.height))).save(file, "PNG")
    return file.getvalue()


def _sound(window: Window, windows: float, random: np.random.Generator) -> bytes:
    import soundfile

    times: Array = np.arange(int(windows * window.samples)) / window.rate
    tones = np.sin(times[:, None] * random.uniform(600, window.rate, 4)).mean(axis=1)
    sound, file = (tones + random.normal(0, 0.05, len(times))) * np.sin(9 * times) / 2, io.BytesIO()
    soundfile.write(file, sound, window.rate, "FLOAT", format="WAV")
    return file.getvalue()
