"""Blocks as HTML. Charts are inline SVG, so the browser's own fonts draw any script."""

import base64
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from fitwright.report.blocks import Block, Chart, Curve, figure, rough


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    start: float  # where `low` and `high` are drawn
    end: float

    def __call__(self, value: float) -> float:
        share = (value - self.low) / (self.high - self.low)
        return round(self.start + share * (self.end - self.start), 1)

    @property
    def ticks(self) -> list[float]:
        rough = (self.high - self.low) / 5
        power = 10.0 ** math.floor(math.log10(rough))
        step = next(power * times for times in (1, 2, 5, 10) if power * times >= rough)
        return [
            at * step for at in range(math.ceil(self.low / step), math.floor(self.high / step) + 1)
        ]


def _axis(values: Sequence[float], start: float, end: float) -> Axis:
    low, high = min(values), max(values)
    margin = (high - low) / 25 or abs(high) / 25 or 1
    return Axis(low - margin, high + margin, start, end)


def _axes(curve: Curve) -> tuple[Axis, Axis]:
    across = [point[0] for point in curve.points]
    up = [value for point in curve.points for value in point[1:]]
    return _axis(across, 70, 470), _axis(up + [curve.ideal_slope * x for x in across], 270, 10)


def _line_axes(chart: Chart) -> tuple[Axis, Axis]:
    return _axis([0, len(chart.labels) - 1], 110, 470), _axis([0, chart.most], 175, 10)


@cache
def _template() -> Template:
    environment = Environment(
        loader=PackageLoader("fitwright.report", ""),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "figure": figure,
        "rough": rough,
        "base64": lambda data: base64.b64encode(data).decode(),
        "kind": lambda block: type(block).__name__,
    }
    return environment.get_template("page.html", globals={"axes": _axes, "line_axes": _line_axes})


def render(title: str, blocks: Sequence[Block], whole_page: bool) -> str:
    return _template().render(title=title, blocks=blocks, whole_page=whole_page)
