"""Write methods.md from the catalogue. Run by `make docs`; a test fails if the page is stale."""

from pathlib import Path

import fitwright as fw
from fitwright.reference import catalogue_report
from fitwright.report.blocks import Table

PAGE = Path(__file__).with_name("methods.md")
INTRODUCTION = """# Methods and options

This page is generated from the catalogue by `make docs`. `fitwright methods` prints the same.

Pick a method with `--method NAME` and set options with `--set KEY=VALUE`. A list is spelled `a,b`
and a mapping `a:x,b:y`. In Python, pass `method=fw.method("knn", k=5)` and `options={...}`.
"""


def section(table):
    lines = [table.header, ["---"] * len(table.header)]
    lines += [[f"`{row[0]}`", *row[1:]] for row in table.rows]
    return f"\n## {table.title}\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines)


def page():
    reports = [catalogue_report(name) for name in (None, *(m["name"] for m in fw.methods()))]
    tables = [block for report in reports for block in report.blocks if isinstance(block, Table)]
    return INTRODUCTION + "".join(map(section, tables))


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
