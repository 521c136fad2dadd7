"""Time and peak memory of whole commands on generated tables of awkward shapes and sizes."""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path

from runs import WORK, allowed_seconds, print_table

# name: rows, number columns, classes, file type
SHAPES = {
    "1,000 rows": (1000, 16, 2, "csv"),
    "32 classes": (30_000, 30, 32, "csv"),
    "300 classes": (30_000, 30, 300, "csv"),
    "2,000 columns": (10_000, 2000, 2, "csv"),
    "100,000 rows": (100_000, 16, 2, "csv"),
    "1M rows": (1_000_000, 16, 2, "csv"),
    "5M rows": (5_000_000, 16, 2, "csv"),
    "10M rows": (10_000_000, 16, 2, "csv"),
    "10M rows, Parquet": (10_000_000, 16, 2, "parquet"),
}
CHUNK = 100_000


def generate(path, rows, columns, classes):
    """Classes from a random two-layer function of twelve columns and a category, with noise."""
    import numpy as np
    import pyarrow as pa
    import pyarrow.csv
    import pyarrow.parquet

    random = np.random.default_rng(0)
    first, second = random.normal(size=(12, 24)) / 3, random.normal(size=(24, classes))
    effects, shops = random.normal(size=(200, classes)), np.array([f"shop{n}" for n in range(200)])
    names = np.array([f"class{number}" for number in range(classes)])
    writer = None
    for start in range(0, rows, CHUNK):
        x = random.normal(size=(min(CHUNK, rows - start), columns)).round(3)
        shop = random.integers(200, size=len(x))
        scores = np.tanh(x[:, :12] @ first) @ second + effects[shop]
        y = names[(scores + random.gumbel(size=scores.shape)).argmax(axis=1)]
        table = pa.table(
            {f"x{at}": x[:, at] for at in range(columns)} | {"shop": shops[shop], "y": y}
        )
        kind = pyarrow.csv.CSVWriter if path.suffix == ".csv" else pyarrow.parquet.ParquetWriter
        writer = writer or kind(path, table.schema)
        writer.write_table(table)
    writer.close()


def timed(*arguments):
    """Seconds, peak megabytes and standard output of one command."""
    started = time.perf_counter()
    command = [Path(sys.executable).with_name("fitwright"), *map(str, arguments)]
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    printed = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"Failed: {command}")
    return time.perf_counter() - started, usage.ru_maxrss / 1024, printed


def measured(name, budget, most_predicted):
    rows, columns, classes, ending = SHAPES[name]
    data, model = WORK / f"{rows}x{columns}x{classes}.{ending}", WORK / "shape.fw"
    if not data.exists():  # in a child, since a parent's peak memory is inherited
        subprocess.run([sys.executable, __file__, "--generate", name, data], check=True)
    seconds, peak, printed = timed(
        "fit", data, "--target", "y", "--time", budget, "-o", model, "--json"
    )
    report = json.loads(printed)
    line = [
        name,
        f"{seconds:.1f}" + " (over)" * (seconds > allowed_seconds(budget)),
        f"{peak:,.0f}",
    ]
    line += [f"{report['rows']:,}", f"{report['score']:.3f}", f"{report['baseline']:.3f}"]
    if rows > most_predicted:
        return [*line, "", ""]
    seconds, peak, _ = timed("predict", model, data, "-o", WORK / f"scored.{ending}")
    return [*line, f"{seconds:.1f}", f"{peak:,.0f}"]


if __name__ == "__main__":
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("--time", type=float, default=15)
    arguments.add_argument("--only", nargs="+", choices=SHAPES, default=list(SHAPES))
    arguments.add_argument("--predict-up-to", type=int, default=10**7, metavar="ROWS")
    arguments.add_argument("--generate", nargs=2, help=argparse.SUPPRESS)
    asked = arguments.parse_args()
    WORK.mkdir(exist_ok=True)
    if asked.generate:
        generate(Path(asked.generate[1]), *SHAPES[asked.generate[0]][:3])
        sys.exit()
    print(f"--help: {min(timed('--help')[0] for _ in range(3)):.2f} s")
    print_table(
        [
            "table",
            "fit, s",
            "fit, MB",
            "rows used",
            "log loss",
            "baseline",
            "predict, s",
            "predict, MB",
        ],
        (measured(name, asked.time, asked.predict_up_to) for name in asked.only),
    )
