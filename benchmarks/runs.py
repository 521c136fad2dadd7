"""Run a contestant in a process of its own, under a hard time-out, and keep the result."""

import json
import subprocess
import sys
from itertools import chain
from pathlib import Path

WORK = Path(__file__).parent / "work"


def measure(table, name, budget, python=sys.executable, reuse=False):
    """What `contestant.py` measured, or {"failed": reason}."""
    result = WORK / "results" / f"{table.name}.{name}.{budget:g}.json"
    if not (reuse and result.exists()):
        result.parent.mkdir(parents=True, exist_ok=True)
        script = Path(__file__).with_name("contestant.py")
        command = [
            python,
            script,
            name,
            *table.split(),
            table.target,
            table.task,
            str(budget),
            result,
        ]
        try:
            with result.with_suffix(".log").open("w") as log:
                subprocess.run(command, stdout=log, stderr=log, timeout=4 * budget + 60, check=True)
        except subprocess.SubprocessError as error:
            result.write_text(json.dumps({"failed": type(error).__name__}))
    return json.loads(result.read_text())


def print_table(header, rows):
    """As Markdown, ready for docs/benchmarks.md."""
    print()
    for cells in chain([header, ["---"] * len(header)], rows):
        print("|", " | ".join(map(str, cells)), "|", flush=True)


def allowed_seconds(budget):
    return 1.1 * budget + 1
