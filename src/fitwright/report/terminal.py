"""Blocks as terminal text."""

import io
import shutil
import sys
import textwrap
from collections.abc import Sequence

from rich import box
from rich.console import Console, RenderableType
from rich.table import Table as Grid
from rich.text import Text

from fitwright.core.progress import printable
from fitwright.report.blocks import (
    Bars,
    Block,
    Confusion,
    Evidence,
    Facts,
    Gallery,
    Notice,
    Table,
    figure,
    rough,
)

_TONES = {"headline": "bold", "fault": "bold yellow", "note": ""}
MOST_BARS = MOST_CLASSES = 8
MOST_PHOTOS = 5


def show(blocks: Sequence[Block]) -> None:
    _print(blocks, Console(width=None if sys.stdout.isatty() else 120))


def as_text(blocks: Sequence[Block]) -> str:
    text = io.StringIO()
    width = shutil.get_terminal_size((120, 24)).columns
    _print(blocks, Console(file=text, width=width, force_jupyter=False, color_system=None))
    return text.getvalue()


def _print(blocks: Sequence[Block], console: Console) -> None:
    notes = [block for block in blocks if isinstance(block, Evidence) and not block.is_leading]
    for block in blocks:
        if isinstance(block, Notice):
            console.print(_text(block.text, _TONES[block.tone]), soft_wrap=True)
        elif isinstance(block, Evidence):
            if block.is_leading:
                _print_evidence(block, console)
            elif block is notes[0]:
                console.print(_text("\nAlso found", "bold"))
                console.print(_grid(("", ""), [(n.title, n.sentence) for n in notes], "<<"))
        elif body := _body(block):
            console.print()
            console.print(_text(block.title, "bold"))
            console.print(body)
            if (caption := getattr(block, "caption", "")) and not isinstance(block, Gallery):
                console.print(_text(caption, "dim"), soft_wrap=True)


def _print_evidence(block: Evidence, console: Console) -> None:
    console.print(_text(f"\n{block.title}", "bold"))
    steps = [("Finding", block.sentence)] * bool(block.sentence) + list(block.steps)
    console.print(_grid(("", ""), steps, "<<"))
    if block.code:  # never wrapped, so that it can be copied
        console.print(_text("\n" + textwrap.indent(block.code, "    "), "cyan"), soft_wrap=True)
    if chart := block.chart:
        rows = [
            (
                label * (not place),
                name * (len(chart.series) > 1),
                rough(values[at]),
                "#" * round(24 * values[at] / chart.most),
            )
            for at, label in enumerate(chart.labels)
            for place, (name, values) in enumerate(chart.series.items())
        ]
        console.print(_text(f"\n {chart.title}", "dim"))
        console.print(_grid(("",) * 4, rows, "<<><"))


def _text(text: str, style: str = "") -> Text:
    return Text(printable(text), style, overflow="fold")  # a Text is never read as markup


def _body(block: Block) -> RenderableType | None:
    match block:
        case Facts():
            return _grid(("", ""), block.pairs, "<<")
        case Table(page_only=False):
            return _grid(block.header, block.rows, block.align)
        case Bars():
            longest = max((length for _, length, _ in block.bars), default=0) or 1
            bars = block.bars[:MOST_BARS]
            rows = [(label, words, "#" * round(24 * size / longest)) for label, size, words in bars]
            return _grid(("", "", ""), rows, "<><")
        case Confusion() if len(block.labels) <= MOST_CLASSES:
            pairs = zip(block.labels, block.counts, strict=True)
            lines = [(label, *map(figure, counts)) for label, counts in pairs]
            return _grid(("", *block.labels), lines, "<" + ">" * len(block.labels))
        case Gallery():
            return _grid(("", ""), [(p.name, p.caption) for p in block.photos[:MOST_PHOTOS]], "<<")
    return None


def _grid(header: Sequence[str], rows: Sequence[Sequence[str]], align: str) -> Grid:
    grid = Grid(box=box.SIMPLE_HEAD if any(header) else None, show_header=any(header))
    grid.show_edge = False
    for name, side in zip(header, align, strict=True):
        grid.add_column(_text(name), justify="right" if side == ">" else "left", overflow="fold")
    for row in rows:
        grid.add_row(*map(_text, row))
    return grid
