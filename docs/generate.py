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


def section(table, owners):
    lines = [table.header, ["---"] * len(table.header)]
    lines += [[f"`{row[0]}`", *row[1:]] for row in table.rows]
    whose = f"For {', '.join(owners)}.\n\n" if owners else ""
    return f"\n## {table.title}\n\n{whose}" + "".join(f"| {' | '.join(line)} |\n" for line in lines)


def page():
    """A table that several methods share stands once, with their names."""
    tables, owners = {}, {}
    for name in (None, *(method["name"] for method in fw.methods())):
        for table in (b for b in catalogue_report(name).blocks if isinstance(b, Table)):
            tables[table.title] = table
            if name and name not in table.title.split():
                owners.setdefault(table.title, []).append(f"`{name}`")
    return INTRODUCTION + "".join(
        section(table, owners.get(title)) for title, table in tables.items()
    )


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
