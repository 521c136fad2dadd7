"""The catalogue and the options as a report, for `fitwright methods` and the reference page."""

import inspect
from collections.abc import Iterator
from typing import Any

from fitwright.core.options import describe, spelled
from fitwright.data.source import ReadOptions
from fitwright.learners.catalogue import METHODS, find
from fitwright.learners.options import Borrowed
from fitwright.learners.portable.members import Effort
from fitwright.model.tasks.base import Decoding
from fitwright.report.blocks import Block, Notice, Table
from fitwright.report.report import Report
from fitwright.serving.options import ServeOptions
from fitwright.training.options import Machine
from fitwright.verbs.compress.limits import Limits
from fitwright.verbs.diagnose.inquiry import DiagnoseOptions, ModuleOptions
from fitwright.verbs.predict import PredictOptions
from fitwright.verbs.search.request import FitOptions, TextOptions


def catalogue_report(name: str | None = None) -> Report:
    if name is not None:
        entry = (method := find(name, None)).describe()
        blocks: list[Block] = [Notice(f"{name}: {entry['summary']}", "headline")]
        if method.takes != ("table",):
            blocks += _by_topic(method.options)
        elif entry["options"]:
            blocks.append(_options(f"Options of {name}", entry["options"]))
        return Report(name, blocks, {"methods": [entry]})
    entries = [method.describe() for method in METHODS.values()]

    def of_verb(verb: str) -> Table:
        own = (e for e in entries if e["verb"] == verb)
        rows = [
            (e["name"], ", ".join(e["takes"]), ", ".join(e["tasks"]), e["summary"]) for e in own
        ]
        return Table(f"Methods of {verb}", ("name", "takes", "tasks", "what it does"), rows, "<<<<")

    blocks = [
        *map(of_verb, dict.fromkeys(entry["verb"] for entry in entries)),
        _options("Options of fit", describe(FitOptions)),
        _options("Options of fit for networks", describe(Borrowed) + describe(Machine)),
        _options("Options of fit for text tasks", describe(TextOptions)),
        _options("Options of fit, predict, evaluate and generate for writing", describe(Decoding)),
        _options("Options of diagnose", describe(DiagnoseOptions)),
        _options("Options of diagnose for your own network", describe(ModuleOptions)),
        _options("Options of predict", describe(PredictOptions)),
        _options("Options of compress", describe(Limits)),
        _options("Options of predict, evaluate, export and serve for speed", describe(Effort)),
        _options("Options of serve", describe(ServeOptions)),
        _options("Options for reading a file", describe(ReadOptions)),
    ]
    return Report("Methods and options", blocks, {"methods": entries})


def _by_topic(cls: type) -> Iterator[Table]:
    """Networks share most of their options, so each group has a table under its own title."""
    for base in cls.__mro__:
        if own := inspect.get_annotations(base):
            yield _options(
                str(base.__doc__), [each for each in describe(base) if each["name"] in own]
            )


def _options(title: str, options: list[dict[str, Any]]) -> Table:
    def default(value: Any) -> str:
        return "" if value is None or value in ((), {}) else spelled(value).lower()

    rows = [(entry["name"], default(entry["default"]), entry["help"]) for entry in options]
    return Table(title, ("option", "default", "meaning"), rows, "<<<")
