"""What compress measured, as parts of a report."""

from collections.abc import Iterator, Sequence
from typing import Any

from fitwright.core.options import spelled
from fitwright.model.presentation import with_error
from fitwright.model.record import Compression, Point
from fitwright.report.blocks import Block, Notice, Table, duration, file_size


def title_of(steps: Sequence[tuple[str, dict[str, Any]]]) -> str:
    told = (" ".join([name, *(f"{k}={spelled(v)}" for k, v in own.items())]) for name, own in steps)
    return ", then ".join(told) or "the original"


def line_of(point: Point, unit: str) -> str:
    times = f"{duration(point.seconds)} a row, {duration(point.latency)} alone"
    return (
        f"{title_of(point.steps)}: {point.lost:.2f} {unit} lost, {file_size(point.size)}, {times}"
    )


def is_beaten(point: Point, others: Sequence[Point]) -> bool:
    """Whether another is at least as good in all of accuracy, size and speed."""
    own, rivals = _costs(point), map(_costs, others)
    return any(
        rival != own and all(a <= b for a, b in zip(rival, own, strict=True)) for rival in rivals
    )


def outcome(compression: Compression) -> str:
    original, chosen = compression.points[0], compression.points[compression.chosen]
    return (
        f"{file_size(chosen.size)} from {file_size(original.size)}, "
        f"{original.seconds / chosen.seconds:.1f} times the speed, and "
        f"{max(chosen.lost, 0):.2f} {compression.unit} lost"
    )


def frontier_blocks(compression: Compression, metric: str) -> Iterator[Block]:
    points, chosen = compression.points, compression.points[compression.chosen]
    yield Notice(f"Compressed by {title_of(chosen.steps)}: {outcome(compression)}.", "headline")
    rows = [
        (
            "kept" if point is chosen else "" if is_beaten(point, points) else "frontier",
            title_of(point.steps),
            with_error(point.score),
            f"{point.lost:.2f}",
            file_size(point.size),
            duration(point.seconds),
            duration(point.latency),
        )
        for point in points
    ]
    header = ("", "steps", metric, f"{compression.unit} lost", "file", "a row", "alone")
    caption = (
        "No other model beats one on the frontier in all of loss, size and speed. A row is timed "
        "in a batch and alone, after its file has been read."
    )
    yield Table("Measured models", header, rows, "<<>>>>>", caption)


def frontier_data(compression: Compression) -> list[dict[str, Any]]:
    return [
        {
            "steps": [{"method": name, "options": options} for name, options in point.steps],
            "score": point.score.value,
            "standard_error": point.score.error,
            "lost": point.lost,
            "bytes": point.size,
            "milliseconds": 1000 * point.seconds,
            "latency": 1000 * point.latency,
            "is_on_frontier": not is_beaten(point, compression.points),
            "is_kept": place == compression.chosen,
        }
        for place, point in enumerate(compression.points)
    ]


def _costs(point: Point) -> tuple[float, ...]:
    return point.lost, point.size, point.seconds
