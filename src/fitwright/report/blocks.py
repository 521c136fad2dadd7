"""What a report is made of. Every string here is plain text; renderers escape it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias


@dataclass(frozen=True)
class Notice:
    text: str
    tone: Literal["headline", "fault", "note"] = "note"


@dataclass(frozen=True)
class Facts:
    title: str
    pairs: Sequence[tuple[str, str]]

    @property
    def is_wide(self) -> bool:
        return any(len(value) > 30 for _, value in self.pairs)


@dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    align: str  # "<" or ">" for each column
    caption: str = ""
    page_only: bool = False


@dataclass(frozen=True)
class Bars:
    title: str
    bars: Sequence[tuple[str, float, str]]  # label, length, and the length in words
    caption: str = ""


@dataclass(frozen=True)
class Confusion:
    title: str
    labels: Sequence[str]
    counts: Sequence[Sequence[float]]
    caption: str = ""

    @property
    def is_wide(self) -> bool:
        return len(self.labels) > 5


@dataclass(frozen=True)
class Heat:
    title: str
    columns: Sequence[str]
    rows: Sequence[str]
    shares: Sequence[Sequence[float]]  # from 0 to 1
    caption: str = ""


@dataclass(frozen=True)
class Curve:
    """Points with a band around them, against the straight line that they should follow."""

    title: str
    axes: tuple[str, str]
    points: Sequence[Sequence[float]]  # x, y, low, high
    ideal_slope: float
    caption: str = ""


@dataclass(frozen=True)
class Tree:
    title: str
    lines: Sequence[tuple[int, str]]  # depth and text, each parent before its children
    caption: str = ""


@dataclass(frozen=True)
class Chart:
    """One or two series over the same labels, as bars or as lines."""

    title: str
    labels: Sequence[str]
    series: Mapping[str, Sequence[float]]
    is_line: bool = False
    caption: str = ""

    @property
    def most(self) -> float:
        return max(max(values) for values in self.series.values()) or 1.0


@dataclass(frozen=True)
class Evidence:
    """A finding. A terminal shows only the sentence of one that is not leading."""

    title: str
    sentence: str
    is_leading: bool
    steps: Sequence[tuple[str, str]]
    code: str
    chart: Chart | None


@dataclass(frozen=True)
class Box:
    corners: Sequence[float]  # left, top, right and bottom, as shares of the picture
    label: str  # none for an annotation, which is dashed
    colour: int


@dataclass(frozen=True)
class Photo:
    jpeg: bytes
    size: tuple[int, int]
    name: str
    caption: str
    boxes: Sequence[Box] = ()


@dataclass(frozen=True)
class Gallery:
    title: str
    photos: Sequence[Photo]
    caption: str = ""

    is_wide = True


Block: TypeAlias = (
    Notice | Facts | Table | Bars | Confusion | Heat | Curve | Tree | Chart | Evidence | Gallery
)


def figure(value: float, digits: int = 4) -> str:
    if value != value:
        return "undefined"
    return f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e12 else f"{value:.{digits}g}"


def rough(value: float) -> str:
    return figure(float(f"{value:.3g}"), 3)


def percent(share: float) -> str:
    """Never rounded up to all."""
    return f"{min(share, 0.9999):.2%}" if 0.995 <= share <= 1 else f"{share:,.0%}"


def duration(seconds: float) -> str:
    return f"{figure(seconds * 1e3, 2)} ms" if seconds >= 1e-3 else f"{figure(seconds * 1e6, 2)} µs"


def file_size(size: float) -> str:
    return (
        f"{size / 1e6:.1f} MB" if size >= 1e6 else f"{max(size / 1e3, 0.1):.{int(size < 1e4)}f} kB"
    )
