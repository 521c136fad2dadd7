"""Images of any size and recordings of any length, as a graph reads them."""

from typing import Any

import numpy as np

from fitwright.data.media.images import Frame
from fitwright.data.media.sounds import QUIET, SILENT, Window
from fitwright.verbs.export.columns import Columns
from fitwright.verbs.export.graph import Value, sums_by_row

LUMA = np.array([[19_595], [38_470], [7471]]) / 2**16  # as Pillow weighs red, green and blue


def vectors(network: Any, rows: Columns) -> Value:
    """What the network's graph gives, as the mean over each item's windows."""
    assert rows.schema.medium and rows.schema.medium.form
    cells, form = rows.cells[rows.schema.medium.name], rows.schema.medium.form
    if isinstance(form, Frame):
        return rows.graph.inlined(network, {"x": _framed(cells, form)})
    owners, windows = _windows(cells, form)
    found = rows.graph.inlined(network, {"x": windows})
    counts = sums_by_row(owners, (owners * 0 + 1).cast(np.float32).new_axis(1), rows.count)
    return sums_by_row(owners, found, rows.count) / counts


def _framed(images: Value, frame: Frame) -> Value:
    """Like Pillow, it resizes one side at a time, and rounds to bytes after each step."""

    def rounded(x: Value) -> Value:
        return (x + 0.5).op("Floor").clip(0, 255)

    x = images.cast(np.float32)
    x = (rounded(x @ LUMA) if frame.channels == 1 else x).op("Transpose", perm=[0, 3, 1, 2])
    bicubic = {"mode": "cubic", "cubic_coeff_a": -0.5, "antialias": 1, "exclude_outside": 1}
    for height in (x.size(2), [frame.height]):
        sizes = x.graph.joined([x.size(), [frame.channels], height, [frame.width]], 0)
        x = rounded(x.op("Resize", None, None, sizes, **bicubic))
    return x.op("Transpose", perm=[0, 2, 3, 1]).cast(np.uint8)


def _windows(sounds: Value, window: Window) -> tuple[Value, Value]:
    """As `Window.read` cuts them, with their recordings. Padding with silence changes nothing."""
    level, length = sounds.op("Abs"), window.samples
    is_audible = (level >= level.reduce("Max") * SILENT).cast(np.int32)
    first = is_audible.op("ArgMax", axis=1)
    end = is_audible.op("ArgMax", axis=1, select_last_index=1) + 1
    counts, spare = (end - first + (length - 1)) / length, length - (end - first)
    which = counts.reduce("Max", 0).range()
    step = (0 - spare).cast(float) / (counts - 1).at_least(1)
    starts = (step * which).cast(np.int64).unless(which.equals(counts - 1), 0 - spare)
    places = (first + starts.unless(spare >= 0, 0 - spare / 2)).new_axis(2) + np.arange(length)
    is_inside = (places >= first.new_axis(2)) & (places < end.new_axis(2))
    within = places.clip(0, sounds.size(1) - 1).op("Flatten")
    windows = sounds.pick(within).op("Reshape", places.op("Shape")).unless(~is_inside, 0)
    levels = (
        (windows - windows.reduce("Mean", 2)).reduce("L2", 2, False).unless(which >= counts, -1)
    )
    kept = (levels >= levels.reduce("Max") * QUIET).flat().places()
    return kept / which.size(), windows.op("Reshape", [-1, length]).take(kept)
