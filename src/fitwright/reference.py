"""The catalogue and the options as a report, for `fitwright methods` and the reference page."""

from typing import Any

from fitwright.core.options import describe
from fitwright.data.source import ReadOptions
from fitwright.learners.tables.catalogue import METHODS, find
from fitwright.report.blocks import Block, Notice, Table
from fitwright.report.report import Report
from fitwright.verbs.diagnose.inquiry import DiagnoseOptions
from fitwright.verbs.predict import PredictOptions
from fitwright.verbs.search.request import FitOptions


def catalogue_report(name: str | None = None) -> Report:
    if name is not None:
        entry = find(name).describe()
        blocks: list[Block] = [Notice(f"{name}: {entry['summary']}", "headline")]
        if entry["options"]:
            blocks.append(_options(f"Options of {name}", entry["options"]))
        return Report(name, blocks, {"methods": [entry]})
    entries = [method.describe() for method in METHODS.values()]
    rows = [(entry["name"], ", ".join(entry["tasks"]), entry["summary"]) for entry in entries]
    blocks = [
        Table("Methods of fit", ("name", "tasks", "what it does"), rows, "<<<"),
        _options("Options of fit", describe(FitOptions)),
        _options("Options of diagnose", describe(DiagnoseOptions)),
        _options("Options of predict", describe(PredictOptions)),
        _options("Options for reading a file", describe(ReadOptions)),
    ]
    return Report("Methods and options", blocks, {"methods": entries})


def _options(title: str, options: list[dict[str, Any]]) -> Table:
    def default(value: Any) -> str:
        return "" if value is None or value in ((), {}) else str(value).lower()

    rows = [(entry["name"], default(entry["default"]), entry["help"]) for entry in options]
    return Table(title, ("option", "default", "meaning"), rows, "<<<")
